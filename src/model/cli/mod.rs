//! The `claude` and `codex` back ends: the user's own coding CLI, headless, as nothing but a way to its model.
//!
//! The CLI starts in an empty folder with its own tools off, so it never meets the repository's hooks, settings or MCP
//! servers. It gets our tools over MCP, so a scout's territory and a sealed test are as safe as in the native loop.

mod call;
mod claude;
mod codex;
mod tool_server;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::tool_server::ToolServer;
use super::call::Call;
use super::selection::{Model, Program};
use crate::config::Limits;
use crate::error::{Code, Error, Result};
use crate::event::Spend;
use crate::files;
use crate::process::sandbox::reaper;
use crate::process::{self, ProcessOutput};

pub use call::CliCall;

/// The name of our MCP server, and the variable that holds its token.
const SERVER: &str = "bugjury";
const TOKEN: &str = "BUGJURY_BRIDGE_TOKEN";

pub struct CodingCli {
    program: Program,
    model: Model,
    path: PathBuf,
    /// Settings that every call gets.
    settings: Vec<String>,
    /// The user has been told that it did not take our tools.
    has_warned: AtomicBool,
}

/// One start of a CLI.
struct CliLaunch<'a> {
    call: &'a Call,
    /// With the way to answer it.
    task: &'a str,
    tool_server: &'a ToolServer,
    limits: &'a Limits,
    /// For files that the CLI is given. It starts in `work`, below this.
    folder: &'a Path,
}

/// What a CLI printed.
struct CliOutput {
    /// The model's last message, or why there is none.
    said: Result<String, CliFailure>,
    spend: Spend,
}

struct CliFailure {
    /// The HTTP status behind it.
    status: Option<u16>,
    cause: String,
}

impl CodingCli {
    pub fn find(program: Program, model: Model) -> Result<Self> {
        let path = installed(program).ok_or_else(|| {
            let package = if program == Program::Claude { "@anthropic-ai/claude-code" } else { "@openai/codex" };
            let message = format!(
                "`{program}` is not on PATH. Install it with `npm install -g {package}` and log in, or choose another model."
            );
            Error::new(Code::ProgramMissing, message)
        })?;
        let settings = if program == Program::Codex { codex::settings(&path)? } else { Vec::new() };
        Ok(Self { program, model, path, settings, has_warned: AtomicBool::new(false) })
    }

    pub fn is_logged_in(program: Program) -> bool {
        let question = [if program == Program::Claude { "auth" } else { "login" }, "status"];
        installed(program).and_then(|path| inquire(program, &path, &question).ok()).is_some_and(|ran| ran.succeeded())
    }

    fn command(&self, launch: &CliLaunch) -> Result<Command> {
        let input = launch.folder.join("prompt.md");
        let mut command = command(self.program, &self.path, Some(&input), launch.folder)?;
        let prompt = match self.program {
            Program::Claude => claude::prepare(&mut command, &self.model, launch)?,
            _ => codex::prepare(&mut command, &self.model, &self.settings, launch),
        };
        std::fs::write(&input, prompt).map_err(Error::io("write", &input))?;
        for name in ["NO_PROXY", "no_proxy"] {
            let others = ["NO_PROXY", "no_proxy"].iter().filter_map(|name| std::env::var(name).ok());
            command.env(name, others.chain(["127.0.0.1".into()]).collect::<Vec<_>>().join(","));
        }
        command.env(TOKEN, &launch.tool_server.token);
        Ok(command)
    }

    /// `None` if it printed no result at all.
    fn read(&self, printed: &str) -> Option<CliOutput> {
        if self.program == Program::Claude { claude::read(printed) } else { codex::read(printed, &self.model) }
    }
}

fn installed(program: Program) -> Option<PathBuf> {
    process::on_path(&program.to_string(), std::env::var_os("PATH").as_deref())
}

/// It gets its own vendor's key, if that is set, as it would if the user started it.
fn command(program: Program, path: &Path, input: Option<&Path>, scratch: &Path) -> Result<Command> {
    let work = scratch.join("work");
    std::fs::create_dir_all(&work).map_err(Error::io("create", &work))?;
    let mut command = reaper::reaped_command(path, input).map_err(Error::io("run", path))?;
    let keys: &[_] =
        if program == Program::Claude { &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"] } else { &["OPENAI_API_KEY"] };
    command.envs(keys.iter().filter_map(|name| Some((name, std::env::var_os(name)?)))).current_dir(work);
    Ok(command)
}

/// Asks the CLI something about itself.
fn inquire(program: Program, path: &Path, words: &[&str]) -> Result<ProcessOutput> {
    let scratch = files::scratch()?;
    let mut command = command(program, path, None, scratch.path())?;
    reaper::run(command.args(words), Duration::from_secs(30), &CancellationToken::new()).map_err(Error::io("run", path))
}
