//! Reads a transcript one record at a time, and keeps the findings that it states.

use bugjury_core::error::Result;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::{PendingToolCalls, ToolKind};
use super::record::TranscriptRecord;
use super::shell;
use crate::capture::detect::{self, DetectedFinding, Detections, TextSource};
use crate::capture::words::SubstringList;

/// The types of record that can hold a finding.
const READ_RECORD_TYPES: [&str; 5] = ["assistant", "user", "response_item", "item.completed", "gemini"];

/// Each record that can hold a finding, or a call, has one of these in it.
static RELEVANT_SUBSTRINGS: SubstringList = SubstringList::new(
    r#"assistant"|tool_result"|response_item"|item.completed"|gemini"|functionResponse"|task-notification"#,
);

/// Whether a line is a record of one of the formats. It may be only the start of one.
pub fn is_record(line: &[u8]) -> bool {
    let kinds = ["session_meta", "thread.started", "summary", "system", "queue-operation", "file-history-snapshot"];
    let line: String = String::from_utf8_lossy(line).split_whitespace().collect();
    let is_typed =
        |key| READ_RECORD_TYPES.iter().chain(&kinds).any(|kind| line.contains(&format!("\"{key}\":\"{kind}\"")));
    line.trim_start_matches('\u{feff}').starts_with("{\"")
        && (is_typed("type") || is_typed("role") || line.contains("\"sessionId\":"))
}

/// Returns when a record was written. All three formats use the same `timestamp` field.
pub fn time_of(record: &str) -> Option<jiff::Timestamp> {
    #[derive(Deserialize)]
    struct Timed {
        timestamp: String,
    }
    serde_json::from_str::<Timed>(record).ok()?.timestamp.parse().ok()
}

#[derive(Default)]
pub struct TranscriptReader {
    pub calls: PendingToolCalls,
    /// Each candidate, with the name of the sub-agent that stated it.
    pub found: Vec<(DetectedFinding, Option<String>)>,
    /// A description of each part that could not be read.
    pub gaps: Vec<String>,
    /// The id and text of Gemini's newest message. It is held back, because Gemini writes a message again as it
    /// changes.
    pub(super) pending_message: Option<(String, String)>,
}

impl TranscriptReader {
    /// Reads one record. The error says what is wrong with the line, worded to fit into a longer message.
    pub fn record(&mut self, line: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Kind {
            r#type: Option<String>,
        }
        // A truncated or garbled line is not skipped here, so that the parser reports what is wrong with it.
        if line.starts_with('{')
            && line.ends_with('}')
            && (RELEVANT_SUBSTRINGS.find(line).next().is_none() || self.skip_tool_result(line))
        {
            return Ok(());
        }
        let record: TranscriptRecord = match serde_json::from_str(line) {
            Ok(record) => record,
            Err(cause) => {
                return match serde_json::from_str::<Kind>(line) {
                    Ok(Kind { r#type }) if !READ_RECORD_TYPES.contains(&r#type.as_deref().unwrap_or_default()) => {
                        Ok(())
                    }
                    Ok(_) => Err(format!("it is a record of a shape that is not known ({cause})")),
                    Err(cause) => Err(format!("it is not a whole JSON object ({cause})")),
                };
            }
        };
        match record.r#type.as_deref() {
            Some("gemini") => self.read_gemini(&record),
            Some("response_item" | "item.completed") => self.read_codex(&record),
            Some("user") if record.message.is_none() => self.read_gemini_results(&record),
            Some("assistant" | "user" | "attachment" | "message") | None => self.read_claude(&record),
            Some(_) => {}
        }
        Ok(())
    }

    /// Reads the message that was held back in case it would be written again.
    pub fn flush(&mut self) {
        if let Some((_, text)) = self.pending_message.take() {
            self.read_agent_text(&text, None);
        }
    }

    pub fn read_agent_text(&mut self, text: &str, agent: Option<&str>) {
        self.add_detections(detect::detect(text, TextSource::Agent), agent);
    }

    pub(super) fn add_detections(&mut self, Detections { candidates, gaps }: Detections, agent: Option<&str>) {
        self.found.extend(candidates.into_iter().map(|candidate| (candidate, agent.map(str::to_owned))));
        self.gaps.extend(gaps);
    }

    pub(super) fn record_call(&mut self, id: &str, name: &str, input: Option<&RawValue>) {
        let tool = ToolKind::of(name, input);
        if tool == ToolKind::Report {
            match input.map(|input| serde_json::from_str(input.get())) {
                Some(Ok(findings)) => self.add_detections(detect::reported(&findings), None),
                Some(Err(cause)) => self.gaps.push(format!("the input of {name} could not be read ({cause})")),
                None => {}
            }
        }
        self.calls.add(id, tool);
    }

    /// Reads a tool's result. `output` is called only if that tool's output can hold findings.
    pub(super) fn read_tool_result(&mut self, tool: ToolKind, output: impl FnOnce() -> String) {
        match tool {
            ToolKind::Shows | ToolKind::Report => {}
            ToolKind::Agent(name) => self.read_agent_text(&output(), name.as_deref()),
            ToolKind::Other => self.read_agent_text(&output(), None),
            ToolKind::Shell(command) => {
                let mut detected = detect::detect(&output(), TextSource::Program);
                shell::filter_findings(&command, &mut detected.candidates);
                self.add_detections(detected, None);
            }
        }
    }
}
