//! One module for each runner: how to ask it for tests, and how to read what it reports.
//!
//! A pass is believed only from a channel that printing does not reach, and only if the runner finished.

mod cargo;
mod go;
mod jest;
mod junit;
mod node;
mod npm;
mod pytest;
mod python;
mod rustdoc;
mod tap;
mod template;
mod thrown;

use super::result::{TestId, TestResults};
use super::runner_context::RunnerContext;
use crate::error::Result;

pub use cargo::{Cargo, use_own_cargo_home};
pub use go::GoTestRunner;
pub use jest::JestLike;
pub use node::NodeTestRunner;
pub use pytest::Pytest;
pub use template::CustomRunner;

/// Ready, or what is lacking and how to get it.
pub type Readiness = Result<(), String>;

pub trait Runner {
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
    fn of(command: String) -> Self {
        Self { command, ..Self::default() }
    }
}
