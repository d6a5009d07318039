//! What a project teaches its reviewers: conventions, the reasons for dropped findings, and the rules drafted from them.

use serde_json::json;

use crate::support::script::{self, DIVIDES, SKIPS, bugs, finding, vote};
use crate::support::{Project, Say, Server, each};

const REASON: &str = "Callers never pass an empty cart";
const RULE: &str = "Carts are never empty, so dividing by their length is no bug.";
const FILE: &str = ".bugjury/rules.md";

#[test]
fn a_reason_becomes_a_rule_that_kills_the_pattern_elsewhere_once_it_is_in_the_base() {
    let server = Server::start(|asked| {
        let task = asked.task();
        let is_other = asked.body.to_string().contains("basket.py");
        Say::Submit(match &*asked.call {
            "rules" => {
                let id = task.split("Finding ").nth(1).unwrap().split(',').next().unwrap();
                let rule =
                    |text: &str, paths: &str, id: &str| json!({"text": text, "paths": [paths], "findings": [id]});
                json!({"rules": [rule(RULE, "*.py", id), rule("All is fine.", "**", "made-up"), rule("Elsewhere.", "docs/", id)]})
            }
            "deep-0" if is_other => {
                bugs([finding("basket.py", 2, SKIPS, "high"), finding("basket.py", 6, DIVIDES, "medium")])
            }
            call if call.starts_with("vote") && task.contains(DIVIDES) && task.contains("only R1 can apply") => {
                json!({"refuted": true, "evidence": "The rule covers basket.py:6.", "confidence": "high", "rule": "R1"})
            }
            call if call.starts_with("vote") && is_other => vote(false, "basket.py:2 is wrong."),
            call if call.starts_with("rapid") && is_other => bugs([]),
            call => script::cart_answer(call, &task),
        })
    });
    let project = Project::cart().anthropic(&server);
    assert_eq!(project.json("rules suggest", 0)["run"], json!(null));
    let id = project.json("hunt", 0)["bugs"][1]["id"].take();
    project.json(&format!("backlog drop {id} --reason '{REASON}'"), 0);
    project.write(FILE, "\u{feff}## docs/\r\n- Typos are no bugs.");
    let drafted = project.json("rules suggest", 0);
    assert_eq!(
        (each(&drafted["rules"], "text"), drafted["refused"].as_array().unwrap().len()),
        (vec![RULE.to_owned()], 2)
    );
    let written = format!(
        "## docs/\r\n- Typos are no bugs.\r\n\r\n## `*.py`\r\n\r\n- {RULE} <!-- From: {} -->\r\n",
        id.as_str().unwrap()
    );
    assert_eq!(project.read(FILE).trim_start_matches('\u{feff}'), written);
    assert_eq!(project.json("rules suggest", 0)["reasons"], 0);
    assert_eq!(project.json("runs replay last", 0)["rules"], drafted["rules"]);

    // A change cannot bring the rule that excuses it.
    project.commit("Add a rule", &[]);
    project.commit("Add a basket", &[("basket.py", &project.read("cart.py"))]);
    let ran = project.run("hunt HEAD~2..HEAD --no-capture --json").exits(0);
    assert_eq!(each(&ran.json()["bugs"], "title"), [SKIPS, DIVIDES]);
    assert!(ran.stderr.contains("judged by the rules of its base"));
    assert!(server.asked_of("vote-0-0").last().unwrap().body.to_string().contains(REASON));

    let ran = project.run("hunt HEAD --json").exits(0);
    assert_eq!(
        (each(&ran.json()["bugs"], "title"), each(&ran.json()["killed"], "rule")),
        (vec![SKIPS.to_owned()], vec![RULE.to_owned()])
    );
    assert!(ran.stderr.contains("the heading `docs/` matches no file"), "{}", ran.stderr);
    assert!(!server.asked().last().unwrap().body.to_string().contains("Typos"));
    assert!(project.run("runs replay last").stdout.contains(&format!("By the rule: {RULE}")));
}

#[test]
fn other_reviewers_files_and_the_imports_of_claude_md_are_conventions() {
    let before = [
        ("CLAUDE.md", "See @docs/style.md, @AGENTS.md and @.env, not `@docs/code.md`, a@docs/mail.md or @../out.md.\n"),
        ("AGENTS.md", "AGENT-WORDS"),
        ("docs/style.md", "STYLE-WORDS @more.md"),
        ("docs/more.md", "MORE-WORDS @style.md"),
        ("docs/code.md", "CODE-WORDS"),
        ("docs/mail.md", "MAIL-WORDS"),
        (".env", "ENV-WORDS"),
        ("REVIEW.md", "REVIEW-WORDS"),
        (".github/copilot-instructions.md", "COPILOT-WORDS"),
        ("src/.cursor/BUGBOT.md", "BUGBOT-WORDS"),
        ("other/.cursor/BUGBOT.md", "OTHER-WORDS"),
    ];
    let project = Project::with_change(&before, &[("src/a.py", "a = 1\n")]);
    let prompt = project.shared_prompt("");
    let counts = ["AGENT", "STYLE", "MORE", "REVIEW", "COPILOT", "BUGBOT", "CODE", "MAIL", "ENV", "OTHER"]
        .map(|name| prompt.matches(&format!("{name}-WORDS")).count());
    assert_eq!(counts, [1, 1, 1, 1, 1, 1, 0, 0, 0, 0], "{prompt}");
    assert!(prompt.contains("src/.cursor/BUGBOT.md, for what is under src/:"));
}

#[test]
fn a_rules_file_that_cannot_be_used_is_refused_by_its_cause() {
    let project = Project::with_change(&[(FILE, "## src/[a\n- A rule.\n")], &[("a.py", "a = 1\n")]);
    project.refuses("hunt --model host", "CONFIG-INVALID", "rules.md has a bad pattern");
    project.write(FILE, "- A rule.\n".repeat(30_000));
    project.refuses("rules suggest", "CONFIG-INVALID", "over 256 KiB");
    std::fs::remove_file(project.root.join(FILE)).unwrap();
    project.write("../private.md", "- Mine.\n");
    std::os::unix::fs::symlink("../../private.md", project.root.join(FILE)).unwrap();
    project.refuses("rules suggest", "CONFIG-INVALID", "leads out of the project");
}
