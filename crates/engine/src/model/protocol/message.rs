//! The request and reply types that every protocol translates to and from.

use serde_json::Value;

use crate::call::Call;

/// Stands in for a reply that cannot be sent back, since both APIs refuse an empty message.
pub const NO_REPLY: &str = "(no usable reply)";

pub struct ModelRequest<'a> {
    /// The id by which the server knows the model.
    pub model: &'a str,
    pub max_output_tokens: usize,
    pub call: &'a Call,
    pub history: &'a [Exchange],
    pub dialect: Dialect,
}

impl ModelRequest<'_> {
    /// Returns the task, followed by instructions on how to hand in the answer.
    pub fn task(&self) -> String {
        self.call.task_with_answer(self.dialect.tools)
    }
}

/// The features that a server supports. It starts as a guess, and is corrected when the server refuses one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub tools: bool,
    /// Whether to send the answer's schema as `response_format` when there are no tools.
    pub response_format: bool,
    /// Whether to send `max_completion_tokens` in place of `max_tokens`. OpenAI requires it, and several other servers
    /// ignore it.
    pub completion_tokens: bool,
    /// Whether to switch reasoning off. Some OpenAI models accept tools on Chat Completions only without it.
    pub no_reasoning: bool,
    /// Whether to send OpenAI's own cache fields, which other servers may refuse.
    pub cache_hints: bool,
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

pub struct ModelReply {
    pub raw_message: Option<Value>,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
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

/// Reads a token count from a reply. A missing count is zero, and a huge one is capped so that sums cannot overflow.
pub fn tokens(count: &Value) -> u64 {
    count.as_u64().unwrap_or(0).min(u32::MAX.into())
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
