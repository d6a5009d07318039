//! A tree's Cargo targets, and the module that each file is in them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use toml::{Table, Value};

use super::rust::{ModDeclaration, RustOutline};
use crate::error::Result;
use crate::git::{Texts, Tree};
use crate::paths::{ancestor_folders, file_name, join_path, parent_folder, strip_folder};
use crate::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    Lib,
    Bin,
    Test,
}

#[derive(Debug)]
pub struct CargoTarget {
    /// The package's folder.
    pub package: String,
    pub package_name: String,
    pub kind: TargetKind,
    pub name: String,
    pub root: String,
    /// It has its own `main` in place of the test harness.
    pub is_custom: bool,
    /// `cargo test` runs the examples in its documentation.
    pub has_doctests: bool,
    features: Vec<String>,
    /// Each file's module path, followed by `::`. The root's is empty.
    pub modules: BTreeMap<String, String>,
}

impl CargoTarget {
    pub fn arguments(&self) -> Vec<String> {
        let own = match self.kind {
            TargetKind::Lib => vec!["--lib".to_owned()],
            TargetKind::Bin => vec!["--bin".to_owned(), self.name.clone()],
            TargetKind::Test => vec!["--test".to_owned(), self.name.clone()],
        };
        own.into_iter().chain(self.features.iter().map(|feature| format!("--features={feature}"))).collect()
    }
}

/// Those of the package in one folder, or of all. A package's library comes first.
pub fn targets(tree: &Tree, only: Option<&str>) -> Result<Vec<CargoTarget>> {
    let is_wanted = |path: &str| {
        (path.ends_with(".rs") || file_name(path) == "Cargo.toml") && strip_folder(only.unwrap_or(""), path).is_some()
    };
    let texts = tree.texts(is_wanted)?;
    let mut targets = Vec::new();
    for (path, text) in texts
        .iter()
        .filter(|(path, _)| file_name(path) == "Cargo.toml" && only.is_none_or(|only| only == parent_folder(path)))
    {
        let manifest: Table = text.parse().unwrap_or_default();
        if let Some(name) = manifest.get("package").and_then(|package| package.get("name")?.as_str()) {
            targets.extend(of_package(parent_folder(path), name, &manifest, &texts));
        }
    }
    Ok(targets)
}

fn of_package(package: &str, package_name: &str, manifest: &Table, texts: &Texts) -> Vec<CargoTarget> {
    let mut targets: Vec<CargoTarget> = Vec::new();
    for (kind, table, folder) in
        [(TargetKind::Lib, "lib", ""), (TargetKind::Bin, "bin", "src/bin"), (TargetKind::Test, "test", "tests")]
    {
        let usual = match kind {
            TargetKind::Lib => Some("src/lib.rs"),
            TargetKind::Bin => Some("src/main.rs"),
            TargetKind::Test => None,
        };
        let folder = join_path(package, folder);
        let inside = texts.keys().filter(|_| kind != TargetKind::Lib).filter_map(|path| {
            let stem = strip_folder(&folder, path)?.strip_suffix(".rs")?;
            Some((stem.strip_suffix("/main").unwrap_or(stem), path.clone())).filter(|(name, _)| !name.contains('/'))
        });
        let found: Vec<_> =
            usual.map(|path| (package_name, join_path(package, path))).into_iter().chain(inside).collect();
        let listed = match manifest.get(table) {
            Some(Value::Array(tables)) => tables.iter().collect(),
            other => Vec::from_iter(other),
        };
        let listed = listed.into_iter().filter_map(|its| {
            let name = its.get("name").and_then(Value::as_str).unwrap_or(package_name);
            let by_name =
                found.iter().find(|(other, _)| kind == TargetKind::Lib || *other == name).map(|(_, path)| path.clone());
            Some((
                name,
                its.get("path").and_then(Value::as_str).map(|path| join_path(package, path)).or(by_name)?,
                Some(its),
            ))
        });
        let is_automatic = manifest["package"].get(format!("auto{table}s")).and_then(Value::as_bool) != Some(false);
        let unlisted = found.iter().filter(|_| is_automatic).map(|(name, root)| (*name, root.clone(), None));
        for (name, root, its) in listed.chain(unlisted).filter(|(_, root, _)| texts.contains_key(root)) {
            if targets.iter().any(|other| {
                other.kind == kind && (kind == TargetKind::Lib || other.root == root || other.name == name)
            }) {
                continue;
            }
            let features = its.and_then(|its| its.get("required-features")?.as_array()).into_iter().flatten();
            targets.push(CargoTarget {
                package: package.to_owned(),
                package_name: package_name.to_owned(),
                kind,
                name: name.to_owned(),
                is_custom: its.and_then(|its| its.get("harness")?.as_bool()) == Some(false),
                has_doctests: kind == TargetKind::Lib && its.is_none_or(allows_doctests),
                features: features.filter_map(Value::as_str).map(str::to_owned).collect(),
                modules: modules(&root, texts),
                root,
            });
        }
    }
    targets
}

