//! Tracks the tool calls whose results are still to come. Whether a result is searched for findings depends on the tool
//! that gave it.

use std::collections::VecDeque;

use bugjury_core::{secret, text};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::json::{member, text_in};
use crate::capture::words::NormalisedText;

const MAX_CALLS: usize = 256;
const MAX_COMMAND_BYTES: usize = 32_000;

/// Words in the names of tools that show a file, a page, a list or the user's own words.
const DISPLAY_TOOL_WORDS: &str = "read,grep,glob,ls,cat,view,open,diff,edit,write,replace,patch,search,fetch,file,files,\
    directory,todo,todos,plan,skill,ask,lsp,bugjury";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    /// A tool that only shows existing text, such as a file. Its result is not searched.
    Shows,
    /// A tool that is called to report findings. Its result only repeats them.
    Report,
    /// A sub-agent, with its name.
    Agent(Option<String>),
    /// A shell, with its command if that is known.
    Shell(String),
    Other,
}

impl ToolKind {
    pub fn of(name: &str, input: Option<&RawValue>) -> Self {
        let mut spaced = String::new();
        for c in name.chars() {
            spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
            spaced.push(c);
        }
        let name = NormalisedText::of(&spaced);
        let command = || {
            let words = || {
                let words: Vec<String> = serde_json::from_str(member(input, "command")?.get()).ok()?;
                shlex::try_join(words.iter().map(String::as_str)).ok()
            };
            text_in(input, &["command", "cmd"]).or_else(words).unwrap_or_default()
        };
        match name.text() {
            "agent" | "task" | "invoke agent" | "delegate to agent" => {
                Self::Agent(text_in(input, &["subagent_type", "agent_name"]))
            }
            "task create" | "task get" | "task list" | "task update" => Self::Shows,
            "write stdin" => Self::Shell(String::new()),
            _ if name.has("finding,findings") && name.has("report,add,submit,record,file") => Self::Report,
            _ if name.has("bash,shell,exec,powershell") => Self::Shell(command()),
            _ if name.has(DISPLAY_TOOL_WORDS) && (name.has("bugjury") || !name.has("findings,review,audit,scan")) => {
                Self::Shows
            }
            _ => Self::Other,
        }
    }
}

/// The newest calls, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PendingToolCalls(VecDeque<(String, ToolKind)>);

impl PendingToolCalls {
    pub fn add(&mut self, id: &str, mut tool: ToolKind) {
        if let ToolKind::Shell(command) = &mut tool {
            command.truncate(command.floor_char_boundary(MAX_COMMAND_BYTES));
        }
        self.0.retain(|(known, _)| known != id);
        if self.0.len() == MAX_CALLS {
            self.0.remove(self.0.iter().position(|(_, tool)| *tool == ToolKind::Shows).unwrap_or(0));
        }
        self.0.push_back((text::clip(id, 200).into_owned(), tool));
    }

    pub fn get(&self, id: &str) -> Option<&ToolKind> {
        self.0.iter().rfind(|(known, _)| known == id).map(|(_, tool)| tool)
    }

    /// Removes a call and returns its tool. A sub-agent's call is not removed, since one in the background reports
    /// later.
    pub fn take(&mut self, id: &str) -> Option<ToolKind> {
        let at = self.0.iter().rposition(|(known, _)| known == id)?;
        match &self.0[at].1 {
            agent @ ToolKind::Agent(_) => Some(agent.clone()),
            _ => self.0.remove(at).map(|(_, tool)| tool),
        }
    }

    /// Returns a copy with the secrets in its commands masked, so that it can be stored.
    pub fn masked(&self) -> Self {
        let mask = |tool: &ToolKind| match tool {
            ToolKind::Shell(command) => ToolKind::Shell(secret::mask_freely(command)),
            other => other.clone(),
        };
        Self(self.0.iter().map(|(id, tool)| (id.clone(), mask(tool))).collect())
    }
}
