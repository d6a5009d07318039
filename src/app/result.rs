//! The result of a command that runs a workflow, whether a hunt, a recon or a bug.

use bugjury_core::error::Exit;
use bugjury_engine::run::{RunEnd, WaitingRun};
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::hunt::HuntResult;
use bugjury_workflows::recon::report::ReconReport;

pub enum CommandResult {
    Hunt(Box<HuntResult>),
    Recon(Box<ReconReport>),
    Bug(Box<BugReport>),
    Waiting(WaitingRun),
}

impl CommandResult {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Hunt(result) => result.exit(),
            Self::Recon(report) => report.exit(),
            Self::Bug(report) => report.outcome.exit(),
            Self::Waiting(_) => Exit::Waiting,
        }
    }

    fn of<T>(end: RunEnd<T>, reported: fn(Box<T>) -> Self) -> Self {
        match end {
            RunEnd::Reported(report) => reported(Box::new(report)),
            RunEnd::Waiting(waiting) => Self::Waiting(waiting),
        }
    }
}

impl From<RunEnd<HuntResult>> for CommandResult {
    fn from(end: RunEnd<HuntResult>) -> Self {
        Self::of(end, Self::Hunt)
    }
}

impl From<RunEnd<ReconReport>> for CommandResult {
    fn from(end: RunEnd<ReconReport>) -> Self {
        Self::of(end, Self::Recon)
    }
}

impl From<RunEnd<BugReport>> for CommandResult {
    fn from(end: RunEnd<BugReport>) -> Self {
        Self::of(end, Self::Bug)
    }
}
