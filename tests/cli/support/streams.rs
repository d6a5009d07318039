//! The streamed replies that the coding CLIs ask for, and where those CLIs are.

use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::Asked;

/// A path below the `node_modules` that the makers' packages were installed to.
pub fn installed(path: &str) -> String {
    let folder =
        std::env::var("BUGJURY_TEST_AGENTS").expect("BUGJURY_TEST_AGENTS names the folder that npm installed to");
    format!("{folder}/node_modules/{path}")
}

pub fn claude_folder() -> String {
    format!("@anthropic-ai/claude-code-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" })
}

pub fn events(events: impl IntoIterator<Item = Value>) -> String {
    let event = |event: Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        format!("{}data: {event}\n\n", name.unwrap_or_default())
    };
    events.into_iter().map(event).collect()
}

/// Of Anthropic's Messages API.
pub fn message(request: &Value, text: Option<String>, tools: Vec<(String, Value)>) -> String {
    let stop = if tools.is_empty() { "end_turn" } else { "tool_use" };
    let text = text.map(|text| (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text})));
    let tools = tools.into_iter().map(|(name, input)| {
        let block =
            json!({"type": "tool_use", "id": format!("toolu_{}", fastrand::u32(..)), "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}))
    });
    let blocks = text.into_iter().chain(tools).enumerate().flat_map(|(index, (block, delta))| {
        [
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]
    });
    let usage = json!({"input_tokens": 400, "cache_read_input_tokens": 600, "output_tokens": 100});
    let id = format!("msg_{}", fastrand::u32(..));
    let start = json!({"id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
    let end = [
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    events([json!({"type": "message_start", "message": start})].into_iter().chain(blocks).chain(end))
}

/// Of OpenAI's Responses API.
pub fn response(item: Value) -> String {
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 600}, "output_tokens": 100, "total_tokens": 1100});
    events([
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ])
}

/// A tool's name that begins with `!` is one of the CLI's own.
pub(super) fn respond(asked: &Asked, text: Option<String>, tools: Vec<(&str, Value)>) -> Response {
    let named = |name: &str| name.strip_prefix('!').map_or_else(|| format!("mcp__bugjury__{name}"), str::to_owned);
    let tools: Vec<_> = tools.into_iter().map(|(name, input)| (named(name), input)).collect();
    let body = if asked.path == "/v1/messages" {
        message(&asked.body, text, tools)
    } else if tools.is_empty() {
        response(json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}))
    } else {
        let line = |(name, input): &(String, Value)| {
            format!("try {{ text(await tools.{name}({input})) }} catch (e) {{ text(String(e)) }}\n")
        };
        let script: String = tools.iter().map(line).collect();
        response(
            json!({"type": "custom_tool_call", "call_id": format!("call_{}", asked.earlier), "name": "exec", "input": script}),
        )
    };
    ([("content-type", "text/event-stream")], body).into_response()
}

pub(super) fn is_from_a_cli(headers: &HeaderMap) -> bool {
    let agent = headers.get("user-agent").map_or("", |agent| agent.to_str().unwrap());
    agent.starts_with("claude") || agent.starts_with("codex")
}

/// Gives a request the `messages` that scripts look at.
pub(super) fn with_messages(mut request: Value, headers: &HeaderMap) -> Value {
    if let Some(input) = request["input"].as_array() {
        let from_the_task = input.iter().skip_while(|item| !item.to_string().contains("# Your task"));
        let message = |item: &Value| match item["type"].as_str() {
            Some("custom_tool_call") => json!({"role": "assistant", "content": item["input"]}),
            Some("custom_tool_call_output") => json!({"role": "tool", "content": item["output"]}),
            _ => item.clone(),
        };
        request["messages"] = from_the_task.map(message).collect();
    } else if let (true, Some(messages)) = (is_from_a_cli(headers), request["messages"].as_array_mut()) {
        messages.retain(|message| message["role"] != "system");
    }
    request
}
