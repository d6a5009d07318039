//! The Rust ecosystem, whose tests run with Cargo.

mod cargo_test;
mod doctests;
mod outline;
mod probes;
mod reach;
mod rustdoc;
mod scripts;
mod targets;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Texts, Tree};
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::cargo_test::Cargo;
use self::outline::RustOutline;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, InlineTests, Reach};
use crate::result::TestId;
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport};
use crate::source::{LineRange, UsageGraph, is_test, locate_nested, nearest_folder_with};
use crate::toolchain::Toolchain;

pub struct Rust;

impl Ecosystem for Rust {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["Cargo"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::RustScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        let package = nearest_folder_with(tree, file, &["Cargo.toml"]).filter(|_| TOOLCHAIN.owns(file));
        Ok(package.map(|folder| RunnerChoice::new(&Cargo, folder)))
    }

    fn prepare_fetch(&self, context: &mut RunnerContext) -> Result<()> {
        cargo_test::use_own_cargo_home(context)
    }

    /// The command gets the crates that set-up fetched, if it fetched any.
    fn prepare_custom_runner(&self, context: &mut RunnerContext) -> Result<()> {
        let fetched = context.scratch.downloads().join("cargo");
        if fetched.join("registry").is_dir() {
            context.set_variable("CARGO_HOME", fetched);
        }
        Ok(())
    }

    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool> {
        Ok(!is_built_outside_tests(tree, path)?)
    }

    fn locate_test(&self, source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        let line_at = |offset: usize| source[..offset].matches('\n').count();
        match RustOutline::of(source).test(name) {
            Some(found) => Some((line_at(found.range.start), line_at(found.range.end))),
            // A macro may make the test.
            None => locate_nested(lines, &[name.rsplit("::").next()?], |name| format!(r"!\s*[({{]\s*{name}\b")),
        }
    }

    fn inline_tests(&self) -> Option<&dyn InlineTests> {
        Some(self)
    }

    /// Only doctests stay in the source part of a change. Other inline tests can be separated from it.
    fn may_be_in_source(&self, test: &TestId) -> bool {
        doctests::documented_item(test).is_some()
    }

    fn is_embedded_test_rewritten(&self, before: &str, after: &str, test: &TestId) -> Option<bool> {
        doctests::is_doctest_rewritten(before, after, test)
    }

    fn is_rewritten_elsewhere(&self, before: &Tree, fix: &Edits, test: &TestId) -> Result<bool> {
        doctests::is_included_example_rewritten(before, fix, test)
    }

    fn link(&self, tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        reach::link(tree, texts, graph)
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        Ok(reach::neighbours(reach))
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:^|/)(?:\.cargo/.*|rust-toolchain(?:\.toml)?|nextest\.toml)$"));
        &FILES
    }

    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        let parsed = || serde_json::to_value(text.parse::<toml::Table>().ok()?).ok();
        (name == "cargo.toml").then(|| parsed().map_or(text.into(), cargo_setup))
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?:macro_rules!\s*|\buse\s[^;\n]*\sas\s+)(?:assert(?:_eq|_ne|_matches)?|panic)\b|#!\[\s*test_runner",
            )
        });
        OVERRIDE.find_iter(source).map(|found| found.as_str().to_owned()).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        probes::find_probes(source)
    }
}

impl InlineTests for Rust {
    fn have_same_tests(&self, one: &str, other: &str) -> bool {
        outline::have_same_tests(one, other)
    }

    fn graft(&self, code: &str, tests: &str) -> String {
        outline::graft(code, tests)
    }
}

/// Whether a file is a module that is compiled in ordinary builds too.
fn is_built_outside_tests(tree: &Tree, path: &str) -> Result<bool> {
    let folder = parent_folder(path);
    let name = file_name(path).trim_end_matches(".rs");
    let own = tree.text(path)?.unwrap_or_default();
    if own.contains("#![cfg(test)]") || RustOutline::of(&own).has_bare_tests() {
        return Ok(false);
    }
    let declared = pattern(&format!(r"(?m)^[ \t]*(?:pub\S*\s+)?mod\s+{}\s*;", regex::escape(name)));
    let is_parent =
        |other: &str| other.strip_suffix(".rs").is_some_and(|it| it == folder || parent_folder(it) == folder);
    let parents = tree.texts(|other| is_parent(other) && !is_test(other))?;
    Ok(parents
        .values()
        .any(|text| declared.find(text).is_some_and(|at| !RustOutline::of(text).is_test_code(at.end() - 1))))
}

/// Returns the parts of a `Cargo.toml` that can affect how tests run. Descriptive metadata, lints and ordinary
/// dependencies are left out.
fn cargo_setup(mut manifest: Value) -> Value {
    let kept =
        ["name", "build", "autotests", "autobins", "autolib", "workspace"].map(|key| manifest["package"][key].clone());
    manifest["package"] = kept.into();
    if let Some(table) = manifest.as_object_mut() {
        table.retain(|key, _| !matches!(key.as_str(), "dependencies" | "badges" | "lints"));
    }
    if let Some(workspace) = manifest["workspace"].as_object_mut() {
        workspace.retain(|key, _| !matches!(key.as_str(), "dependencies" | "package" | "lints"));
    }
    manifest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_that_is_replaced_by_an_import_is_found() {
        assert!(!Rust.test_overrides("a.rs", "use crate::nothing as assert_eq;").is_empty());
    }
}
