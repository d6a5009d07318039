//! Anthropic's Messages API.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::interface::{Protocol, Provider};
use super::message::{FinishReason, ModelReply, ModelRequest, NO_REPLY, ToolCall, Usage, string, tokens};
use crate::tools;

const VERSION: &str = "2023-06-01";

pub static PROVIDER: Provider = Provider {
    name: "anthropic",
    protocol: &AnthropicMessages,
    key_variable: "ANTHROPIC_API_KEY",
    url_variable: "ANTHROPIC_BASE_URL",
    official_url: "https://api.anthropic.com",
    may_be_self_hosted: false,
};

struct AnthropicMessages;

impl Protocol for AnthropicMessages {
    /// Accepts a base URL with or without `/v1`.
    fn path(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    fn add_headers(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        request.header("anthropic-version", VERSION).header("x-api-key", key.unwrap_or_default())
    }

    fn body(&self, request: &ModelRequest) -> Value {
        body(request)
    }

    fn reply(&self, body: &Value) -> Option<ModelReply> {
        reply(body)
    }
}

/// Builds a request's body. It has no `tool_choice`, since changing that invalidates the cached messages and forcing a
/// tool turns thinking off.
fn body(request: &ModelRequest) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let with_cache_mark = |mut block: Value| {
        block["cache_control"] = json!({"type": "ephemeral"});
        block
    };
    // One cache mark ends the text that all calls share. Another ends this request, so that the next turn can reuse it.
    let mut turns = vec![("user", vec![with_cache_mark(text(&request.call.prompt.context)), text(&request.task())])];
    for exchange in request.history {
        let blocks = exchange.raw_message.as_ref().and_then(Value::as_array).cloned();
        turns.push(("assistant", blocks.unwrap_or_else(|| vec![text(NO_REPLY)])));
        let results = exchange.results.iter();
        let results = results.map(|result| json!({"type": "tool_result", "tool_use_id": result.id, "content": result.output, "is_error": result.is_error}));
        turns.push(("user", results.chain(exchange.note.as_deref().map(text)).collect()));
    }
    if let Some(last) = turns.last_mut().and_then(|(_, blocks)| blocks.last_mut()) {
        *last = with_cache_mark(last.take());
    }
    let mut body = json!({"model": request.model, "max_tokens": request.max_output_tokens});
    if request.dialect.tools {
        let definitions = tools::definitions(request.call).into_iter();
        body["tools"] = definitions
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
            .collect();
    }
    body["system"] = json!([text(&request.call.prompt.instructions)]);
    body["messages"] = turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    body
}

/// Parses a reply. Returns `None` if the body is not a message.
fn reply(message: &Value) -> Option<ModelReply> {
    let is_blank = |block: &&Value| block["type"] == "text" && string(&block["text"]).trim().is_empty();
    let blocks: Vec<_> = message["content"].as_array()?.iter().filter(|block| !is_blank(block)).cloned().collect();
    let of_type = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
    let text = of_type("text").map(|block| string(&block["text"])).collect::<Vec<_>>().join("\n");
    let tool_calls: Vec<_> = of_type("tool_use")
        .map(|block| ToolCall { id: string(&block["id"]), name: string(&block["name"]), input: block["input"].clone() })
        .collect();
    let usage = &message["usage"];
    Some(ModelReply {
        raw_message: (!text.is_empty() || !tool_calls.is_empty()).then(|| blocks.clone().into()),
        text,
        tool_calls,
        stop: match message["stop_reason"].as_str() {
            Some("max_tokens") => FinishReason::Truncated,
            Some("refusal") => FinishReason::Refused,
            Some("model_context_window_exceeded") => FinishReason::ContextFull,
            _ => FinishReason::Finished,
        },
        // Here `input_tokens` leaves out what the cache wrote or read.
        usage: Usage {
            uncached: tokens(&usage["input_tokens"]),
            cache_write: tokens(&usage["cache_creation_input_tokens"]),
            cache_read: tokens(&usage["cache_read_input_tokens"]),
            output: tokens(&usage["output_tokens"]),
        },
    })
}
