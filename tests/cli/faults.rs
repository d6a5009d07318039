//! A model that is dead, babbles or lies never gives a clean result.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{Asked, KEY, PROTOCOLS, Project, Say, Server, each, script};

/// Hunts the cart in each protocol, and expects this exit status of each.
fn hunts(script: fn(&Asked) -> Say, status: i32) -> [(Value, Server); 3] {
    PROTOCOLS.map(|protocol| {
        let server = Server::start(script);
        (Project::cart().provider(&server.url, protocol, "scripted", "").json("hunt", status), server)
    })
}

#[track_caller]
fn assert_incomplete(report: &Value, cause: &str) {
    assert!(
        report["status"] == "incomplete" && report["summary"].as_str().unwrap().starts_with("This hunt is incomplete"),
        "{report}"
    );
    assert!(report["incomplete_because"].to_string().contains(cause), "{report}");
}

#[test]
fn a_model_that_cannot_answer_ends_the_hunt_as_incomplete_with_the_cause() {
    type Case = (fn(&Asked) -> Say, &'static str, usize);
    let cases: [Case; 6] = [
        (|_| Say::Text("All good, no bugs!".into()), "no JSON object", 2),
        (|_| Say::Submit(json!({"bugs": [{"file": "cart.py"}]})), "does not fit the schema", 2),
        (|_| Say::Truncated(r#"{"bugs":[]}"#.into()), "cut off", 2),
        (|_| Say::Refusal, "the model refused", 1),
        (|_| Say::error(400, "prompt is too long"), "[models] context", 1),
        (|_| Say::Status(200, json!("a web page")), "not a model's message", 1),
    ];
    for (script, cause, requests) in cases {
        for (report, server) in hunts(script, 4) {
            assert_incomplete(&report, cause);
            assert_eq!(server.asked_of("rapid-0").len(), requests, "{cause}");
            assert_eq!(report["stats"]["failed_calls"], report["stats"]["agent_calls"]);
            assert_eq!(each(&report["uncovered"], "file"), ["cart.py"]);
        }
    }
}

#[test]
fn a_server_that_is_down_suspends_the_run_until_it_is_back() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server).env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1");
    let report = project.json("hunt --retries 1", 4);
    assert_incomplete(&report, "Could not reach http://127.0.0.1:1");
    assert_eq!(
        (&report["stopped"]["code"], &report["stats"]["failed_calls"]),
        (&json!("MODEL-UNREACHABLE"), &json!(0))
    );
    script::assert_cart_result(&project.anthropic(&server).json("runs resume last", 0));
}

#[test]
fn a_call_that_outlasts_its_retries_on_a_server_fault_holds_up_no_other_and_is_asked_again_on_resume() {
    for status in [500, 529] {
        let is_down = Arc::new(AtomicBool::new(true));
        let flag = is_down.clone();
        let server = Server::start(move |asked| match asked.call == "deep-0" && flag.load(Ordering::SeqCst) {
            true => Say::error(status, "the GPU fell over"),
            false => script::cart(asked),
        });
        let project = Project::cart().anthropic(&server);
        let report = project.json("hunt", 4);
        assert_incomplete(&report, &format!("HTTP {status}: the GPU fell over"));
        assert_eq!((each(&report["bugs"], "title"), &report["failures"]), (vec![script::SKIPS.to_owned()], &json!([])));
        is_down.store(false, Ordering::SeqCst);
        script::assert_cart_result(&project.json("runs resume last", 0));
        assert_eq!(server.asked_of("rapid-0").len(), 1);
    }
}

#[test]
fn passing_faults_are_retried() {
    let flaky = |asked: &Asked| match asked.earlier {
        0 => Say::error(429, "slow down"),
        1 => Say::error(if asked.call.starts_with("vote") { 529 } else { 408 }, "busy"),
        2 if asked.call == "rapid-0" => Say::Hangup,
        _ => script::cart(asked),
    };
    hunts(flaky, 0).iter().for_each(|(report, _)| script::assert_cart_result(report));
}

#[test]
fn a_rate_limit_that_lasts_suspends_the_run_and_fails_no_call() {
    for (report, _) in hunts(|_| Say::error(429, "slow down"), 4) {
        assert_eq!((&report["stopped"]["code"], &report["stats"]["failed_calls"]), (&json!("RATE-LIMITED"), &json!(0)));
    }
}

#[test]
fn a_refused_key_an_unknown_model_or_no_credit_stops_at_once_and_leaks_no_key() {
    for (status, said, code, advice) in [
        (401, format!("bad key {KEY}"), "KEY-REFUSED", "OPENAI_API_KEY"),
        (403, "forbidden".into(), "KEY-REFUSED", "OPENAI_API_KEY"),
        (404, "no such model".into(), "MODEL-UNKNOWN", "`scripted`, chosen by BUGJURY_MODEL"),
        (429, "insufficient_quota".into(), "CREDIT-EXHAUSTED", "Add credit"),
    ] {
        let server = Server::start(move |_| Say::error(status, &said));
        let project = Project::cart().openai(&server);
        project.refuses("hunt", code, advice);
        assert!(server.count() <= 5);
        let stored = std::fs::read(project.root.join(".git/bugjury/journal.sqlite")).unwrap();
        assert!(String::from_utf8_lossy(&stored).contains(code) && !String::from_utf8_lossy(&stored).contains(KEY));
    }
}

#[test]
fn a_key_that_is_refused_midway_loses_no_answer() {
    let server = Server::start(|asked| {
        if asked.call == "synthesis" && asked.earlier == 0 { Say::error(401, "revoked") } else { script::cart(asked) }
    });
    let project = Project::cart().anthropic(&server);
    let report = project.json("hunt", 4);
    assert_incomplete(&report, "refused the key");
    assert_eq!(each(&report["bugs"], "title"), [script::SKIPS, script::DIVIDES]);
    let before = server.count();
    script::assert_cart_result(&project.json("runs resume last", 0));
    assert_eq!(server.count(), before + 1);
}

#[test]
fn a_hunt_with_no_usable_model_says_what_to_set() {
    let project = Project::cart().env("CI", "true");
    project.refuses("hunt", "NO-MODEL", "ANTHROPIC_API_KEY");
    project.refuses("hunt --model anthropic:any", "KEY-MISSING", "ANTHROPIC_API_KEY");
    project.refuses("hunt --model gpt", "MODEL-INVALID", "--model is `gpt`");
    project.refuses("hunt --model host --votes 1", "CONFIG-INVALID", "refutations");
    assert_eq!(project.json("runs list", 0)["runs"], json!([]));
}

#[test]
fn dead_or_groundless_jurors_leave_a_candidate_undecided() {
    let dead =
        |asked: &Asked| if asked.call.starts_with("vote") { Say::error(503, "down") } else { script::cart(asked) };
    let groundless = |asked: &Asked| {
        if asked.call.starts_with("vote") {
            Say::Submit(script::vote(true, "See cart.py:99 and nowhere.py:1."))
        } else {
            script::cart(asked)
        }
    };
    for (script, cause) in [(dead as fn(&Asked) -> Say, "HTTP 503"), (groundless, "must cite a line that exists")] {
        for (report, _) in hunts(script, 4) {
            assert_incomplete(&report, cause);
            assert_eq!(
                (each(&report["undecided"], "vote"), &report["bugs"], &report["killed"]),
                (vec!["0-0".to_owned(); 3], &json!([]), &json!([]))
            );
        }
    }
}

#[test]
fn a_bad_answer_goes_back_once_with_the_reason() {
    let careless = |asked: &Asked| {
        if asked.earlier == 0 && asked.call == "rapid-0" {
            Say::Submit(json!({"bugs": "many"}))
        } else {
            script::cart(asked)
        }
    };
    for (report, server) in hunts(careless, 0) {
        script::assert_cart_result(&report);
        assert!(server.asked_of("rapid-0")[1].last_message().contains("answer/bugs: value is not of type"));
    }
}

#[test]
fn a_failed_synthesis_loses_no_bug() {
    for (report, _) in hunts(|asked| if asked.call == "synthesis" { Say::Refusal } else { script::cart(asked) }, 0) {
        script::assert_cart_result(&report);
        assert_eq!(report["summary"], "3 candidates tried: 2 confirmed, 1 killed.");
    }
}

#[test]
fn invented_places_get_no_jury_and_are_listed() {
    let inventive = |asked: &Asked| match asked.call.as_str() {
        "rapid-0" => Say::Submit(script::bugs(
            [("cart.py", 400), ("cart.py", -3), ("ghost.py", 1), ("../cart.py", 1)]
                .map(|(file, line)| script::finding(file, line, "bad", "critical")),
        )),
        _ => script::nothing(asked),
    };
    for (report, _) in hunts(inventive, 0) {
        assert_eq!(each(&report["dropped"], "reason"), ["bad_location"; 4]);
        assert_eq!(report["summary"], "No candidate came before a jury. 4 other findings got no jury.");
    }
}

#[test]
fn a_full_context_drops_the_last_tool_output_and_asks_for_the_answer() {
    let overflowing = |asked: &Asked| match asked.earlier {
        0 => Say::Tools(vec![("read_file", json!({"path": "cart.py"}))]),
        _ if asked.body.to_string().contains("Lines 1 to") => Say::error(400, "context_length_exceeded"),
        _ => script::cart(asked),
    };
    for (report, server) in hunts(overflowing, 0) {
        script::assert_cart_result(&report);
        assert!(server.asked_of("deep-0")[2].last_message().contains("Submit your answer now"));
    }
}

/// Which requests fail, and how, depends only on the seed, the call and how often it has been asked.
#[test]
fn with_three_requests_in_ten_failing_a_hunt_ends_right_or_incomplete() {
    let hunt = |seed: u64| {
        let server = Server::start(move |asked| {
            let mut hasher = std::hash::DefaultHasher::new();
            std::hash::Hash::hash(&(seed, &asked.call, asked.earlier), &mut hasher);
            match std::hash::Hasher::finish(&hasher) % 20 {
                0 => Say::error(429, "Slow down"),
                1 => Say::error(529, "Overloaded"),
                2 => Say::error(500, "Oops"),
                3 => Say::Cut,
                4 => Say::Hangup,
                5 => Say::never(),
                _ => script::cart(asked),
            }
        });
        let ran = Project::cart().anthropic(&server).run("hunt --json --idle-timeout 2s");
        let report = ran.json();
        if report["status"] == "complete" {
            // A failed vote changes a tally, and leaves the hunt complete if it could not have changed the verdict.
            assert_eq!(each(&ran.exits(0).json()["bugs"], "title"), [script::SKIPS, script::DIVIDES]);
        } else {
            assert_eq!(ran.exits(4).json()["status"], "incomplete");
        }
        report["status"] == "complete"
    };
    let complete = std::thread::scope(|scope| {
        let hunts: Vec<_> = (0..20).map(|seed| scope.spawn(move || hunt(seed))).collect();
        hunts.into_iter().filter_map(|hunt| hunt.join().unwrap().then_some(())).count()
    });
    println!("{complete} of 20 hunts were complete");
}
