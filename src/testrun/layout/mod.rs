//! How a project is laid out: what is a test, what sets a runner up, and which tests can reach which files.
//! It only reads trees.

pub mod crates;
mod definition;
pub mod embedded;
mod probe;
mod reach;
mod role;
pub mod rust;
mod setup;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::error::Result;
use crate::git::{Edits, FileContents, Tree};
use crate::paths::{extension, join_path};
use crate::text::pattern;

pub use definition::{declared_tests, definition, is_rewritten};
pub use probe::new_probe;
pub use reach::neighbours;
pub use role::{ends_in_tests, is_named_as_test, is_test, is_test_in, why_test};
pub use setup::RunnerSetup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestLanguage {
    Rust,
    Python,
    Go,
    /// With TypeScript.
    JavaScript,
}

impl TestLanguage {
    pub fn of(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "go" => Self::Go,
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" | "vue" | "svelte" => Self::JavaScript,
            _ => return None,
        })
    }
}

/// Cuts a change in two: the source alone, and the tests alone. A Rust file may have a part in each.
pub fn split(before: &Tree, change: &Edits) -> Result<(Edits, Edits)> {
    let mut source = Edits::new();
    let mut tests = Edits::new();
    let after = before.with(change);
    for (path, file) in change {
        // A change cannot make source of a test's helper by importing it.
        let is_test = is_test_in(if before.has(path) { before } else { &after }, path)?;
        let old =
            if TestLanguage::of(path) == Some(TestLanguage::Rust) && !is_test { before.file(path)? } else { None };
        match (old, file) {
            (Some(old), Some(new)) => {
                let grafted = |code: &FileContents, tests: &FileContents| FileContents {
                    bytes: rust::graft(&code.text(), &tests.text()).into(),
                    ..code.clone()
                };
                if rust::have_same_tests(&old.text(), &new.text()) {
                    source.insert(path.clone(), file.clone());
                } else {
                    source.insert(path.clone(), Some(grafted(new, &old)));
                    tests.insert(path.clone(), Some(grafted(&old, new)));
                }
            }
            _ => drop(if is_test { &mut tests } else { &mut source }.insert(path.clone(), file.clone())),
        }
    }
    Ok((source, tests))
}

/// Null if the folder has none that can be read.
pub(super) fn package_json(tree: &Tree, folder: &str) -> Result<Value> {
    Ok(tree
        .text(&join_path(folder, "package.json"))?
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default())
}

pub(super) fn go_module(manifest: &str) -> String {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^\s*module\s+"?([^\s"]+)"#));
    MODULE.captures(manifest).map(|found| found[1].to_owned()).unwrap_or_default()
}
