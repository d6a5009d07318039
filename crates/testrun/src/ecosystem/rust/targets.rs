//! Finds a tree's Cargo targets, and the module path of each file in them.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::paths::{ancestor_folders, file_name, join_path, parent_folder, strip_folder};
use bugjury_core::text::pattern;
use cargo_toml::{AbstractFilesystem, Manifest};
use regex::Regex;
use toml::{Table, Value};

use super::outline::{ModDeclaration, RustOutline};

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
    /// Whether the target has its own `main` in place of the test harness.
    pub has_custom_harness: bool,
    /// Whether `cargo test` runs the examples in the target's documentation.
    pub has_doctests: bool,
    features: Vec<String>,
    /// Each file's module path, followed by `::`. The root's is empty.
    pub modules: BTreeMap<String, String>,
}

impl CargoTarget {
    /// Returns the arguments that make Cargo select this target.
    pub fn arguments(&self) -> Vec<String> {
        let own = match self.kind {
            TargetKind::Lib => vec!["--lib".to_owned()],
            TargetKind::Bin => vec!["--bin".to_owned(), self.name.clone()],
            TargetKind::Test => vec!["--test".to_owned(), self.name.clone()],
        };
        own.into_iter().chain(self.features.iter().map(|feature| format!("--features={feature}"))).collect()
    }
}

/// Lists the targets of the package in the folder `only`, or else of all packages. A package's library comes first.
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
        targets.extend(of_package(parent_folder(path), text, &texts).unwrap_or_default());
    }
    Ok(targets)
}

/// A package's folder, as `cargo_toml` sees it when it looks for the targets that no table lists.
struct PackageFiles<'a> {
    package: &'a str,
    texts: &'a Texts,
}

impl AbstractFilesystem for PackageFiles<'_> {
    fn file_names_in(&self, folder: &str) -> std::io::Result<HashSet<Box<str>>> {
        let folder = join_path(self.package, folder);
        let inside = self.texts.keys().filter_map(|path| strip_folder(&folder, path)?.split('/').next());
        Ok(inside.map(Box::from).collect())
    }
}

/// Lists one package's targets. Returns `None` if the text is not the manifest of a package.
fn of_package(package: &str, text: &str, texts: &Texts) -> Option<Vec<CargoTarget>> {
    let table: Table = text.parse().ok()?;
    let package_name = table.get("package")?.get("name")?.as_str()?;
    let declared = target_tables(package_name, &table)?;
    let mut found = declared.clone();
    found.complete_from_abstract_filesystem::<Value, _>(PackageFiles { package, texts }, None).ok()?;

    let kinds = [
        (TargetKind::Lib, "autolib", Vec::from_iter(declared.lib), Vec::from_iter(found.lib)),
        (TargetKind::Bin, "autobins", declared.bin, found.bin),
        (TargetKind::Test, "autotests", declared.test, found.test),
    ];
    let mut targets = Vec::new();
    for (kind, switch, declared, found) in kinds {
        let is_automatic = table["package"].get(switch).and_then(Value::as_bool) != Some(false);
        for product in found {
            let Some((name, path)) = product.name.clone().zip(product.path.clone()) else { continue };
            // A file that would have the name of a declared target is not a second target.
            let same_name = declared.iter().find(|entry| kind == TargetKind::Lib || entry.name == product.name);
            let is_target = same_name.map_or(is_automatic, |entry| entry.path.is_none() || entry.path == product.path);
            let root = join_path(package, &path);
            if is_target && texts.contains_key(&root) {
                let is_linkable = |kind: &String| ["lib", "rlib", "proc-macro"].contains(&kind.as_str());
                targets.push(CargoTarget {
                    package: package.to_owned(),
                    package_name: package_name.to_owned(),
                    kind,
                    name,
                    has_custom_harness: !product.harness,
                    has_doctests: kind == TargetKind::Lib
                        && product.doctest
                        && product.crate_type.iter().any(is_linkable),
                    features: product.required_features,
                    modules: modules(&root, texts),
                    root,
                });
            }
        }
    }
    Some(targets)
}

