//! Reads Gemini CLI's transcript records. Gemini writes a message again each time it changes, and writes a tool result
//! both inside the message and after it.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::ToolKind;
use super::json::{ShortText, member, text_of};
use super::reader::TranscriptReader;
use super::record::TranscriptRecord;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GeminiPart<'a> {
    #[serde(borrow)]
    function_response: Option<GeminiResponse<'a>>,
}

#[derive(Deserialize)]
struct GeminiResponse<'a> {
    id: Option<ShortText<'a>>,
    name: ShortText<'a>,
    #[serde(borrow)]
    response: Option<&'a RawValue>,
}

impl TranscriptReader {
    pub(super) fn read_gemini(&mut self, record: &TranscriptRecord) {
        let id = record.id.as_deref().unwrap_or_default();
        if self.pending_message.as_ref().is_some_and(|(pending_id, _)| pending_id != id || id.is_empty()) {
            self.flush();
        }
        self.pending_message = Some((id.to_owned(), text_of(record.content)));
        for call in record.tool_calls.iter().flatten() {
            let id = call.id.as_deref().unwrap_or(&call.name);
            if self.calls.get(id).is_none() {
                self.record_call(id, &call.name, call.args);
            }
            self.read_responses(call.result);
        }
    }

    pub(super) fn read_gemini_results(&mut self, record: &TranscriptRecord) {
        self.read_responses(record.content);
    }

    fn read_responses(&mut self, parts: Option<&RawValue>) {
        let parts: Vec<GeminiPart> = parts.and_then(|parts| serde_json::from_str(parts.get()).ok()).unwrap_or_default();
        for GeminiResponse { id, name, response } in parts.into_iter().filter_map(|part| part.function_response) {
            let id = id.unwrap_or_else(|| name.clone());
            let tool = self.calls.take(&id).unwrap_or_else(|| ToolKind::of(&name, None));
            // The shell's first line of output has this in front.
            let output = || text_of(member(response, "output")).replacen("Output: ", "\n", 1);
            self.read_tool_result(tool, output);
            // This makes the reader skip the second copy of the result.
            self.calls.add(&id, ToolKind::Shows);
        }
    }
}
