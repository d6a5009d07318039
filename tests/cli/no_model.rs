//! A hunt with no model runs the project's own tests on both sides of the change.

use serde_json::json;

use crate::support::shop::{CARGO, GO, JEST, NODE, PYTEST, Shop};
use crate::support::{Project, Ran, each};

#[track_caller]
fn check_a_broken_test(shop: Shop) {
    let project = shop.regressed();
    let [test, file, _] = shop.reproduction();
    let report = project.json("hunt --model none --fail-on high", 1);
    let bug = &report["bugs"][0];
    assert_eq!(
        [&bug["file"], &bug["severity"], &bug["vote"], &bug["experiment"]["status"]],
        [&*file, "high", "0-0", "regression"]
    );
    assert_eq!((&bug["experiment"]["test"], &report["stats"]["agent_calls"]), (&json!(test), &json!(0)));
    assert!(!bug["experiment"]["head"]["output"].as_str().unwrap().is_empty());

    let check = format!("check {}", bug["id"]);
    project.run(&check).exits(1);
    project.write(shop.source, shop.with("a + b"));
    project.run(&check).exits(0);
}

#[test]
fn a_test_that_the_change_left_alone_and_broke_is_a_regression_in_each_ecosystem() {
    [PYTEST, CARGO, GO, NODE, JEST].into_iter().for_each(check_a_broken_test);
}

#[test]
fn a_test_that_the_change_rewrote_skipped_or_deleted_is_listed_and_not_filed() {
    let [test, file, text] = PYTEST.reproduction();
    for (new, is_deleted) in [
        (text.replace("== 3", "== -1"), false),
        (text.replace(PYTEST.skip[0], PYTEST.skip[1]), false),
        (String::new(), true),
    ] {
        let project = PYTEST.regressed();
        project.commit("Make it pass", &[(&file, &new)]);
        let report = project.json("hunt --model none --fail-on low", 4);
        assert_eq!((each(&report["changed_tests"], "test"), &report["bugs"]), (vec![test.clone()], &json!([])));
        assert_eq!(report["changed_tests"][0]["is_deleted"], is_deleted);
        assert!(project.titles().is_empty());
    }
}

#[test]
fn a_rewritten_inline_test_is_run_as_it_was() {
    let code = |body, want| {
        format!(
            "{}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn adds() {{\n        assert_eq!(super::total(1, 2), {want});\n    }}\n}}\n",
            CARGO.with(body)
        )
    };
    let before = [(CARGO.source, &*code("a + b", 3)), CARGO.others[0]];
    let project =
        Project::with_change(&before, &[(CARGO.source, &code("a - b", -1))]).with_tools().with_default_method();
    assert_eq!(each(&project.json("hunt --model none", 4)["changed_tests"], "test"), ["src/lib.rs::tests::adds"]);
}

#[test]
fn a_change_that_breaks_no_test_never_reads_as_clean() {
    let project = PYTEST.regressed();
    project.commit("Fix", &[(PYTEST.source, &PYTEST.with("b + a"))]);
    let shown = project.run("hunt --model none").exits(4).stdout;
    assert!(
        shown.starts_with("INCOMPLETE") && shown.contains("Of 1 test") && shown.contains("No model has read"),
        "{shown}"
    );
}

#[test]
fn with_no_model_set_up_the_tests_are_run_except_in_ci() {
    let project = PYTEST.regressed();
    let report = project.json("hunt", 4);
    assert_eq!(report["bugs"][0]["vote"], "0-0");
    assert!(report["incomplete_because"][0].as_str().unwrap().contains("ANTHROPIC_API_KEY"));
    assert_eq!(project.json("runs replay last", 4), report);
    let unsafe_here = project.without_bubblewrap();
    assert!(unsafe_here.run("hunt").exits(4).stdout.contains("No code was run."));
    unsafe_here.env("CI", "true").refuses("hunt", "NO-MODEL", "ANTHROPIC_API_KEY");
}

#[test]
fn the_readmes_first_command_shows_a_regression_with_no_key_and_no_bubblewrap() {
    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/README.md")).unwrap();
    let line = readme.split("```sh\n").nth(1).unwrap().lines().next().unwrap().replace("cargo run --", "\"$0\"");
    let project = Project::empty().with_tools().with_default_method().without_bubblewrap();
    let mut shell = project.command("sh");
    shell.args(["-c", &line, env!("CARGO_BIN_EXE_bugjury")]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let shown = Ran::of(shell.spawn().unwrap()).exits(4).stdout;
    assert!(
        shown.contains("HIGH The test tests::shipping_is_free_from_fifty_euros now fails")
            && shown.contains("before  The test passes."),
        "{shown}"
    );
}
