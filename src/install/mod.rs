//! Writes the Agent Skills folder that teaches a coding agent the host relay.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Error, Result};
use crate::{config, places, text};

const SKILL: &str = include_str!("skill.md");
const SEAL: &str = "<!-- Written by `bugjury install skill`, which replaces this file unless it was edited: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    fn skill_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills/bugjury/SKILL.md",
            Self::Codex | Self::Gemini => ".agents/skills/bugjury/SKILL.md",
        }
    }
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Installed {
    pub written: Vec<String>,
    pub unchanged: Vec<String>,
}

pub enum Place<'a> {
    Project(&'a Path),
    Home,
}

/// Installs for one agent, or for all. Nothing is written unless every file can be.
pub fn skill(place: Place, agent: Option<Agent>, force: bool) -> Result<Installed> {
    let root = match place {
        Place::Project(root) => root.to_owned(),
        Place::Home => places::home()?,
    };
    let wanted = sealed(SKILL);
    let mut installed = Installed::default();
    let mut due = Vec::new();
    for agent in agent.map_or(vec![Agent::Claude, Agent::Codex], |agent| vec![agent]) {
        let path = root.join(agent.skill_file());
        let conflict = |why: &str| Err(Error::new(Code::InstallConflict, format!("{} {why}", path.display())));
        // A repository's links could lead anywhere. Those in the user's own home are the user's.
        let real = path.ancestors().find_map(|existing| existing.canonicalize().ok());
        if matches!(place, Place::Project(_)) && !real.is_some_and(|real| real.starts_with(&root)) {
            return conflict("lies outside the project, through a link. Remove the link, or install with --user.");
        }
        match config::read_if_present(&path)?.map(|bytes| text::decode(&bytes).replace("\r\n", "\n")) {
            Some(found) if found == wanted => installed.unchanged.push(path.display().to_string()),
            Some(found) if !force && !is_unedited(&found) => {
                return conflict("has edits that would be lost. Move it away, or pass --force.");
            }
            _ => due.push(path),
        }
    }
    for path in due {
        places::replace(&path, &wanted)?;
        installed.written.push(path.display().to_string());
    }
    Ok(installed)
}

fn sealed(body: &str) -> String {
    format!("{body}\n{SEAL}{:.16} -->\n", text::digest(body))
}

fn is_unedited(file: &str) -> bool {
    file.rsplit_once(&format!("\n{SEAL}")).is_some_and(|(body, _)| sealed(body) == file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_skill_is_ours_to_replace_until_somebody_edits_it() {
        let older = sealed("An older skill.\n");
        assert!(is_unedited(&older));
        assert!(!is_unedited(&older.replace("older", "edited")) && !is_unedited(&format!("{older}My note.\n")));
    }
}