/// Parses only the tables that declare targets. The rest may be inherited from a workspace, or be newer than
/// `cargo_toml`, and a failure to parse it must not hide the package's tests.
fn target_tables(package_name: &str, manifest: &Table) -> Option<Manifest> {
    let mut tables = manifest.clone();
    tables.retain(|name, _| ["lib", "bin", "test"].contains(&name));
    tables.insert("package".into(), Table::from_iter([("name".into(), package_name.into())]).into());
    Manifest::from_str(&tables.to_string()).ok()
}

/// Lists the dependencies that a package renames, as pairs of the name that its code uses and the real package name.
pub fn renames(package: &str, texts: &Texts) -> Vec<(String, String)> {
    let read = |folder: &str| texts.get(&join_path(folder, "Cargo.toml"))?.parse::<Table>().ok().map(Value::Table);
    let Some(manifest) = read(package) else { return Vec::new() };
    let workspace = match manifest.get("package").and_then(|entry| entry.get("workspace")?.as_str()) {
        Some(folder) => read(&join_path(package, folder)),
        None => [package]
            .into_iter()
            .chain(ancestor_folders(package))
            .filter_map(read)
            .find(|entry| entry.get("workspace").is_some()),
    };
    let inherited = |name: &str| workspace.as_ref()?.get("workspace")?.get("dependencies")?.get(name);
    let platforms = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let lists = [&manifest].into_iter().chain(platforms).flat_map(|section| {
        ["dependencies", "dev-dependencies", "dev_dependencies"].map(|list| section.get(list)?.as_table())
    });
    let renamed = lists.flatten().flatten().filter_map(|(name, entry)| {
        let entry = if entry.get("workspace").is_some() { inherited(name)? } else { entry };
        Some((name.replace('-', "_"), entry.get("package")?.as_str()?.to_owned()))
    });
    renamed.collect()
}

/// Follows `mod` declarations from a target's root file, and returns each file's module path.
fn modules(root: &str, texts: &Texts) -> BTreeMap<String, String> {
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bmod\s+(?:r#)?(\w+)\s*;"));
    let mut found = BTreeMap::new();
    let mut queue = vec![(root.to_owned(), String::new(), true)];
    while let Some((file, prefix, owns_folder)) = queue.pop() {
        let Some(source) = texts.get(&file).filter(|_| !found.contains_key(&file)) else { continue };
        let mut declarations =
            if DECLARED.is_match(source) { RustOutline::of(source).declarations } else { Vec::new() };
        // Add the declarations that the parser misses because they are inside a macro, such as `cfg_if!`.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(manifest: &str, expected: &[&str]) {
        let manifest = format!("[package]\nname = 'shop'\n{manifest}");
        let sources = ["src/lib.rs", "src/main.rs", "src/other.rs", "tests/a.rs", "tests/b/main.rs", "tests/b/c.rs"];
        let files: Vec<_> = sources.into_iter().map(|path| (path, "")).chain([("Cargo.toml", &*manifest)]).collect();
        let found = targets(&Tree::of(&files), None).unwrap();
        assert_eq!(found.iter().map(|target| &*target.root).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn targets_are_found_as_cargo_finds_them_whatever_else_the_manifest_holds() {
        let usual = ["src/lib.rs", "src/main.rs", "tests/a.rs", "tests/b/main.rs"];
        check("", &usual);
        check("edition = '2099'\nversion.workspace = true\n[dependencies]\nx.workspace = true", &usual);
        check("autotests = false\n[[test]]\nname = 'b'", &["src/lib.rs", "src/main.rs", "tests/b/main.rs"]);
        check("autotests = false\n[[bin]]\nname = 'shop'\npath = 'src/other.rs'", &["src/lib.rs", "src/other.rs"]);
    }
}
