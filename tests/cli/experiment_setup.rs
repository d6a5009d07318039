//! When a hunt runs code, what it fetches for that, and what happens if it cannot.

use serde_json::{Value, json};

use crate::support::experiment::{finding_with, model_showing, model_with, python, shows_regression, upheld};
use crate::support::pull::Pull;
use crate::support::script::{self, bugs};
use crate::support::shop::{NODE, PYTEST};
use crate::support::{Project, Say, Server, each};

/// Checks that a hunt ran no code, is complete, keeps its finding, and says why in one line.
#[track_caller]
fn assert_only_read(project: &Project, server: &Server, line: &str, remedy: &str) {
    let report = project.json(line, 0);
    assert_eq!((&report["experiments"]["enabled"], &report["status"]), (&json!(false), &json!("complete")));
    assert_eq!((&report["bugs"][0]["vote"], &report["bugs"][0]["experiment"]), (&json!("4-0"), &Value::Null));
    assert!(!server.asked().last().unwrap().body.to_string().contains("run_experiment"));
    let folder = line.split("hunt").next().unwrap();
    let shown = project.run(&format!("{folder} runs replay last")).exits(0).stdout;
    let notices: Vec<_> = shown.lines().filter(|line| line.starts_with("No code was run.")).collect();
    assert!(matches!(notices[..], [notice] if notice.contains(remedy)) && shown.contains("argued"), "{shown}");
}

#[track_caller]
fn assert_shown(report: &Value) {
    assert_eq!(report["bugs"][0]["experiment"]["status"], "regression", "{report:#}");
}

#[test]
fn with_a_weak_sandbox_no_code_runs_unless_the_user_asks() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().without_bubblewrap().anthropic(&server);
    assert_only_read(&project, &server, "hunt", "Install bubblewrap");
    assert_shown(&project.json("hunt --run-code", 0));
}

#[test]
fn a_resume_in_a_shell_with_a_weak_sandbox_runs_no_code() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    project.json("hunt --max-calls 1", 4);
    let report = project.without_bubblewrap().json("runs resume last --max-calls 99", 0);
    assert!(report["experiments"]["reason"].as_str().unwrap().contains("no full sandbox"));
    assert_eq!((&report["experiments"]["enabled"], &report["bugs"][0]["vote"]), (&json!(false), &json!("4-0")));
}

#[test]
fn a_fork_gets_no_experiments_and_pull_request_target_never_does() {
    let server = model_showing(shows_regression());
    let mut pull = Pull::of(PYTEST.regressed().anthropic(&server));
    let hunt = "-C ../clone hunt pr:7 --fresh";
    assert_shown(&pull.project.json(hunt, 0));
    for fork in [json!({"full_name": "stranger/shop"}), Value::Null] {
        pull.forge.lock().unwrap().ends["head"]["repo"] = fork;
        assert_only_read(&pull.project, &server, hunt, "from a fork. Pass --run-code");
    }
    assert!(pull.post("", 0).1.summary().contains("No code was run."));
    assert_shown(&pull.project.json(&format!("{hunt} --run-code"), 0));
    pull.project = pull.project.env("GITHUB_EVENT_NAME", "pull_request_target");
    assert_only_read(&pull.project, &server, &format!("{hunt} --run-code"), "pull_request job");
}

#[test]
fn a_job_for_a_fork_runs_no_code_whatever_its_scope() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    let side = |name| json!({"sha": "1", "repo": {"full_name": name}});
    project.write(
        "../event.json",
        json!({"pull_request": {"base": side("acme/shop"), "head": side("other/shop")}}).to_string(),
    );
    let event = project.root.with_file_name("event.json");
    assert_only_read(&project.env("GITHUB_EVENT_PATH", event.to_str().unwrap()), &server, "hunt", "from a fork");
}

#[test]
fn the_user_the_project_and_a_waiting_commit_each_turn_experiments_off() {
    let server = model_showing(shows_regression());
    let project = PYTEST.regressed().anthropic(&server);
    assert_only_read(&project, &server, "hunt --read-only", "--run-code");
    project.git(&["reset", "-q", "--soft", "main"]);
    assert_only_read(&project, &server, "hunt --staged", "--run-code");
    assert_shown(&project.json("hunt --staged --run-code", 0));
    project.write(".bugjury/config.toml", "[hunt]\nread_only = true");
    assert_only_read(&project, &server, "hunt --uncommitted", "read-only");
}

fn with_setup(command: &str) -> Project {
    let project = PYTEST.regressed();
    project.git(&["checkout", "-q", "main"]);
    project.commit("Set up", &[(".bugjury/config.toml", &format!("[bug]\nsetup = {}", json!(command)))]);
    project.git(&["checkout", "-q", "work"]);
    project.git(&["rebase", "-q", "main"]);
    project
}

