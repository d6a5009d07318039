//! What a run keeps in the journal beside its calls: its inputs, its limits, its report and why it stopped.

use bugjury_core::error::Result;
use bugjury_core::event::{Event, ReportStatus, RunKind, RunTotals};
use bugjury_core::git::Revisions;
use bugjury_testrun::TestActivity;
use serde::Deserialize;

use super::inputs::RunInputs;
use crate::journal::{self, RunLog};

pub const INPUTS: &str = "inputs";
pub const LIMITS: &str = "limits";
pub const STOPPED: &str = "stopped";
const TEST_PROGRESS: &str = "test_progress";

/// Each kind's report has a name of its own, so asking a run for another kind's report finds nothing.
pub fn report_name(kind: RunKind) -> &'static str {
    match kind {
        RunKind::Hunt => "report",
        RunKind::Recon => "recon_report",
        RunKind::Bug => "bug_report",
        RunKind::Rules => "rules_report",
    }
}

/// Returns the run's report, if the run is of this kind and has one.
pub fn stored_report<I: RunInputs>(log: RunLog) -> Result<Option<I::Report>> {
    Ok(log.get(report_name(I::KIND))?.flatten())
}

/// Returns the status of the run's report, if it has one.
pub fn report_status(log: RunLog) -> Result<Option<ReportStatus>> {
    #[derive(Deserialize)]
    struct AnyReport {
        /// A bug's report has no status, since it is stored only once its run is complete.
        status: Option<ReportStatus>,
    }
    let report: Option<AnyReport> = log.get(report_name(log.row()?.kind))?.flatten();
    Ok(report.map(|report| report.status.unwrap_or(ReportStatus::Complete)))
}

/// Returns the commits that a run of any kind pinned. This works for the inputs of any earlier version.
pub fn pinned_revisions(log: RunLog) -> Result<Revisions> {
    #[derive(Deserialize)]
    struct AnyInputs {
        revisions: Revisions,
    }
    Ok(log.require::<AnyInputs>(INPUTS)?.revisions)
}

/// Returns the run's calls, spend and time so far, and why it stopped if it did.
pub fn totals(log: RunLog) -> Result<RunTotals> {
    Ok(RunTotals {
        run: Some(log.run.to_owned()),
        calls: log.calls()?.iter().filter(|call| call.model.is_some()).count(),
        spend: log.spend()?,
        wall_ms: log.row()?.wall_ms,
        stopped: log.get(STOPPED)?.flatten(),
    })
}

/// Stores the latest `tests_running` event in place of the one before, so that other processes can show it.
pub fn store_test_progress(log: RunLog, event: &Event) -> Result<()> {
    log.put(TEST_PROGRESS, &(journal::now(), event))
}

/// Returns the run's latest `tests_running` event, unless it is so old that those tests must have ended.
pub fn test_progress(log: RunLog) -> Result<Option<Event>> {
    let oldest = journal::now() - 2 * TestActivity::INTERVAL.as_millis() as i64;
    Ok(log.get::<(i64, Event)>(TEST_PROGRESS)?.filter(|(at, _)| *at >= oldest).map(|(_, event)| event))
}
