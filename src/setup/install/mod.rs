//! Sets coding agents up: the skill that teaches the host relay, and the hook that captures findings.

mod hook;
mod overlay;
mod skill;

use std::path::PathBuf;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{dirs, files};
use schemars::JsonSchema;
use serde::Serialize;

pub use hook::{add_hook, remove_hook};
pub use overlay::{add_overlay, remove_overlay};
pub use skill::skill;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum CodingAgent {
    Claude,
    Codex,
    Gemini,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct InstallReport {
    pub written: Vec<String>,
    pub unchanged: Vec<String>,
    /// Notes for the user, such as steps that are still to do.
    pub notes: Vec<String>,
}

pub enum InstallLocation {
    Project(PathBuf),
    Home,
}

impl InstallLocation {
    /// Returns the path of a file here, with symbolic links resolved. Links in the user's home are trusted, but a link
    /// in a project must not lead out of it.
    fn file(&self, name: &str) -> Result<PathBuf> {
        let path = match self {
            Self::Home => dirs::home()?.join(name),
            Self::Project(root) if files::is_inside(root, &root.join(name)) => root.join(name),
            Self::Project(root) => {
                let why = "lies outside the project, through a link. Remove the link, or install with --user.";
                return Err(conflict(&root.join(name), why));
            }
        };
        Ok(path.canonicalize().unwrap_or(path))
    }
}

fn conflict(path: &std::path::Path, why: &str) -> Error {
    Error::new(Code::InstallConflict, format!("{} {why}", path.display()))
}

impl InstallReport {
    /// Writes each file that has a new text, and lists the others as unchanged. It takes all files at once, so that
    /// every one is checked before any is written.
    fn write(files: Vec<(PathBuf, Option<String>)>) -> Result<Self> {
        let mut installed = Self::default();
        for (path, text) in files {
            text.iter().try_for_each(|text| files::replace(&path, text))?;
            let list = if text.is_some() { &mut installed.written } else { &mut installed.unchanged };
            list.push(path.display().to_string());
        }
        Ok(installed)
    }
}
