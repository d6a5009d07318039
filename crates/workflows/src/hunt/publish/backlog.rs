//! Updates the backlog from a hunt's report. It files each confirmed bug once, reopens the items whose bug is back, and
//! closes those whose bug is gone.

use bugjury_backlog::store::{self, Backlog, FilingResult, Item, ItemDraft, ItemStatus, Provenance, hunt_reference};
use bugjury_core::error::Result;
use bugjury_core::finding::{self, place};
use bugjury_core::git::Repo;
use bugjury_core::markdown::{code, prose};
use jiff::Timestamp;

use crate::hunt::experiment::{MarkdownStyle, as_markdown};
use crate::hunt::report::{ConfirmedBug, HuntReport};
use crate::hunt::scope::ScopeKind;

/// How many bugs got a new item, and how many reopened an item that was done.
#[derive(Default)]
pub struct FilingCounts {
    pub new: usize,
    pub reopened: usize,
}

/// Files the report's bugs. An item that was closed after the hunt `started` stays closed.
pub fn file_bugs(repo: &Repo, report: &HuntReport, started: Timestamp) -> Result<FilingCounts> {
    let mut counts = FilingCounts::default();
    let backlog = Backlog { root: repo.root.clone() };
    if report.all_bugs().next().is_none() && !backlog.folder().join("backlog").is_dir() {
        return Ok(counts);
    }
    let is_range = matches!(report.scope.kind, ScopeKind::Range | ScopeKind::Commit);
    let is_of_other_commits = is_range && repo.commit("HEAD")?.as_ref() != Some(&report.scope.head);
    let mut writer = backlog.writer()?;
    writer.follow_renames()?;
    // A bug that the change did not bring in is only proposed.
    let old = report.pre_existing.iter().map(|bug| ItemDraft { priority: None, ..draft(bug, report) });
    for draft in report.bugs.iter().map(|bug| draft(bug, report)).chain(old) {
        match writer.file(&ItemDraft { stated_at: Some(started), is_of_other_commits, ..draft })? {
            FilingResult::Item(_) | FilingResult::Proposal(_) => counts.new += 1,
            FilingResult::Reopened(_) => counts.reopened += 1,
            FilingResult::Updated(_) | FilingResult::Outdated | FilingResult::Duplicate => {}
        }
    }
    // A bug that is gone from the staged changes or from one commit may still be in the working tree.
    for gone in report.gone.iter().filter(|_| !matches!(report.scope.kind, ScopeKind::Staged | ScopeKind::Commit)) {
        let is_item_for_bug =
            |item: &Item| item.status.is_open() && item.provenance.reference == Some(hunt_reference(&gone.id));
        if let Some(at) = writer.contents.items.iter().position(is_item_for_bug) {
            writer.close(at, ItemStatus::Done, Some(&format!("A hunt of {:.10} found it gone.", report.scope.head)))?;
        }
    }
    writer.finish().map(|()| counts)
}

fn draft(bug: &ConfirmedBug, report: &HuntReport) -> ItemDraft {
    let mut body = vec![prose(&bug.description)];
    body.extend(bug.excerpt.fenced(bug.line));
    body.push(format!("## Evidence\n\n{}", prose(&bug.judgement())));
    body.extend(bug.merged.iter().map(|merged| {
        let at = code(&place(&merged.file, merged.line));
        format!("Also {at}, by {}: {}. {}", merged.vote, prose(&merged.title), prose(&merged.evidence))
    }));
    body.extend(bug.proof.iter().flat_map(|proof| proof.blocks(prose)));
    let run = report.run.as_deref().unwrap_or_default();
    body.push(format!("Found in {} at {:.10}, by run {run}.", code(&report.scope.label), report.scope.head));
    // `bugjury check` runs what an item holds, so a script that never saw the fault is left out.
    body.extend(bug.failing_experiment().into_iter().flat_map(|result| as_markdown(result, MarkdownStyle::Item)));
    // The hash lets capture recognise the bug when a coding agent states it again.
    let hash = store::finding_hash(Some(&bug.file), &bug.title);
    ItemDraft {
        title: bug.title.clone(),
        priority: Some(bug.severity.into()),
        kind: "fix".into(),
        area: "audit".into(),
        file: Some(bug.file.clone()),
        line: bug.line,
        provenance: Provenance { source: Some("hunt".into()), reference: Some(hunt_reference(&bug.id)) },
        aliases: bug.merged.iter().map(|merged| hunt_reference(&merged.id)).chain([hash]).collect(),
        body: body.join("\n\n"),
        anchor: bug.excerpt.position_of(bug.line).map(|at| finding::anchor(&bug.excerpt.lines, at)),
        ..ItemDraft::default()
    }
}
