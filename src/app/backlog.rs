//! The requests that read or change backlog items. The command line, an editor and an agent all make them.

use bugjury_backlog::store::{
    BacklogCommands, ItemChange, ItemDraft, ItemEdit, ItemFilter, ItemList, ItemStatus, ItemWithBody, Priority,
    Provenance, UnreadableFile,
};
use bugjury_core::error::Result;
use bugjury_core::finding::Severity;
use serde::Serialize;

#[derive(clap::Args)]
pub struct ItemIds {
    /// Any part of an id that no other has. If one of several is wrong, nothing is changed
    #[arg(value_name = "ID", required = true)]
    pub ids: Vec<String>,
}

#[derive(clap::Args)]
pub struct ItemRuling {
    #[command(flatten)]
    pub ids: ItemIds,
    /// Why, to be kept in its file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum BacklogRequest {
    /// Add an item
    New {
        /// What is to be done
        title: String,
        /// The kind of work, such as fix, feature or debt
        #[arg(long = "type", value_name = "TYPE", default_value = "fix")]
        kind: String,
        /// The part of the project
        #[arg(long, default_value = "general")]
        area: String,
        /// How urgent it is
        #[arg(long, default_value = "P2", ignore_case = true)]
        priority: Priority,
        /// Who or what it came from
        #[arg(long, value_name = "SOURCE", default_value = "manual")]
        provenance_source: String,
        /// Its name at that source
        #[arg(long, value_name = "REF")]
        provenance_ref: Option<String>,
    },
    /// List the open items, most urgent first
    List {
        /// Closed items too
        #[arg(long)]
        all: bool,
        /// Only these priorities
        #[arg(long, value_delimiter = ',', ignore_case = true)]
        priority: Vec<Priority>,
        /// Only these statuses
        #[arg(long, value_delimiter = ',', ignore_case = true)]
        status: Vec<ItemStatus>,
        /// Only these areas
        #[arg(long, value_delimiter = ',')]
        area: Vec<String>,
        /// Only items with each of these words in their title, file, area or id, or at this FILE:LINE
        #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
        search: Option<String>,
    },
    /// Show an item or a proposal
    Show {
        /// Any part of an id that no other has
        id: String,
    },
    /// Change the title, priority, status, type, area, place or text of items
    Edit {
        #[command(flatten)]
        ids: ItemIds,
        #[command(flatten)]
        edit: ItemEdit,
    },
    /// Close items as done
    Done(ItemRuling),
    /// Close items as not to be done; they are not captured again
    Drop(ItemRuling),
    /// Open closed items again, or put rejected proposals back for review
    Reopen(ItemRuling),
    /// List the proposals that wait for a ruling
    Review,
    /// Make proposals items
    Accept {
        #[command(flatten)]
        ids: ItemIds,
        /// It sets their priority
        #[arg(long, ignore_case = true)]
        severity: Severity,
    },
    /// Turn proposals down; they are not captured again
    Reject(ItemRuling),
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum BacklogResult {
    Listed(ItemList),
    Proposals(ItemList),
    Shown(Box<ItemWithBody>),
    Changed(Box<ItemWithBody>),
    /// The request named more than one id.
    ChangedSeveral(ItemList),
}

impl BacklogResult {
    /// Returns the files that could not be read, and so are missing from a listing.
    pub fn problems(&self) -> &[UnreadableFile] {
        match self {
            Self::Listed(list) | Self::Proposals(list) | Self::ChangedSeveral(list) => &list.problems,
            Self::Shown(_) | Self::Changed(_) => &[],
        }
    }
}

impl BacklogRequest {
    pub fn run(self, backlog: &BacklogCommands) -> Result<BacklogResult> {
        let change = |ItemIds { ids }, change| {
            let mut changed = backlog.change(&ids, &change, None)?;
            if ids.len() == 1 {
                return Ok(BacklogResult::Changed(changed.remove(0).into()));
            }
            let items = changed.into_iter().map(|it| it.item).collect();
            Ok(BacklogResult::ChangedSeveral(ItemList { items, problems: Vec::new() }))
        };
        let close = |ItemRuling { ids, reason }, status| change(ids, ItemChange::Close { status, reason });
        match self {
            Self::New { title, kind, area, priority, provenance_source, provenance_ref } => {
                let provenance = Provenance { source: Some(provenance_source), reference: provenance_ref };
                let priority = Some(priority);
                let draft = ItemDraft { title, kind, area, priority, provenance, ..ItemDraft::default() };
                Ok(BacklogResult::Changed(backlog.add(&draft)?.into()))
            }
            Self::List { all, priority, status, area, search } => {
                let search = search.unwrap_or_default();
                let filter = ItemFilter { all, priorities: priority, statuses: status, areas: area, search };
                backlog.list(&filter).map(BacklogResult::Listed)
            }
            Self::Review => {
                let filter = ItemFilter { statuses: vec![ItemStatus::Proposed], ..ItemFilter::default() };
                backlog.list(&filter).map(BacklogResult::Proposals)
            }
            Self::Show { id } => Ok(BacklogResult::Shown(backlog.show(&id)?.into())),
            Self::Edit { ids, edit } => change(ids, ItemChange::Edit(edit)),
            Self::Done(ruling) => close(ruling, ItemStatus::Done),
            Self::Drop(ruling) => close(ruling, ItemStatus::Dropped),
            Self::Reject(ruling) => close(ruling, ItemStatus::Rejected),
            Self::Reopen(ItemRuling { ids, reason }) => change(ids, ItemChange::Reopen { reason }),
            Self::Accept { ids, severity } => change(ids, ItemChange::Accept(severity)),
        }
    }
}
