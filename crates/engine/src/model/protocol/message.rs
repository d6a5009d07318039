//! A request and a reply, in terms that suit every protocol.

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
    /// The task with the way to answer it.
    pub fn task(&self) -> String {
        self.call.task_with_answer(self.dialect.tools)
    }
}

/// What a server takes. It starts as a guess, and is corrected by the server's refusals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub tools: bool,
    /// Without tools, the schema is sent as `response_format`.
    pub response_format: bool,
    /// `max_completion_tokens`, which OpenAI requires and several other servers ignore.
    pub completion_tokens: bool,
    /// Some OpenAI models take tools on Chat Completions only with reasoning switched off.
    pub no_reasoning: bool,
    /// OpenAI's own cache fields, which other servers may refuse.
    pub cache_hints: bool,
}

/// A reply, and what we said to it.
#[derive(Default)]
pub struct Exchange {
    /// In the protocol's own shape, which keeps thinking blocks and their signatures intact.
    pub said: Option<Value>,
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
    pub said: Option<Value>,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub stop: FinishReason,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Input that was neither written to the cache nor read from it.
    pub fresh: u64,
    pub written: u64,
    pub read: u64,
    pub output: u64,
}

/// A token count in a reply. One that is missing is none, and one that is absurd cannot overflow a sum.
pub fn tokens(count: &Value) -> u64 {
    count.as_u64().unwrap_or(0).min(u32::MAX.into())
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
