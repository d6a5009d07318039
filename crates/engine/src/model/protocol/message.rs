//! The request and reply types that every protocol translates to and from.

use bugjury_core::config::ReasoningEffort;
use bugjury_core::text;
use serde_json::{Value, json};

use super::dialect::Dialect;
use crate::call::Call;

/// Stands in for a reply that cannot be sent back, since servers refuse an empty message.
pub const NO_REPLY: &str = "(no usable reply)";

pub struct ModelRequest<'a> {
    /// The id by which the server knows the model.
    pub model: &'a str,
    pub max_output_tokens: usize,
    /// If this is `None`, the server's own default applies.
    pub reasoning: Option<ReasoningEffort>,
    /// Whether the model takes a number of tokens to think in, and no level of effort.
    pub needs_thinking_budget: bool,
    pub call: &'a Call,
    /// The call's task, followed by instructions on how to hand in the answer.
    pub task: &'a str,
    pub has_tools: bool,
    pub history: &'a [Exchange],
    pub dialect: Dialect,
}

impl ModelRequest<'_> {
    /// Returns a key that is the same for all calls that share a prompt, so that OpenAI sends them to one cache.
    pub fn cache_key(&self) -> String {
        text::digest(&self.call.prompt.context)[..32].to_owned()
    }
}

/// One reply of the model, and our response to it.
#[derive(Default)]
pub struct Exchange {
    /// The reply in the protocol's own format, which keeps thinking blocks and their signatures intact.
    pub raw_message: Option<Value>,
    pub results: Vec<ToolResult>,
    pub note: Option<String>,
}

pub struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
}

#[derive(Debug)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Arguments that are not JSON arrive as a string.
    pub input: Value,
}

#[derive(Debug, PartialEq)]
pub enum FinishReason {
    Finished,
    Truncated,
    Refused,
    ContextFull,
}

#[derive(Debug)]
pub struct ModelReply {
    pub raw_message: Option<Value>,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// Whether the server may have dropped the tools without saying so, and the next request can safely leave them out.
    /// It cannot if the reply holds signed reasoning, since a signature covers the tools.
    pub may_lack_tools: bool,
    pub stop: FinishReason,
    pub usage: Usage,
}

/// The tokens that one request used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Input that was neither written to the cache nor read from it.
    pub uncached: u64,
    pub cache_write: u64,
    pub cache_read: u64,
    pub output: u64,
}

impl Usage {
    /// Reads OpenAI's counts, in which `input` includes what the cache wrote or read.
    pub fn of_openai(input: u64, input_details: &Value, output: u64) -> Self {
        let cache_read = tokens(&input_details["cached_tokens"]);
        let cache_write = tokens(&input_details["cache_write_tokens"]);
        Self { uncached: input.saturating_sub(cache_read + cache_write), cache_write, cache_read, output }
    }
}

/// Reads a token count from a reply. A missing count is zero, and a huge one is capped so that sums cannot overflow.
pub fn tokens(count: &Value) -> u64 {
    count.as_u64().unwrap_or(0).min(u32::MAX.into())
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Parses a tool's arguments, which OpenAI's protocols give as a string of JSON. It leaves a string in their place
/// that the server will take back: the same one if it holds an object, and else an empty object.
pub fn parse_arguments(arguments: &mut Value) -> Value {
    let input = match &*arguments {
        Value::String(written) if !written.trim().is_empty() => match serde_json::from_str(written) {
            Ok(object @ Value::Object(_)) => return object,
            other => other.unwrap_or_else(|_| arguments.clone()),
        },
        given @ Value::Object(_) => given.clone(),
        _ => json!({}),
    };
    *arguments = if input.is_object() { input.to_string() } else { "{}".into() }.into();
    input
}

/// Appends a piece of a stream to a field of `object`, if that piece is text.
pub fn append_text(object: &mut Value, field: &str, piece: &Value) {
    let Some(piece) = piece.as_str().filter(|piece| !piece.is_empty()) else { return };
    match &mut object[field] {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}

/// Copies each field of `source` that is not null into `object`.
pub fn copy_fields(object: &mut Value, source: &Value) {
    for (key, value) in source.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        object[key] = value.clone();
    }
}

/// Returns the list in a field of `object`, after making it an empty one if it is anything else.
pub fn list_in<'a>(object: &'a mut Value, field: &str) -> &'a mut Vec<Value> {
    if !object[field].is_array() {
        object[field] = json!([]);
    }
    object[field].as_array_mut().expect("it was just made a list")
}
