//! Lists bugs, separating those that wait for the user from those in progress. Reading takes no lock.

use bugjury_core::error::{Code, Result};
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::report::{self, BugReport};
use bugjury_workflows::bug::{self, Bug, BugOutcome, BugStore, listing};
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
    /// The id of its run, if a limit, an error or Ctrl-C stopped that. The bug is then `blocked` until it is resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_run: Option<String>,
    /// Why its fix could not land.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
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
    Ok(open_and_closed_bugs(context)?.0)
}

/// Lists the open bugs, and those that have landed or were skipped.
pub fn open_and_closed_bugs(context: &CommandContext) -> Result<(BugList, Vec<BugListEntry>)> {
    let (open, closed): (Vec<_>, Vec<_>) = listing::all_bugs(context)?.into_iter().partition(|bug| bug.is_open());
    Ok((by_state(context, open)?, closed.into_iter().map(|bug| entry(bug, None)).collect()))
}

/// Counts the bugs that wait for the user. Each of those has a record, so no home is read.
pub fn count_waiting_bugs(context: &CommandContext) -> Result<usize> {
    let recorded = BugStore::of(&context.repo.common_dir).all()?;
    Ok(by_state(context, recorded.into_iter().filter(|bug| bug.is_open()).collect())?.needs_you.len())
}

fn by_state(context: &CommandContext, open: Vec<Bug>) -> Result<BugList> {
    let entries = open.into_iter().map(|bug| listing::stopped_run(context, &bug).map(|run| entry(bug, run)));
    let entries = entries.collect::<Result<Vec<_>>>()?;
    let (in_progress, needs_you) = entries.into_iter().partition(|entry| entry.state == BugListState::InProgress);
    Ok(BugList { needs_you, in_progress })
}

/// Returns the bug that came from the finding or the backlog item with any of these ids.
pub fn bug_of_finding(context: &CommandContext, ids: &[String]) -> Result<Option<BugListEntry>> {
    let bugs = BugStore::of(&context.repo.common_dir).all()?;
    Ok(ids.iter().find_map(|id| bug::of_finding(&bugs, id)).map(|bug| entry(bug.clone(), None)))
}

pub fn bug_report(context: &CommandContext, name: &str) -> Result<BugReport> {
    BugReport::in_project(&bug::find(context, name)?, context)
}

fn entry(bug: Bug, stopped_run: Option<String>) -> BugListEntry {
    let state = match bug.outcome {
        _ if stopped_run.is_some() => BugListState::Blocked,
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
        stopped_run,
        conflict: bug.conflict.clone(),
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
