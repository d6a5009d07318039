//! Writes the Agent Skills folder that teaches a coding agent the host relay.

use bugjury_core::error::Result;
use bugjury_core::{config, text};

use super::{CodingAgent, InstallLocation, InstallReport, conflict};

const SKILL: &str = include_str!("skill.md");
const FOOTER_START: &str = "<!-- Written by `bugjury install skill`, which replaces this file unless it was edited: ";

impl CodingAgent {
    fn skill_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills/bugjury/SKILL.md",
            Self::Codex | Self::Gemini => ".agents/skills/bugjury/SKILL.md",
        }
    }
}

/// Installs the skill for one agent, or for all if none is named.
pub fn skill(location: &InstallLocation, agent: Option<CodingAgent>, force: bool) -> Result<InstallReport> {
    let wanted = with_footer(SKILL);
    let plan = |agent: CodingAgent| {
        let path = location.file(agent.skill_file())?;
        match config::read_if_present(&path)?.map(|bytes| text::decode(&bytes).replace("\r\n", "\n")) {
            Some(found) if found == wanted => Ok((path, None)),
            Some(found) if !force && !is_unedited(&found) => {
                Err(conflict(&path, "has edits that would be lost. Move it away, or pass --force."))
            }
            _ => Ok((path, Some(wanted.clone()))),
        }
    };
    let agents = agent.map_or(vec![CodingAgent::Claude, CodingAgent::Codex], |agent| vec![agent]);
    InstallReport::write(agents.into_iter().map(plan).collect::<Result<_>>()?)
}

/// Appends a footer with the body's digest, by which later edits are detected.
fn with_footer(body: &str) -> String {
    format!("{body}\n{FOOTER_START}{:.16} -->\n", text::digest(body))
}

fn is_unedited(file: &str) -> bool {
    file.rsplit_once(&format!("\n{FOOTER_START}")).is_some_and(|(body, _)| with_footer(body) == file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_skill_is_ours_to_replace_until_somebody_edits_it() {
        let older = with_footer("An older skill.\n");
        assert!(is_unedited(&older));
        assert!(!is_unedited(&older.replace("older", "edited")) && !is_unedited(&format!("{older}My note.\n")));
    }
}
