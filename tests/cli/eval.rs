//! `bugjury eval`.

use serde_json::json;

use crate::support::{Project, Server, each, script};

/// The cart's change twice: with a label of each kind, and as if it were clean.
fn with_cases(project: Project) -> Project {
    let label =
        |line: u32, description: &str| json!({"file": "./cart.py", "lines": [line, line], "description": description});
    let bugs = [label(2, "The first item is left out of the total"), label(11, "Nothing checks the path")];
    let cases = [
        json!({"id": "cart", "repo": "my project", "scope": "main...work", "bugs": bugs, "not_bugs": [label(10, "The file is never closed")]}),
        json!({"id": "clean", "repo": "my project", "scope": "main...work", "bugs": []}),
    ];
    project.write("../cases.jsonl", format!("\u{feff}{}\r\n\r\n{:#}", cases[0], cases[1]));
    project
}

#[test]
fn it_scores_before_and_after_the_jury_and_asks_nothing_twice() {
    let server = Server::start(script::cart);
    let project = with_cases(Project::cart().anthropic(&server));
    let scored = project.json("-C .. eval cases.jsonl", 0);
    let asked = server.count();
    let figures = |findings: u32, wrong: u32, precision: f64, alarms: f64| {
        json!({"findings": findings, "right": 1, "wrong": wrong, "known_bugs": 2, "found": 1, "precision": precision,
            "recall": 0.5, "false_alarms_per_clean_change": alarms})
    };
    assert_eq!(
        (&scored["before_jury"], &scored["after_jury"]),
        (&figures(6, 1, 1.0 / 6.0, 3.0), &figures(4, 0, 0.25, 2.0))
    );
    assert_eq!(each(&scored["cases"][0]["findings"], "matched_by"), ["place_and_words", "null", "place_and_words"]);
    assert_eq!(scored["cases"][0]["missed"], json!(["cart.py:11: Nothing checks the path"]));
    assert!(jsonschema::is_valid(&serde_json::from_str(&project.run("schema eval").stdout).unwrap(), &scored));
    assert!(project.run("eval ../cases.jsonl").exits(0).stdout.contains("after the jury   25% (1 of 4)  50% (1 of 2)"));
    assert_eq!((server.count(), project.git(&["status", "--porcelain"])), (asked, String::new()));
    project.json("eval ../cases.jsonl --votes 3 --max-calls 2", 4);
}

#[test]
fn through_the_relay_the_same_command_goes_on() {
    let project = with_cases(Project::cart());
    let line = "eval ../cases.jsonl --model host --dry-streak 1";
    let waiting = project.json(line, 3);
    for call in each(&waiting["runs"][0]["pending"], "call") {
        project.pipe(r#"{"bugs": []}"#, &format!("runs answer {} {call}", waiting["runs"][0]["run"])).exits(0);
    }
    assert_eq!(project.json(line, 0)["after_jury"]["precision"], json!(null));
}

#[test]
fn a_bad_list_is_refused_before_anything_is_spent() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    let good = r#"{"id": "a", "repo": ".", "scope": "HEAD", "bugs": []}"#;
    for (list, code, words) in [
        (String::new(), "INPUT-INVALID", "it has no case"),
        (format!("{good}\n{good}"), "INPUT-INVALID", "two cases have the id `a`"),
        (format!("{good}\n{}", good.replace("bugs", "bug")), "INPUT-INVALID", "at line 2"),
        (
            format!("{good}\n{}", good.replace("\"a\"", "\"b\"").replace("HEAD", "gone")),
            "UNKNOWN-REVISION",
            "in the case `b`",
        ),
    ] {
        project.write("cases.jsonl", list);
        project.refuses("eval cases.jsonl", code, words);
    }
    assert_eq!(server.count(), 0);
}