#[test]
fn five_finders_experiment_at_once_after_one_set_up_that_none_can_change() {
    let body = "made = open('made/at').read().strip()\ntry:\n    open('made/at', 'w')\nexcept OSError:\n    \
                print('set up', made, os.path.islink('link'), cart.total(1, 2))\ntime.sleep(1)";
    let server = Server::start(move |asked| match asked.earlier {
        0 => Say::Tools(vec![("run_experiment", python(body))]),
        _ => script::nothing(asked),
    });
    let project = with_setup("mkdir made; ln -s made link; date +%s%N > made/at").anthropic(&server);
    project.json("hunt --effort thorough --dry-streak 1", 0);
    let told: Vec<_> =
        server.asked().iter().filter(|asked| asked.earlier == 1).map(|asked| asked.last_message()).collect();
    assert!(told.len() >= 5 && told[0].contains("True 3") && told[0].contains("True -1"), "{told:?}");
    assert!(told.iter().all(|result| *result == told[0]), "{told:?}");
}

#[test]
fn if_set_up_fails_the_hunt_goes_on_by_reading() {
    let server = model_showing(shows_regression());
    let report = with_setup("echo no registry; exit 3").anthropic(&server).json("hunt", 0);
    assert_eq!((&report["experiments"]["enabled"], &report["bugs"][0]["vote"]), (&json!(false), &json!("4-0")));
    assert!(report["experiments"]["reason"].as_str().unwrap().contains("no registry"), "{report:#}");
}

#[test]
fn once_the_budget_is_spent_findings_are_argued() {
    let slow = python("time.sleep(0.6)\nif cart.total(1, 2) != 3:\n    print('BUG: x'); sys.exit(1)");
    let server = model_with(vec![finding_with("A leak", slow.clone()), finding_with("It races", slow)], |_| upheld());
    let project = PYTEST.regressed().anthropic(&server);
    project.write(".bugjury/config.toml", "[hunt]\nexperiment_budget = 1");
    let report = project.json("hunt", 0);
    assert_eq!(
        (each(&report["bugs"], "vote").join(" "), &report["experiments"]["enabled"]),
        ("2-0 4-0".into(), &json!(true))
    );
    assert!(report["experiments"]["reason"].as_str().unwrap().contains("experiment_budget"));
}

#[test]
fn trying_scripts_out_cannot_use_the_time_that_evidence_needs() {
    let project = PYTEST.regressed();
    project.write(".bugjury/config.toml", "[hunt]\nexperiment_budget = 10");
    project.json("hunt --model host", 3);
    let attempt = |script: Value| project.pipe(script.to_string(), "runs experiment last deep-0");
    attempt(json!({"command": "sleep 7"})).exits(0);
    assert!(attempt(shows_regression()).exits(2).stderr.contains("EXPERIMENTS-OFF"));
    project
        .pipe(bugs([finding_with("It subtracts", shows_regression())]).to_string(), "runs answer last deep-0")
        .exits(0);
    project.json("runs resume last", 3);
    assert!(project.run("runs show last vote-0-0").exits(0).stdout.contains("status: regression"));
}

#[test]
fn by_default_only_the_bases_packages_are_fetched_and_their_scripts_do_not_run() {
    let manifest = |names: &[&str]| {
        let dependencies: Value = names.iter().map(|name| (*name, format!("file:packages/{name}"))).collect();
        json!({"dependencies": dependencies, "scripts": {"postinstall": "touch node_modules/ran"}}).to_string()
    };
    let package = |name| json!({"name": name, "version": "1.0.0"}).to_string();
    let before =
        [("package.json", &*manifest(&["old"])), ("packages/old/package.json", &package("old")), (NODE.source, "")];
    let after = [
        ("package.json", &*manifest(&["old", "new"])),
        ("packages/new/package.json", &package("new")),
        (NODE.source, NODE.code),
    ];
    let project = Project::with_change(&before, &after)
        .with_tools()
        .with_default_method()
        .env("npm_config_ignore_scripts", "false");
    let installed = |flags| {
        project.json(&format!("hunt --model host {flags}"), 3);
        let result = project
            .pipe(json!({"command": "node -e 1; ls node_modules"}).to_string(), "runs experiment last deep-0 --json");
        result.exits(0).json()["head"]["output"].take()
    };
    assert_eq!(installed(""), "old");
    assert_eq!(installed("--run-code"), "new\nold\nran");
}

#[test]
fn a_change_cannot_lend_itself_an_ignored_folder() {
    let project = PYTEST.regressed();
    project.write("private/notes.txt", "for my eyes");
    project.commit("Share", &[(".gitignore", "private\n"), (".bugjury/config.toml", "[bug]\nshare = ['private']")]);
    project.json("hunt --model host", 3);
    let result = project.pipe(json!({"command": "cat private/notes.txt"}).to_string(), "runs experiment last deep-0");
    assert!(result.exits(0).stdout.contains("No such file"));
}
