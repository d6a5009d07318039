//! Starts a coding CLI, and describes its input and its output.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use bugjury_core::config::Limits;
use bugjury_core::error::{Error, Result};
use bugjury_core::event::Spend;
use bugjury_core::process::sandbox::reaper;
use bugjury_core::process::{self, ProcessOutput};
use bugjury_core::{files, secret};
use tokio_util::sync::CancellationToken;

use super::tool_server::ToolServer;
use crate::call::Call;
use crate::model::models::Program;

/// The name of our MCP server.
pub const SERVER: &str = "bugjury";

/// The variable that holds the token of our MCP server.
pub const TOKEN: &str = "BUGJURY_BRIDGE_TOKEN";

/// What one start of a CLI needs.
pub struct CliLaunch<'a> {
    pub(super) call: &'a Call,
    /// The task, with instructions on how to hand in the answer.
    pub(super) task: &'a str,
    pub(super) tool_server: &'a ToolServer,
    pub(super) limits: &'a Limits,
    /// A scratch folder for the files that the CLI is given. The CLI runs in its `work` subfolder.
    pub(super) folder: &'a Path,
}

/// What a CLI printed.
pub struct CliOutput {
    /// The model's last message, or why there is none.
    pub(super) last_message: Result<String, CliFailure>,
    pub(super) spend: Spend,
}

pub struct CliFailure {
    /// The HTTP status that caused the failure, if it is known.
    pub(super) status: Option<u16>,
    pub(super) cause: String,
}

pub fn installed(program: Program) -> Option<PathBuf> {
    process::on_path(&program.to_string(), std::env::var_os("PATH").as_deref())
}

/// Builds the command that starts a CLI. The CLI gets its own provider's key, if that is set, as it would if the user
/// started it.
pub fn command(program: Program, path: &Path, input: Option<&Path>, scratch: &Path) -> Result<Command> {
    let work = scratch.join("work");
    std::fs::create_dir_all(&work).map_err(Error::io("create", &work))?;
    let mut command = reaper::reaped_command(path, input).map_err(Error::io("run", path))?;
    // Claude Code reaches Bedrock and other clouds with variables that a provider of ours may use too.
    let prefixes: &[_] = if program == Program::Claude { &["ANTHROPIC_", "AWS_"] } else { &["OPENAI_"] };
    let own = secret::key_variables().into_iter().filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    command.envs(own.filter_map(|name| std::env::var_os(&name).map(|key| (name, key)))).current_dir(work);
    Ok(command)
}

/// Runs a short command of the CLI that calls no model, such as `login status`.
pub fn query_cli(program: Program, path: &Path, arguments: &[&str]) -> Result<ProcessOutput> {
    let scratch = files::scratch()?;
    let mut command = command(program, path, None, scratch.path())?;
    reaper::run(command.args(arguments), Duration::from_secs(30), &CancellationToken::new())
        .map_err(Error::io("run", path))
}
