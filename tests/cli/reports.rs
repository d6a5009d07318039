//! What is printed.

use serde_json::Value;

use crate::support::{Project, Ran, Say, Server, script};

/// With one call at a time, the whole run is the same each time but for its id and its duration.
const IN_ORDER: &str = "--concurrency 1";

#[test]
fn the_terminal_and_markdown_reports_and_the_progress_read_as_reviewed() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    project.commit("Lock", &[("uv.lock", "1\n")]);
    project.write("draft.py", "1\n");
    let ran = project.run(&format!("hunt {IN_ORDER}")).exits(0);
    let markdown = project.run("runs replay last --format markdown").exits(0).stdout;
    let dry_run = project.run("hunt --dry-run").exits(0).stdout;
    let transcript = [ran.stderr, ran.stdout, markdown, dry_run].join("\n========\n");
    let varying = regex::Regex::new(r"run\s[0-9a-f]{10}|\b\d+\.\ds\b|\b\d+m \d+s").unwrap();
    insta::assert_snapshot!(varying.replace_all(&transcript, "…"));
}

#[test]
fn fail_on_gives_exit_1_at_or_above_its_severity() {
    let server = Server::start(script::cart);
    let project = Project::cart().openai(&server);
    assert_eq!(project.run("hunt --quiet --fail-on high").exits(1).stderr, "");
    for (severity, status) in [("critical", 0), ("HIGH", 1), ("nit", 1)] {
        project.json(&format!("runs resume last --fail-on {severity}"), status);
    }
}

#[test]
fn what_a_model_or_a_repository_wrote_cannot_drive_the_terminal() {
    let hostile = "bad \u{1b}[2J\u{9b}31m\r\u{202e}\n# Heading <img src=x>";
    let server = Server::start(move |asked| match asked.call.as_str() {
        "rapid-0" => Say::Submit(script::bugs([
            script::finding("a.py", 1, hostile, "high"),
            script::finding(hostile, 1, hostile, "low"),
        ])),
        "rapid-1" => Say::error(400, hostile),
        call if call.starts_with("vote") => Say::Submit(script::vote(false, &format!("a.py:1 {hostile}"))),
        _ => script::nothing(asked),
    });
    let project = Project::with_change(&[], &[("a.py", hostile), ("\u{1b}[2J.lock", "1")]).openai(&server);
    for line in
        ["hunt", "hunt --dry-run", "runs replay last --format markdown", "runs show last", "runs show last rapid-0"]
    {
        let ran = project.run(line);
        let said = ran.stdout + &ran.stderr;
        assert!(
            said.contains("\\u{1b}")
                && !said.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}'])
                && !said.contains("\n# Heading"),
            "{line}: {said}"
        );
    }
}

#[test]
fn every_json_output_fits_its_published_schema() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    let check = |name: &str, value: &Value| {
        let schema = serde_json::from_str(&project.run(&format!("schema {name}")).exits(0).stdout).unwrap();
        jsonschema::validate(&schema, value).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(!jsonschema::is_valid(&schema, &serde_json::json!({"schema": 1})), "{name} accepts anything");
    };
    let mut events: Vec<Value> =
        project.run("hunt --events").exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    check("hunt", &events.pop().unwrap()["result"]);
    events.iter().rev().take(12).chain(events.iter().take(12)).for_each(|event| check("event", event));
    for (name, line, status) in [
        ("run", "runs show last", 0),
        ("runs", "runs list", 0),
        ("dry-run", "hunt --dry-run", 0),
        ("hunt", "hunt --staged", 0),
        ("pending", "hunt --model host", 3),
        ("answer", "runs answer last deep-0 --failed why", 0),
        ("prune", "runs prune", 0),
        ("install", "install skill", 0),
        ("install", "uninstall hook", 0),
        ("capture", "capture --transcript gone", 0),
        ("item", "backlog new Title", 0),
        ("backlog", "backlog list", 0),
        ("sync", "backlog sync", 0),
        ("import", "backlog import .bugjury", 0),
        ("error", "runs show nothing", 2),
    ] {
        check(name, &project.json(line, status));
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_the_run_is_kept() {
    let server = Server::start(script::cart);
    let project = Project::cart().openai(&server);
    let mut child = project.spawn("hunt --events");
    drop(child.stdout.take());
    assert_eq!(Ran::of(child).exits(0).stderr, "");
    script::assert_cart_result(&project.json("runs resume last", 0));
}

#[test]
fn any_number_of_findings_on_one_line_get_a_jury_but_a_true_duplicate_gets_none() {
    let server = Server::start(|asked| match asked.call.as_str() {
        "rapid-0" => {
            let titles = ["Wrong sum", "Slow loop", "Leaks memory", "The sum is wrong", "Races another thread"];
            Say::Submit(script::bugs(titles.map(|title| script::finding("cart.py", 2, title, "low"))))
        }
        _ => script::cart(asked),
    });
    let said = Project::cart().openai(&server).run("hunt --fleet 1").exits(0).stdout;
    assert!(said.contains("LOW Races another thread"), "{said}");
    assert!(!said.contains("The sum is wrong"), "{said}");
}
