//! Reads Codex's session files (rollouts), and the output of `codex exec --json`.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::value::RawValue;

use super::calls::ToolKind;
use super::json::{member, text_of};
use super::reader::TranscriptReader;
use super::record::TranscriptRecord;
use crate::capture::detect::{TextSource, detect};

impl TranscriptReader {
    pub(super) fn read_codex(&mut self, record: &TranscriptRecord) {
        let Some(payload) = record.payload.as_ref().or(record.item.as_ref()) else { return };
        let [id, name, namespace] =
            [&payload.call_id, &payload.name, &payload.namespace].map(|field| field.as_deref().unwrap_or_default());
        let is_summary = || member(record.metadata, "compaction_output").is_some_and(|flag| flag.get() == "true");
        match payload.r#type.as_deref().unwrap_or_default() {
            "message" if payload.role.as_deref() == Some("assistant") && !is_summary() => {
                self.read_agent_text(&text_of(payload.content), None);
            }
            // What the root agent sends is an assignment, not a report.
            "agent_message" if payload.author.as_deref() != Some("/root") => {
                let text = text_of(payload.content);
                let agent = payload.author.as_ref().and_then(|path| path.rsplit('/').next());
                self.read_agent_text(text.split_once("Payload:\n").map_or(&text, |(_, report)| report), agent);
            }
            "function_call" => {
                let input = RawValue::from_string(text_of(payload.input)).ok();
                self.record_call(id, &format!("{namespace} {name}"), input.as_deref());
            }
            "custom_tool_call" if name == "exec" => self.record_script_call(id, &text_of(payload.input)),
            "custom_tool_call" => self.record_call(id, name, None),
            "local_shell_call" => self.record_call(id, "shell", payload.input),
            "function_call_output" | "custom_tool_call_output" => {
                let tool = self.calls.take(id).unwrap_or(ToolKind::Other);
                self.read_tool_result(tool, || text_of(payload.output));
            }
            _ => {}
        }
    }

    /// Records a script that calls tools from JavaScript. All their output comes back as one result, so the script is
    /// treated as one shell command, with `cat` standing for any tool that shows a file.
    fn record_script_call(&mut self, id: &str, script: &str) {
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?s)(["']?(?:cmd|command)["']? *: *)?(?:("(?:[^"\\]|\\.)*")|'((?:[^'\\]|\\.)*)'|`((?:[^`\\]|\\.)*)`)"#,
            )
        });
        let mut commands: Vec<String> = Vec::new();
        // If the commands are in variables, any string may be one.
        let is_named = COMMAND.captures_iter(script).any(|found| found.get(1).is_some());
        for found in COMMAND.captures_iter(script).filter(|found| found.get(1).is_some() == is_named) {
            let literal = found.iter().skip(2).flatten().next().map_or("", |literal| literal.as_str());
            commands
                .push(serde_json::from_str(literal).unwrap_or_else(|_| literal.trim_matches('"').replace("\\n", "\n")));
        }
        for call in script.split("tools.").skip(1) {
            match ToolKind::of(call.split('(').next().unwrap_or_default(), None) {
                ToolKind::Shows => commands.push("cat".into()),
                ToolKind::Other | ToolKind::Agent(_) => commands.push("tool".into()),
                ToolKind::Report => self.add_detections(detect(call, TextSource::Program), None),
                ToolKind::Shell(_) => {}
            }
        }
        // The script is appended as a comment, so that output which only echoes its text is still recognised.
        self.calls.add(id, ToolKind::Shell(format!("{}\n# {}", commands.join("\n"), script.replace('\n', " "))));
    }
}
