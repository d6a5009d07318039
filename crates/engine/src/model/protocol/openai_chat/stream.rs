//! Puts a chat completion together from its chunks.

use serde_json::{Value, json};

use crate::model::protocol::interface::StreamProgress;
use crate::model::protocol::message::{append_text, copy_fields, list_in, string};

pub fn add_event(completion: &mut Value, chunk: Value) -> StreamProgress {
    if completion.get("choices").is_none() {
        *completion = json!({"choices": [{"message": {}}], "usage": {}});
    }
    copy_fields(&mut completion["usage"], &chunk["usage"]);
    let choice = &mut completion["choices"][0];
    if chunk == "[DONE]" {
        // A gateway whose own source broke off may still send this line.
        return if choice["finish_reason"].is_string() { StreamProgress::Ended } else { StreamProgress::Broken };
    }
    add_delta(&mut choice["message"], &chunk["choices"][0]["delta"]);
    match chunk["choices"][0]["finish_reason"].as_str() {
        None | Some("") => StreamProgress::Continues,
        Some("error" | "insufficient_system_resource") => StreamProgress::Broken,
        // The first reason counts, since a gateway may add a plain `stop` after it.
        Some(_) if choice["finish_reason"].is_string() => StreamProgress::ModelStopped,
        Some(reason) => {
            choice["finish_reason"] = reason.into();
            StreamProgress::ModelStopped
        }
    }
}

/// Returns the text of a message's `content`. Mistral's is a list of parts, some of which are reasoning.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| string(&part["text"])).collect(),
        other => string(other),
    }
}

fn add_delta(message: &mut Value, delta: &Value) {
    let parts = |field| delta[field].as_array().into_iter().flatten().filter(|part: &&Value| part.is_object());
    append_text(message, "content", &text_of(&delta["content"]).into());
    for field in ["refusal", "reasoning_content"] {
        append_text(message, field, &delta[field]);
    }
    if delta["extra_content"].is_object() {
        copy_fields(&mut message["extra_content"], &delta["extra_content"]);
    }
    parts("tool_calls").for_each(|part| add_to_tool_call(list_in(message, "tool_calls"), part));
    for field in ["reasoning_details", "thinking_blocks"] {
        parts(field).for_each(|part| add_to_reasoning(list_in(message, field), part));
    }
}

/// Gemini sends whole calls with no `index`, and other servers give every call the index 0. So a new id starts a new
/// call, and so does a name with neither an id nor an index.
fn add_to_tool_call(calls: &mut Vec<Value>, part: &Value) {
    let id = string(&part["id"]);
    let name = string(&part["function"]["name"]);
    let is_continued = |call: &Value| match (id.is_empty(), part["index"].is_null()) {
        (true, true) => name.is_empty(),
        (true, false) => call["index"] == part["index"],
        (false, true) => call["id"] == id,
        (false, false) => call["index"] == part["index"] && (call["id"] == id || name.is_empty()),
    };
    let position = calls.iter().rposition(is_continued).unwrap_or_else(|| {
        calls.push(json!({"id": id, "type": "function", "function": {"name": "", "arguments": ""}}));
        calls.len() - 1
    });
    let call = &mut calls[position];
    // Any other field is kept, since Gemini's signature of its reasoning travels in one.
    for (key, value) in part.as_object().into_iter().flatten() {
        if !["id", "type", "function"].contains(&key.as_str()) && !value.is_null() {
            call[key] = value.clone();
        }
    }
    if !name.is_empty() {
        call["function"]["name"] = name.into();
    }
    match &part["function"]["arguments"] {
        whole @ Value::Object(_) => call["function"]["arguments"] = whole.clone(),
        piece => append_text(&mut call["function"], "arguments", piece),
    }
}

/// Joins the pieces of reasoning that OpenRouter and LiteLLM send, so that each block goes back whole with its
/// signature.
fn add_to_reasoning(blocks: &mut Vec<Value>, part: &Value) {
    let is_open = |block: &&mut Value| {
        let is_sealed = ["signature", "data"].iter().any(|field| !string(&block[field]).is_empty());
        !is_sealed && block["type"] == part["type"] && block["index"] == part["index"]
    };
    let Some(block) = blocks.last_mut().filter(is_open) else {
        return blocks.push(part.clone());
    };
    let is_signed = !string(&part["signature"]).is_empty();
    for (key, value) in part.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match key.as_str() {
            // LiteLLM repeats the whole text beside the signature.
            "thinking" if is_signed && block[key] == *value => {}
            "text" | "summary" | "thinking" => append_text(block, key, value),
            _ => block[key] = value.clone(),
        }
    }
}
