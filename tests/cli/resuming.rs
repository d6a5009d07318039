//! A bug survives `kill -9` at any point, and two commands at once.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::Value;

use crate::support::shop::{BUG, PYTEST, WORDS, writes};
use crate::support::story::{calls, honest};
use crate::support::{Project, Ran, Say, Server, until};

/// Types what a person would, again and again, until the fix has landed. `cut` may kill a command.
/// Returns how often the person was asked for a yes after one had been acknowledged.
fn persevere(project: &Project, mut cut: impl FnMut(&mut std::process::Child) -> String) -> usize {
    let mut line = format!("bug {WORDS}");
    let mut has_confirmed = false;
    let mut asked_again = 0;
    loop {
        let mut child = project.spawn(&format!("--events {line}"));
        let printed = cut(&mut child) + &Ran::of(child).stdout;
        has_confirmed |= printed.contains("bug.confirmed");
        let last: Value = printed.lines().last().and_then(|line| serde_json::from_str(line).ok()).unwrap_or_default();
        assert!(last["error"].is_null(), "{last}");
        match &last["result"] {
            result if result["landed"] == true => return asked_again,
            Value::Null if line.contains("confirm") => line = format!("bug run --task {BUG}"),
            Value::Null => {}
            result => {
                asked_again += usize::from(has_confirmed && result["outcome"] == "awaiting_confirmation");
                line = result["next"].as_str().unwrap().replace("bugjury ", "");
            }
        }
    }
}

#[track_caller]
fn assert_fixed_once(project: &Project, server: &Server) {
    assert_eq!(project.subjects("main"), ["Start", "bug: total subtracts", "fix: total subtracts"]);
    assert_eq!(project.git(&["reflog", "--format=%H", &format!("bugjury/{BUG}")]), project.git(&["rev-parse", "main"]));
    assert_eq!((project.trailers("Verdict").as_str(), project.git(&["status", "--short"]).as_str()), ("verified", ""));
    assert_eq!(calls(server), "reproduce-1 variant-1 fix-1 cheat-1-E1");
}

#[test]
fn killed_at_each_stage_boundary_a_bug_resumes_and_asks_no_answered_call_again() {
    let (project, server) = honest();
    let mut kills = 0;
    let asked_again = persevere(&project, |child| {
        let mut printed = String::new();
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            printed += &format!("{line}\n");
            if line.contains(r#""event":"bug."#) || line.contains("call_answered") {
                kills += 1;
                child.kill().unwrap();
                break;
            }
        }
        printed
    });
    assert!(kills >= 12 && asked_again == 0, "{kills} kills, asked again {asked_again} times");
    assert_fixed_once(&project, &server);
    let answers = |call| server.asked_of(call).iter().filter(|asked| asked.messages().len() > 1).count();
    assert_eq!(["reproduce-1", "variant-1", "fix-1", "cheat-1-E1"].map(answers), [1; 4]);
}

#[test]
fn killed_at_random_moments_a_bug_ends_in_one_commit() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut kills = 0;
    while kills < 30 {
        let (project, server) = honest();
        let mut patience = 30;
        let asked_again = persevere(&project, |child| {
            // It grows, so that a slow machine gets through its longest step too.
            patience += patience / 4;
            std::thread::sleep(Duration::from_millis(rng.u64(..patience).min(if patience < 2000 {
                patience
            } else {
                0
            })));
            if patience < 2000 && child.try_wait().unwrap().is_none() {
                kills += 1;
                child.kill().unwrap();
            }
            String::new()
        });
        assert_eq!(asked_again, 0);
        assert_fixed_once(&project, &server);
    }
}

#[test]
fn a_second_command_on_a_bug_is_told_that_it_is_busy_and_ctrl_c_loses_nothing() {
    let server = Server::start(|asked| {
        if asked.call == "variant-1" && asked.earlier == 0 {
            Say::never()
        } else {
            writes(asked, PYTEST.work(&asked.call))
        }
    });
    let project = PYTEST.project().anthropic(&server);
    let first = project.spawn(&format!("bug {WORDS} --json"));
    until(|| !server.asked_of("variant-1").is_empty());
    for line in [format!("bug {WORDS}"), format!("task skip {BUG}"), "runs resume last".into()] {
        project.refuses(&line, "BUG-BUSY", BUG);
    }
    assert_eq!(project.json("bug 'double is slow' --expected 'it is quick' --no-run", 0)["outcome"], "recorded");
    rustix::process::kill_process(rustix::process::Pid::from_child(&first), rustix::process::Signal::INT).unwrap();
    assert_eq!(Ran::of(first).exits(4).json()["error"]["code"], "INTERRUPTED");
    assert_eq!(project.json("runs prune --older-than 0", 0)["kept"], 1);
    assert_eq!(project.json("runs resume last", 3)["outcome"], "awaiting_confirmation");
    assert_eq!(server.asked_of("reproduce-1").len(), 2);
}

#[test]
fn a_missing_dependency_costs_no_try() {
    let (project, server) = honest();
    project.commit("Need more", &[("src/shop/__init__.py", "import later\nfrom .cart import total\n")]);
    project.refuses(&format!("bug {WORDS}"), "BUG-SETUP", "later");
    project.write("../site/later.py", "");
    let site = project.root.with_file_name("site");
    let report = project.env("PYTHONPATH", site.to_str().unwrap()).json("runs resume last", 3);
    assert_eq!((report["tries"].as_array().unwrap().len(), calls(&server).as_str()), (1, "reproduce-1 variant-1"));
}
