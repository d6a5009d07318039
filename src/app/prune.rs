//! Removes old runs, with their refs and cached files.

use std::collections::HashSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use super::history::{RunStatus, summarise};
use crate::bug::{Bug, BugStore};
use crate::error::{Code, Result};
use crate::model::relay::RelayFolder;
use crate::{journal, testrun};

#[derive(Debug, Serialize, JsonSchema)]
pub struct PruneReport {
    pub dry_run: bool,
    pub removed: Vec<String>,
    pub kept: usize,
}

impl App<'_> {
    /// Keeps each living branch's latest hunt and its latest complete one, each open bug's latest run, and any
    /// run that is under way. It also clears the build caches.
    pub fn prune(&self, older_than: Duration, dry_run: bool) -> Result<PruneReport> {
        let journal = self.journal()?;
        let cutoff = journal::now() - older_than.as_millis() as i64;
        let mut latest = HashSet::new();
        let mut latest_complete = HashSet::new();
        let mut pruned = PruneReport { dry_run, removed: Vec::new(), kept: 0 };
        let open: HashSet<_> = BugStore::of(&self.repo.common_dir)
            .all()?
            .into_iter()
            .filter(Bug::is_open)
            .filter_map(|bug| bug.run)
            .collect();
        for row in journal.runs()? {
            let record = journal.record(&row.id);
            let is_complete = summarise(record, &row)?.status == RunStatus::Complete;
            let is_latest = row.kind == "hunt"
                && latest.insert(row.branch.clone()) | (is_complete && latest_complete.insert(row.branch.clone()));
            let is_needed = match &row.branch {
                Some(branch) if is_latest => {
                    self.repo.commit(&format!("refs/heads/{branch}"))?.is_some()
                        || self.repo.symbolic("HEAD")?.as_ref() == Some(branch)
                }
                _ => open.contains(&row.id),
            };
            match (!is_needed && row.created_at <= cutoff).then(|| record.lock()) {
                Some(Ok(lock)) => {
                    if !dry_run {
                        // Its commits go last: a run without them could not be resumed.
                        record.delete(lock)?;
                        RelayFolder::of(&row.id).iter().for_each(RelayFolder::clear);
                        self.repo.unpin(&row.id)?;
                    }
                    pruned.removed.push(row.id);
                }
                Some(Err(error)) if error.code != Code::RunBusy => return Err(error),
                _ => pruned.kept += 1,
            }
        }
        if !dry_run {
            testrun::clear_cache(&self.repo)?;
        }
        if !dry_run && !pruned.removed.is_empty() {
            journal.shrink()?;
        }
        Ok(pruned)
    }
}
