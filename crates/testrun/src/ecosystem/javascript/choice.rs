//! Chooses among the JavaScript runners.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use bugjury_core::text::pattern;
use regex::Regex;

use super::jest::JestLike;
use super::mocha_and_tape::{Mocha, Tape};
use super::node_test::NodeTestRunner;
use super::npm::package_json;
use super::tap_runners::TapRunner;
use crate::runner::{Runner, RunnerChoice};
use crate::source::nearest_folder_with;

/// Chooses the runner that the file imports. If it imports none, chooses the runner that the nearest folder configures,
/// or else one that a `package.json` depends on.
pub fn choose_runner(tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:from|require\(|import\(?)\s*['"](node:test|vitest|@jest/globals|mocha|ava|tap|tape)['"]"#)
    });
    let package = nearest_folder_with(tree, file, &["package.json"]).unwrap_or("");
    let source = tree.text(file)?.unwrap_or_default();
    let imported = IMPORT.captures(&source).and_then(|found| Some(found.get(1)?.as_str()));
    let candidates: &[&'static dyn Runner] = match imported.or(has_vitest_tests(&source).then_some("vitest")) {
        Some("node:test") => return Ok(Some(RunnerChoice::new(&NodeTestRunner, package))),
        Some("vitest") => &[&JestLike::Vitest],
        Some("mocha") => &[&Mocha],
        Some("ava") => &[&TapRunner::Ava],
        Some("tap") => &[&TapRunner::Tap],
        Some("tape") => &[&Tape],
        Some(_) => &[&JestLike::Jest],
        None => &[&JestLike::Vitest, &JestLike::Jest, &Mocha, &TapRunner::Ava, &TapRunner::Tap, &Tape],
    };
    let mut installed = Some(RunnerChoice::new(candidates[0], package)).filter(|_| candidates.len() == 1);
    for folder in ancestor_folders(file) {
        let manifest = package_json(tree, folder)?;
        let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
        for &runner in candidates {
            let name = runner.name();
            let stems = [format!("{name}.config"), format!("{name}.workspace"), format!(".{name}rc")];
            let has_config = ["js", "cjs", "mjs", "ts", "cts", "mts", "json", "jsonc", "yml", "yaml"]
                .iter()
                .any(|end| stems.iter().any(|stem| tree.has(&join_path(folder, &format!("{stem}.{end}")))));
            let is_in_script = script.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
            if has_config || !manifest[name].is_null() || is_in_script {
                return Ok(Some(RunnerChoice::new(runner, folder)));
            }
            if ["devDependencies", "dependencies"].iter().any(|list| !manifest[list][name].is_null()) {
                installed = installed.or(Some(RunnerChoice::new(runner, package)));
            }
        }
        if script.contains("--test") {
            installed = installed.or(Some(RunnerChoice::new(&NodeTestRunner, package)));
        }
    }
    Ok(installed)
}

/// Whether a source file holds Vitest's in-source tests.
pub fn has_vitest_tests(source: &str) -> bool {
    source.contains("import.meta.vitest")
}
