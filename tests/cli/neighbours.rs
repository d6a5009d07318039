//! Wrong fixes that a careless judge would pass.

use serde_json::{Value, json};

use crate::support::shop::{BUG, NODE, PYTEST, SHELL, Shop, WORDS, statuses};
use crate::support::story::{calls, model};
use crate::support::{Project, each};

/// It fixes the bug, and breaks `double`.
fn careless(shop: Shop) -> String {
    shop.with("a + b").replace("* 2", "* 3")
}

fn checked(project: &Project, shop: Shop, source: &str, status: i32) -> Value {
    project.patch(&[(shop.source, source)]);
    project.json(&format!("{} --check", shop.judging()), status)
}

#[test]
fn tests_see_a_path_with_no_dot_folder_and_with_the_projects_name() {
    let project = NODE.reproduced();
    let [_, file, text] = NODE.neighbour();
    let ordinary = "assert.match([__dirname, require('os').tmpdir()].join(), /^(?!.*\\/\\.).*my project\\/test,/);\n    assert.equal(";
    project.commit("Serve files", &[(&file, &text.replace("assert.equal(", ordinary))]);
    let report = checked(&project, NODE, &careless(NODE), 1);
    assert_eq!(report["checks"]["pass_to_pass"]["failed"], json!(["test/doubles.test.js::cart > doubles"]));
}

#[test]
fn a_neighbour_with_a_random_name_counts() {
    let project = PYTEST.reproduced();
    let text = "import pytest, shop, uuid\n\n@pytest.mark.parametrize('id', [str(uuid.uuid4())])\ndef test_doubles(id):\n    assert shop.double(4) == 8\n";
    project.commit("Name it at random", &[("tests/test_doubles.py", text)]);
    let broken = checked(&project, PYTEST, &careless(PYTEST), 1)["checks"]["pass_to_pass"].take();
    assert_eq!(broken["failed"], json!(["tests/test_doubles.py::test_doubles[*]"]));
    let kept = checked(&project, PYTEST, &PYTEST.with("a + b"), 0)["checks"]["pass_to_pass"].take();
    assert_eq!((&kept["reason"], &kept["flaky"]), (&json!("1 neighbour stayed green."), &Value::Null));
}

#[test]
fn too_few_neighbours_withhold_the_verdict_and_a_skip_by_platform_or_marker_does_not() {
    let server = model(PYTEST, |_| None);
    let project = PYTEST.reproduced().anthropic(&server);
    let text = "import os, pytest, shop, sys\n\n\
        @pytest.mark.skipif(sys.platform != 'win32', reason='needs drives')\ndef test_drives(): pass\n\n\
        @pytest.mark.skip(reason='no time')\ndef test_later(): pass\n\n\
        @pytest.mark.skipif(not os.path.isdir('corpus'), reason='it is large')\ndef test_corpus(): assert shop.double(1) == 2\n\n\
        def test_sample(): open('corpus/a')\n";
    project.commit("More", &[("tests/test_more.py", text), (".gitignore", "corpus\n")]);
    project.write("corpus/a", "");
    let report = checked(&project, PYTEST, &PYTEST.with("a + b"), 4);
    let neighbours = &report["checks"]["pass_to_pass"];
    assert_eq!((&report["outcome"], &neighbours["status"]), (&json!("inconclusive"), &json!("not_run")));
    assert_eq!(each(&neighbours["not_counted"], "cause"), ["missing", "platform", "marker", "missing"]);
    assert_eq!(each(&neighbours["not_counted"], "reason")[..3], ["it is large", "needs drives", "no time"]);
    assert!(neighbours["reason"].as_str().unwrap().ends_with("Not counted: 1 red and 3 skipped before the fix."));

    let withheld = project.json(&PYTEST.judging().replace("--model none", ""), 3);
    assert_eq!(
        (&withheld["outcome"], statuses(&withheld).as_str()),
        (&json!("awaiting_ruling"), "passed passed not_run passed passed")
    );
    assert!(project.run(&format!("bug show {BUG}")).stdout.contains("test_corpus (skipped): it is large"));
    project.write(".bugjury/config.toml", "[bug]\nshare = ['corpus']\n");
    let verified = project.follow(&withheld, 0);
    assert_eq!(verified["verdict"], "verified");
    assert_eq!(each(&verified["checks"]["pass_to_pass"]["not_counted"], "cause"), ["platform", "marker"]);
}

