//! Files a finding: it becomes a new item or proposal, or changes the one that it matches.

use bugjury_core::error::Result;

use super::front_matter::scalar;
use super::item::{self, ItemDraft, ItemStatus, Priority};
use super::working_code;
use super::writer::BacklogWriter;

/// What filing a finding did. A variant's string is the id of the item or proposal.
#[derive(Debug, PartialEq)]
pub enum FilingResult {
    Item(String),
    Proposal(String),
    /// The matching item was done, and has been reopened.
    Reopened(String),
    /// The matching item got a higher priority, or another place.
    Updated(String),
    /// The matching item is done, and the finding is from before the fix.
    Outdated,
    Duplicate,
}

impl BacklogWriter {
    /// Adds the finding, or updates the item that it matches. A done item can be reopened, but a dropped or rejected
    /// one never is.
    pub fn file(&mut self, draft: &ItemDraft) -> Result<FilingResult> {
        let working_tree_anchor = || Some(self.code.anchors_of(draft.file.as_ref()?).at(draft.line?)?.to_owned());
        let draft = &ItemDraft {
            anchor: draft.anchor.clone().or_else(working_tree_anchor),
            is_from_finding: true,
            ..draft.clone()
        };
        if self.lookup.is_echo(draft) {
            return Ok(FilingResult::Duplicate);
        }
        let mut found = self.lookup.find(draft, &self.contents.items, &mut self.code);
        if found.is_none() && !self.has_followed_renames && self.lookup.has_claim(draft) {
            self.follow_renames()?;
            found = self.lookup.find(draft, &self.contents.items, &mut self.code);
        }
        let Some(at) = found else {
            let id = self.add(draft)?.id;
            return Ok(if draft.priority.is_some() { FilingResult::Item(id) } else { FilingResult::Proposal(id) });
        };
        let item = &self.contents.items[at];
        match (item.status, draft.priority) {
            (ItemStatus::Dropped | ItemStatus::Rejected, _) | (_, None) => Ok(FilingResult::Duplicate),
            (ItemStatus::Proposed, Some(priority)) => self.promote(at, priority, draft),
            (ItemStatus::Done, Some(_)) if item.was_closed_after(draft.stated_at) => Ok(FilingResult::Outdated),
            (ItemStatus::Done, Some(priority)) => self.reopen(at, priority, draft),
            (status, Some(priority)) => match self.updates(at, priority, draft) {
                values if values.is_empty() => Ok(FilingResult::Duplicate),
                values => Ok(FilingResult::Updated(self.change(at, status, &values)?.id)),
            },
        }
    }

    /// Turns a proposal into an item, because its finding was restated with a severity. It takes the new title and
    /// place, and keeps the references of both statements.
    fn promote(&mut self, at: usize, priority: Priority, draft: &ItemDraft) -> Result<FilingResult> {
        let proposal = &self.contents.items[at];
        let new_reference =
            draft.provenance.reference.iter().filter(|name| Some(*name) != proposal.provenance.reference.as_ref());
        let aliases: Vec<_> = proposal.aliases.iter().chain(new_reference).chain(&draft.aliases).cloned().collect();
        let mut values = Vec::from(priority_values(priority));
        values.push(("title", scalar(&draft.title)));
        values.extend(draft.file.as_deref().map(|file| ("file", scalar(file))));
        values.extend(draft.line.map(|line| ("line", line.to_string())));
        values.extend(draft.anchor.as_deref().map(|anchor| (item::ANCHOR, scalar(anchor))));
        if !aliases.is_empty() {
            values.push(("aliases", item::list(&aliases)));
        }
        Ok(FilingResult::Item(self.change(at, ItemStatus::Open, &values)?.id))
    }

    fn reopen(&mut self, at: usize, priority: Priority, draft: &ItemDraft) -> Result<FilingResult> {
        // A hunt of older commits finds what has been fixed since.
        if draft.is_of_other_commits && self.current_line(draft).is_none() {
            return Ok(FilingResult::Outdated);
        }
        let mut values = self.updates(at, priority, draft);
        values.push(("reason", scalar("It was found again after it was closed.")));
        values.push((item::CLOSED_AT, "null".into()));
        Ok(FilingResult::Reopened(self.change(at, ItemStatus::Open, &values)?.id))
    }

    /// Returns the front matter values that a restated finding changes. It can raise a priority that no person set, and
    /// it can update the place.
    fn updates(&mut self, at: usize, priority: Priority, draft: &ItemDraft) -> Vec<(&'static str, String)> {
        let current_line = self.current_line(draft);
        let item = &self.contents.items[at];
        let mut values = Vec::new();
        if item.priority.is_some_and(|current| priority < current) && item.has_stated_priority() {
            values.extend(priority_values(priority));
        }
        let is_from_a_hunt = draft.provenance.source.as_deref() == Some("hunt");
        if let Some((file, line)) =
            draft.file.as_deref().zip(current_line).filter(|_| is_from_a_hunt || draft.anchor == item.anchor)
        {
            values.extend(working_code::relocation_values(item, file, Some(line)));
            let anchor = draft.anchor.as_deref().filter(|_| draft.anchor != item.anchor);
            values.extend(anchor.map(|anchor| (item::ANCHOR, scalar(anchor))));
        }
        values
    }

    /// Returns the line on which the working tree has the finding's code, if it still has it.
    fn current_line(&mut self, draft: &ItemDraft) -> Option<usize> {
        self.code.anchors_of(draft.file.as_ref()?).find(draft.anchor.as_ref()?, draft.line?)
    }
}

fn priority_values(priority: Priority) -> [(&'static str, String); 2] {
    ["priority", item::STATED_PRIORITY].map(|key| (key, priority.to_string()))
}
