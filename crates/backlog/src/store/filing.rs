//! What a statement of a finding does to the backlog: a new item, or a change to the one that it belongs to.

use bugjury_core::error::Result;

use super::front_matter::scalar;
use super::item::{self, ItemDraft, ItemStatus, Priority};
use super::working_code;
use super::writer::BacklogWriter;

#[derive(Debug, PartialEq)]
pub enum FilingResult {
    Item(String),
    Proposal(String),
    /// Its item was done, and is open again.
    Reopened(String),
    /// Its item now has a higher priority, or another place.
    Updated(String),
    /// Its item was marked as done after this was stated.
    Outdated,
    Duplicate,
}

impl BacklogWriter {
    /// Adds the finding unless it is known. Only a ruling that it is no bug is final.
    pub fn file(&mut self, draft: &ItemDraft) -> Result<FilingResult> {
        let at_its_line = || Some(self.code.of(draft.file.as_ref()?).at(draft.line?)?.to_owned());
        let draft = &ItemDraft { anchor: draft.anchor.clone().or_else(at_its_line), is_stated: true, ..draft.clone() };
        if self.known.is_echo(draft) {
            return Ok(FilingResult::Duplicate);
        }
        let mut found = self.known.find(draft, &self.contents.items, &mut self.code);
        if found.is_none() && !self.has_followed_renames && self.known.has_claim(draft) {
            self.follow_renames()?;
            found = self.known.find(draft, &self.contents.items, &mut self.code);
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

    /// The proposal takes the words and the place of the surer statement, and is known by both.
    fn promote(&mut self, at: usize, priority: Priority, draft: &ItemDraft) -> Result<FilingResult> {
        let waiting = &self.contents.items[at];
        let own = draft.provenance.reference.iter().filter(|its| Some(*its) != waiting.provenance.reference.as_ref());
        let aliases: Vec<_> = waiting.aliases.iter().chain(own).chain(&draft.aliases).cloned().collect();
        let mut values = Vec::from(stated(priority));
        values.push(("title", scalar(&draft.title)));
        values.extend(draft.file.as_deref().map(|file| ("file", scalar(file))));
        values.extend(draft.line.map(|line| ("line", line.to_string())));
        values.extend(draft.anchor.as_deref().map(|anchor| (item::ANCHOR, scalar(anchor))));
        values.extend((!aliases.is_empty()).then(|| ("aliases", item::list(&aliases))));
        Ok(FilingResult::Item(self.change(at, ItemStatus::Open, &values)?.id))
    }

    fn reopen(&mut self, at: usize, priority: Priority, draft: &ItemDraft) -> Result<FilingResult> {
        // A hunt of older commits finds what has been fixed since.
        if draft.is_of_other_commits && self.line_today(draft).is_none() {
            return Ok(FilingResult::Outdated);
        }
        let mut values = self.updates(at, priority, draft);
        values
            .extend([("reason", scalar("It was found again after it was closed.")), (item::CLOSED_AT, "null".into())]);
        Ok(FilingResult::Reopened(self.change(at, ItemStatus::Open, &values)?.id))
    }

    /// What a further statement changes: it can raise a priority that no person set, and it shows where the code is.
    fn updates(&mut self, at: usize, priority: Priority, draft: &ItemDraft) -> Vec<(&'static str, String)> {
        let line_today = self.line_today(draft);
        let item = &self.contents.items[at];
        let mut values = Vec::new();
        if item.priority.is_some_and(|its| priority < its) && item.has_stated_priority() {
            values.extend(stated(priority));
        }
        let is_from_a_hunt = draft.provenance.source.as_deref() == Some("hunt");
        if let Some((file, line)) =
            draft.file.as_deref().zip(line_today).filter(|_| is_from_a_hunt || draft.anchor == item.anchor)
        {
            values.extend(working_code::moving(item, file, Some(line)));
            let anchor = draft.anchor.as_deref().filter(|_| draft.anchor != item.anchor);
            values.extend(anchor.map(|anchor| (item::ANCHOR, scalar(anchor))));
        }
        values
    }

    /// Where the working tree has the code that a statement is about, if it has it.
    fn line_today(&mut self, draft: &ItemDraft) -> Option<usize> {
        self.code.of(draft.file.as_ref()?).find(draft.anchor.as_ref()?, draft.line?)
    }
}

fn stated(priority: Priority) -> [(&'static str, String); 2] {
    ["priority", item::STATED_PRIORITY].map(|key| (key, priority.to_string()))
}
