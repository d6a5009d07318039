//! Spend has a cap, and reaching it loses nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Project, Say, Server, each, script};

#[test]
fn a_run_at_its_call_or_cost_limit_is_incomplete_and_resumes_with_a_higher_one() {
    for (low, code, high) in
        [("--max-calls 7", "MAX-CALLS", "--max-calls 100"), ("--max-cost 0.01", "MAX-COST", "--max-cost 5")]
    {
        let server = Server::start(script::cart);
        let project = Project::cart().anthropic(&server);
        let report = project.json(&format!("hunt {low}"), 4);
        assert_eq!(report["stopped"]["code"], code);
        // The dearest single request costs $0.00207.
        assert!(if code == "MAX-CALLS" {
            server.count() == 7
        } else {
            (0.01..0.01207).contains(&report["stats"]["cost_usd"].as_f64().unwrap())
        });

        let spent = server.count();
        assert_eq!(project.json("runs replay last", 4), report);
        assert_eq!(project.json("runs resume last", 4)["stopped"]["code"], code, "the limit holds across sittings");
        assert_eq!(server.count(), spent);
        script::assert_cart_result(&project.json(&format!("runs resume last {high}"), 0));
        assert!(server.asked().iter().all(|asked| asked.earlier == 0));
    }
}

#[test]
fn a_flood_of_critical_findings_stops_at_the_call_limit_with_every_finding_listed() {
    let next = AtomicUsize::new(0);
    let server = Server::start(move |asked| {
        let novel = |_| next.fetch_add(1, Ordering::Relaxed);
        match asked.call.starts_with("vote") {
            true => Say::Submit(script::vote(false, "big.py:1")),
            false => Say::Submit(script::bugs(
                (0..30)
                    .map(novel)
                    .map(|n| script::finding("big.py", 1 + 10 * n as i64, &format!("fault{n}"), "critical")),
            )),
        }
    });
    let project = Project::with_change(&[], &[("big.py", &"x\n".repeat(8000))]).openai(&server);
    let report = project.json("hunt --max-calls 60 --fail-on critical", 1);
    assert_eq!(
        (server.count(), &report["status"], &report["stopped"]["code"]),
        (60, &json!("incomplete"), &json!("MAX-CALLS"))
    );
    let finders = server.asked().iter().filter(|asked| !asked.call.starts_with("vote")).count();
    let listed: usize =
        ["bugs", "undecided", "dropped"].iter().map(|list| report[list].as_array().unwrap().len()).sum();
    assert_eq!(listed, 30 * finders);
}

#[test]
fn the_time_limit_suspends_calls_that_hang() {
    let hangs = Arc::new(AtomicBool::new(true));
    let switch = hangs.clone();
    let server =
        Server::start(move |asked| if hangs.load(Ordering::Relaxed) { Say::never() } else { script::cart(asked) });
    let project = Project::cart().openai(&server);
    assert_eq!(project.json("hunt --timeout 300ms", 4)["stopped"]["code"], "TIMEOUT");
    switch.store(false, Ordering::Relaxed);
    script::assert_cart_result(&project.json("runs resume last --timeout 1h", 0));
}

#[test]
fn a_call_that_hangs_or_never_stops_reading_fails_alone() {
    let server = Server::start(|asked| match asked.call.as_str() {
        "rapid-1" => Say::Tools(vec![("list_files", json!({}))]),
        "rapid-2" => Say::never(),
        _ => script::cart(asked),
    });
    let report = Project::cart().openai(&server).json("hunt --max-turns 4 --call-timeout 3", 4);
    let mut causes = each(&report["failures"], "cause");
    causes.sort();
    assert_eq!(
        causes,
        [
            "no answer after 4 turns, though told to give one. Raise --max-turns",
            "no answer within the call's time limit of 3s. Raise --call-timeout, or lower [models] reasoning"
        ]
    );
    assert_eq!(each(&report["bugs"], "title"), [script::SKIPS, script::DIVIDES]);
}

#[test]
fn no_more_calls_are_in_flight_than_concurrency_allows() {
    let server = Server::start(script::cart);
    let mut in_flight = 0;
    let mut most = 0;
    for line in
        Project::cart().openai(&server).env("BUGJURY_CONCURRENCY", "2").run("hunt --events").exits(0).stdout.lines()
    {
        in_flight += i32::from(line.contains(r#""event":"call_started""#))
            - i32::from(line.contains(r#""event":"call_answered""#));
        most = most.max(in_flight);
    }
    assert_eq!((most, in_flight), (2, 0));
}
