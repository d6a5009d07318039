//! The `bugjury backlog` command.

use std::path::{Path, PathBuf};

use bugjury_backlog::store::{BacklogCommands, UnreadableFile};
use bugjury_core::error::{Exit, Result};

use super::output::Output;
use crate::app::backlog::BacklogRequest;
use crate::render::backlog as render;

#[derive(clap::Subcommand)]
pub enum BacklogCommand {
    #[command(flatten)]
    Items(BacklogRequest),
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
    let warn_about = |problems: &[UnreadableFile], done: Result<Exit>| {
        problems.iter().for_each(|problem| output.warn(&problem.error));
        done.map(|exit| if problems.is_empty() { exit } else { Exit::Incomplete })
    };
    match command {
        BacklogCommand::Items(request) => {
            let result = request.run(&backlog)?;
            warn_about(result.problems(), output.result(&result, render::result))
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
