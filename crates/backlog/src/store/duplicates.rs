//! One finding can be filed twice where no writer sees both: on two branches, or by build-loop and by us.

use std::collections::HashMap;

use bugjury_core::error::Result;

use super::front_matter;
use super::identity::{normalise, operators};
use super::item::{Item, ItemStatus};
use super::writer::BacklogWriter;

/// `None` for an item that a person made, or that was already found to be a twin.
fn key(item: &Item) -> Option<(String, Option<String>, Option<usize>)> {
    let reference = item.provenance.reference.as_deref().filter(|_| item.duplicate_of.is_none())?;
    // build-loop takes the underscores out of a title, and gives no place apart from it.
    let words = normalise(&item.title).replace(' ', "");
    let title =
        if item.title.ends_with('…') { reference.to_owned() } else { words + &operators(&item.title).concat() };
    let in_title = item.title.split([' ', '`', '(', ':']).find(|word| word.contains('.') && word.contains(['/', '-']));
    let (file, line) = match &item.file {
        Some(file) if !item.title.contains(file) => (Some(file.clone()), item.line),
        _ => (
            in_title.map(|file| file.replace('_', "")),
            item.line.filter(|line| !item.title.contains(&line.to_string())),
        ),
    };
    (reference.starts_with("finding-hash:") || reference.starts_with("hunt-bug:")).then_some((title, file, line))
}

/// An item that was filed on a later day than its twin was closed is of a bug that has come back.
fn has_come_back(item: &Item, twin: &Item) -> bool {
    let filed = item.created.as_ref().and_then(|day| format!("{day}T00:00:00Z").parse().ok());
    twin.status == ItemStatus::Done && filed.is_some() && !twin.was_closed_after(filed)
}

/// Of two twins, the one that ranks first is kept. A person's ruling or work outranks all else.
fn rank(item: &Item) -> impl Ord {
    let standing = match item.status {
        ItemStatus::Done | ItemStatus::Dropped => 0,
        ItemStatus::InProgress | ItemStatus::Blocked | ItemStatus::Deferred => 1,
        ItemStatus::Open => 2,
        ItemStatus::Rejected => 3,
        ItemStatus::Proposed => 4,
    };
    (standing, item.priority, item.created.clone(), item.id.clone())
}

impl BacklogWriter {
    /// Closes each untouched twin, with the id of the one that is kept. Returns the ids that it closed.
    pub(super) fn close_twins(&mut self) -> Result<Vec<String>> {
        let mut order: Vec<_> = (0..self.contents.items.len()).collect();
        order.sort_by_cached_key(|at| rank(&self.contents.items[*at]));
        let mut kept = HashMap::new();
        let mut closed = Vec::new();
        for at in order {
            let item = &self.contents.items[at];
            let Some(key) = key(item) else { continue };
            let twin = kept.entry(key).or_insert(at);
            if has_come_back(item, &self.contents.items[*twin]) {
                *twin = at;
            }
            let first = &self.contents.items[*twin].id.clone();
            let status = match item.status {
                ItemStatus::Open if *first != item.id => ItemStatus::Dropped,
                ItemStatus::Proposed if *first != item.id => ItemStatus::Rejected,
                _ => continue,
            };
            closed.push(self.change(at, status, &[("duplicate_of", front_matter::scalar(first))])?.id);
        }
        Ok(closed)
    }
}
