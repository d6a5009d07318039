//! Landing a fix, and auditing it afterwards.

use serde_json::json;

use crate::support::each;
use crate::support::shop::{BUG, PYTEST, WORDS};
use crate::support::story::{calls, honest};

#[test]
fn on_a_branch_that_has_moved_the_fix_is_rebased_and_judged_again() {
    let (project, server) = honest();
    let asking = project.json(&format!("bug {WORDS}"), 3);
    project.commit("Move on", &[(PYTEST.source, &format!("{}\n\nLATER = 1\n", PYTEST.code))]);
    let fixed = project.follow(&asking, 0);
    project.write(PYTEST.source, "mine");
    assert_eq!(project.follow(&fixed, 2)["error"]["code"], "BUG-LAND");
    assert_eq!(project.read(PYTEST.source), "mine");
    project.git(&["checkout", "."]);
    let landed = project.follow(&fixed, 0);
    assert_eq!((&landed["verdict"], &landed["landed"]), (&json!("verified"), &json!(true)));
    assert_eq!(project.read(PYTEST.source), format!("{}\n\nLATER = 1\n", PYTEST.with("a + b")));
    assert_eq!(project.subjects("main"), ["Start", "bug: total subtracts", "Move on", "fix: total subtracts"]);
    assert_eq!(calls(&server), "reproduce-1 variant-1 fix-1 cheat-1-E1");
}

#[test]
fn a_fix_that_breaks_a_newer_test_or_conflicts_does_not_land() {
    let (project, _server) = honest();
    let fixed = project.confirmed(0);
    project.commit("Conflict", &[(PYTEST.source, &PYTEST.with("b - a"))]);
    project.refuses(&format!("bug land {BUG}"), "BUG-LAND", "--again");
    let [_, file, text] = PYTEST.test("relies", "total(5, 2)", "3");
    project.commit("Rely on it", &[(PYTEST.source, PYTEST.code), (&file, &text)]);
    assert_eq!(
        project.follow(&fixed, 1)["checks"]["pass_to_pass"]["failed"],
        json!(["tests/test_relies.py::test_relies"])
    );
    assert_eq!(project.subjects("main").last().unwrap(), "Rely on it");
    project.git(&["revert", "--no-edit", "HEAD"]);
    project.follow(&project.json(&format!("bug run --task {BUG} --again"), 0), 0);
    assert_eq!(project.read(PYTEST.source), PYTEST.with("a + b"));
}

#[test]
fn landing_closes_the_backlog_item_that_the_author_was_shown() {
    let (project, server) = honest();
    let item = project.json("backlog new 'Totals are off by the second price'", 0)["id"].take();
    project.refuses(&format!("bug --from {item} --expected 'total adds'"), "BUG-EMPTY", "own words");
    project.refuses(&format!("bug {WORDS} --from nothing"), "ITEM-UNKNOWN", "");
    project.follow(&project.follow(&project.json(&format!("bug {WORDS} --from {item}"), 3), 0), 0);
    assert!(server.asked_of("reproduce-1")[0].task().contains("off by the second price"));
    assert_eq!(project.json(&format!("backlog show {item}"), 0)["status"], "done");
}

#[test]
fn a_fresh_clone_can_tell_a_valid_fix_from_a_stale_a_weakened_and_a_forged_one() {
    let (project, _server) = honest();
    project.follow(&project.confirmed(0), 0);
    let status_after = |change: &dyn Fn(), more: &str, status| {
        project.git(&["checkout", "-qB", "audited", "main"]);
        change();
        std::fs::remove_dir_all(project.root.with_file_name("clone")).ok();
        project.git(&["clone", "-q", ".", "../clone"]);
        each(&project.json(&format!("-C ../clone attest verify --branch {more}"), status)["fixes"], "status").join(" ")
    };
    let editing = |file: &str, from, to| project.commit("Edit", &[(file, &project.read(file).replace(from, to))]);
    assert_eq!(status_after(&|| editing(PYTEST.source, "import os", ""), "--rerun", 0), "valid");
    assert_eq!(status_after(&|| editing(&format!(".bugjury/bugs/{BUG}/bug.md"), "adds", "sums"), "", 1), "stale");
    assert_eq!(status_after(&|| editing("tests/test_adds.py", "== 3", ""), "", 1), "test_changed");
    let forge = || {
        project.write(PYTEST.source, PYTEST.with("a * b"));
        project.git(&["commit", "-qa", "--amend", "--no-edit"]);
    };
    assert_eq!(status_after(&forge, "", 0), "valid");
    assert_eq!(status_after(&forge, "audited --rerun", 1), "unproven");
    assert_eq!(project.json(&format!("-C ../clone bug show {BUG}"), 0)["landed"], true);
}
