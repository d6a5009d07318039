//! Finds what an id names: a backlog item, a hunt's finding, or both.

use bugjury_backlog::store::{Backlog, Item};
use bugjury_core::error::Result;
use bugjury_core::finding::place;
use bugjury_engine::context::CommandContext;
use bugjury_workflows::hunt::experiment::for_model;
use bugjury_workflows::hunt::latest_bug;
use bugjury_workflows::hunt::report::ConfirmedBug;

pub enum NamedFinding {
    Filed(Box<Item>),
    /// It is only in the journal, as after a hunt of a pull request.
    Unfiled(Box<ConfirmedBug>),
}

impl NamedFinding {
    /// `id` is a finding's id, or an item's id or a part of one.
    pub fn of(context: &CommandContext, id: &str) -> Result<Self> {
        let mut contents = Backlog { root: context.repo.root.clone() }.read()?;
        match contents.find(id) {
            Ok(at) => Ok(Self::Filed(contents.items.swap_remove(at).into())),
            Err(not_found) => {
                latest_bug(context, |bug| bug.id == id)?.map(|bug| Self::Unfiled(bug.into())).ok_or(not_found)
            }
        }
    }

    pub fn item(&self) -> Option<&Item> {
        if let Self::Filed(item) = self { Some(item) } else { None }
    }

    pub fn title(&self) -> &str {
        match self {
            Self::Filed(item) => &item.title,
            Self::Unfiled(bug) => &bug.title,
        }
    }

    /// Returns all that is known of the finding, as one text.
    pub fn text(&self) -> Result<String> {
        Ok(match self {
            Self::Filed(item) => {
                let at = item.file.as_ref().map(|file| format!(" ({})", place(file, item.line))).unwrap_or_default();
                format!("{}{at}\n\n{}", item.title, item.body()?)
            }
            Self::Unfiled(bug) => {
                let heading = format!("{} ({})", bug.title, place(&bug.file, bug.line));
                let parts = [heading, bug.description.clone(), bug.evidence.clone()];
                Vec::from_iter(parts.into_iter().chain(bug.experiment.as_ref().map(for_model))).join("\n\n")
            }
        })
    }

    /// Returns the id of the hunt's finding. An item that no hunt filed has none.
    pub fn finding_id(&self) -> Option<&str> {
        match self {
            Self::Filed(item) => item.finding_ids().next(),
            Self::Unfiled(bug) => Some(&bug.id),
        }
    }

    /// Whether this is the finding `bug`, or the item that it was filed as.
    pub fn is(&self, bug: &ConfirmedBug) -> bool {
        self.finding_id() == Some(&bug.id)
    }
}
