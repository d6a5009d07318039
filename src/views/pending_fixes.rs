//! Loads the open bugs for one screen: those whose tests wait for a yes, those whose fixes wait to land, and the rest.

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::context::CommandContext;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{self, BugOutcome};
use serde::Serialize;

use super::bug_list::{BugList, BugListEntry, list_bugs};
use super::run_history::{RunSummary, summarise};

#[derive(Serialize)]
pub struct PendingFixes {
    pub to_confirm: Vec<BugReport>,
    pub to_land: Vec<BugReport>,
    /// Why no fix can land now, such as a detached HEAD.
    pub cannot_land: Option<Error>,
    pub others: Vec<BugListEntry>,
    /// The runs that were asked for, newest first.
    pub runs: Vec<RunSummary>,
}

pub fn load_pending_fixes(context: &CommandContext, runs: &[String]) -> Result<PendingFixes> {
    let BugList { needs_you, in_progress } = list_bugs(context)?;
    let (asking, mut others): (Vec<_>, Vec<_>) =
        needs_you.into_iter().chain(in_progress).partition(|entry| entry.outcome == BugOutcome::AwaitingConfirmation);
    let landing = others.iter().any(|entry| entry.outcome == BugOutcome::Fixed).then(|| bug::fixes_to_land(context));
    let cannot_land = landing.clone().and_then(Result::err).filter(|error| error.code != Code::BugState);
    let mut to_land = bug::report_on(context, &landing.and_then(Result::ok).unwrap_or_default())?.bugs;
    to_land.retain(|report| report.conflict.is_none());
    others.retain(|entry| to_land.iter().all(|report| report.bug != entry.bug));
    let to_confirm = bug::report_on(context, &Vec::from_iter(asking.into_iter().map(|entry| entry.bug)))?.bugs;
    let journal = context.journal()?;
    // A run may have been pruned since.
    let summary = |run: &String| journal.log(run).row().and_then(|row| summarise(journal.log(run), &row)).ok();
    Ok(PendingFixes { to_confirm, to_land, cannot_land, others, runs: runs.iter().rev().filter_map(summary).collect() })
}
