//! OpenAI's Responses API. Nothing is stored on the server: each request carries the whole conversation, with the
//! model's reasoning in the encrypted form in which it came.

use bugjury_core::config::ReasoningEffort;
use serde_json::{Value, json};

use super::interface::{Protocol, StreamProgress};
use super::message::{
    Exchange, FinishReason, ModelReply, ModelRequest, NO_REPLY, ToolCall, Usage, list_in, parse_arguments, string,
    tokens,
};
use super::schemas::{reply_schema, tool_definitions};

pub struct OpenAiResponses;

impl Protocol for OpenAiResponses {
    fn path(&self, _: &str, _: &ModelRequest) -> Vec<String> {
        vec!["responses".into()]
    }

    fn body(&self, request: &ModelRequest) -> Value {
        let dialect = request.dialect;
        let prompt = &request.call.prompt;
        let mut body = json!({
            "model": request.model,
            "store": false,
            "stream": dialect.streams,
            "max_output_tokens": request.max_output_tokens,
            "instructions": prompt.instructions,
        });
        if dialect.encrypted_reasoning {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(effort) = request.reasoning {
            body["reasoning"] = json!({"effort": effort});
            if dialect.reasoning_summary && effort != ReasoningEffort::None {
                body["reasoning"]["summary"] = "auto".into();
            }
        }
        if request.has_tools {
            // Strict tools are the default here, and they allow neither an optional argument nor an open object.
            let functions = tool_definitions(request).into_iter().map(|tool| {
                json!({
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": false,
                })
            });
            body["tools"] = functions.collect();
        }
        if let Some(schema) = reply_schema(request) {
            body["text"] =
                json!({"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": false}});
        }
        let mut opening = json!({
            "role": "user",
            "content": [{"type": "input_text", "text": prompt.context}, {"type": "input_text", "text": request.task}],
        });
        if dialect.cache_hints {
            body["prompt_cache_key"] = request.cache_key().into();
            opening["content"][0]["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
        }
        body["input"] = [opening].into_iter().chain(request.history.iter().flat_map(items_of)).collect();
        body
    }

    /// Each item comes whole once it is done, so the events with its pieces are not needed.
    fn add_event(&self, response: &mut Value, mut event: Value) -> StreamProgress {
        match event["type"].as_str() {
            Some("response.output_item.done") => list_in(response, "output").push(event["item"].take()),
            Some("response.completed" | "response.incomplete") if event["response"].is_object() => {
                let streamed = std::mem::take(list_in(response, "output"));
                *response = event["response"].take();
                // Some gateways leave the items out of this event, and others send them only here.
                if streamed.len() >= list_in(response, "output").len() {
                    response["output"] = streamed.into();
                }
                if event["type"] == "response.incomplete" {
                    response["status"] = "incomplete".into();
                }
                return StreamProgress::Ended;
            }
            Some("response.failed") => return StreamProgress::Broken,
            _ => {}
        }
        StreamProgress::Continues
    }

    fn reply(&self, response: &Value) -> Option<ModelReply> {
        let mut items = items_to_send_back(response["output"].as_array()?);
        let messages = items.iter().filter(|item| item["type"] == "message");
        let parts: Vec<_> = messages.filter_map(|message| message["content"].as_array()).flatten().collect();
        let joined = |field| parts.iter().filter_map(|part| part[field].as_str()).collect::<Vec<_>>().join("\n");
        let refusal = joined("refusal");
        let text = joined("text");
        let tool_call = |item: &mut Value| ToolCall {
            id: string(&item["call_id"]),
            name: string(&item["name"]),
            input: parse_arguments(&mut item["arguments"]),
        };
        let tool_calls: Vec<_> =
            items.iter_mut().filter(|item| item["type"] == "function_call").map(tool_call).collect();
        let usage = &response["usage"];
        Some(ModelReply {
            raw_message: (!text.trim().is_empty() || !tool_calls.is_empty()).then(|| items.into()),
            tool_calls,
            may_lack_tools: false,
            stop: match response["status"].as_str() {
                _ if !refusal.is_empty() => FinishReason::Refused,
                _ if response["incomplete_details"]["reason"] == "content_filter" => FinishReason::Refused,
                Some("completed") | None => FinishReason::Finished,
                Some(_) => FinishReason::Truncated,
            },
            text: if refusal.is_empty() { text } else { refusal },
            usage: Usage::of_openai(
                tokens(&usage["input_tokens"]),
                &usage["input_tokens_details"],
                tokens(&usage["output_tokens"]),
            ),
        })
    }
}

fn items_of(exchange: &Exchange) -> Vec<Value> {
    let reply = exchange.raw_message.as_ref().and_then(Value::as_array).cloned();
    let reply = reply.unwrap_or_else(|| vec![json!({"role": "assistant", "content": NO_REPLY})]);
    let results = exchange.results.iter();
    let results =
        results.map(|result| json!({"type": "function_call_output", "call_id": result.id, "output": result.output}));
    let note = exchange.note.iter().map(|note| json!({"role": "user", "content": note}));
    reply.into_iter().chain(results).chain(note).collect()
}

/// Returns a reply's items in the form that the server takes back. Reasoning that came with no content would be looked
/// up by its id in a store that has nothing, so it is left out, and with it the ids that tie other items to it.
fn items_to_send_back(output: &[Value]) -> Vec<Value> {
    let is_only_an_id = |item: &Value| {
        item["type"] == "reasoning" && !item["encrypted_content"].is_string() && item["content"][0].is_null()
    };
    let drops_ids = output.iter().any(is_only_an_id);
    let kept = output.iter().filter(|item| !is_only_an_id(item)).filter_map(Value::as_object);
    let tidy = |mut fields: serde_json::Map<_, _>| {
        fields.retain(|key, value| !value.is_null() && (key != "id" || !drops_ids));
        Value::Object(fields)
    };
    kept.cloned().map(tidy).collect()
}
