//! Finds the item that a new statement of a finding belongs to.
//!
//! A hash ignores punctuation and line numbers, so it only suggests an item. The file, the operators and the line
//! decide whether it matches.

use std::collections::{HashMap, HashSet};

use super::identity::{self, claim_key, id_key};
use super::item::{Item, ItemDraft, ItemStatus};
use super::working_code::WorkingCode;

/// An index of the items. Its values are positions in the writer's list.
#[derive(Default)]
pub(super) struct ItemLookup {
    /// By id, reference and alias.
    by_name: HashMap<String, Vec<usize>>,
    /// By claim, and then by file.
    by_claim: HashMap<String, HashMap<Option<String>, Vec<usize>>>,
    /// The references in files that cannot be parsed. A typo in an item must not cause its finding to be filed again.
    pub unreadable: HashSet<String>,
}

impl ItemLookup {
    pub fn index_item(&mut self, at: usize, item: &Item) {
        let add = |positions: &mut Vec<usize>| {
            if positions.last() != Some(&at) {
                positions.push(at);
            }
        };
        for name in item.provenance.reference.iter().chain(&item.aliases).chain([&id_key(&item.id)]) {
            add(self.by_name.entry(name.to_lowercase()).or_default());
        }
        add(self.by_claim.entry(item.claim()).or_default().entry(item.file.clone()).or_default());
    }

    pub fn with_id(&self, id: &str) -> Option<usize> {
        self.by_name.get(&id_key(id))?.first().copied()
    }

    /// Whether the statement only quotes one of our items by its id, or matches an item that cannot be parsed.
    pub fn is_echo(&self, draft: &ItemDraft) -> bool {
        draft.names().any(|name| {
            self.unreadable.contains(&name) || (name.starts_with("id:") && self.by_name.contains_key(&name))
        })
    }

    /// Whether an item makes the same claim about any file, which may be this file before a rename.
    pub fn has_claim(&self, draft: &ItemDraft) -> bool {
        self.by_claim.contains_key(&draft.claim())
    }

    /// Returns the position of the item that matches the draft. If several match, the nearest wins, and `rank` breaks a
    /// tie.
    pub fn find(&self, draft: &ItemDraft, items: &[Item], code: &mut WorkingCode) -> Option<usize> {
        let mut matches = Vec::new();
        for name in draft.names() {
            for at in self.by_name.get(&name).into_iter().flatten().copied() {
                // A hunt has compared its bug with the items already, and gave it this one's id.
                let is_sure = name.starts_with(&identity::hunt_reference(""));
                // build-loop takes some operators out of a title.
                let is_alike = identity::is_build_loop_hash(&name)
                    || !identity::differ_in_operators(&items[at].title, &draft.title);
                let distance = if is_sure { Some(0) } else { distance(&items[at], draft, code).filter(|_| is_alike) };
                matches.extend(distance.map(|distance| (distance, at)));
            }
        }
        // Titles that were cut short may differ in what was cut.
        let claimed = self.by_claim.get(&draft.claim()).filter(|_| !draft.title.ends_with('…'));
        for at in claimed.and_then(|by_file| by_file.get(&draft.file)).into_iter().flatten().copied() {
            let item = &items[at];
            // An item that a person wrote and closed does not suppress a finding with the same words.
            let is_eligible =
                item.provenance.reference.is_some() || item.status.is_open() || item.status == ItemStatus::Proposed;
            if is_eligible && identity::operators(&item.title) == identity::operators(&draft.title) {
                matches.extend(distance(item, draft, code).map(|distance| (distance, at)));
            }
        }
        let (_, at) = matches.into_iter().min_by_key(|(distance, at)| (*distance, rank(&items[*at])))?;
        let kept = items[at].duplicate_of.as_deref().and_then(|id| self.with_id(id));
        Some(kept.unwrap_or(at))
    }
}

fn rank(item: &Item) -> impl Ord {
    let status_rank = match item.status {
        ItemStatus::Open | ItemStatus::InProgress | ItemStatus::Blocked | ItemStatus::Deferred => 0,
        ItemStatus::Dropped => 1,
        ItemStatus::Done => 2,
        ItemStatus::Rejected => 3,
        ItemStatus::Proposed => 4,
    };
    (item.duplicate_of.is_some(), status_rank)
}

/// Returns how far an item's place is from the draft's, where 0 is the best match. Returns `None` if they are different
/// places.
fn distance(item: &Item, draft: &ItemDraft, code: &mut WorkingCode) -> Option<usize> {
    const WORST: usize = usize::MAX;
    // An old review that is read again names the place where the finding was then.
    let is_former_place = || {
        item.former_places().any(|place| place == (draft.file.as_deref(), draft.line))
            && item.was_written_after(draft.stated_at)
    };
    let (Some(file), Some(draft_file)) = (&item.file, &draft.file) else { return Some(0) };
    if file != draft_file {
        return is_former_place().then_some(WORST);
    }
    let (Some(old), Some(new)) = (item.line, draft.line) else { return Some(0) };
    let has_same_code = item.anchor.is_some() && item.anchor == draft.anchor;
    if old == new {
        Some(if has_same_code || item.anchor.is_none() { 0 } else { WORST - 1 })
    } else if has_same_code && code.anchors_of(file).at(old) != item.anchor.as_deref() {
        Some(old.abs_diff(new))
    } else {
        is_former_place().then_some(WORST)
    }
}

impl ItemDraft {
    fn names(&self) -> impl Iterator<Item = String> {
        self.provenance.reference.iter().chain(&self.aliases).chain(&self.lookup_keys).map(|name| name.to_lowercase())
    }

    fn claim(&self) -> String {
        claim_key(&self.title, [(self.file.as_deref(), self.line)])
    }
}

impl Item {
    /// Its title may still name a place that it has moved from.
    pub(super) fn claim(&self) -> String {
        claim_key(&self.title, self.former_places().chain([(self.file.as_deref(), self.line)]))
    }
}
