//! What agents wrote, out of the transcripts of Claude Code, Codex and Gemini CLI.
//!
//! The formats are internal to those programs, so each reader takes the records that it knows and
//! skips the rest. A record is parsed in one pass, and the text of most is never unescaped.

mod calls;
mod claude;
mod codex;
mod gemini;
mod json;
mod shell;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::value::RawValue;

pub use calls::Calls;

use super::detect::{self, Candidate, Detected, Voice};
use super::words::Pieces;
use calls::Tool;
use json::Text;

/// The members that any of the formats has at the top of a record.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record<'a> {
    r#type: Option<Text<'a>>,
    role: Option<Text<'a>>,
    #[serde(borrow)]
    message: Option<claude::Message<'a>>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    tool_use_result: Option<&'a RawValue>,
    attachment: Option<&'a RawValue>,
    payload: Option<codex::Payload<'a>>,
    metadata: Option<&'a RawValue>,
    item: Option<codex::Payload<'a>>,
    id: Option<Text<'a>>,
    content: Option<&'a RawValue>,
    tool_calls: Option<Vec<gemini::ToolCall<'a>>>,
}

/// The records that can hold a finding.
const READ: [&str; 5] = ["assistant", "user", "response_item", "item.completed", "gemini"];

/// Each record that can hold a finding, or a call, has one of these in it.
static TELLING: Pieces = Pieces::new(
    r#"assistant"|tool_result"|response_item"|item.completed"|gemini"|functionResponse"|task-notification"#,
);

/// Whether a line is a record of one of the formats. It may be only the start of one.
pub fn is_record(line: &[u8]) -> bool {
    let kinds = ["session_meta", "thread.started", "summary", "system", "queue-operation", "file-history-snapshot"];
    let line: String = String::from_utf8_lossy(line).split_whitespace().collect();
    let is_typed = |key| READ.iter().chain(&kinds).any(|kind| line.contains(&format!("\"{key}\":\"{kind}\"")));
    line.trim_start_matches('\u{feff}').starts_with("{\"")
        && (is_typed("type") || is_typed("role") || line.contains("\"sessionId\":"))
}

/// When a record was written. All three formats say so in one way.
pub fn time_of(record: &str) -> Option<jiff::Timestamp> {
    #[derive(Deserialize)]
    struct Timed {
        timestamp: String,
    }
    serde_json::from_str::<Timed>(record).ok()?.timestamp.parse().ok()
}

#[derive(Default)]
pub struct Reader {
    pub calls: Calls,
    /// Each candidate, with the name of the sub-agent that stated it.
    pub found: Vec<(Candidate, Option<String>)>,
    pub gaps: Vec<String>,
    /// Gemini writes a message again as it changes. This is the id and the text of the newest.
    draft: Option<(String, String)>,
}

impl Reader {
    /// The error is a clause that says what is wrong with the line.
    pub fn record(&mut self, line: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Kind {
            r#type: Option<String>,
        }
        // What is torn or garbled goes on to the parser, which names the fault.
        if line.starts_with('{')
            && line.ends_with('}')
            && (TELLING.find(line).next().is_none() || self.skips_result(line))
        {
            return Ok(());
        }
        let record: Record = match serde_json::from_str(line) {
            Ok(record) => record,
            Err(cause) => {
                return match serde_json::from_str::<Kind>(line) {
                    Ok(Kind { r#type }) if !READ.contains(&r#type.as_deref().unwrap_or_default()) => Ok(()),
                    Ok(_) => Err(format!("it is a record of a shape that is not known ({cause})")),
                    Err(cause) => Err(format!("it is not a whole JSON object ({cause})")),
                };
            }
        };
        match record.r#type.as_deref() {
            Some("gemini") => self.gemini(&record),
            Some("response_item" | "item.completed") => self.codex(&record),
            Some("user") if record.message.is_none() => self.gemini_results(&record),
            Some("assistant" | "user" | "attachment" | "message") | None => self.claude(&record),
            Some(_) => {}
        }
        Ok(())
    }

    /// Reads what was held back in case it would be written again.
    pub fn settle(&mut self) {
        if let Some((_, text)) = self.draft.take() {
            self.said(&text, None);
        }
    }

    pub fn said(&mut self, text: &str, agent: Option<&str>) {
        self.keep(detect::detect(text, Voice::Agent), agent);
    }

    fn keep(&mut self, Detected { candidates, gaps }: Detected, agent: Option<&str>) {
        self.found.extend(candidates.into_iter().map(|candidate| (candidate, agent.map(str::to_owned))));
        self.gaps.extend(gaps);
    }

    fn called(&mut self, id: &str, name: &str, input: Option<&RawValue>) {
        let tool = Tool::of(name, input);
        if tool == Tool::Report {
            match input.map(|input| serde_json::from_str(input.get())) {
                Some(Ok(findings)) => self.keep(detect::reported(&findings), None),
                Some(Err(cause)) => self.gaps.push(format!("the input of {name} could not be read ({cause})")),
                None => {}
            }
        }
        self.calls.add(id, tool);
    }

    /// `output` is asked for only if the tool's output can hold findings.
    fn returned(&mut self, tool: Tool, output: impl FnOnce() -> String) {
        match tool {
            Tool::Shows | Tool::Report => {}
            Tool::Agent(name) => self.said(&output(), name.as_deref()),
            Tool::Other => self.said(&output(), None),
            Tool::Shell(command) => {
                let mut detected = detect::detect(&output(), Voice::Program);
                shell::sift(&command, &mut detected.candidates);
                self.keep(detected, None);
            }
        }
    }
}
