//! Reads the backlog's items as known findings for a hunt. Each gets the line where its code is at the head, and
//! records whether the user has dismissed it.

use std::collections::{BTreeMap, HashMap};

use bugjury_backlog::store::{self, Backlog, Item, ItemStatus, Priority};
use bugjury_core::error::Result;
use bugjury_core::finding::{Anchors, Severity};
use bugjury_core::git::{Change, Renames};

use super::known_findings::KnownFinding;
use super::report::{DropReason, Scope};

/// Reads the backlog from the base commit if `distrusts_head` is set, and otherwise from the working tree.
pub fn backlog_items(change: &Change, distrusts_head: bool) -> Result<Vec<Item>> {
    match distrusts_head {
        true => store::items_in(&change.base),
        // A backlog that cannot be read is reported when the bugs are filed.
        false => {
            Ok(Backlog { root: change.repo.root.clone() }.read().map(|contents| contents.items).unwrap_or_default())
        }
    }
}

/// Returns those of the backlog's items that came from a hunt or that the user dismissed.
pub fn known_in_backlog(mut items: Vec<Item>, change: &Change, scope: &Scope) -> Result<Vec<KnownFinding>> {
    items.retain(|item| item.file.is_some() && (is_dismissed(item) || item.finding_ids().next().is_some()));
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let exists = |file: &str| change.head.get(file).is_some();
    let has_lost_a_file = items.iter().flat_map(|item| &item.file).any(|file| !exists(file));
    let renames = if has_lost_a_file { change.repo.renames(Some(&change.revisions.head)) } else { Renames::default() };
    let current_path =
        |file: &str| if exists(file) { file } else { renames.follow(file, exists).unwrap_or(file) }.to_owned();

    // Findings are nearly all in the hunted files, so only those are searched for code that has moved.
    let texts = change.head.texts(scope.files.iter().map(String::as_str))?;
    let hunted: BTreeMap<_, _> = texts.iter().map(|(file, text)| (file.as_str(), Anchors::of(text))).collect();
    let mut lines_by_anchor = HashMap::new();
    for (file, anchors) in &hunted {
        anchors
            .numbered()
            .for_each(|(line, anchor)| lines_by_anchor.entry(anchor).or_insert_with(Vec::new).push((*file, line)));
    }
    let mut known = Vec::new();
    for item in items {
        let file = current_path(item.file.as_deref().unwrap_or_default());
        let found =
            item.anchor.as_deref().and_then(|anchor| lines_by_anchor.get(anchor)).map_or(&[][..], Vec::as_slice);
        let in_its_file = found.iter().filter(|(path, _)| *path == file);
        let nearest = in_its_file.min_by_key(|(_, line)| line.abs_diff(item.line.unwrap_or(0)));
        // A file that the change has left alone still has the code, so the same code elsewhere is a copy.
        let may_have_moved = !exists(&file) || (scope.base.is_some() && hunted.contains_key(file.as_str()));
        let followed = nearest.or(found.first().filter(|_| may_have_moved && found.len() == 1));
        let (file, line) = followed.map_or((file, item.line), |(file, line)| ((*file).to_owned(), Some(*line)));
        if exists(&file) || change.base.get(&file).is_some() {
            known.push(KnownFinding {
                ids: item.finding_ids().map(str::to_owned).collect(),
                file,
                line,
                is_followed: followed.is_some(),
                severity: Some(item.priority.map_or(Severity::Low, severity_of)),
                reason: if is_dismissed(&item) { DropReason::Dismissed } else { DropReason::Duplicate },
                title: item.title,
                description: item.summary,
            });
        }
    }
    Ok(known)
}

fn is_dismissed(item: &Item) -> bool {
    item.status == ItemStatus::Dropped && item.duplicate_of.is_none()
}

fn severity_of(priority: Priority) -> Severity {
    match priority {
        Priority::P0 => Severity::Critical,
        Priority::P1 => Severity::High,
        Priority::P2 => Severity::Medium,
        Priority::P3 => Severity::Low,
    }
}
