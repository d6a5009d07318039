//! The `bugjury backlog` command.

use std::path::{Path, PathBuf};

use bugjury_backlog::store::{
    BacklogCommands, ItemDraft, ItemFilter, ItemStatus, Priority, Provenance, UnreadableFile,
};
use bugjury_core::error::{Exit, Result};
use bugjury_core::finding::Severity;

use super::output::Output;
use crate::render::backlog as render;

#[derive(clap::Args)]
pub struct ItemIdArg {
    /// Any part of an id that no other has
    id: String,
}

#[derive(clap::Args)]
pub struct CloseArgs {
    #[command(flatten)]
    id: ItemIdArg,
    /// Why, to be kept in its file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum BacklogCommand {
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
    },
    /// Show an item or a proposal
    Show(ItemIdArg),
    /// Close an item as done
    Done(CloseArgs),
    /// Close an item as not to be done; it is not captured again
    Drop(CloseArgs),
    /// List the proposals that wait for a ruling
    Review,
    /// Make a proposal an item
    Accept {
        #[command(flatten)]
        id: ItemIdArg,
        /// It sets the item's priority
        #[arg(long, ignore_case = true)]
        severity: Severity,
    },
    /// Turn a proposal down; it is not captured again
    Reject(CloseArgs),
    /// Take over a build-loop backlog
    Import {
        /// The project, its .build-loop folder, or the backlog in that
        dir: PathBuf,
    },
    /// Archive what is closed, rebuild the index, and update the mirror
    Sync,
}

pub fn run(folder: &Path, command: BacklogCommand, output: &Output) -> Result<Exit> {
    let backlog = BacklogCommands::open(folder)?;
    let close = |CloseArgs { id: ItemIdArg { id }, reason }, status| {
        output.result(&backlog.close(&id, status, reason.as_deref())?, render::changed)
    };
    let warn_about = |problems: &[UnreadableFile], done: Result<Exit>| {
        problems.iter().for_each(|problem| output.warn(&problem.error));
        done.map(|exit| if problems.is_empty() { exit } else { Exit::Incomplete })
    };
    match command {
        BacklogCommand::New { title, kind, area, priority, provenance_source, provenance_ref } => {
            let provenance = Provenance { source: Some(provenance_source), reference: provenance_ref };
            let draft = ItemDraft { title, kind, area, priority: Some(priority), provenance, ..ItemDraft::default() };
            output.result(&backlog.add(&draft)?, render::changed)
        }
        BacklogCommand::List { all, priority, status, area } => {
            let listing = backlog.list(&ItemFilter { all, priorities: priority, statuses: status, areas: area })?;
            warn_about(&listing.problems, output.result(&listing, render::list))
        }
        BacklogCommand::Review => {
            let listing =
                backlog.list(&ItemFilter { statuses: vec![ItemStatus::Proposed], ..ItemFilter::default() })?;
            warn_about(&listing.problems, output.result(&listing, render::review))
        }
        BacklogCommand::Show(ItemIdArg { id }) => output.result(&backlog.show(&id)?, render::show),
        BacklogCommand::Done(args) => close(args, ItemStatus::Done),
        BacklogCommand::Drop(args) => close(args, ItemStatus::Dropped),
        BacklogCommand::Reject(args) => close(args, ItemStatus::Rejected),
        BacklogCommand::Accept { id: ItemIdArg { id }, severity } => {
            output.result(&backlog.accept(&id, severity)?, render::changed)
        }
        BacklogCommand::Import { dir } => {
            let imported = backlog.import(&folder.join(dir))?;
            warn_about(&imported.problems, output.result(&imported, render::imported))
        }
        BacklogCommand::Sync => {
            let synced = backlog.sync(&|event| output.event(event))?;
            warn_about(&synced.problems, output.result(&synced, render::synced))
        }
    }
}
