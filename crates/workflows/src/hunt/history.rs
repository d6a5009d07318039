//! Finds earlier hunts and their bugs in the journal.

use std::collections::HashSet;

use bugjury_core::error::Result;
use bugjury_core::event::{ReportStatus, RunKind};
use bugjury_core::git::Change;
use bugjury_core::text::count;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::{RunLog, RunRow};
use bugjury_engine::run::{INPUTS, stored_report};

use super::conversation::PinnedConversation;
use super::diffs::ScopeDiffs;
use super::incremental::EarlierHunt;
use super::inputs::HuntInputs;
use super::report::{ConfirmedBug, DismissedFinding, HuntReport};

/// Returns the run id of the newest hunt for which `fits` is true, and its report if it has one.
pub fn latest_hunt(
    context: &CommandContext,
    fits: impl Fn((&RunRow, RunLog), &HuntInputs) -> Result<bool>,
) -> Result<Option<(String, Option<HuntReport>)>> {
    let journal = context.journal()?;
    for row in journal.runs()?.iter().filter(|row| row.kind == RunKind::Hunt) {
        let log = journal.log(&row.id);
        // A run that this version of bugjury cannot read is skipped.
        if log.require(INPUTS).is_ok_and(|inputs| fits((row, log), &inputs).unwrap_or(false)) {
            return Ok(Some((row.id.clone(), stored_report::<HuntInputs>(log)?)));
        }
    }
    Ok(None)
}

/// Returns the newest report of a bug for which `fits` is true.
pub fn latest_bug(context: &CommandContext, fits: impl Fn(&ConfirmedBug) -> bool) -> Result<Option<ConfirmedBug>> {
    let journal = context.journal()?;
    for row in journal.runs()? {
        let report = stored_report::<HuntInputs>(journal.log(&row.id))?;
        if let Some(bug) = report.iter().flat_map(HuntReport::all_bugs).find(|bug| fits(bug)) {
            return Ok(Some(bug.clone()));
        }
    }
    Ok(None)
}

/// Returns the dismissals that stand, as the newest hunt of each pull request saw them. The newest come first.
pub fn latest_dismissals(context: &CommandContext) -> Result<Vec<DismissedFinding>> {
    let journal = context.journal()?;
    let mut pulls = HashSet::new();
    let mut dismissed = Vec::new();
    for row in journal.runs()? {
        let report = stored_report::<HuntInputs>(journal.log(&row.id))?;
        dismissed.extend(report.filter(|_| pulls.insert(row.branch)).into_iter().flat_map(|report| report.dismissed));
    }
    Ok(dismissed)
}

/// Carries over the verdicts of the branch's last complete hunt, and narrows `diffs` to what is left to hunt. Returns
/// `None` if there is no hunt to build on.
pub fn earlier_hunt(
    context: &CommandContext,
    branch: Option<&str>,
    recipe: &str,
    change: &Change,
    diffs: &mut ScopeDiffs,
    may_experiment: bool,
    conversation: &PinnedConversation,
) -> Result<Option<EarlierHunt>> {
    let found = latest_hunt(context, |(row, log), inputs| {
        let fits =
            row.branch.as_deref() == branch && inputs.recipe == recipe && diffs.scope.follows(&inputs.plan.scope);
        Ok(fits
            && !inputs.is_trial
            && stored_report::<HuntInputs>(log)?.is_some_and(|report| report.status == ReportStatus::Complete))
    })?;
    let Some((run, Some(report))) = found else { return Ok(None) };
    let seen = context.journal()?.log(&run).require::<HuntInputs>(INPUTS)?.plan.conversation;
    if conversation.takes_back_a_dismissal_of(&seen) {
        context.notice(format!("A finding that was dismissed for run {run} no longer is, so the hunt starts afresh."));
        return Ok(None);
    }
    for commit in report.scope.base.iter().chain([&report.scope.head]) {
        // The commits may be missing if the journal was restored into a new clone after a force push.
        if context.repo.commit(commit)?.is_none() && !context.repo.fetch(commit)? {
            context.notice(format!("The commits of run {run} are gone, so the hunt starts afresh."));
            return Ok(None);
        }
    }
    let earlier = EarlierHunt::carry(&report, change, diffs, may_experiment, &conversation.answered_since(&seen))?;
    let kept = count(earlier.open.len() + earlier.killed.len(), "verdict");
    let again = earlier.retrials.len();
    context.notice(format!("Building on run {run}: {kept} kept, {again} to try again."));
    Ok(Some(earlier))
}
