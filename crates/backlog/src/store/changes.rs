//! The changes that a person can make to an item, and the states in which each is allowed.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::finding::Severity;

use super::front_matter::scalar;
use super::item::{self, Item, ItemStatus, Priority};
use super::working_code::relocation_values;
use super::writer::{BacklogWriter, PreparedChange, status_values};

const MAX_TITLE_BYTES: usize = 2000;

pub enum ItemChange {
    /// Marks an item as done or dropped, or a proposal as rejected.
    Close {
        status: ItemStatus,
        reason: Option<String>,
    },
    /// Turns a proposal into an open item.
    Accept(Severity),
    /// Makes a closed item open again, and a rejected proposal a proposal.
    Reopen {
        reason: Option<String>,
    },
    /// Takes a ruling back, by giving the item the open or proposed status that it had before.
    Undo(ItemStatus),
    Edit(ItemEdit),
}

/// New values for an item. What is not given stays as it is.
#[derive(Default, PartialEq, clap::Args)]
pub struct ItemEdit {
    /// What is to be done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub title: Option<String>,
    /// How urgent it is
    #[arg(long, ignore_case = true)]
    pub priority: Option<Priority>,
    /// Open, in-progress, blocked or deferred
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    pub status: Option<ItemStatus>,
    /// The kind of work, such as fix, feature or debt
    #[arg(long = "type", value_name = "TYPE")]
    pub kind: Option<String>,
    /// The part of the project
    #[arg(long)]
    pub area: Option<String>,
    /// The code that it is about, from the project's root; empty for none
    #[arg(long, value_name = "FILE[:LINE]")]
    pub place: Option<String>,
    /// Its text, in Markdown
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub body: Option<String>,
}

impl ItemChange {
    /// Refuses a change that is wrong for any item, or for this number of items.
    pub(super) fn check(&self, items: usize) -> Result<()> {
        let message = match self {
            _ if items == 0 => "No item is named. Give an id.",
            Self::Edit(edit) if *edit == ItemEdit::default() => {
                "Nothing is to be changed. Give a title, a priority, a status, a type, an area, a place or a body."
            }
            Self::Edit(edit) if items > 1 && (edit.title.is_some() || edit.body.is_some()) => {
                "A title or a body belongs to one item. Give one id."
            }
            Self::Edit(ItemEdit { title: Some(title), .. }) => return check_title(title),
            Self::Undo(status) if status.is_closed() => "Only a ruling on an open item or a proposal can be undone.",
            _ => return Ok(()),
        };
        Err(Error::new(Code::Usage, message))
    }
}

pub(super) fn check_title(title: &str) -> Result<()> {
    if title.trim().is_empty() || title.len() > MAX_TITLE_BYTES {
        return Err(Error::new(Code::Usage, "A title needs some text, and at most 2,000 bytes of it."));
    }
    Ok(())
}

/// Splits `FILE:LINE` into its parts. Text that does not end in a line's number is a file alone.
pub(super) fn parse_place(place: &str) -> (&str, Option<usize>) {
    let with_line = place.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
    with_line.unwrap_or((place, None))
}

impl BacklogWriter {
    pub(super) fn prepare_change(&mut self, at: usize, change: &ItemChange) -> Result<PreparedChange> {
        let item = self.contents.items[at].clone();
        let refuse = |why: &str| Err(Error::new(Code::Usage, format!("{} {why}", item.name())));
        let (status, reason, priority) = match change {
            ItemChange::Edit(edit) => return self.prepare_edit(at, &item, edit),
            ItemChange::Close { status, .. } if item.status.is_proposal() && !status.is_proposal() => {
                return refuse("is a proposal. Use `bugjury backlog accept` or `reject`.");
            }
            ItemChange::Close { status: ItemStatus::Rejected, .. } | ItemChange::Accept(_)
                if !item.status.is_proposal() =>
            {
                return refuse("is an item already. Use `bugjury backlog done` or `drop`.");
            }
            ItemChange::Reopen { .. } if !item.status.is_closed() => {
                return refuse(&format!("is {}, so there is nothing to reopen.", item.status));
            }
            ItemChange::Close { status, reason } => (*status, reason.as_deref(), None),
            ItemChange::Accept(severity) => (ItemStatus::Open, None, Some(Priority::from(*severity).to_string())),
            ItemChange::Reopen { reason } if item.status.is_proposal() => {
                (ItemStatus::Proposed, reason.as_deref(), None)
            }
            ItemChange::Reopen { reason } => (ItemStatus::Open, reason.as_deref(), None),
            ItemChange::Undo(status) => {
                (*status, None, (status.is_proposal() && !item.status.is_proposal()).then(|| "null".into()))
            }
        };
        let mut values = status_values(&item, status, reason);
        values.extend(priority.map(|priority| ("priority", priority)));
        self.prepare(at, status, &values, None)
    }

    /// Only the values that differ are written, so that a person's spelling of the others stays.
    fn prepare_edit(&mut self, at: usize, item: &Item, edit: &ItemEdit) -> Result<PreparedChange> {
        let refuse = |why: &str| Err(Error::new(Code::Usage, format!("{} {why}", item.name())));
        let status = edit.status.unwrap_or(item.status);
        if item.status.is_proposal() && edit.priority.is_some() {
            return refuse("is a proposal, which gets its priority when it is accepted.");
        } else if status != item.status && !item.status.is_open() {
            return refuse(&format!("is {}. Reopen or accept it before you give it another status.", item.status));
        } else if status != item.status && !status.is_open() {
            return refuse("can be made open, in-progress, blocked or deferred. To close it, mark it done or drop it.");
        }
        let mut values = Vec::new();
        let texts =
            [("title", &edit.title, &item.title), ("type", &edit.kind, &item.kind), ("area", &edit.area, &item.area)];
        for (key, new, old) in texts {
            values.extend(new.as_deref().map(str::trim).filter(|new| *new != old.trim()).map(|new| (key, scalar(new))));
        }
        let priority = edit.priority.filter(|new| Some(*new) != item.priority);
        values.extend(priority.map(|priority| ("priority", priority.to_string())));
        if let Some(place) = &edit.place {
            values.extend(self.place_values(item, place.trim())?);
        }
        let old_body = item.body()?;
        let body = edit.body.as_ref().map(|body| body.replace("\r\n", "\n"));
        let body = body.as_deref().filter(|body| body.trim() != old_body.trim());
        self.prepare(at, status, &values, body.map(|body| body.trim_start_matches('\n').trim_end()))
    }

    /// Returns the values that move an item to a place, and anchor it to the code that is there now.
    fn place_values(&mut self, item: &Item, place: &str) -> Result<Vec<(&'static str, String)>> {
        let (file, line) = parse_place(place);
        if (item.file.as_deref().unwrap_or_default(), item.line.filter(|_| item.file.is_some())) == (file, line) {
            return Ok(Vec::new());
        } else if line == Some(0) || (file.is_empty() && line.is_some()) {
            return Err(Error::new(Code::Usage, "A place is FILE or FILE:LINE, and lines count from 1."));
        }
        let anchor = line.and_then(|line| self.code.anchors_of(file).at(line).map(scalar));
        let mut values = relocation_values(item, file, line);
        values.extend((line.is_none() && item.line.is_some()).then(|| ("line", "null".into())));
        values.extend(anchor.or(item.anchor.as_ref().map(|_| "null".into())).map(|anchor| (item::ANCHOR, anchor)));
        Ok(values)
    }
}
