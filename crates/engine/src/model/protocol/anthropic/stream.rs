//! Puts a message of the Messages API together from its events.

use serde_json::{Value, json};

use crate::model::protocol::interface::StreamProgress;
use crate::model::protocol::message::{append_text, copy_fields, list_in};

pub fn add_event(message: &mut Value, mut event: Value) -> StreamProgress {
    match event["type"].as_str() {
        // A second start would join two replies into one.
        Some("message_start") if message.get("content").is_some() => return StreamProgress::Broken,
        Some("message_start") => {
            *message = json!({"content": [], "usage": {}});
            copy_fields(&mut message["usage"], &event["message"]["usage"]);
        }
        Some("content_block_start") if event["content_block"].is_object() => {
            let mut block = event["content_block"].take();
            block["index"] = event["index"].take();
            list_in(message, "content").push(block);
        }
        Some("content_block_delta") => {
            let Some(block) = list_in(message, "content").iter_mut().rfind(|block| block["index"] == event["index"])
            else {
                return StreamProgress::Broken;
            };
            for field in ["text", "thinking", "signature", "partial_json"] {
                append_text(block, field, &event["delta"][field]);
            }
        }
        // Its counts are totals, and replace the earlier ones.
        Some("message_delta") => {
            copy_fields(&mut message["usage"], &event["usage"]);
            if event["delta"]["stop_reason"].is_string() {
                message["stop_reason"] = event["delta"]["stop_reason"].take();
                list_in(message, "content").iter_mut().for_each(finish_block);
                return StreamProgress::ModelStopped;
            }
        }
        Some("message_stop") if message["stop_reason"].is_string() => return StreamProgress::Ended,
        Some("message_stop") => return StreamProgress::Broken,
        _ => {}
    }
    StreamProgress::Continues
}

/// Parses a tool's input. Input that is not JSON is kept as a string.
fn finish_block(block: &mut Value) {
    let Some(fields) = block.as_object_mut() else { return };
    fields.shift_remove("index");
    if let Some(Value::String(written)) = fields.shift_remove("partial_json")
        && !written.trim().is_empty()
    {
        fields.insert("input".into(), serde_json::from_str(&written).unwrap_or(Value::String(written)));
    }
}
