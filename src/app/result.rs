//! The result of a command that runs a workflow, of whichever kind.

use bugjury_core::error::Exit;
use bugjury_engine::run::{RunEnd, WaitingRun};
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{BatchReport, BugOutcome, BugsResult};
use bugjury_workflows::hunt::HuntResult;
use bugjury_workflows::hunt::report::HuntReport;
use bugjury_workflows::recon::report::ReconReport;
use bugjury_workflows::rule_drafting::RulesReport;
use schemars::JsonSchema;
use serde::Serialize;

pub enum CommandResult {
    Hunt(Box<HuntResult>),
    Recon(Box<ReconReport>),
    Bug(Box<BugReport>),
    Batch(Box<BatchResult>),
    Rules(Box<RulesReport>),
    Waiting(WaitingRun),
}

/// The report on several bugs, with that of the hunt which has just found them, if one has.
#[derive(Serialize, JsonSchema)]
pub struct BatchResult {
    #[serde(flatten)]
    pub batch: BatchReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hunt: Option<HuntReport>,
    /// The exit status that the hunt alone would have had.
    #[serde(skip)]
    pub hunt_exit: Option<Exit>,
}

impl CommandResult {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Hunt(result) => result.exit(),
            Self::Recon(report) => report.exit(),
            Self::Bug(report) => report.outcome.exit(),
            Self::Batch(result) => match result.batch.exit() {
                Exit::Done => result.hunt_exit.unwrap_or(Exit::Done),
                exit => exit,
            },
            Self::Rules(report) if report.failure.is_some() => Exit::Incomplete,
            Self::Rules(_) => Exit::Done,
            Self::Waiting(_) => Exit::Waiting,
        }
    }

    /// Returns the bugs in it whose tests wait for a yes.
    pub fn awaiting_confirmation(&self) -> Vec<&BugReport> {
        match self {
            Self::Bug(report) if report.outcome == BugOutcome::AwaitingConfirmation => vec![report],
            Self::Batch(result) => result.batch.awaiting_confirmation().collect(),
            _ => Vec::new(),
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

impl From<RunEnd<RulesReport>> for CommandResult {
    fn from(end: RunEnd<RulesReport>) -> Self {
        Self::of(end, Self::Rules)
    }
}

impl From<BatchReport> for CommandResult {
    fn from(batch: BatchReport) -> Self {
        Self::Batch(BatchResult { batch, hunt: None, hunt_exit: None }.into())
    }
}

impl From<RunEnd<BatchReport>> for CommandResult {
    fn from(end: RunEnd<BatchReport>) -> Self {
        Self::of(end, |batch| (*batch).into())
    }
}

impl From<RunEnd<BugsResult>> for CommandResult {
    fn from(end: RunEnd<BugsResult>) -> Self {
        Self::of(end, |result| match *result {
            BugsResult::One(report) => Self::Bug(report),
            BugsResult::Several(batch) => (*batch).into(),
        })
    }
}
