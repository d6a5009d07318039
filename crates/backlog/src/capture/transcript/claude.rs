//! Reads Claude Code's transcript records, and plain `{"role", "content"}` messages.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde_json::value::RawValue;

use super::calls::ToolKind;
use super::json::{TextOrList, member, text_in, text_of};
use super::reader::TranscriptReader;
use super::record::TranscriptRecord;
use crate::capture::detect;

impl TranscriptReader {
    /// Returns whether the line is a tool result that cannot hold a finding, and if so forgets its call. Most of a
    /// transcript is files that tools showed and output with no mark, and such a line need not be parsed. Quotes are
    /// escaped inside strings, so no text can be mistaken for the `tool_use_id` key.
    pub(super) fn skip_tool_result(&mut self, line: &str) -> bool {
        const KEY: &str = "\"tool_use_id\":\"";
        static RESULT: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY));
        static NOTICE: LazyLock<Finder> = LazyLock::new(|| Finder::new("<task-notification>"));
        let ids: Vec<_> =
            RESULT.find_iter(line.as_bytes()).filter_map(|at| line[at + KEY.len()..].split('"').next()).collect();
        let [id] = ids[..] else { return false };
        let has_no_finding = match self.calls.get(id) {
            Some(ToolKind::Shows) => true,
            Some(ToolKind::Shell(_)) => !detect::may_be_in_output(line),
            _ => false,
        };
        has_no_finding && NOTICE.find(line.as_bytes()).is_none() && self.calls.take(id).is_some()
    }

    pub(super) fn read_claude(&mut self, record: &TranscriptRecord) {
        // A report that arrives in the middle of a turn is attached to it.
        if record.attachment.is_some_and(|attachment| attachment.get().contains("<task-notification>")) {
            return self.read_task_notification(&text_of(member(record.attachment, "prompt")));
        }
        let bare = record
            .content
            .filter(|_| record.message.is_none())
            .and_then(|content| serde_json::from_str(content.get()).ok());
        let role = record.message.as_ref().and_then(|message| message.role.as_deref());
        let role = role.or(record.role.as_deref()).or(record.r#type.as_deref());
        let is_assistant = role == Some("assistant");
        let is_meta = record.is_meta == Some(true);
        let text = |reader: &mut Self, text: &str| match is_assistant {
            true if !is_meta => reader.read_agent_text(text, None),
            _ => reader.read_task_notification(text),
        };
        match record.message.as_ref().and_then(|message| message.content.as_ref()).or(bare.as_ref()) {
            _ if record.is_compact_summary == Some(true) => {}
            Some(TextOrList::Text(whole)) => text(self, whole),
            Some(TextOrList::List(blocks)) => {
                for block in blocks {
                    let id = block.id.as_deref().unwrap_or_default();
                    match block.r#type.as_deref() {
                        Some("text") => text(self, &text_of(block.text)),
                        Some("tool_use") => {
                            self.record_call(id, block.name.as_deref().unwrap_or_default(), block.input)
                        }
                        Some("tool_result") if !is_meta => {
                            self.read_claude_result(id, block.content, record.tool_use_result)
                        }
                        _ => {}
                    }
                }
            }
            None => {}
        }
    }

    fn read_claude_result(&mut self, id: &str, content: Option<&RawValue>, details: Option<&RawValue>) {
        // The call is missing if the transcript was cut before it.
        let guess = || match text_in(details, &["agentType"]) {
            agent @ Some(_) => ToolKind::Agent(agent),
            None if ["file", "filePath", "filenames"].iter().any(|key| member(details, key).is_some()) => {
                ToolKind::Shows
            }
            None => ToolKind::Other,
        };
        match self.calls.take(id).unwrap_or_else(guess) {
            // The details are preferred, since the result itself is wrapped in other text and indented.
            ToolKind::Agent(name) => self.read_agent_text(
                &text_in(details, &["content"]).unwrap_or_else(|| text_of(content)),
                text_in(details, &["agentType"]).or(name).as_deref(),
            ),
            tool => self.read_tool_result(tool, || text_of(content)),
        }
    }

    /// Reads the report of a background sub-agent, which arrives as a message from the user.
    fn read_task_notification(&mut self, text: &str) {
        let text = text.trim_start();
        if !text.starts_with("<task-notification>") {
            return;
        }
        for notice in text.split("<task-notification>") {
            let call = notice.split_once("<tool-use-id>").and_then(|(_, rest)| rest.split_once('<')).map(|(id, _)| id);
            let name = match call.and_then(|id| self.calls.get(id)) {
                Some(ToolKind::Agent(name)) => name.clone(),
                _ => None,
            };
            if let Some((report, _)) = notice.split_once("<result>").and_then(|(_, rest)| rest.rsplit_once("</result>"))
            {
                self.read_agent_text(
                    &report.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
                    name.as_deref(),
                );
            }
        }
    }
}
