//! What a released version stored still opens. A sample in `samples/` is never edited: add another.

use std::collections::BTreeMap;

use crate::support::shop::{BUG, PYTEST, statuses};
use crate::support::{Project, Server, each, script};

fn with_journal(project: Project, sql: &str) -> Project {
    std::fs::create_dir(project.root.join(".git/bugjury")).unwrap();
    let journal = rusqlite::Connection::open(project.root.join(".git/bugjury/journal.sqlite")).unwrap();
    journal.execute_batch(sql).unwrap();
    project
}

#[test]
fn a_journal_of_format_1_shows_replays_and_resumes() {
    let server = Server::start(script::cart);
    let project = with_journal(Project::cart().anthropic(&server), include_str!("samples/journal-1.sql"));
    let runs = project.json("runs list", 0)["runs"].take();
    assert_eq!(each(&runs, "status"), ["incomplete", "complete"]);
    let [stopped, finished] = <[String; 2]>::try_from(each(&runs, "run")).unwrap();

    let shown = project.json(&format!("runs show {finished}"), 0);
    script::assert_cart_result(&shown["report"]);
    assert_eq!(
        project.json(&format!("runs replay {finished}"), 0),
        project.json(&format!("runs resume {finished}"), 0)
    );
    assert_eq!(server.count(), 0);

    script::assert_cart_result(&project.json(&format!("runs resume {stopped} --max-calls 99"), 0));
    assert!(server.asked_of("rapid-0").is_empty());
}

#[test]
fn a_newer_journal_is_refused_and_left_untouched() {
    let project = with_journal(Project::cart(), "CREATE TABLE future (thing); PRAGMA user_version = 99;");
    let stored = || std::fs::read(project.root.join(".git/bugjury/journal.sqlite")).unwrap();
    let before = stored();
    for line in ["hunt --model host", "runs list", "runs prune"] {
        project.refuses(line, "FORMAT-TOO-NEW", "format 99");
    }
    assert_eq!(stored(), before);
}

#[test]
fn a_backlog_item_of_format_1_opens_whole_and_still_stands_for_its_finding() {
    let project = Project::empty();
    project.write(".bugjury/backlog/items/k3x9m2qf7b.md", include_str!("samples/item-1.md"));
    let mut item = project.json("backlog done k3x9", 0);
    item["path"].take();
    let expected = serde_json::json!({
        "schema": 1, "id": "k3x9m2qf7b", "title": "A title that was edited", "status": "done", "type": "fix",
        "area": "audit", "priority": "P1", "file": "src/cart.py", "line": 7, "created": "2026-12-25", "path": null, "duplicate_of": null,
        "provenance": {"source": "auto-finding-sweep", "ref": "finding-hash:fa88b065746c8f56a0bf41b158e1eef4e37b8ebf"},
        "body": "## Context\n\nIt starts at one.",
    });
    assert_eq!(item, expected);
    let swept = project.pipe("LOW: src/cart.py:7 total() skips the first item", "capture --transcript - --json");
    assert_eq!(swept.json()["reopened"], serde_json::json!(["k3x9m2qf7b"]));
    let items = project.json("backlog list --all", 0)["items"].take();
    assert_eq!((each(&items, "status"), each(&items, "priority")), (vec!["open".into()], vec!["P1".into()]));
}

#[test]
fn a_backlog_of_the_first_release_keeps_its_ids_and_rulings_and_gains_no_copy() {
    let server = Server::start(script::cart);
    let project = Project::cart().anthropic(&server);
    let stored: BTreeMap<String, String> = serde_json::from_str(include_str!("samples/backlog-1.json")).unwrap();
    stored.iter().for_each(|(path, text)| project.write(path, text));
    let before = project.json("backlog list --all", 0)["items"].take();
    assert_eq!(before.as_array().unwrap().len(), 5);

    let swept = project.json("capture --transcript review.md", 0);
    assert_eq!(swept["skipped_dup"], 3, "{swept}");
    assert_eq!(each(&project.json("hunt", 0)["bugs"], "title"), ["total() skips the first item"]);
    assert_eq!(project.json("backlog list --all", 0)["items"], before);

    project.pipe("CRITICAL: cart.py:5 average() rounds before it divides", "capture --transcript -").exits(0);
    let most_urgent = project.json("backlog list", 0)["items"][0].take();
    assert!(each(&before, "id").contains(&most_urgent["id"].as_str().unwrap().to_owned()));
    assert_eq!(most_urgent["priority"], "P0", "{most_urgent}");
}

#[test]
fn a_finished_run_that_would_be_decided_otherwise_today_replays_to_its_stored_report() {
    let sql = format!("{}UPDATE calls SET digest = 'other';", include_str!("samples/journal-1.sql"));
    let project = with_journal(Project::cart(), &sql);
    let finished = each(&project.json("runs list", 0)["runs"], "run").remove(1);
    script::assert_cart_result(&project.json(&format!("runs replay {finished}"), 0));
}

#[test]
fn a_bug_of_format_1_opens_whole_and_ships() {
    let project = PYTEST.project();
    let sample = include_str!("samples/bug-1.json");
    let stored =
        |base: &str| serde_json::from_str::<BTreeMap<String, String>>(&sample.replace("BASE_COMMIT", base)).unwrap();
    let file = format!(".bugjury/bugs/{BUG}/bug.md");
    project.commit("Record it", &[(&file, &stored("")[&file])]);
    let mut files = stored(&project.git(&["rev-parse", "HEAD"]));
    let project = with_journal(project, &files.remove("journal.sql").unwrap());
    files.iter().for_each(|(path, text)| project.write(path, text));

    let shown = project.json(&format!("bug show {BUG}"), 0);
    assert_eq!(
        (statuses(&shown).as_str(), &shown["outcome"]),
        ("passed passed passed passed not_run", &"awaiting_ruling".into())
    );
    assert_eq!(project.json("runs show last", 0)["bug"]["checks"], shown["checks"]);
    assert_eq!(project.json("runs replay last", 3), shown);
    project.follow(&project.json(&format!("task rule {BUG} --tests-right --reason read"), 0), 0);
    assert!(project.read(PYTEST.source).contains("a + b") && project.read("tests/test_adds.py").contains("== 3"));

    let record = format!(".git/bugjury/bugs/{BUG}.json");
    project.write(&file, project.read(&file).replace("version: 1", "version: 2"));
    project.refuses(&format!("bug show {BUG}"), "FORMAT-TOO-NEW", "version 2");
    project.write(&record, r#"{"version": 2, "bug": []}"#);
    project.refuses("status", "FORMAT-TOO-NEW", "format 2");
}
