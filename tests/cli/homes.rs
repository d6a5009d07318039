//! What we write into a project's specs passes the real OpenSpec and Spec Kit.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::shop::{BUG, PYTEST, TOOLS, WORDS};
use crate::support::story::{calls, honest, model};
use crate::support::{Project, Ran};

const ODD: &str =
    "bug '## Why\n### Requirement: x `<!--' --expected '- [ ] 1.1 ``` SHALL' --unchanged '#### Scenario: y' --no-run";

fn tool(project: &Project, line: &str) -> Ran {
    let words = shlex::split(line).unwrap();
    Ran::of(
        project
            .command(&words[0])
            .args(&words[1..])
            .env("OPENSPEC_TELEMETRY", "0")
            .env("DO_NOT_TRACK", "1")
            .spawn()
            .unwrap(),
    )
}

fn with_spec_kit(project: &Project, has_extension: bool) {
    tool(project, "specify init --here --force --integration claude --ignore-agent-tools --script sh").exits(0);
    if has_extension {
        tool(project, "specify extension add bug").exits(0);
    }
    project.commit("Use Spec Kit", &[]);
}

fn assessment(report: &str) -> String {
    format!(
        "# Bug Assessment: Totals\n\n- **Slug**: {BUG}\n\n## Report (verbatim or summarized)\n\n{report}\n\n## Symptom\n\nExpected: not this.\n"
    )
}

#[test]
fn openspec_validates_strictly_before_and_after_an_archive() {
    let (project, _server) = honest();
    tool(&project, "openspec init --tools none").exits(0);
    project.commit("Use OpenSpec", &[]);
    let validate = || tool(&project, "openspec validate --all --strict --no-interactive").exits(0);
    let fixed = project.confirmed(0);
    assert_eq!((&fixed["bug"], &fixed["home"]["kind"]), (&json!("bugfixes/1.1"), &json!("openspec")));
    assert_eq!(project.json(ODD, 0)["bug"], "bugfixes/2.1");
    project.follow(&fixed, 0);
    let tasks = project.read("openspec/changes/bugfixes/tasks.md");
    assert!(tasks.contains("- [x] 1.1 Fix: total subtracts") && tasks.contains("- [ ] 2.1 "), "{tasks}");
    validate();
    tool(&project, "openspec archive bugfixes --yes").exits(0);
    project.commit("Archive", &[]);
    assert_eq!(project.json("bug 'double is slow' --expected 'it is quick' --no-run", 0)["bug"], "bugfixes/3.1");
    assert!(validate().stdout.contains("2 passed"));
    assert_eq!(project.json("attest verify", 0)["fixes"][0]["bug"], "bugfixes/1.1");
}

#[test]
fn spec_kit_without_its_extension_gets_one_feature_and_the_users_edits_stay_theirs() {
    let (project, _server) = honest();
    with_spec_kit(&project, false);
    project.commit(
        "A feature",
        &[("specs/003-search/spec.md", "# Search\n"), ("specs/20260101-120000-dated/spec.md", "")],
    );
    let fixed = project.confirmed(0);
    assert_eq!((&fixed["bug"], &fixed["home"]["kind"]), (&json!("004-bugfixes/T001"), &json!("speckit")));
    project.json("bug land T001", 0);
    let spec = "specs/004-bugfixes/spec.md";
    project.write(spec, project.read(spec) + "\nMy own note.\n");
    assert_eq!(project.json(ODD, 0)["bug"], "004-bugfixes/T002");
    assert_eq!(project.git(&["diff", "--numstat"]), format!("2\t0\t{spec}"));
    insta::assert_snapshot!(project.git(&["show", &format!("HEAD:{spec}"), "HEAD:specs/004-bugfixes/tasks.md"]));
    let next =
        tool(&project, "bash .specify/scripts/bash/create-new-feature.sh --json --short-name next next").exits(0);
    assert!(next.stdout.contains("005-next"), "{}", next.stdout);
}

#[test]
fn with_the_extension_on_an_agent_assesses_and_must_keep_the_persons_words() {
    let reports = std::sync::Mutex::new(vec![
        "> **Current:** total subtracts\n> **Expected:** total adds",
        "Current: it is off\nExpected: total adds",
        "It is off.",
    ]);
    let server = crate::support::Server::start(move |asked| {
        let mut work = PYTEST.work(&asked.call);
        if asked.call == "assess" && asked.messages().len() == 1 {
            work.0.push((
                format!(".specify/bugs/{BUG}/assessment.md"),
                assessment(reports.lock().unwrap().pop().unwrap()),
            ));
        }
        crate::support::shop::writes(asked, work)
    });
    let project = PYTEST.project().anthropic(&server);
    with_spec_kit(&project, true);
    project.refuses(&format!("bug {WORDS}"), "BUG-ASSESSMENT-UNREADABLE", "Report");
    project.refuses(&format!("bug {WORDS}"), "BUG-ASSESSMENT-DRIFT", "other words");
    assert_eq!((calls(&server).as_str(), project.git(&["status", "--short"]).as_str()), ("assess", ""));
    assert!(server.asked_of("assess")[0].task().contains("# Assess Bug"));
    let fixed = project.confirmed(0);
    assert_eq!(
        (&fixed["home"]["kind"], project.trailers("Spec-Task")),
        (&json!("speckit_bug"), format!("bugs/{BUG}/bug:{BUG}"))
    );
    assert_eq!(
        project.git(&["show", "--format=", "--name-only", "HEAD"]),
        format!(".specify/bugs/{BUG}/assessment.md")
    );

    tool(&project, "specify extension disable bug").exits(0);
    assert_eq!(project.json("bug one --expected x --no-run", 0)["home"]["kind"], "speckit");
    let without_cli = project.env("PATH", &format!("{}/bin:{}", TOOLS.display(), std::env::var("PATH").unwrap()));
    let home = without_cli.json("bug two --expected x --no-run", 0)["home"].take();
    assert!(home["kind"] == "speckit" && home["reason"].as_str().unwrap().contains("registry"), "{home}");
}

