//! Tests that reading a server's reply neither panics nor makes anything up, whatever the server sends.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::model::protocol::message::{FinishReason, ModelReply};
use crate::model::protocol::{PROVIDERS, provider_named};

/// JSON that has the protocols' own keys and words, in any shape.
fn garbled() -> impl Strategy<Value = Value> {
    let words = "content choices message tool_calls function arguments type text tool_use usage id name input refusal";
    let word = prop::sample::select(Vec::from_iter(words.split(' ')));
    let leaf = prop_oneof![Just(Value::Null), any::<u64>().prop_map(Value::from), word.clone().prop_map(Value::from)];
    leaf.prop_recursive(4, 48, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((word.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn no_child_process_inherits_a_providers_key() {
    for provider in PROVIDERS {
        assert!(bugjury_core::secret::KEY_VARIABLES.contains(&provider.key_variable), "{}", provider.name);
    }
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(256))]

    #[test]
    fn a_garbled_reply_is_read_without_a_panic_and_its_tokens_can_be_summed(part in garbled(), count in any::<u64>()) {
        let usage = json!({"input_tokens": count, "cache_read_input_tokens": count, "prompt_tokens": count});
        let bodies = [
            json!({"content": [part], "usage": usage}),
            json!({"choices": [{"message": {"content": part, "tool_calls": [part, {"function": part}]}}], "usage": usage}),
            part,
        ];
        for (provider, body) in PROVIDERS.iter().flat_map(|provider| bodies.iter().map(move |body| (provider, body))) {
            if let Some(ModelReply { usage, .. }) = provider.protocol.reply(body) {
                prop_assert!(usage.uncached.checked_add(usage.cache_read).is_some());
            }
        }
    }

    #[test]
    fn a_text_and_a_tool_call_are_read_alike_in_every_protocol(text in r"x\PC{0,12}", value in r"\PC{0,12}", is_cut in any::<bool>()) {
        let input = json!({"path": value});
        let anthropic = json!({
            "content": [{"type": "text", "text": text}, {"type": "tool_use", "id": "a", "name": "grep", "input": input}],
            "stop_reason": if is_cut { "max_tokens" } else { "tool_use" },
        });
        let call = json!({"id": "a", "function": {"name": "grep", "arguments": input.to_string()}});
        let openai = json!({"choices": [{
            "message": {"content": text, "tool_calls": [call]},
            "finish_reason": if is_cut { "length" } else { "tool_calls" },
        }]});
        for (name, body) in [("anthropic", anthropic), ("openai", openai)] {
            let reply = provider_named(name).unwrap().protocol.reply(&body).unwrap();
            let calls: Vec<_> = reply.tool_calls.iter().map(|call| (&*call.id, &*call.name, &call.input)).collect();
            prop_assert_eq!((&reply.text, calls), (&text, vec![("a", "grep", &input)]));
            prop_assert_eq!(reply.stop == FinishReason::Truncated, is_cut);
        }
    }
}
