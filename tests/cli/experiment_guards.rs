//! An experiment that misbehaves gains nothing, and hides no finding. A crash in the middle of one loses nothing.

use serde_json::{Value, json};

use crate::support::experiment::{
    SUBTRACTS, finding_with, model_showing, model_with, python, refuted, shows_regression, upheld,
};
use crate::support::shop::{PYTEST, files_under};
use crate::support::{Project, Ran, each, until};

/// Returns the experiment of a finding that all jurors uphold, and checks that it earned no short jury.
#[track_caller]
fn gains_nothing(project: Project, experiment: Value) -> Value {
    let server = model_showing(experiment);
    let mut report = project.anthropic(&server).json("hunt", 0);
    let bug = &mut report["bugs"][0];
    assert_eq!([&bug["title"], &bug["experiment"]["status"], &bug["vote"]], [SUBTRACTS, "not_shown", "4-0"], "{bug:#}");
    assert!(server.asked_of("vote-0-0")[0].task().contains("It does not show the fault."));
    bug["experiment"].take()
}

#[track_caller]
fn assert_note(run: &Value, words: &str) {
    assert!(run["note"].as_str().unwrap().contains(words), "{run:#}");
}

#[test]
fn what_a_model_says_its_script_printed_counts_for_nothing() {
    let mut lie = python("print(cart.double(2))");
    lie["status"] = "regression".into();
    lie["head"] = json!({"exit": 1, "output": "BUG: made up", "ending": "bug"});
    assert_eq!(gains_nothing(PYTEST.regressed(), lie)["head"]["output"], "4");
}

#[test]
fn a_bug_line_needs_a_failing_exit_and_a_failing_exit_needs_a_bug_line() {
    let says_only = gains_nothing(PYTEST.regressed(), python("print('BUG: x' if cart.total(1, 2) != 3 else 3)"));
    assert_note(&says_only["head"], "exited with 0");
    let fails_only = gains_nothing(PYTEST.regressed(), python("assert cart.total(1, 2) == 3"));
    assert_note(&fails_only["head"], "no `BUG:` line");
}

#[test]
fn the_text_of_a_bug_line_decides_no_status() {
    let server = model_showing(python("print(\"BUG: NameError: name 'triple' is not defined\"); sys.exit(1)"));
    let report = PYTEST.regressed().anthropic(&server).json("hunt", 0);
    assert_eq!(report["bugs"][0]["experiment"]["status"], "both_sides");
    assert_eq!(report["pre_existing"], json!([]), "no script alone makes a fault an old one");
}

#[test]
fn a_missing_dependency_neither_makes_a_bug_nor_hides_one() {
    let at_head = gains_nothing(PYTEST.regressed(), python("import not_installed"));
    assert_eq!(at_head["head"]["ending"], "broke");
    let body = "if cart.total(1, 2) == 3:\n    import not_installed\nprint('BUG: x'); sys.exit(1)";
    assert_eq!(gains_nothing(PYTEST.regressed(), python(body))["base"]["ending"], "broke");
}

#[test]
fn a_script_that_cannot_start_or_is_refused_leaves_its_finding_to_the_full_jury() {
    let unknown = gains_nothing(PYTEST.regressed(), json!({"command": "no-such-program"}));
    assert_note(&unknown["head"], "127");
    let replaces =
        json!({"files": {PYTEST.source: "print('BUG: x'); exit(1)"}, "command": format!("python3 {}", PYTEST.source)});
    assert_note(&gains_nothing(PYTEST.regressed(), replaces)["head"], "would replace");
    assert_note(&gains_nothing(PYTEST.regressed(), json!({"files": 3}))["head"], "is refused");
}

#[test]
fn a_script_that_hangs_is_stopped_with_all_that_it_started() {
    let project = PYTEST.regressed();
    project.write("../home/.config/bugjury/config.toml", "[bug]\ntest_timeout = 2");
    let body = "if cart.total(1, 2) != 3:\n    print('BUG: x'); os.fork(); time.sleep(999)";
    let result = gains_nothing(project, python(body));
    assert_note(&result["head"], "time limit of 2s");
}

