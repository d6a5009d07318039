//! The `Ecosystem` trait, which holds all that bugjury knows about one language's tests.
//!
//! To support another language, copy the `go` folder, and write four things in it:
//! - a `Toolchain`, which lists the language's files, variables and folders.
//! - a `Runner` for each test runner. It has a `name`, finds the runner and the dependencies in `prepare`, and runs the
//!   selected tests in `run`, where it reports how each ended.
//! - a `ScriptSupport`, which prepares the scripts of experiments.
//! - an implementation of this trait.
//!
//! Then add one entry to `ECOSYSTEMS` in `mod.rs`. The symbol index needs no change. Without any of this, a project can
//! still name a command that reports TAP or JUnit XML in `[bug] test`.
//!
//! Neighbours are the existing tests that can reach a change, and frozen files are those that a fix may not edit. Where
//! an answer is in doubt, it must err toward more of both. Otherwise a wrong fix passes.

use std::collections::BTreeSet;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Texts, Tree};
use regex::Regex;
use serde_json::Value;

use crate::result::TestId;
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport};
use crate::source::{LineRange, UsageGraph, is_data, locate_by_titles};
use crate::toolchain::Toolchain;

pub trait Ecosystem: Sync {
    fn toolchain(&self) -> &'static Toolchain;

    /// The names of its runners, as users know them.
    fn runner_names(&self) -> &'static [&'static str];

    /// Chooses the runner of a test file. Every ecosystem is asked, and returns `None` for a file that is not its own.
    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>>;

    fn scripts(&self) -> &'static dyn ScriptSupport;

    /// Prepares any command that fetches dependencies, such as `[bug] setup`, to fetch this ecosystem's.
    fn prepare_fetch(&self, _context: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    /// Prepares a `[bug] test` command to find this ecosystem's programs and dependencies.
    fn prepare_custom_runner(&self, _context: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    /// Whether a file that is named like a test, but is not in a test folder, is a test rather than source.
    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool>;

    /// Finds a test in its file. Returns `None` if its name is computed.
    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        locate_by_titles(lines, name)
    }

    /// Returns `Some` if this language's tests can sit in a source file and can be separated from it.
    fn inline_tests(&self) -> Option<&dyn InlineTests> {
        None
    }

    /// Whether a test may be in the part of a change that counts as source.
    fn may_be_in_source(&self, _test: &TestId) -> bool {
        true
    }

    /// Whether a test that is embedded in source or in a document, such as a doctest, is gone or weakened in `after`.
    /// Every ecosystem is asked, and returns `None` for any other test.
    fn is_embedded_test_rewritten(&self, _before: &str, _after: &str, _test: &TestId) -> Option<bool> {
        None
    }

    /// Whether a fix weakens a test through a file other than the test's own.
    fn is_rewritten_elsewhere(&self, _before: &Tree, _fix: &Edits, _test: &TestId) -> Result<bool> {
        Ok(false)
    }

    /// Whether a source file may be compiled into another language's package, as C is by Cargo.
    fn is_built_by_another(&self, _tree: &Tree, _path: &str) -> bool {
        false
    }

    /// Records in the graph which of this language's files use which.
    fn link(&self, tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()>;

    /// Lists this language's files that hold tests and can reach a change.
    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>>;

    /// Matches the lower-case paths of files that only configure a runner, or that would be loaded in place of the
    /// runner.
    fn setup_files(&self) -> &'static Regex;

    /// Returns the part of a file that configures the runner, if the file also holds other things, as `package.json`
    /// does. `name` is the file's name in lower case.
    fn setup_part(&self, _name: &str, _text: &str) -> Option<Value> {
        None
    }

    /// Lists the edited files that change a runner's set-up because that set-up loads them.
    /// `command_paths` are the words of the `[bug]` commands, each read as a path.
    fn changed_loaded_files(
        &self,
        _before: &Tree,
        _edits: &Edits,
        _command_paths: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Lists the code in a file that overrides how tests run, for example by replacing assertions.
    fn test_overrides(&self, path: &str, source: &str) -> Vec<String>;

    /// Lists the code in a source file that checks whether it is being tested, such as `cfg!(test)`.
    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str>;
}

/// Separates tests from the source file that they sit in, as with Rust's `#[cfg(test)]` modules.
pub trait InlineTests {
    fn have_same_tests(&self, one: &str, other: &str) -> bool;

    /// Returns the source of `code`, with the tests of `tests` in place of its own.
    fn graft(&self, code: &str, tests: &str) -> String;
}

/// The files that depend on a change, and what an ecosystem needs to pick the tests among them.
pub struct Reach<'a> {
    /// The code before the change.
    pub before: &'a Tree,
    /// The source files and package files from which the usage graph was built.
    pub texts: &'a Texts,
    /// The nodes of the usage graph that can reach the change.
    pub reached: &'a BTreeSet<String>,
    /// The value of `[bug] args`.
    pub args: &'a [String],
    /// Whether to include tests that are embedded in source or in documents. A `[bug] test` command cannot run them.
    pub with_embedded: bool,
}

impl Reach<'_> {
    /// Returns the reached files of one language, each with its text. Test data is left out.
    pub fn files_of(&self, toolchain: &'static Toolchain) -> impl Iterator<Item = (&str, &str)> {
        toolchain.files_in(self.texts).filter(|(path, _)| self.reached.contains(*path) && !is_data(path))
    }
}
