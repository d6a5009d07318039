//! Adds JavaScript and TypeScript files to the usage graph. It follows relative imports, a workspace's own packages,
//! `#` imports and path aliases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use bugjury_core::git::Texts;
use bugjury_core::paths::{ancestor_folders, extension, file_name, join_path, parent_folder, strip_folder};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use super::toolchain::TOOLCHAIN;
use crate::source::{UsageGraph, is_test};

static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:\bfrom|\bimport\s*\(?|\b(?:require\w*(?:\.resolve)?|\w*[mM]ock|importActual)\s*\()\s*['"`]([^'"`\n]+)['"`]"#,
    )
});

/// Removes a script's extension, since an import may leave it out or give `.js` for a `.ts` file.
pub fn stem(path: &str) -> &str {
    if TOOLCHAIN.owns(path) { path.rsplit_once('.').map_or(path, |(stem, _)| stem) } else { path }
}

/// Whether a node stands for all the source of a package.
pub fn is_whole_package(node: &str) -> bool {
    node.starts_with("all ")
}

static LOADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \b (?: require | import ) \( \s* ( ['"`] [^'"`$\n]* ['"`] \s* [,)] )?
          | \b (?: import\.meta\.glob | require\.context ) \b"#,
    )
});

pub fn link(texts: &Texts, graph: &mut UsageGraph) {
    link_imports(texts, graph);
    graph.link_computed_imports("JavaScript", TOOLCHAIN.files_in(texts), &LOADER);
}

/// Links only the imports whose names are spelled out.
pub fn link_imports(texts: &Texts, graph: &mut UsageGraph) {
    let stems: BTreeSet<_> = TOOLCHAIN.files_in(texts).map(|(path, _)| stem(path)).collect();
    let mut imports = BTreeMap::new();
    for path in texts.keys().filter(|path| extension(path) == "json" && file_name(path) != "package.json") {
        [path, path.trim_end_matches(".json")].iter().for_each(|name| graph.add(&format!("at {name}"), path));
    }
    for (path, text) in texts.iter().filter(|(path, _)| file_name(path) == "package.json") {
        let folder = parent_folder(path);
        let manifest = serde_json::from_str::<Value>(text).unwrap_or_default();
        let main =
            manifest["main"].as_str().map_or_else(|| join_path(folder, "index"), |main| join_path(folder, stem(main)));
        let is_plain = manifest["exports"].is_null() && stems.contains(main.as_str());
        // An entry point that is built is not in git, so it stands for the whole package.
        graph.add(&format!("at {folder}"), &if is_plain { format!("at {main}") } else { format!("all {folder}") });
        manifest["name"]
            .as_str()
            .iter()
            .for_each(|name| graph.add(&format!("package {name}"), &format!("all {folder}")));
        imports.insert(folder, manifest["imports"].clone());
    }
    for (path, text) in TOOLCHAIN.files_in(texts) {
        let package =
            ancestor_folders(path).find(|folder| texts.contains_key(&join_path(folder, "package.json"))).unwrap_or("");
        let index_of = (file_name(stem(path)) == "index").then(|| parent_folder(path));
        for name in [stem(path)].into_iter().chain(index_of) {
            graph.add(&format!("at {name}"), path);
            for root in ancestor_folders(name) {
                graph.add(&format!("ending {}", strip_folder(root, name).unwrap_or(name)), path);
            }
        }
        if !is_test(path) {
            graph.add(&format!("all {package}"), path);
        }
        for found in SPECIFIER.captures_iter(text) {
            let specifier = stem(&found[1]);
            if specifier.starts_with('.') {
                graph.add(path, &format!("at {}", join_path(parent_folder(path), specifier)));
                continue;
            }
            graph.add(path, &package_of(&found[1]));
            for target in imports.get(package).into_iter().flat_map(|imports| import_targets(imports, &found[1])) {
                let file = join_path(package, stem(&target));
                let used = match target.starts_with('.') {
                    false => package_of(&target),
                    true if stems.contains(file.as_str()) || extension(&file) == "json" => format!("at {file}"),
                    // The target is a build output or a folder, so it stands for the whole package.
                    true => format!("all {package}"),
                };
                graph.add(path, &used);
            }
            if let Some((alias, rest)) = specifier.split_once('/') {
                graph.add(
                    path,
                    &format!("ending {}", if alias.starts_with(['@', '~', '#', '$']) { rest } else { specifier }),
                );
            }
        }
    }
}

fn package_of(specifier: &str) -> String {
    let parts = if specifier.starts_with('@') { 2 } else { 1 };
    format!("package {}", specifier.split('/').take(parts).collect::<Vec<_>>().join("/"))
}

/// Lists the targets to which the `imports` of a `package.json` can map a specifier, under any condition.
fn import_targets(imports: &Value, specifier: &str) -> Vec<String> {
    fn leaves(target: &Value) -> Vec<&str> {
        match target {
            Value::Array(fallbacks) => fallbacks.iter().flat_map(leaves).collect(),
            Value::Object(conditions) => conditions.values().flat_map(leaves).collect(),
            other => Vec::from_iter(other.as_str()),
        }
    }
    let matching = imports.as_object().into_iter().flatten().filter_map(|(key, target)| match key.split_once('*') {
        Some((start, end)) => Some((specifier.strip_prefix(start)?.strip_suffix(end)?, target)),
        None => (key == specifier).then_some(("", target)),
    });
    matching.flat_map(|(part, target)| leaves(target).into_iter().map(move |leaf| leaf.replace('*', part))).collect()
}
