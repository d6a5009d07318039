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

/// Keeps each living branch's latest hunt and its latest complete one, each open bug's latest run, and any
/// run that is under way. It also clears the build caches.
pub fn prune(context: &CommandContext, older_than: Duration, dry_run: bool) -> Result<PruneReport> {
    let journal = context.journal()?;
    let cutoff = journal::now() - older_than.as_millis() as i64;
    let mut latest = HashSet::new();
    let mut latest_complete = HashSet::new();
    let mut pruned = PruneReport { dry_run, removed: Vec::new(), kept: 0 };
    let open: HashSet<_> = BugStore::of(&context.repo.common_dir)
        .all()?
        .into_iter()
        .filter(|bug| bug.is_open())
        .filter_map(|bug| bug.run.clone())
        .collect();
    for row in journal.runs()? {
        let log = journal.log(&row.id);
        let is_complete = row.state == RunState::Finished && report_status(log)? == Some(ReportStatus::Complete);
        let is_latest = row.kind == RunKind::Hunt
            && latest.insert(row.branch.clone()) | (is_complete && latest_complete.insert(row.branch.clone()));
        let is_needed = match &row.branch {
            Some(branch) if is_latest => {
                context.repo.commit(&format!("refs/heads/{branch}"))?.is_some()
                    || context.repo.symbolic("HEAD")?.as_ref() == Some(branch)
            }
            _ => open.contains(&row.id),
        };
        match (!is_needed && row.created_at <= cutoff).then(|| log.lock()) {
            Some(Ok(lock)) => {
                if !dry_run {
                    // Its commits go last: a run without them could not be resumed.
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
