//! `bugjury backlog`.

use std::path::{Path, PathBuf};

use super::output::Output;
use crate::app::backlog::{Desk, Filter};
use crate::backlog::{Draft, Priority, Problem, Provenance, Status};
use crate::error::{Exit, Result};
use crate::finding::Severity;
use crate::render::backlog as render;

#[derive(clap::Args)]
pub struct Id {
    /// Any part of an id that no other has
    id: String,
}

#[derive(clap::Args)]
pub struct Closing {
    #[command(flatten)]
    id: Id,
    /// Why, to be kept in its file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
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
        status: Vec<Status>,
        /// Only these areas
        #[arg(long, value_delimiter = ',')]
        area: Vec<String>,
    },
    /// Show an item or a proposal
    Show(Id),
    /// Close an item as done
    Done(Closing),
    /// Close an item as not to be done; it is not captured again
    Drop(Closing),
    /// List the proposals that wait for a ruling
    Review,
    /// Make a proposal an item
    Accept {
        #[command(flatten)]
        id: Id,
        /// It sets the item's priority
        #[arg(long, ignore_case = true)]
        severity: Severity,
    },
    /// Turn a proposal down; it is not captured again
    Reject(Closing),
    /// Take over a build-loop backlog
    Import {
        /// The project, its .build-loop folder, or the backlog in that
        dir: PathBuf,
    },
    /// Archive what is closed, rebuild the index, and update the mirror
    Sync,
}

pub fn run(folder: &Path, command: Command, output: &Output) -> Result<Exit> {
    let desk = Desk::open(folder)?;
    let close = |Closing { id: Id { id }, reason }, status| {
        output.result(&desk.close(&id, status, reason.as_deref())?, render::changed)
    };
    let unless = |problems: &[Problem], done: Result<Exit>| {
        problems.iter().for_each(|problem| output.warn(&problem.error));
        done.map(|exit| if problems.is_empty() { exit } else { Exit::Incomplete })
    };
    match command {
        Command::New { title, kind, area, priority, provenance_source, provenance_ref } => {
            let provenance = Provenance { source: Some(provenance_source), reference: provenance_ref };
            let draft = Draft { title, kind, area, priority: Some(priority), provenance, ..Draft::default() };
            output.result(&desk.add(&draft)?, render::changed)
        }
        Command::List { all, priority, status, area } => {
            let listing = desk.list(&Filter { all, priorities: priority, statuses: status, areas: area })?;
            unless(&listing.problems, output.result(&listing, render::list))
        }
        Command::Review => {
            let listing = desk.list(&Filter { statuses: vec![Status::Proposed], ..Filter::default() })?;
            unless(&listing.problems, output.result(&listing, render::review))
        }
        Command::Show(Id { id }) => output.result(&desk.show(&id)?, render::show),
        Command::Done(closing) => close(closing, Status::Done),
        Command::Drop(closing) => close(closing, Status::Dropped),
        Command::Reject(closing) => close(closing, Status::Rejected),
        Command::Accept { id: Id { id }, severity } => output.result(&desk.accept(&id, severity)?, render::changed),
        Command::Import { dir } => {
            let imported = desk.import(&folder.join(dir))?;
            unless(&imported.problems, output.result(&imported, render::imported))
        }
        Command::Sync => {
            let synced = desk.sync(&|event| output.event(event))?;
            unless(&synced.problems, output.result(&synced, render::synced))
        }
    }
}
