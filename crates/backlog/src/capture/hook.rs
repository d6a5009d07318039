//! Parses the JSON payload that a coding agent passes to its hook at the end of a turn.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use serde::Deserialize;

use super::sweep::{SweepRequest, SweepSource};

#[derive(Deserialize)]
pub struct HookPayload {
    transcript_path: Option<PathBuf>,
    cwd: Option<PathBuf>,
    agent_type: Option<String>,
    agent_transcript_path: Option<PathBuf>,
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<String>,
}

impl HookPayload {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // JavaScript can cut the last message inside a surrogate pair. The transcript must still be swept.
        static SURROGATE_ESCAPE: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| text::pattern(r"\\u[dD][89a-fA-F]"));
        let text = text::decode(bytes);
        serde_json::from_str(&text)
            .or_else(|_| serde_json::from_str(&SURROGATE_ESCAPE.replace_all(&text, r"\u00")))
            .map_err(|cause| {
                Error::new(
                    Code::InputInvalid,
                    format!("The hook's standard input is not an agent's JSON payload: {cause}."),
                )
            })
    }

    /// Returns the project folder. An agent's working folder follows its shell, so the project that it names in the
    /// environment is preferred.
    pub fn folder(&self) -> PathBuf {
        let named =
            ["GEMINI_PROJECT_DIR", "CLAUDE_PROJECT_DIR"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        named.chain(self.cwd.clone()).find(|folder| folder.is_dir()).unwrap_or_else(|| ".".into())
    }

    /// Returns what to sweep, or `None` if there is nothing.
    pub fn request(self) -> Option<SweepRequest> {
        // Claude Code stops a sub-agent with no name when it has compacted a conversation.
        if self.agent_type.as_deref() == Some("") {
            return None;
        }
        // A main session can have an agent type too, which does not make it a sub-agent.
        let kind = self.agent_type.filter(|_| self.agent_transcript_path.is_some());
        let path =
            self.agent_transcript_path.or(self.transcript_path).map(|path| self.cwd.unwrap_or_default().join(path));
        let agent = kind.map(|kind| path.as_deref().and_then(codex_agent_name).unwrap_or(kind));
        // A session that is not saved names a file that is not there.
        let source = match self.last_assistant_message.filter(|text| !text.trim().is_empty()) {
            Some(text) if !path.as_ref().is_some_and(|path| path.is_file()) => Some(SweepSource::Text(text)),
            _ => path.map(SweepSource::File),
        };
        source.map(|source| SweepRequest { source, agent })
    }
}

/// Reads a Codex sub-agent's name from the first line of its transcript. Codex tells a hook only the agent's kind.
fn codex_agent_name(path: &Path) -> Option<String> {
    let first_line = BufReader::new(std::fs::File::open(path).ok()?.take(1 << 20)).lines().next()?.ok()?;
    let first_line: serde_json::Value = serde_json::from_str(&first_line).ok()?;
    first_line["payload"]["agent_path"].as_str()?.rsplit('/').next().map(str::to_owned)
}
