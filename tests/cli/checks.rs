//! An experiment outlives its hunt: `check` runs it on the working tree, and a later hunt runs it again.

use serde_json::json;

use crate::support::experiment::{SUBTRACTS, finding_with, model_showing, model_with, shows_regression, upheld};
use crate::support::guide::Guide;
use crate::support::shop::{PYTEST, files_under};
use crate::support::{Project, Server, each};

/// Returns a project whose bug has been found and filed, with the bug's id.
fn hunted() -> (Project, String) {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    let id = each(&project.json("hunt", 0)["bugs"], "id").remove(0);
    (project, id)
}

fn finding_nothing() -> Server {
    model_with(Vec::new(), |_| upheld())
}

#[test]
fn check_tells_a_bug_that_is_there_from_one_that_is_gone_and_from_a_script_that_broke() {
    let (project, id) = hunted();
    assert!(project.run(&format!("check {id}")).exits(1).stdout.contains("now     BUG: -1"));
    project.write(PYTEST.source, PYTEST.with("a + b"));
    assert_eq!(project.json(&format!("check {id}"), 0)["verdict"], "gone");
    project.write(PYTEST.source, PYTEST.with("a +"));
    assert!(project.run(&format!("check {id}")).exits(4).stdout.contains("SyntaxError"));
    project.refuses("check nothing", "ITEM-UNKNOWN", "nothing");
    let plain = project.json("backlog new 'By hand'", 0)["id"].take();
    project.refuses(&format!("check {plain}"), "EXPERIMENT-MISSING", "bug --from");
}

#[test]
fn check_needs_only_the_item_or_only_the_journal() {
    let (project, id) = hunted();
    project.commit("File it", &[]);
    project.git(&["-c", "core.autocrlf=true", "clone", "-q", "-c", "core.autocrlf=true", ".", "../clone"]);
    let item = project.json("backlog list", 0)["items"][0]["id"].take();
    project.run(&format!("-C ../clone check {item}")).exits(1);
    std::fs::remove_dir_all(project.root.join(".bugjury")).unwrap();
    project.run(&format!("check {id}")).exits(1);
}

#[test]
fn a_later_hunt_asks_no_jury_about_a_bug_whose_experiment_still_fails_or_now_passes() {
    let (project, id) = hunted();
    // The experiment must come from the journal, whatever the item says.
    for (path, bytes) in files_under(&project.root.join(".bugjury/backlog/items")) {
        project.write(path, String::from_utf8(bytes).unwrap().replace("python3 probe.py", "true"));
    }
    let server = finding_nothing();
    let project = project.anthropic(&server);
    project.commit("Break it in another way", &[(PYTEST.source, &PYTEST.with("a * b"))]);
    let still = &project.json("hunt --fail-on high", 1)["bugs"][0];
    assert_eq!([&still["id"], &still["state"], &still["experiment"]["head"]["output"]], [&*id, "still_open", "BUG: 2"]);

    project.commit("Fix it", &[(PYTEST.source, &PYTEST.with("b + a"))]);
    let report = project.json("hunt --fail-on high", 0);
    assert_eq!((each(&report["gone"], "id"), &report["killed"]), (vec![id], &json!([])));
    assert!(project.titles().is_empty() && server.asked().iter().all(|asked| !asked.call.starts_with("vote")));
}

#[test]
fn an_experiment_that_a_push_broke_sends_its_bug_to_a_jury() {
    let (project, _) = hunted();
    let server = finding_nothing();
    let project = project.anthropic(&server);
    project.commit("Take a list", &[(PYTEST.source, &PYTEST.code.replace("total(a, b)", "total(a, b, c)"))]);
    assert_eq!(each(&project.json("hunt", 0)["bugs"], "vote"), ["4-0"]);
    assert!(server.asked_of("vote-0-0")[0].task().contains("TypeError"));
}

#[test]
fn the_manuals_examples_hunt_and_check() {
    let server = model_with(vec![finding_with(SUBTRACTS, shows_regression())], |_| upheld());
    let project = PYTEST.regressed().anthropic(&server);
    let mut guide = Guide::of("experiments", &project);
    guide.step(0, "after   BUG: -1");
    guide.fill("ID", &each(&project.json("runs replay last", 0)["bugs"], "id")[0]);
    guide.step(1, "STILL THERE");
    guide.step(4, "now fails");
}
