//! The `Runner` trait, with the types that it takes and returns.

use bugjury_core::error::Result;

use super::context::RunnerContext;
use crate::result::{TestId, TestResults};

/// `Ok` if a runner is ready. Otherwise, a message that says what is missing and how to get it.
pub type Readiness = Result<(), String>;

pub trait Runner: Sync {
    /// The runner's name, which must be unique.
    fn name(&self) -> &'static str;

    /// A pattern that matches once in the output or the report for each test that has ended, so that progress can be
    /// shown. If its first group takes part, that is a number of tests.
    fn done_mark(&self) -> &'static str;

    /// Finds the runner and the dependencies, and sets the variables that runs need.
    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness>;

    /// Fetches the missing dependencies with the toolchain's own package manager.
    fn fetch(&self, _context: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    /// Runs the selected tests in the sandbox, and reports how each ended. A failing test is a result, and not an error.
    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport>;
}

pub struct TestSelection<'a> {
    pub files: &'a [String],
    /// If set, only this test is run, and `files` holds only its file. The runner must report it under this name, even
    /// if it has another name for it.
    pub only: Option<&'a TestId>,
    pub skip: &'a [TestId],
}

impl TestSelection<'_> {
    /// Calls `run` with a selection of each file alone, and joins what it reports.
    pub fn file_by_file(
        &self,
        mut run: impl FnMut(&TestSelection, &str) -> Result<RunnerReport>,
    ) -> Result<RunnerReport> {
        let mut output = RunnerReport::default();
        for file in self.files {
            output.extend(run(&TestSelection { files: std::slice::from_ref(file), ..*self }, file)?);
        }
        Ok(output)
    }
}

#[derive(Default)]
pub struct RunnerReport {
    pub command: String,
    pub results: TestResults,
    /// Tests that were running when the process hung or ended.
    pub unfinished: Vec<TestId>,
}

impl RunnerReport {
    pub fn of(command: String) -> Self {
        Self { command, ..Self::default() }
    }

    /// Adds what another command of the same run has reported.
    pub fn extend(&mut self, other: Self) {
        self.command = other.command;
        other.results.tests.into_iter().for_each(|(test, result)| self.results.add(test, result));
        self.results.faults.extend(other.results.faults);
        self.unfinished.extend(other.unfinished);
    }
}

/// The runner that a test file belongs to, and the folder in which that runner starts.
#[derive(Clone)]
pub struct RunnerChoice {
    pub runner: &'static dyn Runner,
    pub folder: String,
}

impl RunnerChoice {
    pub fn new(runner: &'static dyn Runner, folder: &str) -> Self {
        Self { runner, folder: folder.to_owned() }
    }

    /// Files whose choices have the same key are run together, and share one fetch.
    pub fn key(&self) -> String {
        format!("{} in {}", self.runner.name(), self.folder)
    }
}
