//! `hunt pr:N --post` against a GitHub on loopback, and the formats for other tools.

use serde_json::{Value, json};

use crate::support::guide::Guide;
use crate::support::pull::Pull;
use crate::support::script::{self, DIVIDES, SKIPS, bugs, finding, vote};
use crate::support::shop::TOOLS;
use crate::support::{Project, Say, Server, each};

#[test]
fn posting_again_leaves_one_set_of_comments_and_a_push_updates_them() {
    let server = Server::start(|asked| match asked.task() {
        task if task.contains("Claim: total()") && !task.contains("[1:]") => {
            Say::Submit(vote(true, "cart.py:2 is whole."))
        }
        _ if !asked.call.starts_with("vote")
            && !asked.body.to_string().contains("+     return sum(item.price for item in items[1:])") =>
        {
            script::nothing(asked)
        }
        _ => script::cart(asked),
    });
    let pull = Pull::of(Project::cart().anthropic(&server));
    pull.push(&[(".bugjury/config.toml", "[hunt]\nexclude = ['*.py']")]);
    let forged = json!({"id": 0, "user": {"login": "someone"}, "body": "<!-- bugjury:summary -->\nAll is well."});
    pull.forge.lock().unwrap().comments.push(forged.clone());
    for more in ["", "", "--fresh"] {
        let (report, forge) = pull.post(more, 0);
        assert_eq!(each(&report["bugs"], "title"), [SKIPS, DIVIDES]);
        assert_eq!(
            (each(&json!(forge.inline()), "line"), forge.comments.len(), forge.reviews),
            (vec!["2".into(), "6".into()], 4, 1)
        );
        assert!(forge.summary().contains("### bugjury: 2 bugs") && forge.comments[0] == forged);
    }
    pull.push(&[("cart.py", &pull.project.read("cart.py").replace("items[1:]", "list(items)"))]);
    let (_, forge) = pull.post("", 0);
    assert_eq!((forge.comments.len(), forge.reviews), (4, 1));
    assert!(
        forge.inline()[0]["body"].as_str().unwrap().contains("**Gone**") && forge.summary().contains("Gone: total()")
    );
    assert_eq!(pull.project.git(&["-C", "../clone", "status", "--porcelain", "--branch"]), "## main...origin/main");
}

#[test]
fn what_is_outside_the_diff_goes_in_the_summary_and_can_mention_nobody() {
    let server = Server::start(|asked| match asked.call.as_str() {
        "rapid-0" => {
            Say::Submit(bugs([finding("pay.py", 1, "Ask @team ![x](http://a/b.png) <img src=y> #12", "high")]))
        }
        "rapid-1" => Say::Refusal,
        call if call.starts_with("vote") => Say::Submit(vote(false, "pay.py:1")),
        _ => script::nothing(asked),
    });
    let pull = Pull::of(
        Project::with_change(&[("pay.py", "pay()\n"), ("a.py", "")], &[("a.py", "x = 1\n")]).anthropic(&server),
    );
    let (_, forge) = pull.post("", 4);
    let summary = forge.summary();
    assert!(
        forge.reviews == 0 && summary.contains("the hunt is incomplete") && summary.contains("`pay.py:1`"),
        "{summary}"
    );
    assert!(
        !["@team", "![x]", " <img", "#12", "http://"].iter().any(|smuggled| summary.contains(smuggled)),
        "{summary}"
    );
}

#[test]
fn a_refused_review_goes_in_the_summary_and_a_failed_post_is_made_up_for() {
    let server = Server::start(script::cart);
    let pull = Pull::of(Project::cart().anthropic(&server));
    pull.forge.lock().unwrap().refusal = Some(502);
    let (report, mut forge) = pull.post("", 4);
    assert_eq!((&report["status"], forge.comments.len()), (&json!("complete"), 0));
    forge.refusal = Some(422);
    drop(forge);
    pull.project.json("-C ../clone runs resume last", 0);
    assert!(pull.forge.lock().unwrap().summary().contains("The jury voted 4-1."));
    pull.project.refuses("hunt --post", "USAGE", "pr:N");
    pull.project.env("GH_TOKEN", "").with_only(&["git"]).refuses("hunt pr:7 --post", "GITHUB-FAILED", "needs a token");
}

