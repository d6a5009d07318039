//! The `bugjury init`, `install`, `uninstall` and `workflow` commands.

use std::path::Path;

use bugjury_core::dirs;
use bugjury_core::error::{Exit, Result};
use bugjury_core::text::escape_controls;
use bugjury_engine::context::Caller;

use super::doctor::DoctorArgs;
use super::output::Output;
use crate::render::doctor;
use crate::setup::init::{self, InitReport};
use crate::setup::install::{self, CodingAgent, InstallLocation, InstallReport};

#[derive(clap::Subcommand)]
pub enum InstallCommand {
    /// Write the skill that lets a coding agent's own sub-agents be the model
    Skill {
        #[command(flatten)]
        target: InstallArgs,
        /// Replace a skill file that was edited
        #[arg(long)]
        force: bool,
    },
    /// Add the hook that captures findings at the end of each turn
    Hook(InstallArgs),
}

#[derive(clap::Subcommand)]
pub enum UninstallCommand {
    /// Remove the hook that captures findings
    Hook(InstallArgs),
}

#[derive(clap::Subcommand)]
pub enum WorkflowCommand {
    /// Swap the workflow's own test step for the judge
    Install(OverlayArgs),
    /// Give the workflow its own test step back
    Uninstall(OverlayArgs),
}

#[derive(clap::Args)]
pub struct OverlayArgs {
    /// The Spec Kit workflow
    #[arg(long, value_name = "WORKFLOW", value_parser = ["bugfix"], default_value = "bugfix")]
    overlay: String,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    /// Only for this agent
    #[arg(long)]
    agent: Option<CodingAgent>,
    /// In your home folder, for every project
    #[arg(long)]
    user: bool,
}

#[derive(clap::Args)]
pub struct InitArgs {
    /// Only for this coding agent
    #[arg(long)]
    agent: Option<CodingAgent>,
    #[command(flatten)]
    doctor: DoctorArgs,
}

impl InstallArgs {
    fn location(&self, folder: &Path) -> Result<InstallLocation> {
        if self.user { Ok(InstallLocation::Home) } else { dirs::project(folder).map(InstallLocation::Project) }
    }
}

pub fn run(folder: &Path, command: InstallCommand, output: &Output) -> Result<Exit> {
    let installed = match command {
        InstallCommand::Skill { target, force } => install::skill(&target.location(folder)?, target.agent, force),
        InstallCommand::Hook(target) => install::add_hook(&target.location(folder)?, target.agent),
    };
    output.result(&installed?, |installed| describe(installed, "Wrote", "Up to date:"))
}

pub async fn init(
    folder: &Path,
    InitArgs { agent, doctor }: &InitArgs,
    caller: Caller<'_>,
    output: &Output,
) -> Result<Exit> {
    let done = init::init(folder, *agent, &doctor.request(&|limits| doctor.limits.apply(limits)), caller).await?;
    output.result(&done, |InitReport { skill, hook, doctor }| {
        let [skill, hook] = [skill, hook].map(|installed| describe(installed, "Wrote", "Up to date:"));
        format!("{skill}{hook}\n{}", doctor::diagnosis(doctor))
    })?;
    Ok(done.doctor.exit())
}

pub fn uninstall(folder: &Path, UninstallCommand::Hook(target): UninstallCommand, output: &Output) -> Result<Exit> {
    output.result(&install::remove_hook(&target.location(folder)?, target.agent)?, |removed| {
        if removed.written.is_empty() && removed.notes.is_empty() {
            "The hook was not installed here.\n".into()
        } else {
            describe(removed, "Removed the hook from", "No hook in")
        }
    })
}

pub fn workflow(folder: &Path, command: WorkflowCommand, output: &Output) -> Result<Exit> {
    let location = InstallLocation::Project(dirs::project(folder)?);
    match command {
        WorkflowCommand::Install(_) => {
            output.result(&install::add_overlay(&location)?, |added| describe(added, "Wrote", "Up to date:"))
        }
        WorkflowCommand::Uninstall(_) => output.result(&install::remove_overlay(&location)?, |removed| {
            if removed.written.is_empty() {
                "The overlay was not installed here.\n".into()
            } else {
                describe(removed, "Removed", "")
            }
        }),
    }
}

fn describe(installed: &InstallReport, written: &str, unchanged: &str) -> String {
    let written = installed.written.iter().map(|path| format!("{written} {path}"));
    let unchanged = installed.unchanged.iter().map(|path| format!("{unchanged} {path}"));
    written.chain(unchanged).chain(installed.notes.iter().cloned()).map(|line| escape_controls(&line) + "\n").collect()
}
