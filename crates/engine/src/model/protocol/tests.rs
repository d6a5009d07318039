//! Tests that reading a server's reply neither panics nor makes anything up, whatever the server sends.

use bugjury_core::config::ProtocolName::{self, AnthropicMessages, OpenaiChat, OpenaiResponses};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{FinishReason, ModelReply, ReplyEnd, ReplyReader, protocol_named};

const PROTOCOLS: [ProtocolName; 3] = [AnthropicMessages, OpenaiChat, OpenaiResponses];

/// JSON that has the protocols' own keys and words, in any shape.
fn garbled() -> impl Strategy<Value = Value> {
    let words = "content choices message tool_calls function arguments type text tool_use usage id name input refusal \
        index output function_call reasoning thinking thinking_blocks signature partial_json extra_content";
    let word = prop::sample::select(Vec::from_iter(words.split(' ')));
    let leaf = prop_oneof![Just(Value::Null), any::<u64>().prop_map(Value::from), word.clone().prop_map(Value::from)];
    leaf.prop_recursive(4, 48, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((word.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn framed(events: &[Value]) -> String {
    let data = |event: &Value| if event == "[DONE]" { "[DONE]".to_owned() } else { event.to_string() };
    events.iter().map(|event| format!("data: {}\n\n", data(event))).collect()
}

/// The events of a reply that says `text` and calls `grep` with `input`, one character at a time.
fn events(protocol: ProtocolName, text: &str, input: &Value, is_truncated: bool) -> Vec<Value> {
    let arguments = input.to_string();
    let each = |text: &str, event: &dyn Fn(char) -> Value| text.chars().map(event).collect::<Vec<_>>();
    let start =
        |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let chunk = |delta: Value| json!({"choices": [{"delta": delta}]});
    let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
    match protocol {
        OpenaiChat => [
            each(text, &|c| chunk(json!({"content": c}))),
            vec![chunk(json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "grep"}}]}))],
            each(&arguments, &|c| chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": c}}]}))),
            vec![json!({"choices": [{"finish_reason": if is_truncated { "length" } else { "stop" }}]}), "[DONE]".into()],
        ]
        .concat(),
        OpenaiResponses => vec![
            done(json!({"type": "message", "content": [{"type": "output_text", "text": text}]})),
            done(json!({"type": "function_call", "call_id": "a", "name": "grep", "arguments": arguments})),
            json!({"type": if is_truncated { "response.incomplete" } else { "response.completed" }, "response": {}}),
        ],
        _ => [
            vec![json!({"type": "message_start", "message": {}}), start(0, json!({"type": "text", "text": ""}))],
            each(text, &|c| delta(0, json!({"text": c}))),
            vec![start(1, json!({"type": "tool_use", "id": "a", "name": "grep", "input": {}}))],
            each(&arguments, &|c| delta(1, json!({"partial_json": c}))),
            vec![
                json!({"type": "message_delta", "delta": {"stop_reason": if is_truncated { "max_tokens" } else { "tool_use" }}}),
                json!({"type": "message_stop"}),
            ],
        ]
        .concat(),
    }
}

fn read(protocol: ProtocolName, body: &[u8], chunk_bytes: usize) -> ReplyEnd {
    let mut reader = ReplyReader::new(protocol_named(protocol));
    body.chunks(chunk_bytes).find_map(|chunk| reader.push(chunk)).unwrap_or_else(|| reader.finish(true))
}