#[test]
fn a_spec_kit_workflow_waits_for_the_person_and_ends_on_our_result() {
    let server = model(PYTEST, |_| None);
    let project = PYTEST.project().anthropic(&server);
    with_spec_kit(&project, true);
    let locate = "import specify_cli as s; print(s.__path__[0] + '/core_pack/workflows/bugfix', end='')";
    let stock = tool(&project, &format!("'{}/speckit/bin/python' -c \"{locate}\"", TOOLS.display())).stdout;
    tool(&project, &format!("specify workflow add '{stock}'")).exits(0);
    project.json("workflow install --overlay bugfix", 0);
    project.commit("Use the workflow", &[]);
    // It stands in for the coding agent that Spec Kit's own steps call.
    let agent = project.home.join("bin/claude");
    let folder = format!(".specify/bugs/{BUG}");
    project.write("../assessment.md", assessment("Current: total subtracts\nExpected: total adds"));
    project.write(&agent, format!("#!/bin/sh\nmkdir -p {folder}\ncase \"$*\" in\n*assess*) cp ../assessment.md {folder};;\n*) touch {folder}/fix.md; sed -i 's/a - b/a + b/' {};;\nesac\n", PYTEST.source));
    std::fs::set_permissions(&agent, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!(
        "{}/bin:{1}/python/bin:{1}/bin:{2}",
        project.home.display(),
        TOOLS.display(),
        std::env::var("PATH").unwrap()
    );
    let project = project.env("PATH", &path);

    let started: Value = serde_json::from_str(
        &tool(&project, &format!("specify workflow run bugfix -i report=totals -i slug={BUG} --json")).stdout,
    )
    .unwrap();
    let run = started["run_id"].as_str().unwrap();
    // The person approves Spec Kit's gate. At ours, they first type our command in another terminal.
    let terminal = format!(
        "import json, os, pty, subprocess, sys\ngates = []\ndef read(fd):\n    data = os.read(fd, 65536)\n    if b'Choose' in data:\n        \
         if gates:\n            step = json.loads(subprocess.check_output([sys.argv[1], 'bug', 'show', '{BUG}', '--json']))['next']\n            \
         subprocess.run([sys.argv[1], *step.split()[1:]], capture_output=True)\n        \
         gates.append(os.write(fd, b'1\\n'))\n    return data\npty.spawn(['specify', 'workflow', 'resume', '{run}'], read)"
    );
    let mut child = project.command("python").args(["-c", &terminal, env!("CARGO_BIN_EXE_bugjury")]).spawn().unwrap();
    let _keyboard = child.stdin.take();
    let shown = Ran::of(child).stdout;
    assert!(shown.contains("waiting for your yes") && shown.contains("bug confirm"), "{shown}");
    assert_eq!(project.json(&format!("bug show {BUG}"), 0)["attempts"][0]["source"], "the working tree");
    assert_eq!(calls(&server), "reproduce-1 variant-1 cheat-1-E1");
    let state: Value =
        serde_json::from_str(&project.read(format!(".specify/workflows/runs/{run}/state.json"))).unwrap();
    assert!(
        state["status"] == "completed"
            && state["step_results"]["test"]["output"]["stdout"].as_str().unwrap().contains("VERIFIED"),
        "{state}"
    );
    project.json(&format!("bug land {BUG}"), 0);

    project.json("workflow uninstall --overlay bugfix", 0);
    assert!(!tool(&project, "specify workflow resolve bugfix").exits(0).stdout.contains("bugjury"));
}

#[test]
fn a_kiro_project_is_refused_with_a_way_out_and_a_bare_kiro_folder_is_not() {
    let project = Project::cart();
    project.write(".kiro/steering/product.md", "");
    assert_eq!(project.json("bug one --expected x --no-run", 0)["home"]["kind"], "plain");
    project.write(".kiro/specs/search/tasks.md", "");
    project.refuses("bug two --expected x --no-run", "BUG-NO-UNIT", "--home plain");
    assert_eq!(project.json("bug one --expected y --no-run --home plain", 0)["bug"], "bugs/one-2/bug:one-2");
    project.refuses("bug other --expected y --no-run --home plain --slug one", "BUG-SLUG", "Another bug");
}
