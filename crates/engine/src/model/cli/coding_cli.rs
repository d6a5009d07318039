//! A coding CLI that is installed on this machine.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;

use bugjury_core::error::{Code, Error, Result};

use super::launch::{CliLaunch, CliOutput, TOKEN, command, installed, query_cli};
use super::{claude, codex};
use crate::model::models::{Model, Program};

pub struct CodingCli {
    pub(super) program: Program,
    pub(super) model: Model,
    pub(super) path: PathBuf,
    /// Settings that every call gets.
    pub(super) settings: Vec<String>,
    /// Whether the user has been warned that the CLI did not load our tools.
    pub(super) has_warned: AtomicBool,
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
        let arguments = [if program == Program::Claude { "auth" } else { "login" }, "status"];
        installed(program)
            .and_then(|path| query_cli(program, &path, &arguments).ok())
            .is_some_and(|ran| ran.succeeded())
    }

    pub(super) fn command(&self, model: &Model, launch: &CliLaunch) -> Result<Command> {
        let input = launch.folder.join("prompt.md");
        let mut command = command(self.program, &self.path, Some(&input), launch.folder)?;
        let prompt = match self.program {
            Program::Claude => claude::prepare(&mut command, model, launch)?,
            _ => codex::prepare(&mut command, model, &self.settings, launch),
        };
        std::fs::write(&input, prompt).map_err(Error::io("write", &input))?;
        for name in ["NO_PROXY", "no_proxy"] {
            let others = ["NO_PROXY", "no_proxy"].iter().filter_map(|name| std::env::var(name).ok());
            command.env(name, others.chain(["127.0.0.1".into()]).collect::<Vec<_>>().join(","));
        }
        command.env(TOKEN, &launch.tool_server.token);
        Ok(command)
    }

    /// Parses the CLI's output. Returns `None` if it printed no result.
    pub(super) fn read(&self, stdout: &str) -> Option<CliOutput> {
        if self.program == Program::Claude { claude::read(stdout) } else { codex::read(stdout, &self.model) }
    }
}
