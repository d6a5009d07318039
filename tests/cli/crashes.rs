//! Signals, and `kill -9`.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Project, Ran, Say, Server, each, script, until};

fn answered(project: &Project) -> Vec<String> {
    let calls = project.json("runs show last", 0)["calls"].take();
    each(&calls, "call")
        .into_iter()
        .zip(each(&calls, "status"))
        .filter(|(_, status)| status == "answered")
        .map(|(call, _)| call)
        .collect()
}

/// Who found a bug first depends on the order of arrival. Nothing else about it may.
fn bugs_of(report: &Value) -> Value {
    let mut bugs = report["bugs"].clone();
    bugs.as_array_mut().unwrap().iter_mut().for_each(|bug| bug["finder"] = Value::Null);
    bugs
}

#[test]
fn killed_at_fifty_random_moments_a_hunt_resumes_to_the_same_bugs_and_asks_no_answered_call_again() {
    let mut rng = fastrand::Rng::with_seed(7);
    let slow_server = |seed: u64| {
        let delays = std::sync::Mutex::new(fastrand::Rng::with_seed(seed));
        Server::start(move |asked| {
            Say::After(Duration::from_millis(delays.lock().unwrap().u64(..25)), Box::new(script::cart(asked)))
        })
    };
    let server = slow_server(0);
    let mut project = Project::cart().anthropic(&server);
    let expected = bugs_of(&project.json("hunt", 0));

    let mut kills = 0;
    while kills < 50 {
        let mut line = "hunt --fresh --json";
        let mut known = Vec::new();
        // Each sitting has a server of its own, so a request from a dead process cannot count against the next.
        let report = loop {
            let server = slow_server(rng.u64(..));
            project = project.anthropic(&server);
            let child = std::cell::RefCell::new(project.spawn(line));
            let requests = rng.usize(usize::from(known.is_empty())..24);
            until(|| server.count() >= requests || child.borrow_mut().try_wait().unwrap().is_some());
            std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
            child.borrow_mut().kill().unwrap();
            let ran = Ran::of(child.into_inner());
            assert!(
                server.asked().iter().all(|asked| !known.contains(&asked.call)),
                "an answered call was asked again"
            );
            if ran.status.is_some() {
                break ran.exits(0).json();
            }
            kills += 1;
            let now_known = answered(&project);
            assert!(known.iter().all(|call| now_known.contains(call)), "an answer was lost");
            line = "runs resume last --json";
            known = now_known;
        };
        assert_eq!(bugs_of(&report), expected);
        assert_eq!(project.json("runs replay last", 0), report);
    }
}

#[test]
fn ctrl_c_or_a_termination_reports_what_there_is_and_how_to_go_on() {
    for signal in [Signal::INT, Signal::TERM] {
        let server = Server::start(|asked| {
            if asked.call == "synthesis" && asked.earlier == 0 { Say::never() } else { script::cart(asked) }
        });
        let project = Project::cart().openai(&server);
        let child = project.spawn("hunt --json");
        until(|| !server.asked_of("synthesis").is_empty());
        assert_eq!(each(&project.json("runs list", 0)["runs"], "status"), ["running"]);
        project.refuses("runs resume last", "RUN-BUSY", "Another bugjury");
        assert_eq!(project.json("runs prune --older-than 0", 0)["removed"], json!([]));

        kill_process(Pid::from_child(&child), signal).unwrap();
        let report = Ran::of(child).exits(4).json();
        assert_eq!(
            (&report["stopped"]["code"], each(&report["bugs"], "vote")),
            (&json!("INTERRUPTED"), vec!["5-0".into(), "4-1".into()])
        );
        assert!(
            report["stopped"]["message"]
                .as_str()
                .unwrap()
                .contains(&format!("runs resume {}", report["run"].as_str().unwrap()))
        );
        script::assert_cart_result(&project.json("runs resume last", 0));
    }
}

#[test]
fn a_killed_run_is_listed_as_interrupted_and_never_replays_as_clean() {
    let server = Server::start(|_| Say::never());
    let project = Project::cart().openai(&server);
    let mut child = project.spawn("hunt");
    until(|| server.count() > 0);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(each(&project.json("runs list", 0)["runs"], "status"), ["interrupted"]);
    assert_eq!(project.json("runs replay last", 4)["status"], "incomplete");
}
