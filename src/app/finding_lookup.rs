//! Finds what an id names: a backlog item, a hunt's finding, or both.

use bugjury_backlog::store::{Backlog, Item, hunt_reference};
use bugjury_core::error::Result;
use bugjury_engine::context::CommandContext;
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
        let reference = hunt_reference(id);
        let is_for_finding =
            |item: &Item| item.provenance.reference.as_ref() == Some(&reference) || item.aliases.contains(&reference);
        match contents.items.iter().position(is_for_finding).map_or_else(|| contents.find(id), Ok) {
            Ok(at) => Ok(Self::Filed(contents.items.swap_remove(at).into())),
            Err(not_found) => {
                latest_bug(context, |bug| bug.id == id)?.map(|bug| Self::Unfiled(bug.into())).ok_or(not_found)
            }
        }
    }

    /// Whether this is the finding `bug`, or the item that it was filed as.
    pub fn is(&self, bug: &ConfirmedBug) -> bool {
        match self {
            Self::Filed(item) => item.provenance.reference == Some(hunt_reference(&bug.id)),
            Self::Unfiled(own) => own.id == bug.id,
        }
    }
}
