//! A second hunt builds on the first.

use serde_json::{Value, json};

use crate::support::script::{self, DIVIDES, SKIPS, bugs, finding, vote};
use crate::support::{Asked, Project, Say, Server, each, story};

/// As the cart's script, but it looks at the code that it is shown.
fn reviewer(asked: &Asked) -> Say {
    let shown = asked.body.to_string();
    let task = asked.task();
    match asked.call.as_str() {
        "rapid-0" if shown.contains("+ def tax") => {
            Say::Submit(bugs([finding("tax.py", 2, "tax() is doubled", "low")]))
        }
        call if call.starts_with("vote") && task.contains(SKIPS) && !task.contains("[1:]") => {
            Say::Submit(vote(true, "cart.py:2 takes every item."))
        }
        _ => script::cart(asked),
    }
}

fn states(report: &Value) -> Vec<String> {
    let each = ["title", "line", "state"].map(|field| each(&report["bugs"], field));
    (0..each[0].len()).map(|at| format!("{}:{} {}", each[0][at], each[1][at], each[2][at])).collect()
}

#[test]
fn with_no_change_no_model_is_asked_and_the_bugs_still_count() {
    let server = Server::start(reviewer);
    let project = Project::cart().anthropic(&server);
    let first = project.json("hunt", 0);
    let asked = server.count();
    project.git(&["commit", "-q", "--amend", "-m", "Other words"]);
    let second = project.json("hunt --fail-on high", 1);
    assert_eq!((server.count(), &second["since"], &second["killed"]), (asked, &first["run"], &first["killed"]));
    assert_eq!(states(&second), [format!("{SKIPS}:2 still_open"), format!("{DIVIDES}:6 still_open")]);
    assert_eq!(second["summary"], "Since the last hunt: 0 new, 2 still open, 0 gone.");
    for other in ["--fresh", "--votes 3", "--model anthropic:claude-opus-5"] {
        assert_eq!(project.json(&format!("hunt {other}"), 0)["since"], Value::Null, "{other}");
    }
    project.git(&["checkout", "-q", "-b", "other"]);
    assert_eq!(project.json("hunt", 0)["since"], Value::Null);
}

#[test]
fn a_verdict_moves_with_its_code_and_is_tried_again_once_that_is_touched() {
    let first = Server::start(reviewer);
    let later = Server::start(|asked| if asked.call == "deep-0" { script::nothing(asked) } else { reviewer(asked) });
    let project = Project::cart().anthropic(&first);
    let ids = each(&project.json("hunt", 0)["bugs"], "id");
    let project = project.anthropic(&later);
    let cart = project.read("cart.py");
    project.commit("Add tax", &[("tax.py", "def tax(a):\n    return a * 2\n")]);
    let second = project.json("hunt", 0);
    assert_eq!(states(&second)[1..], [format!("{DIVIDES}:6 still_open"), "tax() is doubled:2 new".into()]);
    assert_eq!(story::calls(&later).matches("vote").count(), 5);
    assert!(!later.asked_of("rapid-0")[0].body.to_string().contains("items[1:]"));

    let quiet =
        Server::start(|asked| if asked.call.starts_with("vote") { reviewer(asked) } else { script::nothing(asked) });
    let project = project.anthropic(&quiet);
    project.commit("Fix the total", &[("cart.py", &cart.replace("[1:])\n", ")\n\n\n"))]);
    project.git(&["rm", "-q", "tax.py"]);
    project.commit("Drop tax", &[]);
    let third = project.json("hunt", 0);
    assert_eq!((states(&third), &third["bugs"][0]["id"]), (vec![format!("{DIVIDES}:8 still_open")], &json!(ids[1])));
    assert_eq!(each(&third["gone"], "title"), [SKIPS, "tax() is doubled"]);
    assert_eq!(project.titles(), [DIVIDES]);
}

#[test]
fn a_rebase_brings_nothing_to_hunt_and_moves_the_lines() {
    let padding = "# A line of a header.\n".repeat(20);
    let before = format!("{padding}def a():\n    return 1\n");
    let after = format!("{padding}def a():\n    return 1 / 0\n");
    let server = Server::start(|asked| match asked.call.as_str() {
        "rapid-0" => Say::Submit(bugs([finding("a.py", 22, "a() divides by zero", "high")])),
        call if call.starts_with("vote") => Say::Submit(vote(false, "See a.py:22.")),
        _ => script::nothing(asked),
    });
    let project = Project::with_change(&[("a.py", &before)], &[("a.py", &after)]).anthropic(&server);
    project.json("hunt", 0);
    project.git(&["checkout", "-q", "main"]);
    project.commit("Import", &[("a.py", &format!("import os\n{before}"))]);
    project.git(&["rebase", "-q", "main", "work"]);
    let asked = server.count();
    let report = project.json("hunt", 0);
    let bug = &report["bugs"][0];
    assert_eq!((server.count(), &bug["line"], &bug["evidence"]), (asked, &json!(23), &json!("See a.py:23.")));
    assert_eq!(bug["excerpt"]["first_line"], 21);
}

#[test]
fn a_one_line_push_to_thirty_files_sends_at_most_a_quarter() {
    let module = |n: usize, value: usize| {
        (0..4).map(|f| format!("def step_{n}_{f}(a):\n    return a + {value}\n\n")).collect::<String>()
    };
    let server = Server::start(script::nothing);
    let project = Project::with_change(&[], &[]);
    (0..30).for_each(|n| project.write(format!("m{n}.py"), module(n, 1)));
    project.commit("Add", &[]);
    let project = project.anthropic(&server);
    let sent = || server.asked().iter().map(|asked| asked.body.to_string().len()).sum::<usize>();
    project.json("hunt", 0);
    let first = sent();
    project.commit("Push", &[("m7.py", &module(7, 1).replacen("+ 1", "+ 2", 1))]);
    project.json("hunt", 0);
    println!("{} of {first} bytes", sent() - first);
    assert!((1..=first / 4).contains(&(sent() - first)));
    assert!(server.asked().last().unwrap().body.to_string().contains("return a + 2"));
}

#[test]
fn an_incomplete_hunt_is_not_built_on_and_a_revert_is_hunted() {
    let server = Server::start(script::nothing);
    let project = Project::cart().anthropic(&server);
    project.commit("Add a guard", &[("guard.py", "def guard(): pass\n")]);
    project.json("hunt --max-calls 1", 4);
    assert_eq!(project.json("hunt", 0)["since"], Value::Null);
    project.git(&["revert", "--no-edit", "HEAD"]);
    assert!(project.json("hunt", 0)["stats"]["agent_calls"].as_u64() > Some(0));
    assert!(server.asked().last().unwrap().body.to_string().contains("- def guard(): pass"));
}

#[test]
fn a_dropped_finding_stays_dropped_unless_the_change_under_review_dropped_it() {
    let server = Server::start(reviewer);
    let project = Project::cart().anthropic(&server);
    project.json("hunt", 0);
    let item = project.json("backlog list", 0)["items"][0]["id"].take();
    project.json(&format!("backlog drop {item} --reason meant"), 0);
    assert_eq!(each(&project.json("hunt --fail-on high", 0)["bugs"], "title"), [DIVIDES]);
    let fresh = project.json("hunt --fresh", 0);
    assert_eq!(each(&fresh["bugs"], "title"), [DIVIDES]);
    assert_eq!(each(&fresh["dropped"], "reason"), ["dismissed"; 2]);
    project.commit("Silence it", &[]);
    assert_eq!(each(&project.env("CI", "true").json("hunt --fresh", 0)["bugs"], "title"), [SKIPS, DIVIDES]);
}