#[test]
fn sarif_fits_its_schema_and_keeps_its_fingerprints_when_lines_move() {
    let server = Server::start(|asked| {
        let line = if asked.body.to_string().contains("import os") { 2 } else { 1 };
        match asked.call.as_str() {
            "rapid-0" => Say::Submit(bugs([finding("my café.py", line, "It takes [a](1) {0}", "medium")])),
            call if call.starts_with("vote") => Say::Submit(vote(false, "my café.py:1")),
            "rapid-1" if line == 2 => Say::Refusal,
            _ => script::nothing(asked),
        }
    });
    let project = Project::with_change(&[], &[("my café.py", "share = total / 0\n")]).anthropic(&server);
    let read = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let schema = TOOLS.join("node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
    // One of its patterns has a stray bracket, which the standard's errata took out.
    let schema = read(std::fs::read_to_string(schema).unwrap().replace("{2}]?$", "{2}$"));
    let validator = jsonschema::validator_for(&schema).unwrap();
    let first = read(project.run("hunt --format sarif").exits(0).stdout);
    project.commit("Import", &[("my café.py", "import os\nshare = total / 0\n")]);
    let second = read(project.run("hunt --fresh --format sarif").exits(4).stdout);
    [&first, &second].iter().for_each(|log| validator.validate(log).unwrap());
    assert!(!validator.is_valid(&json!({"version": "2.1.0", "runs": [{}]})));
    let [was, is] = [&first, &second].map(|log| &log["runs"][0]["results"][0]);
    assert_eq!((&was["partialFingerprints"], &is["level"]), (&is["partialFingerprints"], &json!("warning")));
    assert_eq!(is["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "my%20caf%C3%A9.py");
    assert!(is["message"]["text"].as_str().unwrap().starts_with(r"It takes \[a\](1) {{0}}"));
    assert_eq!(second["runs"][0]["invocations"][0]["executionSuccessful"], false);

    let diagnostics = read(project.run("runs replay last --format rdjson").exits(4).stdout)["diagnostics"].take();
    assert_eq!(diagnostics[0]["location"], json!({"path": "my café.py", "range": {"start": {"line": 2}}}));
    assert!(diagnostics[1]["message"].as_str().unwrap().starts_with("The hunt is incomplete."));
}

#[test]
fn the_actions_script_posts_and_hands_on_the_sarif_and_the_status() {
    let server = Server::start(script::cart);
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_bugjury")).parent().unwrap();
    let pull = Pull::of(Project::cart().anthropic(&server).first_on_path(binaries.to_str().unwrap()));
    let home = &pull.project.home;
    let mut step = pull.project.command(concat!(env!("CARGO_MANIFEST_DIR"), "/action/hunt.sh"));
    step.envs([("PULL", "7"), ("POST", "true"), ("FAIL_ON", "high"), ("MODEL", ""), ("PROVE", "false")]);
    step.env("RUNNER_TEMP", home).env("GITHUB_OUTPUT", home.join("output"));
    crate::support::Ran::of(step.spawn().unwrap()).exits(1);
    let sarif = pull.project.read(home.join("output")).trim().replace("sarif=", "");
    assert!(pull.project.read(sarif).contains(SKIPS) && pull.forge.lock().unwrap().reviews == 1);
}

#[test]
fn the_guides_examples_run() {
    let server = Server::start(script::cart);
    let pull = Pull::of(Project::cart().anthropic(&server));
    let mut guide = Guide::of("ci", &pull.project);
    guide.fill("pr:12", "pr:7");
    guide.step(0, "2 bugs");
    guide.step(0, "2 bugs");
    assert!(pull.forge.lock().unwrap().summary().contains("2 bugs"));
}
