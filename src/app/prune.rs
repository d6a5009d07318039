//! Removes old runs, with their refs and cached files.

use std::collections::HashSet;
use std::time::Duration;

use bugjury_core::error::{Code, Result};
use bugjury_core::event::{ReportStatus, RunKind};
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::{self, RunState};
use bugjury_engine::model::relay::RelayFolder;
use bugjury_engine::run::report_status;
use bugjury_testrun::checkout;
use bugjury_workflows::bug::BugStore;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
pub struct PruneReport {
    pub dry_run: bool,
    pub removed: Vec<String>,
    pub kept: usize,
}

/// Removes the runs older than `older_than`, and clears the build caches. It keeps each existing branch's latest hunt
/// and latest complete hunt, each open bug's latest run, and any run that is under way.
pub fn prune(context: &CommandContext, older_than: Duration, dry_run: bool) -> Result<PruneReport> {
    let journal = context.journal()?;
    let cutoff = journal::now() - older_than.as_millis() as i64;
    let mut branches_seen = HashSet::new();
    let mut branches_seen_complete = HashSet::new();
    let mut pruned = PruneReport { dry_run, removed: Vec::new(), kept: 0 };
    let runs_of_open_bugs: HashSet<_> = BugStore::of(&context.repo.common_dir)
        .all()?
        .into_iter()
        .filter(|bug| bug.is_open())
        .filter_map(|bug| bug.run.clone())
        .collect();
    for row in journal.runs()? {
        let log = journal.log(&row.id);
        let is_complete = row.state == RunState::Finished && report_status(log)? == Some(ReportStatus::Complete);
        let is_hunt = row.kind == RunKind::Hunt;
        // Runs come newest first, so the first hunt that is seen for a branch is its latest.
        let is_latest_hunt = is_hunt && branches_seen.insert(row.branch.clone());
        let is_latest_complete = is_hunt && is_complete && branches_seen_complete.insert(row.branch.clone());
        let is_needed = match &row.branch {
            Some(branch) if is_latest_hunt || is_latest_complete => {
                context.repo.commit(&format!("refs/heads/{branch}"))?.is_some()
                    || context.repo.symbolic("HEAD")?.as_ref() == Some(branch)
            }
            _ => runs_of_open_bugs.contains(&row.id),
        };
        match (!is_needed && row.created_at <= cutoff).then(|| log.lock()) {
            Some(Ok(lock)) => {
                if !dry_run {
                    // Unpin the commits last: a run that outlived them could not be resumed.
                    log.delete(lock)?;
                    RelayFolder::clear_for(&row.id);
                    context.repo.unpin(&row.id)?;
                }
                pruned.removed.push(row.id);
            }
            Some(Err(error)) if error.code != Code::RunBusy => return Err(error),
            _ => pruned.kept += 1,
        }
    }
    if !dry_run {
        checkout::clear_cache(&context.repo)?;
    }
    if !dry_run && !pruned.removed.is_empty() {
        journal.shrink()?;
    }
    Ok(pruned)
}
