//! Lists bugs, separating those that wait for the user from those in progress. Reading takes no lock.

use bugjury_core::error::{Code, Result};
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::report::{self, BugReport};
use bugjury_workflows::bug::{self, Bug, BugOutcome, BugStore};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
pub struct BugList {
    pub needs_you: Vec<BugListEntry>,
    /// Open bugs that need only a command, or a host agent's answers, to go on.
    pub in_progress: Vec<BugListEntry>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BugListEntry {
    pub bug: String,
    pub title: String,
    pub outcome: BugOutcome,
    pub code: Option<Code>,
    pub state: BugListState,
    /// `bug_confirm` if it waits for a yes, and otherwise the outcome.
    pub kind: String,
    pub next: Option<String>,
    pub alternatives: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BugListState {
    Blocked,
    ToReview,
    InProgress,
}

pub fn list_bugs(context: &CommandContext) -> Result<BugList> {
    let entries = BugStore::of(&context.repo.common_dir).all()?.into_iter().filter(|bug| bug.is_open()).map(entry);
    let (in_progress, needs_you) = entries.partition(|entry| entry.state == BugListState::InProgress);
    Ok(BugList { needs_you, in_progress })
}

/// Lists the bugs that have landed or were skipped.
pub fn closed_bugs(context: &CommandContext) -> Result<Vec<BugListEntry>> {
    Ok(BugStore::of(&context.repo.common_dir).all()?.into_iter().filter(|bug| !bug.is_open()).map(entry).collect())
}

pub fn bug_report(context: &CommandContext, name: &str) -> Result<BugReport> {
    BugReport::in_project(&bug::find(context, name)?, context)
}

fn entry(bug: Bug) -> BugListEntry {
    let state = match bug.outcome {
        BugOutcome::Recorded | BugOutcome::Skipped | BugOutcome::Checked | BugOutcome::Inconclusive => {
            BugListState::InProgress
        }
        BugOutcome::AlreadySatisfied | BugOutcome::Fixed => BugListState::ToReview,
        BugOutcome::AwaitingConfirmation
        | BugOutcome::CannotReproduce
        | BugOutcome::UnchangedNotHolding
        | BugOutcome::AwaitingRuling
        | BugOutcome::Failed => BugListState::Blocked,
    };
    let mut steps = report::next_steps(&bug).into_iter();
    BugListEntry {
        title: bug.triad.title(),
        outcome: bug.outcome,
        code: report::code(&bug),
        state,
        kind: if bug.outcome == BugOutcome::AwaitingConfirmation {
            "bug_confirm".into()
        } else {
            bug.outcome.to_string()
        },
        next: steps.next(),
        alternatives: steps.collect(),
        bug: bug.id.clone(),
    }
}
