//! Anthropic's Messages API, on its own servers and in the form that Google's Vertex AI gives it.

mod stream;

use bugjury_core::config::ReasoningEffort;
use serde_json::{Value, json};

use super::interface::{Protocol, StreamProgress};
use super::message::{FinishReason, ModelReply, ModelRequest, NO_REPLY, ToolCall, Usage, string, tokens};
use super::schemas::tool_definitions;

/// The smallest `budget_tokens` that the API takes.
const MIN_THINKING_BUDGET: usize = 1024;

pub struct AnthropicMessages {
    /// Vertex AI takes the model in the path, the version in the body and the key as a bearer token.
    pub is_on_vertex: bool,
}

impl Protocol for AnthropicMessages {
    fn path(&self, base: &str, request: &ModelRequest) -> Vec<String> {
        if self.is_on_vertex {
            let method = if request.dialect.streams { "streamRawPredict" } else { "rawPredict" };
            return vec![format!("{}:{method}", request.model)];
        }
        (!base.ends_with("/v1")).then(|| "v1".into()).into_iter().chain(["messages".into()]).collect()
    }

    fn key_header(&self) -> &'static str {
        if self.is_on_vertex { "authorization" } else { "x-api-key" }
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        if self.is_on_vertex { &[] } else { &[("anthropic-version", "2023-06-01")] }
    }

    /// The body has no `tool_choice`, since changing that invalidates the cached messages and forcing a tool turns
    /// thinking off.
    fn body(&self, request: &ModelRequest) -> Value {
        let mut body = match self.is_on_vertex {
            true => json!({"anthropic_version": "vertex-2023-10-16"}),
            false => json!({"model": request.model}),
        };
        body["max_tokens"] = request.max_output_tokens.into();
        body["stream"] = request.dialect.streams.into();
        add_thinking(&mut body, request);
        if request.has_tools {
            body["tools"] = tool_definitions(request)
                .into_iter()
                .map(
                    |tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}),
                )
                .collect();
        }
        body["system"] = json!([text_block(&request.call.prompt.instructions)]);
        body["messages"] = messages(request);
        body
    }

    fn add_event(&self, body: &mut Value, event: Value) -> StreamProgress {
        stream::add_event(body, event)
    }

    fn reply(&self, message: &Value) -> Option<ModelReply> {
        let is_blank = |block: &&Value| block["type"] == "text" && string(&block["text"]).trim().is_empty();
        let mut blocks: Vec<_> =
            message["content"].as_array()?.iter().filter(|block| !is_blank(block)).cloned().collect();
        let texts = blocks.iter().filter(|block| block["type"] == "text").map(|block| string(&block["text"]));
        let text = texts.collect::<Vec<_>>().join("\n");
        let tool_calls: Vec<_> = blocks.iter_mut().filter(|block| block["type"] == "tool_use").map(tool_call).collect();
        let usage = &message["usage"];
        Some(ModelReply {
            raw_message: (!text.is_empty() || !tool_calls.is_empty()).then(|| blocks.into()),
            text,
            tool_calls,
            may_lack_tools: false,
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
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn add_thinking(body: &mut Value, request: &ModelRequest) {
    match request.reasoning {
        None => {}
        Some(ReasoningEffort::None) => body["thinking"] = json!({"type": "disabled"}),
        Some(effort) if request.needs_thinking_budget => {
            let wanted = match effort {
                ReasoningEffort::None | ReasoningEffort::Minimal | ReasoningEffort::Low => 2048,
                ReasoningEffort::Medium => 8192,
                ReasoningEffort::High | ReasoningEffort::Xhigh | ReasoningEffort::Max => 16_384,
            };
            let budget = wanted.min(request.max_output_tokens / 2);
            if budget >= MIN_THINKING_BUDGET {
                body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
            }
        }
        Some(effort) => {
            body["thinking"] = json!({"type": "adaptive"});
            if request.dialect.reasoning_summary {
                body["thinking"]["display"] = "summarized".into();
            }
            body["output_config"] = json!({"effort": effort.max(ReasoningEffort::Low)});
        }
    }
}

/// One cache mark ends the text that all calls share. Another ends this request, so that the next turn can reuse it.
fn messages(request: &ModelRequest) -> Value {
    let with_cache_mark = |mut block: Value| {
        block["cache_control"] = json!({"type": "ephemeral"});
        block
    };
    let opening = vec![with_cache_mark(text_block(&request.call.prompt.context)), text_block(request.task)];
    let mut turns = vec![("user", opening)];
    for exchange in request.history {
        let blocks = exchange.raw_message.as_ref().and_then(Value::as_array).cloned();
        turns.push(("assistant", blocks.unwrap_or_else(|| vec![text_block(NO_REPLY)])));
        let results = exchange.results.iter().map(|result| {
            json!({"type": "tool_result", "tool_use_id": result.id, "content": result.output, "is_error": result.is_error})
        });
        turns.push(("user", results.chain(exchange.note.as_deref().map(text_block)).collect()));
    }
    if let Some(last) = turns.last_mut().and_then(|(_, blocks)| blocks.last_mut()) {
        *last = with_cache_mark(last.take());
    }
    turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()
}

/// Reads one tool call. Input that is not an object is emptied in place, since the server would not take it back.
fn tool_call(block: &mut Value) -> ToolCall {
    let input = block["input"].clone();
    if !input.is_object() {
        block["input"] = json!({});
    }
    ToolCall { id: string(&block["id"]), name: string(&block["name"]), input }
}
