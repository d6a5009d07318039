//! What a test runner must implement.

use bugjury_core::error::Result;

use super::context::RunnerContext;
use crate::result::{TestId, TestResults};

/// Ready, or what is lacking and how to get it.
pub type Readiness = Result<(), String>;

pub trait Runner: Sync {
    /// No two runners share a name.
    fn name(&self) -> &'static str;

    /// Finds the runner and the dependencies, and sets the variables that runs need.
    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness>;

    /// The toolchain's own way to get what is lacking.
    fn fetch(&self, _site: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport>;
}

pub struct TestSelection<'a> {
    pub files: &'a [String],
    /// One test, in the only file. The runner reports it by this name, however it calls it itself.
    pub only: Option<&'a TestId>,
    pub skip: &'a [TestId],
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