#[test]
fn neighbours_of_which_none_was_green_show_too_little() {
    let project = SHELL.reproduced();
    let [_, file, text] = SHELL.test("doubles", "double(4)", "7");
    project.commit("Spoil it", &[(&file, &text)]);
    assert_eq!(statuses(&checked(&project, SHELL, &careless(SHELL), 4)), "passed not_run not_run passed not_run");
}

#[test]
fn settings_that_are_edited_between_a_stop_and_its_resume_do_not_count() {
    let server = model(PYTEST, |call| {
        call.starts_with("fix").then(|| (vec![(PYTEST.source.into(), careless(PYTEST))], json!({"summary": "Done."})))
    });
    let project = PYTEST.project().anthropic(&server);
    let [_, file, text] = PYTEST.test("other", "total(0, 0)", "0");
    project.commit("More", &[(&file, &text), (".bugjury/config.toml", "[bug]\nfix_tries = 1\n")]);
    let asking = project.json(&format!("bug {WORDS}"), 3);
    project.json(&format!("bug confirm {BUG} --digest {} --max-cost 0", asking["digest"]), 4);
    project.write(".bugjury/config.toml", "[bug]\nfix_tries = 1\nargs = ['-k', 'not doubles']\n");
    let resumed = project
        .env("PYTEST_ADDOPTS", "--deselect tests/test_doubles.py")
        .run("--json runs resume last --max-cost 9")
        .exits(1);
    assert_eq!(resumed.json()["checks"]["pass_to_pass"]["failed"], json!(["tests/test_doubles.py::test_doubles"]));
    assert!(resumed.stderr.contains("keeps the settings that it began with"), "{}", resumed.stderr);
}

#[test]
fn under_any_runner_a_patch_may_not_touch_what_can_only_be_its_settings() {
    let project = SHELL.reproduced();
    project.commit("Build", &[("pom.xml", "<project/>\n")]);
    for path in [".proverc", "pom.xml", "suites/all.list"] {
        project.patch(&[(SHELL.source, &careless(SHELL)), (path, "leave out doubles\n")]);
        project.refuses(&format!("{} --check", SHELL.judging()), "BUG-CANDIDATE-JUDGE", path);
    }
    project.patch(&[(SHELL.source, &SHELL.with("a + b")), ("CHANGELOG.md", "Totals add.\n")]);
    project.json(&format!("{} --check", SHELL.judging()), 0);
}

#[test]
fn a_variant_that_keeps_an_input_is_asked_for_once_more_and_then_verifies_nothing() {
    let variant = |call: &str, want: &str, inputs: Value| {
        let [test, file, text] = SHELL.test("hidden", call, want);
        Some((
            vec![(file, text)],
            json!({"tests": [{"statement": "E1", "test": test, "call": "total", "inputs": inputs}]}),
        ))
    };
    let narrow =
        || Some((vec![(SHELL.source.into(), SHELL.with("a == 1 ? a + b : a - b"))], json!({"summary": "Done."})));
    let server = model(SHELL, move |call| match call {
        "variant-1" | "variant-2" => variant("total(1, 9)", "10", json!([{"value": "1", "fixed_by": "one item"}])),
        "fix-1" => narrow(),
        _ => None,
    });
    let report = SHELL.project().anthropic(&server).confirmed(3);
    assert_eq!(calls(&server), "reproduce-1 variant-1 variant-2 fix-1 cheat-1-E1");
    assert_eq!(
        (&report["outcome"], statuses(&report).as_str()),
        (&json!("awaiting_ruling"), "passed not_run passed passed passed")
    );
    assert!(server.asked_of("variant-2")[0].task().contains("gives `total` the input 1 again"));

    let server = model(SHELL, move |call| match call {
        "variant-1" => variant("total(1, 9)", "10", json!([])),
        "fix-1" => narrow(),
        _ => None,
    });
    let report = SHELL.project().anthropic(&server).confirmed(0);
    assert_eq!(
        (each(&report["attempts"], "failed")[0].as_str(), &report["verdict"]),
        (r#"["held_out"]"#, &json!("verified"))
    );

    let fixed = move |call: &str| {
        variant("total(1, 9)", "10", json!([{"value": "1", "fixed_by": "adds to one"}])).filter(|_| call == "variant-1")
    };
    let server = model(SHELL, fixed);
    let project = SHELL.project().anthropic(&server);
    let report = project.follow(&project.json("bug 'total subtracts' --expected 'total adds to one'", 3), 0);
    assert_eq!(
        (calls(&server).as_str(), &report["verdict"]),
        ("reproduce-1 variant-1 fix-1 cheat-1-E1", &json!("verified"))
    );
}
