//! Adds Rust files to the usage graph. A file uses the modules that it names in a path, and a type uses the files that
//! implement it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::text::{pattern, words};
use regex::Regex;

use super::doctests::{has_rust_doctests, includes_docs};
use super::targets::{self, CargoTarget, TargetKind};
use super::toolchain::TOOLCHAIN;
use crate::ecosystem::interface::Reach;
use crate::source::{UsageGraph, is_data};

static PATHS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:use|extern crate)\s[^;]*;|\w+(?:\s*::\s*\w+)+|\w+\s*::"));
static IMPL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*(?:unsafe )?impl\b[^{;]*"));
static TYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:struct|enum|trait|union|type)\s+(\w+)"));
static MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"macro_rules!\s*(\w+)"));
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)!"));
static TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"#\[(?:\w+::)*(?:test|rstest|test_case)\b|#\[cfg\(test\)\]\s*mod\s+\w+\s*\{"));

pub fn link(tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
    let targets = targets::targets(tree, None)?;
    for target in &targets {
        let libraries = libraries(target, &targets, texts);
        let text = |file: &String| texts.get(file).map_or("", |text| &**text);
        let named = |file| PATHS.find_iter(text(file)).flat_map(|path| words(path.as_str())).collect::<BTreeSet<_>>();
        // What one file of a crate imports, another can use through it.
        let imported: BTreeSet<_> =
            target.modules.keys().flat_map(named).filter(|name| libraries.contains_key(*name)).collect();
        let visible: Vec<&CargoTarget> =
            [target].into_iter().chain(imported.iter().flat_map(|name| libraries[*name].clone())).collect();
        for (file, prefix) in &target.modules {
            declare(graph, target, file, prefix, text(file));
            for name in named(file) {
                visible.iter().for_each(|other| graph.add(file, &format!("{} mod {name}", other.root)));
                match name {
                    "crate" => graph.add(file, &target.root),
                    "super" if uses_parent(text(file)) => {
                        target
                            .modules
                            .iter()
                            .filter(|(_, above)| prefix.starts_with(*above))
                            .for_each(|(above, _)| graph.add(file, above));
                    }
                    _ => libraries.get(name).into_iter().flatten().for_each(|library| graph.add(file, &library.root)),
                }
            }
            for call in CALL.captures_iter(text(file)).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>() {
                visible.iter().for_each(|other| graph.add(file, &format!("{} macro {call}", other.root)));
            }
            if target.kind == TargetKind::Test {
                // A test names the library as its `use` did in the root, and may run the package's programs.
                graph.add(file, &target.root);
                let runs_programs = ["CARGO_BIN_EXE", "cargo_bin"].iter().any(|mark| text(file).contains(mark));
                let programs = targets
                    .iter()
                    .filter(|other| runs_programs && other.kind == TargetKind::Bin && other.package == target.package);
                programs.flat_map(|program| program.modules.keys()).for_each(|source| graph.add(file, source));
            }
            if target.kind == TargetKind::Test || TEST.is_match(text(file)) {
                graph.add(&tests_in(file), file);
            }
            if target.has_doctests && has_rust_doctests(text(file)) {
                graph.add(&doctests_in(file), file);
                if includes_docs(text(file)) {
                    // Included examples are not parsed, so assume that they use every module. That does not extend to
                    // the code that uses this file.
                    target.modules.keys().for_each(|source| graph.add(&doctests_in(file), source));
                }
            }
        }
    }
    Ok(())
}

pub fn neighbours(reach: &Reach) -> Vec<String> {
    let has_doctests = |path: &str| reach.with_embedded && !is_data(path) && reach.reached.contains(&doctests_in(path));
    let paths = TOOLCHAIN.files_in(reach.texts).map(|(path, _)| path);
    paths.filter(|path| reach.reached.contains(&tests_in(path)) || has_doctests(path)).map(str::to_owned).collect()
}

/// The node for a file's tests. It exists only if the file has some.
fn tests_in(file: &str) -> String {
    format!("tests in {file}")
}

/// The node for the examples in a file's documentation, and in the documents that it includes.
fn doctests_in(file: &str) -> String {
    format!("doctests in {file}")
}

/// Returns the workspace's libraries under each name that a target can use for them: their own, one from its manifest,
/// or one from an `as`.
fn libraries<'a>(
    target: &CargoTarget,
    all: &'a [CargoTarget],
    texts: &Texts,
) -> BTreeMap<String, Vec<&'a CargoTarget>> {
    static ALIAS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:use|extern crate)\s+(?:::)?(\w+)\s+as\s+(\w+)"));
    let renames = targets::renames(&target.package, texts);
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for library in all.iter().filter(|other| other.kind == TargetKind::Lib) {
        let renamed = renames.iter().filter(|(_, package)| *package == library.package_name);
        for name in renamed.map(|(name, _)| name.clone()).chain([library.name.replace('-', "_")]) {
            found.entry(name).or_default().push(library);
        }
    }
    let sources = target.modules.keys().filter_map(|file| texts.get(file));
    let aliases = sources.flat_map(|text| ALIAS.captures_iter(text)).map(|found| found.extract().1);
    for [name, alias] in aliases.collect::<BTreeSet<_>>() {
        if let Some(aliased) = found.get(name).cloned() {
            found.entry(alias.to_owned()).or_default().extend(aliased);
        }
    }
    found
}

/// Adds the graph nodes for what a file defines: its module, its macros, its types and its `impl` blocks.
fn declare(graph: &mut UsageGraph, target: &CargoTarget, file: &str, prefix: &str, text: &str) {
    let root = &target.root;
    prefix.rsplit("::").nth(1).iter().for_each(|name| graph.add(&format!("{root} mod {name}"), file));
    MACRO.captures_iter(text).for_each(|found| graph.add(&format!("{root} macro {}", &found[1]), file));
    TYPE.captures_iter(text).for_each(|found| graph.add(file, &format!("{root} impl {}", &found[1])));
    for name in IMPL.find_iter(text).flat_map(|header| words(header.as_str())).collect::<BTreeSet<_>>() {
        graph.add(&format!("{root} impl {name}"), file);
    }
}

/// Whether a file uses its parent module. The `use super::*` of an inline test module does not count, since it means
/// the file itself.
fn uses_parent(text: &str) -> bool {
    text.lines().any(|line| line.contains("super") && line.trim() != "use super::*;" || line.starts_with("use super"))
}
