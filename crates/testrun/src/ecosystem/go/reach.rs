//! Adds Go files to the usage graph. A file uses its own package and the packages that it imports.

use std::sync::LazyLock;

use bugjury_core::git::Texts;
use bugjury_core::paths::{ancestor_folders, join_path, parent_folder, strip_folder};
use bugjury_core::text::pattern;
use regex::Regex;

use super::toolchain::{TOOLCHAIN, go_module};
use crate::source::UsageGraph;

static IMPORTS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^import\s*(\([^)]*\)|[^\n]*)"#));

pub fn link(texts: &Texts, graph: &mut UsageGraph) {
    for (path, text) in TOOLCHAIN.files_in(texts) {
        let folder = parent_folder(path);
        let module = ancestor_folders(path).find_map(|top| Some((top, texts.get(&join_path(top, "go.mod"))?)));
        let package = module.map_or(folder.to_owned(), |(top, manifest)| {
            join_path(&go_module(manifest), strip_folder(top, folder).unwrap_or(""))
        });
        graph.add(path, &format!("import {package}"));
        if path.ends_with("_test.go") {
            graph.add(path, &format!("tests {package}"));
            graph.add(&format!("tests {package}"), path);
        } else {
            graph.add(&format!("import {package}"), path);
        }
        for found in IMPORTS.captures_iter(text) {
            found[1].split('"').skip(1).step_by(2).for_each(|imported| graph.add(path, &format!("import {imported}")));
        }
    }
}
