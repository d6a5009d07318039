//! Finds and closes duplicate items. A finding can be filed twice where no writer sees both copies: on two branches, or
//! by build-loop and by bugjury.

use std::collections::HashMap;

use bugjury_core::error::Result;

use super::front_matter;
use super::identity::{normalise, operators};
use super::item::{Item, ItemStatus};
use super::writer::BacklogWriter;

/// Returns the title, file and line that duplicates have in common. Returns `None` for an item that a person made, or
/// that is already marked as a duplicate.
fn duplicate_key(item: &Item) -> Option<(String, Option<String>, Option<usize>)> {
    let reference = item.provenance.reference.as_deref().filter(|_| item.duplicate_of.is_none())?;
    // build-loop takes the underscores out of a title, and gives no place apart from it.
    let words = normalise(&item.title).replace(' ', "");
    let title =
        if item.title.ends_with('…') { reference.to_owned() } else { words + &operators(&item.title).concat() };
    let file_in_title =
        item.title.split([' ', '`', '(', ':']).find(|word| word.contains('.') && word.contains(['/', '-']));
    let (file, line) = match &item.file {
        Some(file) if !item.title.contains(file) => (Some(file.clone()), item.line),
        _ => (
            file_in_title.map(|file| file.replace('_', "")),
            item.line.filter(|line| !item.title.contains(&line.to_string())),
        ),
    };
    let is_finding = reference.starts_with("finding-hash:") || reference.starts_with("hunt-bug:");
    is_finding.then_some((title, file, line))
}

/// Whether `item` was filed on a later day than `original` was marked as done, which means that the bug came back.
fn has_come_back(item: &Item, original: &Item) -> bool {
    let filed = item.created.as_ref().and_then(|day| format!("{day}T00:00:00Z").parse().ok());
    original.status == ItemStatus::Done && filed.is_some() && !original.was_closed_after(filed)
}

/// Of two duplicates, the one that ranks first is kept. An item that a person has closed or worked on ranks first.
fn rank(item: &Item) -> impl Ord {
    let status_rank = match item.status {
        ItemStatus::Done | ItemStatus::Dropped => 0,
        ItemStatus::InProgress | ItemStatus::Blocked | ItemStatus::Deferred => 1,
        ItemStatus::Open => 2,
        ItemStatus::Rejected => 3,
        ItemStatus::Proposed => 4,
    };
    (status_rank, item.priority, item.created.clone(), item.id.clone())
}

impl BacklogWriter {
    /// Closes each duplicate that is still open or proposed, noting the id of the item that is kept. Returns the ids
    /// that it closed.
    pub(super) fn close_duplicates(&mut self) -> Result<Vec<String>> {
        let mut order: Vec<_> = (0..self.contents.items.len()).collect();
        order.sort_by_cached_key(|at| rank(&self.contents.items[*at]));
        let mut kept = HashMap::new();
        let mut closed = Vec::new();
        for at in order {
            let item = &self.contents.items[at];
            let Some(key) = duplicate_key(item) else { continue };
            let original = kept.entry(key).or_insert(at);
            if has_come_back(item, &self.contents.items[*original]) {
                *original = at;
            }
            let kept_id = &self.contents.items[*original].id.clone();
            let status = match item.status {
                ItemStatus::Open if *kept_id != item.id => ItemStatus::Dropped,
                ItemStatus::Proposed if *kept_id != item.id => ItemStatus::Rejected,
                _ => continue,
            };
            closed.push(self.change(at, status, &[("duplicate_of", front_matter::scalar(kept_id))])?.id);
        }
        Ok(closed)
    }
}
