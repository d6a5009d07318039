//! What a hunt takes from earlier ones, and what it tells a pull request.

use super::App;
use super::runs::{HuntInputs, INPUTS, stored_report};
use crate::error::{Error, Result};
use crate::event::ReportStatus;
use crate::git::{Change, Revisions};
use crate::github::GitHub;
use crate::hunt::report::HuntReport;
use crate::hunt::{EarlierHunt, ScopeDiffs};
use crate::journal::{RunLog, RunRow};
use crate::text::count;

impl App<'_> {
    /// The newest hunt that fits, with its report if it has one.
    pub(super) fn latest_hunt(
        &self,
        fits: impl Fn((&RunRow, RunLog), &HuntInputs) -> Result<bool>,
    ) -> Result<Option<(String, Option<HuntReport>)>> {
        let journal = self.journal()?;
        for row in journal.runs()?.iter().filter(|row| row.kind == "hunt") {
            let record = journal.record(&row.id);
            // One that this version cannot read is none to build on.
            if record.require(INPUTS).is_ok_and(|inputs| fits((row, record), &inputs).unwrap_or(false)) {
                return Ok(Some((row.id.clone(), stored_report(record)?)));
            }
        }
        Ok(None)
    }

    /// What the branch's last complete hunt has settled. `survey` is cut down to the rest.
    pub(super) fn earlier(
        &self,
        branch: Option<&str>,
        recipe: &str,
        change: &Change,
        survey: &mut ScopeDiffs,
    ) -> Result<Option<EarlierHunt>> {
        let found = self.latest_hunt(|(row, record), inputs| {
            let fits =
                row.branch.as_deref() == branch && inputs.recipe == recipe && survey.scope.follows(&inputs.plan.scope);
            Ok(fits
                && !inputs.is_trial
                && stored_report(record)?.is_some_and(|report| report.status == ReportStatus::Complete))
        })?;
        let Some((run, Some(report))) = found else { return Ok(None) };
        for commit in report.scope.base.iter().chain([&report.scope.head]) {
            // A journal may be brought back into a new clone, after a push that was forced.
            if self.repo.commit(commit)?.is_none() && !self.repo.fetch(commit)? {
                self.notice(format!("The commits of run {run} are gone, so the hunt starts afresh."));
                return Ok(None);
            }
        }
        let earlier = EarlierHunt::carry(&report, change, survey)?;
        let kept = count(earlier.open.len() + earlier.killed.len(), "verdict");
        let again = earlier.retrials.len();
        self.notice(format!("Building on run {run}: {kept} kept, {again} to try again."));
        Ok(Some(earlier))
    }

    /// Returns why it could not be posted. That costs nobody the report.
    pub(super) async fn post(&self, pull: Option<u64>, report: &HuntReport) -> Option<Error> {
        let number = pull?;
        let posting = async {
            let revisions = Revisions { base: report.scope.base.clone(), head: report.scope.head.clone() };
            let review = report.review(&Change::open(&self.repo, &revisions)?)?;
            let summary =
                |commented: &std::collections::HashSet<&str>| report.summary_comment(|id| commented.contains(id));
            GitHub::of(&self.repo)?.post(number, &review, summary).await
        };
        let error = posting.await.map(|()| self.notice(format!("Posted on pull request {number}."))).err()?;
        Some(match &report.run {
            Some(run) => {
                error.with_advice(format_args!("`bugjury runs resume {run}` posts again, and repeats no comment."))
            }
            None => error,
        })
    }
}
