//! Servers and models that behave as their users report, and not quite as the protocol says.

use serde_json::{Value, json};

use crate::support::streams::events;
use crate::support::{Asked, PROTOCOLS, Project, Say, Server, each, script};

fn reading(asked: &Asked) -> Say {
    let has_read = asked.sent.to_string().contains("Lines 1 to");
    if has_read { script::cart(asked) } else { Say::Tools(vec![("read_file", json!({"path": "cart.py"}))]) }
}

/// Hunts the cart to the right result, and returns what was printed as progress.
#[track_caller]
fn hunt(project: Project) -> String {
    let ran = project.run("hunt --json").exits(0);
    script::assert_cart_result(&ran.json());
    ran.stderr
}

const ONLY_ON_RESPONSES: &str = "Function tools with reasoning_effort are not supported for gpt-6-astra in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

#[test]
fn the_responses_api_stores_nothing_and_gets_its_reasoning_back() {
    let server = Server::start(reading);
    let project = Project::cart().openai(&server).env("BUGJURY_MODEL", "openai");
    project.write("../home/.config/bugjury/config.toml", "[providers.openai]\nprotocol = 'openai-responses'");
    hunt(project);
    for Asked { call, path, sent, .. } in server.asked() {
        let expected = match call.starts_with("rapid") {
            true => json!(["gpt-6-luna", "low", 16_000]),
            false => json!(["gpt-6.2-sol", "medium", 32_000]),
        };
        assert_eq!(json!([sent["model"], sent["reasoning"]["effort"], sent["max_output_tokens"]]), expected);
        assert!(path == "/v1/responses" && sent["store"] == false && sent["previous_response_id"].is_null());
        assert!(each(&sent["tools"], "strict").iter().all(|strict| strict == "false"));
    }
    let input = server.asked_of("deep-0").remove(1).sent["input"].take();
    assert_eq!(each(&input, "type"), ["null", "reasoning", "function_call", "function_call_output"]);
    assert_eq!([&input[1]["encrypted_content"], &input[3]["call_id"]], ["signed", "tool_0"]);
}

#[test]
fn a_gateway_that_sends_a_model_to_the_responses_api_is_followed_there() {
    let server =
        Server::start(
            |asked| if asked.path.contains("chat") { Say::error(400, ONLY_ON_RESPONSES) } else { reading(asked) },
        );
    let said = hunt(Project::cart().openai(&server).env("BUGJURY_MODEL", "openai:gpt-6-astra"));
    assert_eq!(said.matches("only on the Responses API").count(), 1, "{said}");
    assert_eq!(server.asked_of("synthesis")[0].body["reasoning"]["effort"], "medium");
}

#[test]
fn an_organization_that_gets_no_summaries_and_a_model_that_takes_no_effort_still_work() {
    let server = Server::start(|asked| match &asked.body["reasoning"] {
        reasoning if reasoning["summary"].is_string() => {
            Say::error(400, "Your organization must be verified to generate reasoning summaries.")
        }
        Value::Null => script::cart(asked),
        _ => Say::error(400, "Unsupported parameter: 'reasoning.effort' is not supported with this model."),
    });
    let said = hunt(Project::cart().provider(&server.url, "openai-responses", "mine", "[models]\nreasoning = 'high'"));
    assert_eq!(said.matches("does not take that reasoning effort").count(), 1, "{said}");
}

#[test]
fn each_role_of_one_model_gets_its_own_effort_and_limit() {
    let server = Server::start(script::cart);
    let settings =
        "[models]\nreasoning = { fast = 'minimal', deep = 'max', jury = 'high' }\nmax_output = { jury = 9000 }";
    hunt(Project::cart().provider(&server.url, "anthropic-messages", "claude-opus-5-5", settings));
    for (call, effort, limit) in [("rapid-0", "low", 16_000), ("deep-0", "max", 64_000), ("vote-0-0", "high", 9000)] {
        let body = &server.asked_of(call)[0].body;
        assert_eq!(json!([body["output_config"]["effort"], body["max_tokens"]]), json!([effort, limit]));
        assert_eq!(body["thinking"]["type"], "adaptive");
    }
}

#[test]
fn a_server_that_names_a_lower_output_limit_gets_it() {
    let server = Server::start(|asked| match asked.body["max_tokens"].as_u64() {
        Some(..=8192) => script::cart(asked),
        _ => Say::error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
    });
    assert_eq!(hunt(Project::cart().openai(&server)).matches("at most 8192 tokens").count(), 1);
    assert_eq!(server.asked_of("synthesis")[0].body["max_tokens"], 8192);
}

