//! `bugjury install`.

use super::output::Output;
use crate::app::App;
use crate::error::{Exit, Result};
use crate::install::{self, Agent, Place};
use crate::text::visible;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the skill that lets a coding agent's own sub-agents be the model
    Skill {
        /// Only for this agent [default: all]
        #[arg(long)]
        agent: Option<Agent>,
        /// Install in your home folder, for every project
        #[arg(long)]
        user: bool,
        /// Replace a skill file that was edited
        #[arg(long)]
        force: bool,
    },
}

pub fn run<'a>(
    open: impl FnOnce() -> Result<App<'a>>,
    Command::Skill { agent, user, force }: Command,
    output: &Output,
) -> Result<Exit> {
    let installed = if user {
        install::skill(Place::Home, agent, force)?
    } else {
        install::skill(Place::Project(open()?.root()), agent, force)?
    };
    output.result(&installed, |installed| {
        let written = installed.written.iter().map(|path| format!("Wrote {}\n", visible(path)));
        written.chain(installed.unchanged.iter().map(|path| format!("Up to date: {}\n", visible(path)))).collect()
    })
}
