//! `hunt --suggest`: a small fix is offered only once it has been run.

use serde_json::{Value, json};

use crate::support::experiment::{SUBTRACTS, finding_with, shows_regression, upheld};
use crate::support::pull::{ForgeKind, Pull};
use crate::support::script::bugs;
use crate::support::shop::PYTEST;
use crate::support::{Project, Say, Server};

/// A change that makes `total` subtract. The neighbour needs `total(0, 0)` to be 0.
fn project() -> Project {
    let [_, file, text] = PYTEST.test("zero", "total(0, 0)", "0");
    let right = PYTEST.with("a + b");
    let before = [&[(PYTEST.source, &*right), (&file, &text)], PYTEST.others].concat();
    Project::with_change(&before, &[(PYTEST.source, PYTEST.code)]).with_tools().with_default_method()
}

/// It shows the bug, and gives these answers in turn when it is asked for a fix.
pub fn model_suggesting(answers: [Value; 2]) -> Server {
    Server::start(move |asked| {
        Say::Submit(match &*asked.call {
            "deep-0" => bugs([finding_with(SUBTRACTS, shows_regression())]),
            "suggest-1-1" => answers[0].clone(),
            "suggest-1-2" => answers[1].clone(),
            "rules" => json!({"rules": []}),
            call if call.starts_with("vote") => upheld(),
            _ => bugs([]),
        })
    })
}

pub fn returning(value: &str) -> Value {
    json!({"first_line": 4, "last_line": 5, "replacement": format!("def total(a, b):\n    return {value}")})
}

#[test]
fn a_fix_that_breaks_a_neighbour_is_sent_back_and_the_one_offered_is_the_one_that_ran() {
    let server = model_suggesting([returning("3"), returning("a + b")]);
    let project = project().anthropic(&server);
    let suggestion = project.json("hunt --suggest", 0)["bugs"][0]["suggestion"].take();
    assert!(server.asked_of("suggest-1-2")[0].task().contains("test_zero"));
    assert_eq!(
        [&suggestion["first_line"], &suggestion["last_line"], &suggestion["replacement"]],
        [&json!(5), &json!(5), &json!("    return a + b\n")]
    );
    assert_eq!(suggestion["tree"], project.git(&["rev-parse", "main^{tree}"]));
    let shown = project.run("runs replay last").exits(0).stdout;
    assert!(
        shown.contains("+     return a + b")
            && shown.contains("(1 test)")
            && !shown.to_lowercase().contains("verified"),
        "{shown}"
    );

    // It was judged on one commit, and says nothing of the next.
    project.commit("Push", &[("notes.txt", "More.\n")]);
    let bug = project.json("hunt", 0)["bugs"][0].take();
    assert_eq!((&bug["state"], &bug["suggestion"]), (&json!("still_open"), &Value::Null));
}

#[test]
fn a_fix_that_leaves_the_bug_or_lies_outside_the_diff_is_not_offered() {
    let outside = json!({"first_line": 9, "last_line": 9, "replacement": "    return a + a\n"});
    let server = model_suggesting([outside, returning("b - a")]);
    let project = project().anthropic(&server);
    let ran = project.run("hunt --suggest --json").exits(0);
    assert!(server.asked_of("suggest-1-2")[0].task().contains("Line 9 is more than three lines away"));
    assert!(ran.stderr.contains("The script does not pass with it: BUG: 1"), "{}", ran.stderr);
    assert_eq!(ran.json()["bugs"][0]["suggestion"], Value::Null);
    assert!(project.run("hunt --suggest --read-only").exits(0).stderr.contains("No fix will be suggested"));
}

#[test]
fn on_either_forge_one_click_gives_exactly_the_tree_that_was_judged_and_a_dismissal_is_a_reason_for_rules() {
    for kind in ForgeKind::ALL {
        let server = model_suggesting([returning("b + a"), Value::Null]);
        let pull = Pull::on(kind, project().anthropic(&server));
        let project = &pull.project;
        let (report, mut forge) = pull.post("--suggest", 0);
        let [comment] = <[Value; 1]>::try_from(forge.inline()).unwrap();
        let body = comment["body"].as_str().unwrap();
        let id = report["bugs"][0]["id"].as_str().unwrap();
        assert!(body.contains("the experiment passed twice") && body.contains(&format!("Finding {id}.")), "{body}");
        assert!(!body.to_lowercase().contains("verified"), "{body}");
        project.write(PYTEST.source, forge.apply_suggestion(&comment, &project.read(PYTEST.source)).unwrap());
        project.git(&["add", "-A"]);
        assert_eq!(report["bugs"][0]["suggestion"]["tree"], project.git(&["write-tree"]));

        forge.say("maintainer", Some(&comment), "/bugjury dismiss It is a refund.");
        drop(forge);
        let (_, forge) = pull.post("--suggest", 0);
        assert_eq!(forge.apply_suggestion(&forge.inline()[0], PYTEST.code), None);
        assert_eq!(project.json("-C ../clone rules suggest", 0)["reasons"], 1);
        assert!(server.asked_of("rules")[0].task().contains("It is a refund."));
    }
}