/// A signature covers the tools, the instructions and every earlier turn.
#[test]
fn whatever_a_model_does_wrong_its_conversation_is_only_added_to() {
    for protocol in PROTOCOLS {
        let server = Server::start(|asked| match (asked.call.as_str(), asked.earlier) {
            ("rapid-0", 0) => Say::Text("Nothing to report.".into()),
            ("rapid-1", 0) => Say::Truncated("I was".into()),
            ("rapid-2", 0) => Say::Submit(json!({"bugs": 3})),
            _ => reading(asked),
        });
        hunt(Project::cart().provider(&server.url, protocol, "claude-sonnet-5-5", ""));
        for call in ["rapid-0", "rapid-1", "rapid-2"] {
            for pair in server.asked_of(call).windows(2) {
                let unmarked =
                    |turns: &[Value]| json!(turns).to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
                let earlier = pair[0].messages();
                assert_eq!(unmarked(earlier), unmarked(&pair[1].messages()[..earlier.len()]), "{protocol} {call}");
                // Unsigned prose on Chat Completions suggests a server that drops tools, and only there are they left out.
                let keeps_tools = (protocol, call) != ("openai-chat", "rapid-0");
                assert_eq!(pair[1].body["tools"] == server.asked()[0].body["tools"], keeps_tools, "{protocol} {call}");
            }
        }
    }
}

#[test]
fn mistral_gets_no_users_message_straight_after_a_tools_and_no_stream_options() {
    let server = Server::start(|asked| {
        if each(&asked.body["messages"], "role").windows(2).any(|roles| roles == ["tool", "user"]) {
            Say::Status(400, json!({"object": "error", "message": "Unexpected role 'user' after role 'tool'"}))
        } else if asked.body["stream_options"].is_object() {
            let detail = json!([{"type": "extra_forbidden", "loc": ["body", "stream_options", "include_usage"]}]);
            Say::Status(422, json!({"object": "error", "message": {"detail": detail}}))
        } else if asked.call == "deep-0" && asked.messages().len() == 2 {
            Say::Submit(json!({"bugs": 3}))
        } else {
            reading(asked)
        }
    });
    hunt(Project::cart().openai(&server).env("BUGJURY_MAX_TURNS", "2").env("BUGJURY_MODEL", "openai:mistral"));
    assert!(server.asked_of("synthesis")[1].last_message().contains("Submit your answer now"));
}

fn has_open_object(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            let is_open = schema["type"] == "object" && schema["properties"].as_object().is_none_or(|it| it.is_empty());
            is_open || fields.values().any(has_open_object)
        }
        Value::Array(items) => items.iter().any(has_open_object),
        _ => false,
    }
}

/// It sends whole tool calls with no index, signs the first, and counts its reasoning only in the total.
fn gemini(asked: &Asked) -> Say {
    let refuse = |message| Say::Status(400, json!([{"error": {"code": 400, "message": message}}]));
    let calls = match asked.messages().get(2).map(|turn| &turn["tool_calls"]) {
        _ if has_open_object(&asked.body["tools"]) => {
            return refuse("parameters.properties[answer].properties: should be non-empty for OBJECT type");
        }
        None => vec![("read_file", json!({"path": "cart.py"})), ("list_files", json!({}))],
        Some(calls) if calls[0]["extra_content"]["google"]["thought_signature"] != "signed" || calls[1].is_null() => {
            return refuse("Function call is missing a thought_signature in functionCall parts.");
        }
        Some(_) => vec![("submit", json!({"answer": script::cart_answer(&asked.call, &asked.task()).to_string()}))],
    };
    let call = |(name, input): (&str, Value)| json!({"id": "", "type": "function", "function": {"name": name, "arguments": input.to_string()}});
    let mut calls: Vec<_> = calls.into_iter().map(call).collect();
    calls[0]["extra_content"] = json!({"google": {"thought_signature": "signed"}});
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 30, "total_tokens": 1100});
    let chunk = json!({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}], "usage": usage});
    Say::stream(events([chunk]) + "data: [DONE]\n\n")
}

#[test]
fn gemini_gets_no_object_without_properties_and_gets_its_signature_back() {
    for (model, is_refused_first) in [("openai:gemini-pro-latest", false), ("openai:an-alias", true)] {
        let server = Server::start(gemini);
        let report = Project::cart().openai(&server).env("BUGJURY_MODEL", model).json("hunt", 0);
        script::assert_cart_result(&report);
        let answered = 2 * report["stats"]["agent_calls"].as_u64().unwrap();
        assert_eq!(server.count() as u64 > answered, is_refused_first);
        assert_eq!(report["stats"]["output_tokens"], 100 * answered);
    }
}

#[test]
fn a_list_or_a_number_may_come_as_a_string_and_an_answer_may_mention_the_end_of_thinking() {
    let server = Server::start(|asked| {
        let mut answer = script::cart_answer(&asked.call, &asked.task());
        match (asked.call.as_str(), asked.earlier) {
            ("deep-0", 0) => Say::Tools(vec![("read_file", json!({"path": "cart.py", "start_line": "5"}))]),
            ("rapid-0" | "deep-0", _) => Say::Submit(json!({"bugs": answer["bugs"].to_string()})),
            (call, _) if call.starts_with("vote") => {
                answer["evidence"] = "cart.py:2 is cut at </think> too.".into();
                Say::Text(format!("My vote:\n```json\n{answer}\n```"))
            }
            _ => Say::Submit(answer),
        }
    });
    hunt(Project::cart().anthropic(&server));
    assert!(server.asked_of("deep-0")[1].last_message().contains("Lines 5 to"));
    assert!(server.asked().iter().all(|asked| !asked.last_message().contains("not accepted")));
}
