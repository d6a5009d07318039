//! A scripted reply as each vendor streams it. `tests/check_wire.py` checks these streams against the vendors' SDKs.
//!
//! Each reply uses 1,000 input tokens, 600 of them from the cache, and 100 output tokens.

use serde_json::{Value, json};

use super::streams::events;

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Finished,
    Truncated,
    Refused,
}

pub struct Reply {
    pub text: Option<String>,
    pub tools: Vec<(&'static str, Value)>,
    pub stop: Stop,
}

pub const REFUSAL: &str = "I cannot help.";

impl Reply {
    pub fn stream(&self, path: &str, model: &Value) -> String {
        let model = model.as_str().unwrap_or("scripted");
        match path.rsplit('/').next().unwrap() {
            "completions" => self.chat_completion(model),
            "responses" => self.response(model),
            _ => self.message(model),
        }
    }

    /// The id, the name and the arguments of each tool call.
    fn calls(&self) -> impl Iterator<Item = (String, &str, String)> {
        self.tools.iter().enumerate().map(|(nth, (name, input))| (format!("tool_{nth}"), *name, input.to_string()))
    }

    fn message(&self, model: &str) -> String {
        let deltas = |kind: &str, field: &str, text: &str| halves(text).map(|half| json!({"type": kind, field: half}));
        let mut thinking = Vec::from(deltas("thinking_delta", "thinking", "Let me see."));
        thinking.push(json!({"type": "signature_delta", "signature": "signed"}));
        let mut blocks = vec![(json!({"type": "thinking", "thinking": "", "signature": ""}), thinking)];
        blocks.extend(
            self.text
                .iter()
                .map(|text| (json!({"type": "text", "text": ""}), deltas("text_delta", "text", text).into())),
        );
        blocks.extend(self.calls().map(|(id, name, arguments)| {
            let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            (block, deltas("input_json_delta", "partial_json", &arguments).into())
        }));
        let usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 300, "cache_read_input_tokens": 600, "output_tokens": 1});
        let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
        let mut all = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
            all.extend(
                deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
            );
            all.push(json!({"type": "content_block_stop", "index": index}));
        }
        let stop = match self.stop {
            Stop::Finished if self.tools.is_empty() => "end_turn",
            Stop::Finished => "tool_use",
            Stop::Truncated => "max_tokens",
            Stop::Refused => "refusal",
        };
        all.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 100}}));
        all.push(json!({"type": "message_stop"}));
        events(all)
    }

    fn chat_completion(&self, model: &str) -> String {
        let mut deltas = vec![json!({"role": "assistant", "content": null})];
        deltas.extend(self.text.iter().flat_map(|text| halves(text)).map(|half| json!({"content": half})));
        deltas.extend((self.stop == Stop::Refused).then(|| json!({"refusal": REFUSAL})));
        for (index, (id, name, arguments)) in self.calls().enumerate() {
            let start =
                json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}});
            let pieces = halves(&arguments).map(|half| json!({"index": index, "function": {"arguments": half}}));
            deltas.extend([start].into_iter().chain(pieces).map(|part| json!({"tool_calls": [part]})));
        }
        let stop = match self.stop {
            Stop::Truncated => "length",
            _ if self.tools.is_empty() => "stop",
            _ => "tool_calls",
        };
        let chunk = |choices: Value, usage: Value| json!({"id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": model, "choices": choices, "usage": usage});
        let choice = |delta: Value, stop: Value| {
            chunk(json!([{"index": 0, "delta": delta, "finish_reason": stop}]), Value::Null)
        };
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100, "prompt_tokens_details": {"cached_tokens": 600}});
        let end = [choice(json!({}), stop.into()), chunk(json!([]), usage)];
        events(deltas.into_iter().map(|delta| choice(delta, Value::Null)).chain(end)) + "data: [DONE]\n\n"
    }

    fn response(&self, model: &str) -> String {
        let mut items = vec![json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "signed"})];
        let text = self.text.iter().map(|text| json!({"type": "output_text", "text": text, "annotations": []}));
        let parts = text.chain((self.stop == Stop::Refused).then(|| json!({"type": "refusal", "refusal": REFUSAL})));
        items.extend(parts.map(|part| {
            json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "final_answer", "content": [part]})
        }));
        items.extend(self.calls().map(|(id, name, arguments)| {
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments, "status": "completed"})
        }));
        let mut response = json!({"id": "resp_1", "object": "response", "created_at": 1, "model": model, "status": "in_progress",
            "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": []});
        let mut all = vec![json!({"type": "response.created", "response": response})];
        for (index, item) in items.iter().enumerate() {
            let mut begun = item.clone();
            for field in ["arguments", "encrypted_content"] {
                begun.get_mut(field).into_iter().for_each(|text| *text = "".into());
            }
            all.push(json!({"type": "response.output_item.added", "output_index": index, "item": begun}));
            all.extend(item["arguments"].as_str().into_iter().flat_map(halves).map(|half| {
                json!({"type": "response.function_call_arguments.delta", "output_index": index, "item_id": item["id"], "delta": half})
            }));
            all.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        let status = if self.stop == Stop::Truncated { "incomplete" } else { "completed" };
        response["status"] = status.into();
        response["incomplete_details"] =
            json!((self.stop == Stop::Truncated).then(|| json!({"reason": "max_output_tokens"})));
        response["output"] = items.into();
        response["usage"] = json!({"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100,
            "input_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 10}});
        all.push(json!({"type": format!("response.{status}"), "response": response}));
        all.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
        events(all)
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
