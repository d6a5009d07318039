//! OpenAI's Chat Completions API, as OpenAI and the servers that imitate it speak it.

mod stream;

use serde_json::{Map, Value, json};

use super::interface::{Protocol, StreamProgress};
use super::message::{
    Exchange, FinishReason, ModelReply, ModelRequest, NO_REPLY, ToolCall, Usage, parse_arguments, string, tokens,
};
use super::schemas::{reply_schema, tool_definitions};

/// The fields in which servers put a model's reasoning. They are sent back in the next request.
const REASONING_FIELDS: [&str; 4] = ["reasoning_content", "reasoning_details", "thinking_blocks", "extra_content"];

pub struct ChatCompletions;

impl Protocol for ChatCompletions {
    fn path(&self, _: &str, _: &ModelRequest) -> Vec<String> {
        vec!["chat".into(), "completions".into()]
    }

    fn body(&self, request: &ModelRequest) -> Value {
        let dialect = request.dialect;
        let mut body = json!({"model": request.model});
        body[if dialect.completion_tokens { "max_completion_tokens" } else { "max_tokens" }] =
            request.max_output_tokens.into();
        if dialect.streams {
            body["stream"] = true.into();
            if dialect.stream_usage {
                body["stream_options"] = json!({"include_usage": true});
            }
        }
        if let Some(effort) = request.reasoning {
            body["reasoning_effort"] = json!(effort);
        }
        if request.has_tools {
            let functions = tool_definitions(request)
                .into_iter()
                .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters}));
            body["tools"] = functions.map(|function| json!({"type": "function", "function": function})).collect();
        }
        if let Some(schema) = reply_schema(request) {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
        }
        let prompt = &request.call.prompt;
        let first_message = if dialect.cache_hints {
            body["prompt_cache_key"] = request.cache_key().into();
            json!([
                {"type": "text", "text": prompt.context, "prompt_cache_breakpoint": {"mode": "explicit"}},
                {"type": "text", "text": request.task},
            ])
        } else {
            format!("{}\n\n{}", prompt.context, request.task).into()
        };
        let opening = [
            json!({"role": "system", "content": prompt.instructions}),
            json!({"role": "user", "content": first_message}),
        ];
        body["messages"] = opening.into_iter().chain(request.history.iter().flat_map(messages_of)).collect();
        body
    }

    fn add_event(&self, body: &mut Value, event: Value) -> StreamProgress {
        stream::add_event(body, event)
    }

    fn reply(&self, completion: &Value) -> Option<ModelReply> {
        let choice = &completion["choices"][0];
        let mut raw_message: Map<_, _> = choice["message"].as_object()?.clone();
        let refusal = Some(string(&choice["message"]["refusal"])).filter(|refusal| !refusal.is_empty());
        let text = stream::text_of(&choice["message"]["content"]);
        raw_message.retain(|key, value| {
            let is_echoed = ["content", "tool_calls"].contains(&&**key) || REASONING_FIELDS.contains(&&**key);
            is_echoed && !value.is_null() && *value != json!([])
        });
        raw_message.insert("role".into(), "assistant".into());
        let calls = raw_message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
        let tool_calls: Vec<_> = calls
            .filter(|call| call["function"].is_object())
            .enumerate()
            .map(|(position, call)| tool_call(position, call))
            .collect();
        Some(ModelReply {
            may_lack_tools: !raw_message
                .keys()
                .any(|key| key != "reasoning_content" && REASONING_FIELDS.contains(&&**key)),
            raw_message: (!text.trim().is_empty() || !tool_calls.is_empty()).then(|| raw_message.into()),
            tool_calls,
            stop: match choice["finish_reason"].as_str() {
                _ if refusal.is_some() => FinishReason::Refused,
                Some("content_filter") => FinishReason::Refused,
                Some("length" | "error" | "insufficient_system_resource") => FinishReason::Truncated,
                Some("model_length") => FinishReason::ContextFull,
                _ => FinishReason::Finished,
            },
            text: refusal.unwrap_or(text),
            usage: usage(&completion["usage"]),
        })
    }
}

/// Returns the messages of one exchange. Mistral refuses a user's message straight after a tool's, so a note that
/// follows tools' results goes at the end of the last one.
fn messages_of(exchange: &Exchange) -> Vec<Value> {
    let reply = exchange.raw_message.clone().unwrap_or_else(|| json!({"role": "assistant", "content": NO_REPLY}));
    let results = exchange.results.iter();
    let mut responses: Vec<_> =
        results.map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.output})).collect();
    match (&exchange.note, responses.last_mut()) {
        (Some(note), Some(last)) => last["content"] = format!("{}\n\n{note}", string(&last["content"])).into(),
        (Some(note), None) => responses.push(json!({"role": "user", "content": note})),
        (None, _) => {}
    }
    [reply].into_iter().chain(responses).collect()
}

/// Here `prompt_tokens` includes what the cache wrote or read. Gemini leaves its reasoning out of `completion_tokens`,
/// and counts it only in the total.
fn usage(usage: &Value) -> Usage {
    let input = tokens(&usage["prompt_tokens"]);
    let output = tokens(&usage["completion_tokens"]).max(tokens(&usage["total_tokens"]).saturating_sub(input));
    Usage::of_openai(input, &usage["prompt_tokens_details"], output)
}

/// Reads one tool call, and repairs it in place if the server would refuse to have it sent back as it is.
fn tool_call(position: usize, call: &mut Value) -> ToolCall {
    if string(&call["id"]).is_empty() {
        // Mistral takes only ids of nine letters and digits.
        call["id"] = format!("call{position:05}").into();
    }
    call.as_object_mut().map(|fields| fields.shift_remove("index"));
    let input = parse_arguments(&mut call["function"]["arguments"]);
    ToolCall { id: string(&call["id"]), name: string(&call["function"]["name"]), input }
}
