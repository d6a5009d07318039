//! OpenAI's Chat Completions API, as OpenAI and the servers that imitate it speak it.

use bugjury_core::text;
use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};

use super::interface::{Protocol, Provider};
use super::message::{FinishReason, ModelReply, ModelRequest, NO_REPLY, ToolCall, Usage, string, tokens};
use crate::tools::{self, ToolDefinition};

/// The fields of an assistant's message that are sent back in the next request. The last two preserve a model's
/// reasoning between turns.
const ECHOED_FIELDS: [&str; 4] = ["content", "tool_calls", "reasoning_content", "reasoning_details"];

pub static PROVIDER: Provider = Provider {
    name: "openai",
    protocol: &ChatCompletions,
    key_variable: "OPENAI_API_KEY",
    url_variable: "OPENAI_BASE_URL",
    official_url: "https://api.openai.com/v1",
    may_be_self_hosted: true,
};

struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn path(&self, base: &str) -> String {
        format!("{base}/chat/completions")
    }

    fn add_headers(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    fn body(&self, request: &ModelRequest) -> Value {
        body(request)
    }

    fn reply(&self, body: &Value) -> Option<ModelReply> {
        reply(body)
    }
}

fn body(request: &ModelRequest) -> Value {
    let prompt = &request.call.prompt;
    let dialect = request.dialect;
    let mut body = json!({"model": request.model});
    body[if dialect.completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
        request.max_output_tokens.into();
    if dialect.tools {
        let function = |tool: ToolDefinition| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
        body["tools"] = tools::definitions(request.call)
            .into_iter()
            .map(|tool| json!({"type": "function", "function": function(tool)}))
            .collect();
        if dialect.no_reasoning {
            body["reasoning_effort"] = "none".into();
        }
    } else if dialect.response_format {
        let mut schema = request.call.schema.clone();
        add_length_limits(&mut schema);
        body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
    }
    let first_message = if dialect.cache_hints {
        body["prompt_cache_key"] = text::digest(&prompt.context)[..32].into();
        json!([{"type": "text", "text": prompt.context, "prompt_cache_breakpoint": {"mode": "explicit"}}, {"type": "text", "text": request.task()}])
    } else {
        format!("{}\n\n{}", prompt.context, request.task()).into()
    };
    let mut messages = vec![
        json!({"role": "system", "content": prompt.instructions}),
        json!({"role": "user", "content": first_message}),
    ];
    for exchange in request.history {
        messages
            .push(exchange.raw_message.clone().unwrap_or_else(|| json!({"role": "assistant", "content": NO_REPLY})));
        messages.extend(
            exchange
                .results
                .iter()
                .map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.output})),
        );
        messages.extend(exchange.note.iter().map(|note| json!({"role": "user", "content": note})));
    }
    body["messages"] = messages.into();
    body
}

/// Adds length limits to a schema's strings and lists. Without them, a small model that is held to a grammar keeps
/// filling one until it is cut off.
fn add_length_limits(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let is = |kind: &str| {
        keywords.get("type").is_some_and(|found| found == kind || found.get(0).is_some_and(|first| first == kind))
    };
    if is("string") && !keywords.contains_key("enum") {
        keywords.insert("maxLength".into(), 600.into());
    } else if is("array") {
        keywords.insert("maxItems".into(), 12.into());
    }
    keywords.values_mut().for_each(add_length_limits);
}

/// Parses a reply. Returns `None` if the body is not a completion.
fn reply(completion: &Value) -> Option<ModelReply> {
    let choice = &completion["choices"][0];
    let mut raw_message: Map<_, _> = choice["message"].as_object()?.clone();
    let refusal = raw_message.get("refusal").map(string).filter(|refusal| !refusal.is_empty());
    let text = match raw_message.get("content") {
        Some(Value::Array(parts)) => parts.iter().map(|part| string(&part["text"])).collect(),
        other => other.map(string).unwrap_or_default(),
    };
    raw_message.retain(|key, value| ECHOED_FIELDS.contains(&key.as_str()) && !value.is_null() && *value != json!([]));
    raw_message.insert("role".into(), "assistant".into());
    let calls = raw_message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    let tool_calls: Vec<_> = calls
        .filter(|call| call["function"].is_object())
        .enumerate()
        .map(|(position, call)| tool_call(position, call))
        .collect();

    let usage = &completion["usage"];
    let [read, written] =
        ["cached_tokens", "cache_write_tokens"].map(|key| tokens(&usage["prompt_tokens_details"][key]));
    Some(ModelReply {
        raw_message: (!text.trim().is_empty() || !tool_calls.is_empty()).then(|| raw_message.into()),
        tool_calls,
        stop: match choice["finish_reason"].as_str() {
            _ if refusal.is_some() => FinishReason::Refused,
            Some("content_filter") => FinishReason::Refused,
            Some("length") => FinishReason::Truncated,
            _ => FinishReason::Finished,
        },
        text: refusal.unwrap_or(text),
        // Here `prompt_tokens` includes what the cache wrote or read.
        usage: Usage {
            uncached: tokens(&usage["prompt_tokens"]).saturating_sub(read + written),
            cache_write: written,
            cache_read: read,
            output: tokens(&usage["completion_tokens"]),
        },
    })
}

/// Reads one tool call, and repairs it in place if the server would refuse to have it sent back as it is.
fn tool_call(position: usize, call: &mut Value) -> ToolCall {
    if string(&call["id"]).is_empty() {
        call["id"] = format!("call_{position}").into();
    }
    let input = match call["function"]["arguments"].take() {
        Value::String(written) if !written.trim().is_empty() => {
            serde_json::from_str(&written).unwrap_or(Value::String(written))
        }
        given @ Value::Object(_) => given,
        _ => json!({}),
    };
    call["function"]["arguments"] = if input.is_object() { input.to_string() } else { "{}".into() }.into();
    ToolCall { id: string(&call["id"]), name: string(&call["function"]["name"]), input }
}
