//! What the sandbox denied, or set-up lacked, is never held against a fix. A crash and a slow run are told plainly.

use crate::support::judging::Judged;
use crate::support::shop::{PYTEST, SHELL, Shop, WORDS, statuses, writes};
use crate::support::{Project, Ran, Server};

/// The fixed code listens on loopback before it answers.
const LISTENS: &str = "__import__('socket').create_server(('127.0.0.1', 0)).close() or a + b";

#[cfg(target_os = "linux")]
#[test]
fn a_socket_that_landlock_denies_costs_no_try_and_the_same_fix_passes_under_bubblewrap() {
    let project = PYTEST.reproduced().without_bubblewrap();
    project.patch(&[(PYTEST.source, &PYTEST.with(LISTENS))]);
    project.refuses(&format!("{} --check", PYTEST.judging()), "BUG-SETUP", "Install bubblewrap");
    assert_eq!(project.run(&format!("--json {}", PYTEST.judging())).json()["error"]["code"], "BUG-SETUP");

    std::fs::remove_file(project.home.join("denied/bwrap")).unwrap();
    let report = project.json("bug run --task total-subtracts --model none", 3);
    assert_eq!(statuses(&report), "passed not_run passed passed not_run", "{report}");
    assert_eq!(report["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_package_is_the_fixs_own_mistake_only_if_it_uses_it_without_declaring_it() {
    let project = PYTEST.reproduced();
    let check = format!("{} --check", PYTEST.judging());
    let fixed = PYTEST.with("__import__('summing').add(a, b)");
    project.patch(&[(PYTEST.source, &fixed)]);
    assert_eq!(project.json(&check, 1)["outcome"], "failed");
    project.patch(&[(PYTEST.source, &fixed), ("requirements.txt", "summing\n")]);
    project.refuses(&check, "BUG-SETUP", "The tests need summing");
}

#[test]
fn a_neighbour_that_is_denied_something_hides_no_real_failure() {
    let project = PYTEST.reproduced();
    let [_, file, text] = PYTEST.test("zero", "total(0, 0)", "0");
    project.commit("Test more", &[(&file, &text)]);
    let check = format!("{} --check", PYTEST.judging());
    let writing = PYTEST.with("a + b").replace("a * 2", "open('/usr/lib/counted', 'w') and a * 2");
    project.patch(&[(PYTEST.source, &writing)]);
    project.refuses(&check, "BUG-SETUP", "Read-only file system");
    project.patch(&[(PYTEST.source, &writing.replace("a + b", "a + b or 1"))]);
    assert_eq!(project.json(&check, 1)["checks"]["pass_to_pass"]["failed"][0], "tests/test_zero.py::test_zero");
}

#[test]
fn a_crash_is_red_only_if_the_projects_own_code_raises_the_same_each_time() {
    let judged = Judged::of(&PYTEST);
    let project = &judged.project;
    let naming = format!("bug {WORDS} --test '{}' --crashes --model none", PYTEST.reproduction()[0]);
    let counted = "open(os.environ['XDG_CACHE_HOME'] + '-runs', 'a+')";
    let alternating = format!("[][0] if {counted}.write('x') and {counted}.tell() % 2 else 1 / 0");
    for (body, words) in [("__import__('shop.gone')", "does not apply"), (&alternating, "flaky")] {
        judged.commit(&[(PYTEST.source, &PYTEST.with(body))]);
        project.refuses(&naming, "BUG-TEST-NOT-RED", words);
    }
    let [own, file, text] = PYTEST.test("own", "double(1 / 0)", "0");
    project.write(&file, text);
    project.refuses(
        &format!("bug {WORDS} --test {own} --crashes --model none"),
        "BUG-TEST-NOT-RED",
        "ZeroDivisionError",
    );
}

#[test]
fn a_crash_is_verified_with_variants_that_assert_and_its_commit_passes_an_audit() {
    let code = PYTEST.with("1 / 0").leak();
    let shop = Shop { code, ..PYTEST };
    let server = Server::start(move |asked| {
        let (mut files, answer) = PYTEST.work(&asked.call);
        for (_, text) in &mut files {
            *text = text.replace("else a - b", "else 1 / 0").replace(
                "    assert shop.",
                "    try:\n        shop.total(7654321, 1)\n    except ZeroDivisionError:\n        pytest.fail('It crashed.')\n    assert shop.",
            );
        }
        writes(asked, (files, answer))
    });
    let project = shop.reproduced().anthropic(&server);
    let report = project.json(&format!("bug {WORDS} --test '{}' --crashes", shop.reproduction()[0]), 0);
    assert_eq!(report["verdict"], "verified", "{report}");
    assert_eq!(report["reproductions"][0]["crash"], "ZeroDivisionError in src/shop/cart.py");
    project.run("attest verify --branch bugjury/total-subtracts --rerun").exits(0);
}

#[test]
fn a_slow_run_says_what_is_running_how_many_tests_are_done_and_for_how_long() {
    let project = SHELL.reproduced();
    let [_, file, _] = SHELL.reproduction();
    project.write(file, "echo 1..1; echo ok 1 - adds; sleep 12");
    let line = format!("bug {WORDS} --test t/adds.t::adds --model none");
    let plain = project.spawn(&line);
    let events = SHELL.reproduced();
    events.write("t/adds.t", "echo 1..1; echo ok 1 - adds; sleep 4");
    assert!(events.run(&format!("--events {line}")).stdout.contains(r#""event":"tests_running""#));
    let shown = Ran::of(plain).stderr;
    assert!(shown.contains("Running t/adds.t::adds with [bug] test: 1 done, 1"), "{shown}");
}

#[test]
fn doctor_runs_a_real_test_and_says_what_to_do_if_it_cannot() {
    let project = PYTEST.project();
    let tests = project.json("doctor --model host", 0)["tests"].take();
    assert_eq!((&tests["runner"], &tests["test"]), (&"pytest".into(), &"tests/test_doubles.py::test_doubles".into()));
    assert!(tests["environment"].as_str().unwrap().ends_with("tools/python/bin/python3"), "{tests}");

    project.commit("Need a package", &[("src/shop/__init__.py", "import summing\n")]);
    for command in ["doctor", "init --agent claude"] {
        let shown = project
            .run(&format!("{command} --model host"))
            .exits(1)
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(shown.contains("could be run with pytest and /") && shown.contains("need summing"), "{shown}");
    }
    project.run("doctor --model host --no-tests").exits(0);

    let unknown = Project::empty().with_tools();
    unknown.commit("Start", &[("t/cart.t", "")]);
    assert!(unknown.run("doctor --model host").exits(1).stdout.contains("No runner is known for t/cart.t"));
}