fn allows_doctests(library: &Value) -> bool {
    let is_linkable = |kind: &Value| matches!(kind.as_str(), Some("lib" | "rlib" | "proc-macro"));
    library.get("doctest").and_then(Value::as_bool) != Some(false)
        && library.get("crate-type").and_then(Value::as_array).is_none_or(|kinds| kinds.iter().any(is_linkable))
}

/// The dependencies that a package renames: the name that its code uses, and the package that is meant.
pub fn renames(package: &str, texts: &Texts) -> Vec<(String, String)> {
    let read = |folder: &str| texts.get(&join_path(folder, "Cargo.toml"))?.parse::<Table>().ok().map(Value::Table);
    let Some(manifest) = read(package) else { return Vec::new() };
    let workspace = match manifest.get("package").and_then(|its| its.get("workspace")?.as_str()) {
        Some(folder) => read(&join_path(package, folder)),
        None => [package]
            .into_iter()
            .chain(ancestor_folders(package))
            .filter_map(read)
            .find(|its| its.get("workspace").is_some()),
    };
    let inherited = |name: &str| workspace.as_ref()?.get("workspace")?.get("dependencies")?.get(name);
    let platforms = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let lists = [&manifest].into_iter().chain(platforms).flat_map(|section| {
        ["dependencies", "dev-dependencies", "dev_dependencies"].map(|list| section.get(list)?.as_table())
    });
    let renamed = lists.flatten().flatten().filter_map(|(name, its)| {
        let its = if its.get("workspace").is_some() { inherited(name)? } else { its };
        Some((name.replace('-', "_"), its.get("package")?.as_str()?.to_owned()))
    });
    renamed.collect()
}

fn modules(root: &str, texts: &Texts) -> BTreeMap<String, String> {
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bmod\s+(?:r#)?(\w+)\s*;"));
    let mut found = BTreeMap::new();
    let mut queue = vec![(root.to_owned(), String::new(), true)];
    while let Some((file, prefix, owns_folder)) = queue.pop() {
        let Some(source) = texts.get(&file).filter(|_| !found.contains_key(&file)) else { continue };
        let mut declarations =
            if DECLARED.is_match(source) { RustOutline::of(source).declarations } else { Vec::new() };
        // Those inside a macro, such as `cfg_if!`.
        for name in DECLARED.captures_iter(source).map(|found| found[1].to_owned()) {
            if declarations.iter().all(|known| known.name != name) {
                declarations.push(ModDeclaration { within: String::new(), name, path: None });
            }
        }
        let own_folder = if owns_folder { parent_folder(&file) } else { file.trim_end_matches(".rs") };
        for ModDeclaration { within, name, path } in declarations {
            let folder = join_path(own_folder, &within.replace("::", "/"));
            let inner = format!("{prefix}{within}{name}::");
            match path {
                Some(path) => queue.push((
                    join_path(if within.is_empty() { parent_folder(&file) } else { &folder }, &path),
                    inner,
                    true,
                )),
                None => queue.extend([
                    (join_path(&folder, &format!("{name}.rs")), inner.clone(), false),
                    (join_path(&folder, &format!("{name}/mod.rs")), inner, true),
                ]),
            }
        }
        found.insert(file, prefix);
    }
    found
}