#[test]
fn a_flood_is_stopped_and_little_of_it_is_kept() {
    let body = "while cart.total(1, 2) != 3:\n    print('BUG: ' + 'word ' * 20000)";
    let result = gains_nothing(PYTEST.regressed(), python(body));
    assert_note(&result["head"], "MiB of output");
    assert!(result.to_string().len() < 30_000);
}

#[test]
fn a_script_that_edits_the_code_broke_even_if_it_puts_it_back_and_the_next_starts_clean() {
    let edits = "text = open(cart.__file__).read()\nopen(cart.__file__, 'w').write('')\nopen('left', 'w')\n";
    let puts_back = format!(
        "{edits}open(cart.__file__, 'w').write(text)\nif cart.total(1, 2) != 3:\n    print('BUG: x'); sys.exit(1)"
    );
    assert_note(&gains_nothing(PYTEST.regressed(), python(&puts_back))["head"], "It changed `src/shop/cart.py`");

    let project = PYTEST.regressed();
    project.json("hunt --model host", 3);
    let run = |body| project.pipe(python(body).to_string(), "runs experiment last deep-0 --json").exits(0).json();
    run(edits);
    assert_eq!(run("print(cart.total(1, 2), os.path.exists('left'))")["head"]["output"], "-1 False");
}

#[test]
fn what_a_script_adds_is_gone_for_the_next_and_so_is_the_script() {
    let project = PYTEST.regressed();
    project.json("hunt --model host", 3);
    let run = |script: Value| project.pipe(script.to_string(), "runs experiment last deep-0 --json").exits(0).json();
    let looks = json!({"command": format!("ls -d probes src/left 2>/dev/null; grep -c appended {}", PYTEST.source)});
    let leaves = json!({
        "files": {"probes/one/run.sh": "mkdir src/left; touch src/left/file probes/left"},
        "append": {PYTEST.source: "# appended"},
        "command": "sh probes/one/run.sh",
    });
    assert_eq!(run(leaves)["head"]["exit"], 0);
    let seen = run(looks);
    assert_eq!([&seen["base"]["output"], &seen["head"]["output"]], ["0", "0"]);
}

#[test]
fn a_script_sees_the_listed_entries_of_etc_in_one_mount_and_cannot_change_them() {
    let project = PYTEST.regressed();
    project.json("hunt --model host", 3);
    let command = "ls -d /etc/shadow /etc/sudoers 2>/dev/null; echo x 2>/dev/null >>/etc/group && echo written; \
                   cut -d ' ' -f 5 /proc/self/mountinfo | grep ^/etc; wc -c </etc/group";
    let seen =
        project.pipe(json!({"command": command}).to_string(), "runs experiment last deep-0 --json").exits(0).json();
    let size = std::fs::read("/etc/group").unwrap().len();
    assert_eq!([&seen["base"]["output"], &seen["head"]["output"]], [&json!(format!("/etc\n{size}")); 2]);
}

#[test]
fn a_script_can_reach_no_secret_and_one_in_the_source_is_masked() {
    const IN_ENV_FILE: &str = "correct-horse-battery";
    let token = format!("ghp_{}", "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF1hJ3");
    let project = PYTEST.regressed().env("DATABASE_PASSWORD", "from-the-shell");
    project.commit("Add settings", &[(".env", &format!("DB_PASSWORD={IN_ENV_FILE}\n")), ("keys.txt", &token)]);
    project.write("../home/notes.txt", "in-the-home-folder");
    let command =
        format!("cat .env keys.txt '{}/notes.txt'; rev .env; env; echo; echo BUG: x; exit 1", project.home.display());
    let server = model_showing(json!({"command": command}));
    let project = project.anthropic(&server);
    let printed = project.run("hunt --json").exits(0).stdout;
    assert!(printed.contains("[masked secret"), "{printed}");

    let stored = [".git/bugjury", ".bugjury"].into_iter().flat_map(|folder| files_under(&project.root.join(folder)));
    let mut seen: Vec<_> = stored.map(|(_, bytes)| String::from_utf8_lossy(&bytes).into_owned()).collect();
    seen.extend(server.asked().iter().map(|asked| asked.body.to_string()).chain([printed]));
    let reversed: String = IN_ENV_FILE.chars().rev().collect();
    for secret in [IN_ENV_FILE, &reversed, &token, "from-the-shell", "in-the-home-folder", crate::support::KEY] {
        assert!(seen.iter().all(|text| !text.contains(secret)), "{secret}");
    }
}

