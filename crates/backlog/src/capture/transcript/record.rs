//! The members of a transcript record that are read, in each of the three formats.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{ShortText, TextOrList};

/// The members that any of the formats has at the top of a record.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TranscriptRecord<'a> {
    pub r#type: Option<ShortText<'a>>,
    pub role: Option<ShortText<'a>>,
    #[serde(borrow)]
    pub message: Option<ClaudeMessage<'a>>,
    pub is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub tool_use_result: Option<&'a RawValue>,
    pub attachment: Option<&'a RawValue>,
    pub payload: Option<CodexPayload<'a>>,
    pub metadata: Option<&'a RawValue>,
    pub item: Option<CodexPayload<'a>>,
    pub id: Option<ShortText<'a>>,
    pub content: Option<&'a RawValue>,
    pub tool_calls: Option<Vec<GeminiToolCall<'a>>>,
}

#[derive(Deserialize)]
pub struct ClaudeMessage<'a> {
    pub role: Option<ShortText<'a>>,
    #[serde(borrow)]
    pub content: Option<TextOrList<'a, ClaudeBlock<'a>>>,
}

#[derive(Deserialize)]
pub struct CodexPayload<'a> {
    pub r#type: Option<ShortText<'a>>,
    pub role: Option<ShortText<'a>>,
    pub author: Option<ShortText<'a>>,
    pub name: Option<ShortText<'a>>,
    pub namespace: Option<ShortText<'a>>,
    pub call_id: Option<ShortText<'a>>,
    #[serde(borrow, alias = "text")]
    pub content: Option<&'a RawValue>,
    #[serde(alias = "arguments", alias = "action")]
    pub input: Option<&'a RawValue>,
    pub output: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct GeminiToolCall<'a> {
    pub id: Option<ShortText<'a>>,
    pub name: ShortText<'a>,
    #[serde(borrow)]
    pub args: Option<&'a RawValue>,
    pub result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct ClaudeBlock<'a> {
    pub r#type: Option<ShortText<'a>>,
    #[serde(borrow)]
    pub text: Option<&'a RawValue>,
    #[serde(alias = "tool_use_id")]
    pub id: Option<ShortText<'a>>,
    pub name: Option<ShortText<'a>>,
    pub input: Option<&'a RawValue>,
    pub content: Option<&'a RawValue>,
}
