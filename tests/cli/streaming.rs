//! Streams that are slow, silent, cut or broken, in every protocol.

use std::time::Duration;

use serde_json::json;

use crate::support::{Asked, PROTOCOLS, Project, Say, Server, each, script};

/// Hunts the cart once in each protocol, all at the same time. `say` answers the first request of `rapid-0`.
fn hunts(say: fn(&Asked) -> Say, flags: &str) -> Vec<(serde_json::Value, Vec<Asked>)> {
    let hunt = |protocol| {
        let server = Server::start(move |asked| match (asked.call.as_str(), asked.earlier) {
            ("rapid-0", 0) => say(asked),
            _ => script::cart(asked),
        });
        let report = Project::cart().provider(&server.url, protocol, "gpt-6-sol", "").json(&format!("hunt {flags}"), 0);
        script::assert_cart_result(&report);
        (report, server.asked_of("rapid-0"))
    };
    std::thread::scope(|scope| PROTOCOLS.map(|it| scope.spawn(move || hunt(it))).map(|it| it.join().unwrap()).into())
}

/// The stream of an answer with no bugs, up to the event that says why the model stopped.
fn unfinished(asked: &Asked) -> String {
    let stream = script::nothing(asked).reply().stream(&asked.path, &asked.body["model"]);
    let is_last =
        |event: &&str| ["stop_reason", "\"tool_calls\"}", "response.completed"].iter().any(|it| event.contains(it));
    stream.split_inclusive("\n\n").take_while(|event| !is_last(event)).collect()
}

#[test]
fn a_slow_stream_that_is_never_silent_is_sent_once() {
    let slow = |asked: &Asked| {
        let stream = script::cart(asked).reply().stream(&asked.path, &asked.body["model"]);
        let pings = vec![(Duration::from_millis(100), ": still thinking\n\n".to_owned()); 45];
        Say::Stream([pings, vec![(Duration::ZERO, stream)]].concat())
    };
    assert!(hunts(slow, "--idle-timeout 3s").iter().all(|(_, asked)| asked.len() == 1));
}

#[test]
fn a_stream_that_falls_silent_or_never_starts_is_sent_again() {
    let stalling = |asked: &Asked| {
        Say::Stream(vec![(Duration::ZERO, unfinished(asked)), (Duration::from_secs(3600), "\n".into())])
    };
    for say in [stalling, |_: &Asked| Say::never()] {
        assert!(hunts(say, "--idle-timeout 2s").iter().all(|(_, asked)| asked.len() >= 2));
    }
}

#[test]
fn a_stream_that_breaks_off_after_a_whole_answer_is_no_answer_and_what_it_cost_is_counted() {
    let hunted = hunts(|asked| Say::stream(unfinished(asked)), "");
    assert!(hunted.iter().all(|(_, asked)| asked.len() == 2 && asked[0].body == asked[1].body));
    // Only Anthropic's stream reports its input at the start.
    let stats = &hunted[0].0["stats"];
    assert_eq!(stats["input_tokens"], 1000 * (stats["agent_calls"].as_u64().unwrap() + 1));
}

#[test]
fn an_error_inside_a_stream_is_retried_like_one_with_a_status() {
    let failing = |asked: &Asked| {
        let error = match asked.path.rsplit('/').next().unwrap() {
            "completions" => {
                json!({"error": {"code": 502, "message": "Upstream ended"}, "choices": [{"finish_reason": "error"}]})
            }
            "responses" => {
                json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}})
            }
            _ => json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        };
        Say::stream(format!("{}data: {error}\n\ndata: [DONE]\n\n", unfinished(asked)))
    };
    assert!(hunts(failing, "").iter().all(|(_, asked)| asked.len() == 2));
}

#[test]
fn a_server_of_ones_own_may_take_its_time_over_the_prompt() {
    let server = Server::start(|asked| match asked.call.as_str() {
        "rapid-0" => Say::After(Duration::from_secs(3), Box::new(script::cart(asked))),
        _ => script::cart(asked),
    });
    script::assert_cart_result(&Project::cart().openai(&server).json("hunt --idle-timeout 2s", 0));
    assert_eq!(server.asked_of("rapid-0").len(), 1);
}

#[test]
fn a_server_that_cannot_stream_or_sends_no_end_marker_still_works() {
    let whole = |asked: &Asked| {
        let text = script::cart_answer(&asked.call, &asked.task()).to_string();
        Say::Status(200, json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}))
    };
    let ignoring = Server::start(whole);
    let refusing = Server::start(move |asked| match asked.body["stream"] == true {
        true => Say::error(400, "Your organization must be verified to stream this model."),
        false => whole(asked),
    });
    let unmarked = Server::start(|asked| {
        Say::stream(script::cart(asked).reply().stream(&asked.path, &asked.body["model"]).replace("data: [DONE]", ""))
    });
    for server in [&ignoring, &refusing, &unmarked] {
        script::assert_cart_result(&Project::cart().openai(server).json("hunt", 0));
        assert_eq!(server.asked_of("synthesis").len(), 1);
    }
    let told = Server::start(whole);
    let report = Project::cart().provider(&told.url, "openai-chat", "any", "stream = false").json("hunt", 0);
    assert!(
        each(&report["bugs"], "title").len() == 2 && told.asked().iter().all(|asked| asked.body["stream"].is_null())
    );
}