#[test]
fn output_stays_text_in_every_format() {
    let body =
        "if cart.total(1, 2) != 3:\n    print('BUG: \\x07 <img src=x> ``` \\u202e\\n```\\n# Heading'); sys.exit(1)";
    let server = model_showing(python(body));
    let project = PYTEST.regressed().anthropic(&server);
    project.json("hunt", 0);
    for format in ["terminal", "markdown", "html", "sarif", "rdjson"] {
        let shown = project.run(&format!("runs replay last --format {format}")).exits(0).stdout;
        assert!(shown.contains("BUG: ") && !shown.contains(['\x07', '\u{202e}']), "{format}");
        assert!(format != "html" || !shown.contains("<img"));
    }
    project.run(&format!("check {}", project.json("backlog list", 0)["items"][0]["id"])).exits(1);
}

#[test]
fn a_script_that_only_reads_the_source_is_shown_to_jurors_who_can_kill_it() {
    let greps = json!({"command": format!("if grep -q 'a - b' {}; then echo BUG: x; exit 1; fi", PYTEST.source)});
    let server = model_with(vec![finding_with(SUBTRACTS, greps)], |asked| {
        let task = asked.task();
        assert!(task.contains("grep -q") && task.contains("exercises the project's code"), "{task}");
        refuted("is never run.")
    });
    let report = PYTEST.regressed().anthropic(&server).json("hunt", 0);
    assert_eq!((each(&report["killed"], "vote"), &report["bugs"]), (vec!["0-2".into()], &json!([])));
}

#[test]
fn killed_in_the_middle_of_experiments_a_hunt_resumes_and_a_replay_runs_nothing() {
    let slow = python(
        "open('../../tmp/started', 'w')\ntime.sleep(1)\ngot = cart.total(1, 2)\nprint(got if got == 3 else 'BUG: x')\nsys.exit(got != 3)",
    );
    let findings = vec![
        finding_with(SUBTRACTS, slow.clone()),
        finding_with("A cart leaks", slow),
        finding_with("It races", shows_regression()),
    ];
    let server = model_with(findings, |_| upheld());
    let project = PYTEST.regressed().anthropic(&server);
    let scratch = project.root.parent().unwrap().to_owned();
    let marks = || files_under(&scratch.join("tmp")).into_iter().filter(|(path, _)| path.ends_with("started"));
    let mut line = "hunt";
    for _ in 0..2 {
        let mut child = project.spawn(line);
        until(|| marks().count() > 0);
        child.kill().unwrap();
        assert_eq!(Ran::of(child).status, None);
        until(|| project.processes() == 0);
        marks().for_each(|(path, _)| std::fs::remove_file(path).unwrap());
        line = "runs resume last";
    }
    let report = project.json(line, 0);
    let statuses: Vec<_> = report["bugs"].as_array().unwrap().iter().map(|bug| &bug["experiment"]["status"]).collect();
    assert_eq!(statuses, ["regression"; 3]);
    assert_eq!(server.asked_of("deep-0").len(), 1);

    let asked = server.count();
    let project = project.with_only(&["git"]);
    assert_eq!((project.json("runs replay last", 0), server.count()), (report, asked));
}
