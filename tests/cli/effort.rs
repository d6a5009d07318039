//! The standard effort: how many finders and jurors a change gets, and what each juror is asked and shown.

use serde_json::{Value, json};

use crate::support::experiment::{
    SUBTRACTS, finding_with, model_showing, model_with, probe, refuted, shows_regression, upheld,
};
use crate::support::script::{self, bugs, finding};
use crate::support::shop::PYTEST;
use crate::support::{Project, Say, Server, each};

fn calls(server: &Server) -> String {
    let mut calls: Vec<_> = server.asked().into_iter().map(|asked| asked.call).collect();
    calls.sort();
    calls.join(" ")
}

fn argued() -> Value {
    finding(PYTEST.source, 5, SUBTRACTS, "high")
}

#[test]
fn a_small_clean_change_costs_two_calls_and_one_with_a_shown_bug_five() {
    let server = Server::start(script::nothing);
    let project = PYTEST.regressed().anthropic(&server);
    assert_eq!(project.json("hunt --dry-run", 0)["estimate"]["low"]["calls"], 2);
    project.json("hunt", 0);
    assert_eq!(calls(&server), "deep-0 rapid-0");
    assert!(!server.asked_of("deep-0")[0].task().contains("Other analysts"));

    let server = model_showing(shows_regression());
    project.anthropic(&server).json("hunt --fresh", 0);
    assert_eq!(calls(&server), "deep-0 deep-1 rapid-0 vote-0-0 vote-0-1");
}

#[test]
fn a_large_change_gets_an_analyst_for_each_part_and_a_part_that_none_answered_for_is_not_covered() {
    let code: String = (0..290).map(|number| format!("value_{number} = {number}\n")).collect();
    let files = ["a.py", "b.py", "c.py", "tests/test_a.py"].map(|path| (path, &*code));
    let server = Server::start(|asked| match &*asked.call {
        "deep-1" => Say::Refusal,
        _ => script::nothing(asked),
    });
    let report = Project::with_change(&[], &files).with_default_method().anthropic(&server).json("hunt", 4);
    assert_eq!(calls(&server), "deep-0 deep-1 deep-2 rapid-0");
    assert_eq!(each(&report["uncovered"], "file"), ["b.py"]);
    assert!(server.asked_of("deep-0")[0].task().contains("Other analysts answer for the rest"));
}

#[test]
fn the_jury_budget_holds_for_later_passes_and_for_first_ones_only_if_the_user_has_set_it() {
    const FILES: [&str; 3] = ["a.py", "b.py", "c.py"];
    let code: String = (0..290).map(|number| format!("value_{number} = {number}\n")).collect();
    let server = Server::start(|asked| {
        Say::Submit(
            match asked.call.strip_prefix("deep-").and_then(|number| FILES.get(number.parse::<usize>().ok()?)) {
                Some(file) => {
                    bugs((1..=9).map(|nth| finding(file, 30 * nth, &format!("Value {nth} is off"), "medium")))
                }
                None if asked.call.starts_with("deep") => bugs([finding("a.py", 1, "A rarer fault", "low")]),
                None if asked.call.starts_with("vote") => script::vote(true, "a.py:1 is right."),
                None => bugs([]),
            },
        )
    });
    let project = Project::with_change(&[], &FILES.map(|path| (path, &*code))).with_default_method().anthropic(&server);
    // Each of the three parts gets a second pass, and no third.
    for (options, tried, untried) in [("", 27, 3), ("--verify-budget 20", 20, 10)] {
        let stats = &project.json(&format!("hunt --fresh --fleet 1 {options}"), 0)["stats"];
        assert_eq!([&stats["voted"], &stats["budget_dropped"]], [tried, untried], "{options}");
    }
}

#[test]
fn what_the_user_has_set_holds_under_the_standard_effort() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    let report = project.json("hunt --votes 3 --dry-streak 3 --fleet 1", 0);
    assert_eq!((&report["bugs"][0]["vote"], &report["stats"]["deep_spawned"]), (&json!("3-0"), &json!(4)));
}

#[test]
fn the_thorough_effort_gives_a_shown_finding_five_seats_that_each_begin_elsewhere() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    project.write(".bugjury/config.toml", "[hunt]\neffort = 'thorough'");
    let report = project.json("hunt", 0);
    assert_eq!(
        [&report["effort"], &report["bugs"][0]["vote"], &report["bugs"][0]["experiment"]["status"]],
        ["thorough", "5-0", "regression"]
    );
    for (seat, question) in [
        "is the fault there",
        "did the author mean it",
        "does something else",
        "does it matter",
        "is the experiment fair",
    ]
    .iter()
    .enumerate()
    {
        assert!(
            server.asked_of(&format!("vote-0-{seat}"))[0].task().contains(&format!("most thorough there: {question}"))
        );
    }
}