fn whole(protocol: ProtocolName, events: &[Value]) -> ModelReply {
    match read(protocol, framed(events).as_bytes(), 1000) {
        ReplyEnd::Whole(reply) => reply,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_gateways_end_marker_or_a_damaged_event_does_not_make_half_an_answer_whole() {
    let events = events(OpenaiChat, "{\"bugs\":[]} or rather", &json!({}), false);
    let early_marker = framed(&events[..11]) + "data: [DONE]\n\n";
    let damaged = framed(&events).replacen("\"r\"}}]}", "\"r", 1);
    for body in [early_marker, damaged] {
        assert!(matches!(read(OpenaiChat, body.as_bytes(), 50), ReplyEnd::Cut), "{body}");
    }
}

#[test]
fn tool_calls_are_kept_apart_whether_they_interleave_or_share_an_index() {
    let part = |index: u8, id: &str, name: &str, arguments: &str| json!({"choices": [{"delta": {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}}]});
    let end = [json!({"choices": [{"finish_reason": "stop"}]}), "[DONE]".into()];
    for parts in [
        [part(0, "a", "grep", "{\"n\":"), part(1, "b", "log", "{\"n\":"), part(0, "", "", "1}"), part(1, "", "", "2}")],
        [
            part(0, "a", "grep", "{\"n\":"),
            part(0, "a", "grep", "1}"),
            part(0, "b", "log", "{\"n\":"),
            part(0, "", "", "2}"),
        ],
    ] {
        let calls = whole(OpenaiChat, &[&parts[..], &end].concat()).tool_calls;
        let calls: Vec<_> = calls.iter().map(|call| format!("{} {} {}", call.id, call.name, call.input)).collect();
        assert_eq!(calls, ["a grep {\"n\":1}", "b log {\"n\":2}"]);
    }
}

#[test]
fn reasoning_that_is_only_an_id_is_not_sent_back_to_a_server_that_stores_nothing() {
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "log", "arguments": "{}", "status": null});
    let output = json!([{"type": "reasoning", "id": "rs_1", "summary": []}, call]);
    let reply = whole(OpenaiResponses, &[json!({"type": "response.completed", "response": {"output": output}})]);
    assert_eq!(
        reply.raw_message,
        Some(json!([{"type": "function_call", "call_id": "a", "name": "log", "arguments": "{}"}]))
    );
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(256))]

    #[test]
    fn a_garbled_reply_is_read_without_a_panic_and_its_tokens_can_be_summed(part in garbled(), count in any::<u64>()) {
        let usage = json!({"input_tokens": count, "cache_read_input_tokens": count, "prompt_tokens": count});
        let message = json!({"content": part, "tool_calls": [part, {"function": part}], "thinking_blocks": [part, part]});
        let body = json!({"content": [part], "output": [part], "choices": [{"message": message, "delta": message}], "usage": usage});
        let kinds = "content_block_start content_block_delta message_delta message_start response.output_item.done response.completed";
        let event = |kind| json!({"type": kind, "content_block": part, "delta": part, "item": part, "response": part, "usage": part});
        let stream = framed(&[part.clone(), body.clone()].into_iter().chain(kinds.split(' ').map(event)).collect::<Vec<_>>());
        for protocol in PROTOCOLS {
            for bytes in [&stream, &body.to_string(), &part.to_string()] {
                let mut reader = ReplyReader::new(protocol_named(protocol));
                let usage = match reader.push(bytes.as_bytes()).unwrap_or_else(|| reader.finish(false)) {
                    ReplyEnd::Whole(reply) => reply.usage,
                    _ => reader.usage(),
                };
                prop_assert!(usage.uncached.checked_add(usage.cache_read).is_some());
            }
        }
    }

    #[test]
    fn a_text_and_a_tool_call_are_read_alike_in_every_protocol_however_the_bytes_arrive(
        text in r"x\PC{0,12}",
        value in r"\PC{0,12}",
        is_truncated in any::<bool>(),
        line_end in "\n|\r\n|\r",
        chunk_bytes in 1..200_usize,
    ) {
        let input = json!({"path": value});
        for protocol in PROTOCOLS {
            let body = format!(": a comment\n\n{}", framed(&events(protocol, &text, &input, is_truncated)));
            let ReplyEnd::Whole(reply) = read(protocol, body.replace('\n', &line_end).as_bytes(), chunk_bytes) else {
                panic!("{protocol} read no reply");
            };
            let calls: Vec<_> = reply.tool_calls.iter().map(|call| (&*call.id, &*call.name, &call.input)).collect();
            prop_assert_eq!((&reply.text, calls), (&text, vec![("a", "grep", &input)]));
            prop_assert_eq!(reply.stop == FinishReason::Truncated, is_truncated);
        }
    }
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(24))]

    #[test]
    fn a_stream_that_is_cut_at_any_byte_yields_no_answer(text in r#"\{"bugs":\[\]\}\PC{0,6}"#, value in r"\PC{0,6}") {
        for protocol in PROTOCOLS {
            let body = framed(&events(protocol, &text, &json!({"path": value}), false));
            let mut reader = ReplyReader::new(protocol_named(protocol));
            let (last, rest) = body.as_bytes().split_last().unwrap();
            for (position, byte) in rest.iter().enumerate() {
                prop_assert!(reader.push(&[*byte]).is_none());
                prop_assert!(matches!(reader.finish(true), ReplyEnd::Cut | ReplyEnd::NoEndMarker), "{protocol} at {position}");
                // Even from a server that is known to send no end marker, only the whole reply is taken.
                if let ReplyEnd::Whole(reply) = reader.finish(false) {
                    prop_assert_eq!((&reply.text, &reply.tool_calls[0].input["path"]), (&text, &json!(value)));
                }
            }
            prop_assert!(matches!(reader.push(&[*last]), Some(ReplyEnd::Whole(_))));
        }
    }
}
