//! What an ecosystem must implement: all that bugjury knows of one language's tests.
//!
//! Where an answer is in doubt, it must err toward more neighbours and more frozen files. Otherwise a wrong fix passes.

use std::collections::BTreeSet;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Texts, Tree};
use regex::Regex;
use serde_json::Value;

use crate::result::TestId;
use crate::runner::{RunnerChoice, RunnerContext};
use crate::source::{LineRange, UsageGraph, is_data, locate_by_titles};
use crate::toolchain::Toolchain;

pub trait Ecosystem: Sync {
    fn toolchain(&self) -> &'static Toolchain;

    /// The names of its runners, as users know them.
    fn runner_names(&self) -> &'static [&'static str];

    /// Chooses the runner of a test file. Every ecosystem is asked, and returns `None` for a file that is not its own.
    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>>;

    /// Prepares any command that fetches dependencies, such as `[bug] setup`, to fetch this ecosystem's.
    fn prepare_fetch(&self, _context: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    /// Prepares a `[bug] test` command to find this ecosystem's programs and dependencies.
    fn prepare_custom_runner(&self, _context: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    /// Decides on one of its files that has a test's name, and lies in no folder of tests.
    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool>;

    /// Finds a test in its file. Returns `None` if its name is computed.
    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        locate_by_titles(lines, name)
    }

    /// This is set if tests may stand in a source file, and can be taken out of it.
    fn inline_tests(&self) -> Option<&dyn InlineTests> {
        None
    }

    /// Whether a test may be in the part of a change that counts as source.
    fn may_be_in_source(&self, _test: &TestId) -> bool {
        true
    }

    /// For a test that is embedded in source or in a document, whether it is gone or weakened in `after`.
    /// Every ecosystem is asked, and returns `None` for any other test.
    fn is_embedded_test_rewritten(&self, _before: &str, _after: &str, _test: &TestId) -> Option<bool> {
        None
    }

    /// Whether a fix weakens a test through a file other than the test's own.
    fn is_rewritten_elsewhere(&self, _before: &Tree, _fix: &Edits, _test: &TestId) -> Result<bool> {
        Ok(false)
    }

    /// Adds which of its files use which.
    fn link(&self, tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()>;

    /// Lists its files that hold tests and can reach a change.
    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>>;

    /// Matches the paths, in lower case, that are nothing but a runner's set-up, or would stand in for the runner.
    fn setup_files(&self) -> &'static Regex;

    /// For a file that is set-up only in part, returns that part. `name` is the file's name in lower case.
    fn setup_part(&self, _name: &str, _text: &str) -> Option<Value> {
        None
    }

    /// Lists the edited files that change a runner's set-up because that set-up loads them.
    /// `commanded` are the words of the `[bug]` commands, as paths.
    fn changed_loaded_files(
        &self,
        _before: &Tree,
        _edits: &Edits,
        _commanded: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Lists the places where one of its files takes over a test run from inside.
    fn hijacks(&self, path: &str, source: &str) -> Vec<String>;

    /// Lists the places where one of its source files asks whether it is being tested.
    fn probes<'a>(&self, source: &'a str) -> Vec<&'a str>;
}

pub trait InlineTests {
    fn have_same_tests(&self, one: &str, other: &str) -> bool;

    /// Returns the source of `code`, with the tests of `tests` in place of its own.
    fn graft(&self, code: &str, tests: &str) -> String;
}

/// What can reach a change.
pub struct Reach<'a> {
    /// The code before the change.
    pub before: &'a Tree,
    /// The source files and package files that were linked.
    pub texts: &'a Texts,
    /// The nodes of the usage graph that can reach the change.
    pub reached: &'a BTreeSet<String>,
    /// `[bug] args`.
    pub args: &'a [String],
    /// A `[bug] test` command cannot be asked for tests that are embedded in source or in documents.
    pub with_embedded: bool,
}

impl Reach<'_> {
    /// The reached files of one language, each with its text. Data for tests is left out.
    pub fn files_of(&self, toolchain: &'static Toolchain) -> impl Iterator<Item = (&str, &str)> {
        toolchain.files_in(self.texts).filter(|(path, _)| self.reached.contains(*path) && !is_data(path))
    }
}