#[test]
fn only_when_a_short_jury_differs_do_the_others_see_a_vote() {
    for (refuting, verdict, tally) in [(&["1"][..], "bugs", "4-1"), (&["1", "4"], "killed", "3-2")] {
        let server = model_with(vec![finding_with(SUBTRACTS, shows_regression())], move |asked| {
            let mut vote = if refuting.iter().any(|seat| asked.call.ends_with(seat)) {
                refuted("is for refunds.")
            } else {
                upheld()
            };
            vote["experiment"] = probe("double(2)", 4);
            vote
        });
        let report = PYTEST.regressed().anthropic(&server).json("hunt", 0);
        assert_eq!(report[verdict][0]["vote"], tally);
        let sees = |seat, words| server.asked_of(&format!("vote-0-{seat}"))[0].task().contains(words);
        assert_eq!([0, 1, 2, 3, 4].map(|seat| sees(seat, "is for refunds.")), [false, false, true, true, true]);
        assert!(sees(2, "cart.double(2)"), "the refutation comes with its experiment");
    }
}

#[test]
fn a_jurors_experiment_makes_an_argued_finding_a_shown_one() {
    let server = model_with(vec![argued()], |_| {
        let mut vote = upheld();
        vote["experiment"] = shows_regression();
        vote
    });
    let report = PYTEST.regressed().anthropic(&server).json("hunt", 0);
    assert_eq!([&report["bugs"][0]["vote"], &report["bugs"][0]["experiment"]["status"]], ["2-0", "regression"]);
}

/// Answers these calls through the relay, resumes the run, and returns what that printed.
fn answer(project: &Project, answers: &[(&str, Value)], status: i32) -> Value {
    for (call, answer) in answers {
        project.pipe(answer.to_string(), &format!("runs answer last {call}")).exits(0);
    }
    project.json("runs resume last", status)
}

#[test]
fn a_duplicates_experiment_is_not_lost_even_after_jurors_who_only_read_have_killed_the_finding() {
    let shown = || ("deep-0", bugs([finding_with(SUBTRACTS, shows_regression())]));
    let project = PYTEST.regressed();
    project.json("hunt --model host", 3);
    answer(&project, &[("rapid-0", bugs([argued()])), shown()], 3);
    let report = answer(&project, &[("vote-0-0", upheld()), ("vote-0-1", upheld())], 0);
    assert_eq!([&report["bugs"][0]["finder"], &report["bugs"][0]["experiment"]["status"]], ["rapid-0", "regression"]);

    project.json("hunt --model host --fresh", 3);
    answer(&project, &[("rapid-0", bugs([argued()]))], 3);
    answer(&project, &[("vote-0-0", refuted("adds.")), ("vote-0-1", refuted("adds."))], 3);
    answer(&project, &[shown()], 3);
    let report = answer(&project, &[("vote-1-0", upheld()), ("vote-1-1", upheld())], 0);
    assert_eq!((each(&report["bugs"], "vote"), &report["killed"]), (vec!["2-0".into()], &json!([])));
}

#[test]
fn a_fault_that_all_upholding_jurors_call_old_is_listed_apart_and_only_proposed() {
    for (agreeing, list, status) in [(2, "pre_existing", 0), (1, "bugs", 1)] {
        let server = model_with(vec![finding_with(SUBTRACTS, probe("double(2)", 5))], move |asked| {
            let mut vote = upheld();
            vote["pre_existing"] = (asked.call.ends_with('0') || agreeing == 2).into();
            vote
        });
        let project = PYTEST.regressed().anthropic(&server);
        let report = project.json("hunt --fail-on low", status);
        assert_eq!(report[list][0]["experiment"]["status"], "both_sides");
        assert!(server.asked_of("vote-0-0")[0].task().contains("--- before: exit 1.\nBUG: 4"));
        let proposed = project.json("backlog review", 0)["items"].as_array().unwrap().len();
        assert_eq!((proposed, project.titles().len()), if status == 0 { (1, 0) } else { (0, 1) });
        project.commit("Say more", &[("notes.txt", "More.")]);
        assert_eq!(each(&project.json("hunt --fail-on low", status)[list], "state"), ["still_open"]);
    }
}

#[test]
fn the_baseline_is_one_call_with_the_same_context_and_tools_and_no_jury() {
    let server = Server::start(|asked| match &*asked.call {
        "baseline-0" => Say::Submit(bugs([
            finding_with(SUBTRACTS, shows_regression()),
            finding(PYTEST.source, 1, "It leaks", "low"),
        ])),
        _ => script::nothing(asked),
    });
    let project = PYTEST.regressed().anthropic(&server);
    let label = json!({"file": PYTEST.source, "lines": [5, 5], "description": "total subtracts"});
    project.write(
        "../cases.jsonl",
        json!({"id": "a", "repo": "my project", "scope": "main...work", "bugs": [label]}).to_string(),
    );
    let scores = project.json("eval ../cases.jsonl --baseline", 0);
    assert_eq!(calls(&server), "baseline-0");
    assert_eq!(
        [&scores["after_jury"]["findings"], &scores["after_jury"]["found"], &scores["shown"]["findings"]],
        [2, 1, 1]
    );
    assert_eq!(project.json("eval ../cases.jsonl", 0)["median_calls_with_bugs"], 2.0);
    let [baseline, analyst] = ["baseline-0", "deep-0"].map(|call| server.asked_of(call).remove(0).body);
    assert!(["model", "tools", "system"].iter().all(|part| baseline[part] == analyst[part]));
    assert_eq!(baseline["messages"][0]["content"][0], analyst["messages"][0]["content"][0]);
}
