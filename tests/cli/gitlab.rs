//! What is particular to GitLab, against one on loopback. `dismissals.rs` and `suggestion_blocks.rs` cover both forges.

use serde_json::{Value, json};

use crate::support::pull::{ForgeKind, Pull};
use crate::support::script::{self, SKIPS, bugs, finding, vote};
use crate::support::shop::PYTEST;
use crate::support::{Project, Ran, Say, Server, each};

#[test]
fn comments_find_added_unchanged_and_removed_lines_of_a_renamed_file_and_carry_out_nothing() {
    let server = Server::start(|asked| match asked.call.as_str() {
        "rapid-0" => {
            let mut hostile = finding("new.py", 1, "It adds", "high");
            hostile["description"] = json!("/merge\n/close @all !3 ~bug %1");
            let mut removed = finding("new.py", 12, "A guard is missing", "low");
            removed["quote"] = json!("guard(twelve)");
            Say::Submit(bugs([hostile, finding("new.py", 4, "The second value overflows", "medium"), removed]))
        }
        "synthesis" => Say::Submit(json!({"summary": "/approve", "groups": []})),
        call if call.starts_with("vote") => Say::Submit(vote(false, "new.py:1")),
        _ => script::nothing(asked),
    });
    let kept: String = (1..=11).map(|line| format!("value_{line} = {line}\n")).collect();
    let project = Project::with_change(&[("old.py", &format!("{kept}guard(twelve)\n"))], &[]);
    project.git(&["mv", "old.py", "new.py"]);
    project.commit("Rename", &[("new.py", &format!("import a\nimport b\n{kept}"))]);
    let pull = Pull::on(ForgeKind::GitLab, project.anthropic(&server));
    pull.forge.lock().unwrap().ends["body"] = "Closes #3, #4 and other/project#5".into();
    let (report, forge) = pull.post("--effort standard", 0);
    let inline = json!(forge.inline());
    assert_eq!([each(&inline, "line"), each(&inline, "side")], [["1", "4", "12"], ["RIGHT", "RIGHT", "LEFT"]]);
    let posted = inline[0]["body"].as_str().unwrap();
    assert!(posted.contains("/merge") && !["@all", "!3", "~bug", "%1"].iter().any(|live| posted.contains(live)));
    assert_eq!(report["scope"]["label"], "mr:7");

    let prompt = server.asked()[0].body.to_string();
    assert!(["Refunds must be negative.", "It happens to me too."].iter().all(|public| prompt.contains(public)));
    assert!(!["This is confidential", "This is internal", "Issue 5"].iter().any(|private| prompt.contains(private)));
}

#[test]
fn a_merge_request_is_judged_as_a_fix_for_an_issue() {
    let project = PYTEST.project();
    project.git(&["checkout", "-q", "-b", "work"]);
    let pull = Pull::on(ForgeKind::GitLab, project);
    pull.push(&[(PYTEST.source, &PYTEST.with("a + b"))]);
    pull.project.git(&["checkout", "-q", "main"]);
    let [_, file, test] = PYTEST.reproduction();
    pull.project.write(file, test);
    let judging = PYTEST.judging().replace("../fix.patch", "mr:7");
    let report = pull.project.json(&format!("{judging} --check"), 0);
    assert_eq!(report["attempts"][0]["source"], format!("mr:7 at {}", pull.project.git(&["rev-parse", "work"])));
    pull.project.refuses(&format!("{judging} --issue 9"), "GITLAB-FAILED", "404 Not found. Check the number");
}

#[test]
fn a_forks_code_does_not_run_and_posting_needs_a_token() {
    let server = Server::start(script::nothing);
    let mut pull = Pull::on(ForgeKind::GitLab, Project::cart().with_default_method().anthropic(&server));
    let is_held_back = |report: Value| report["experiments"]["reason"].to_string().contains("from a fork");
    pull.forge.lock().unwrap().ends["head"]["repo"] = json!({"full_name": "stranger/shop"});
    assert!(is_held_back(pull.post("", 0).0));
    pull.project = pull.project.env("CI_MERGE_REQUEST_PROJECT_ID", "40");
    for (source, is_fork) in [("41", true), ("", true), ("40", false)] {
        pull.project = pull.project.env("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", source);
        assert_eq!(is_held_back(pull.project.json("hunt", 0)), is_fork);
    }
    pull.project.env("GITLAB_TOKEN", "").refuses("hunt mr:7 --post", "GITLAB-FAILED", "set GITLAB_TOKEN");
}

#[test]
fn the_templates_command_posts_and_writes_a_code_quality_report() {
    let server = Server::start(|asked| if asked.call == "rapid-2" { Say::Refusal } else { script::cart(asked) });
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_bugjury")).parent().unwrap();
    let pull =
        Pull::on(ForgeKind::GitLab, Project::cart().anthropic(&server).first_on_path(binaries.to_str().unwrap()));
    pull.project.git(&["remote", "add", "origin", "https://gitlab-ci-token:secret@runner.invalid/acme/shop.git"]);
    let template = include_str!("../../examples/gitlab-ci.yml");
    let line = template.lines().find_map(|line| line.strip_prefix("    - bugjury ")).unwrap();
    let mut job = pull.project.command("sh");
    job.args(["-c", &format!("bugjury {line}")]).env_remove("GITLAB_HOST").env_remove("GITLAB_REPO");
    job.env("CI_API_V4_URL", format!("{}/api/v4", pull.variables[0].1));
    job.envs([
        ("CI", "true"),
        ("CI_PROJECT_PATH", "acme/shop"),
        ("CI_MERGE_REQUEST_IID", "7"),
        ("BUGJURY_FAIL_ON", "high"),
    ]);
    Ran::of(job.spawn().unwrap()).exits(1);
    assert_eq!(pull.forge.lock().unwrap().inline().len(), 2);

    let entries: Value = serde_json::from_str(&pull.project.read("gl-code-quality-report.json")).unwrap();
    let first = json!({
        "description": format!("{SKIPS}. {SKIPS}."),
        "check_name": "bugjury/logic",
        "fingerprint": pull.project.json("runs replay last", 1)["bugs"][0]["id"],
        "severity": "critical",
        "location": {"path": "cart.py", "lines": {"begin": 2}},
    });
    assert_eq!((&entries[0], &entries[2]["check_name"]), (&first, &json!("bugjury/incomplete")));
}
