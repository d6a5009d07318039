//! A project as the first release left it: finished and stopped runs of every kind, two bugs and a backlog.
//!
//! `samples/project-1.json` holds its files, with the repository as `git fast-export` wrote it and the journal as SQL.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::json;

use crate::support::script::{self, bugs, finding, vote};
use crate::support::shop::{BUG, PYTEST, writes};
use crate::support::{Asked, Project, Ran, Say, Server, each};

/// The model that answered when the sample was made.
fn model(asked: &Asked) -> Say {
    let place = format!("{}:1", PYTEST.source);
    match asked.call.split('-').next().unwrap() {
        "rapid" if asked.call == "rapid-0" => {
            Say::Submit(bugs([finding(PYTEST.source, 1, "A total subtracts", "high")]))
        }
        "rapid" | "deep" => script::nothing(asked),
        "vote" => Say::Submit(vote(false, &place)),
        "synthesis" => Say::Submit(json!({"summary": "A bug.", "groups": []})),
        "prove" => writes(asked, PYTEST.work("reproduce-1")),
        "scout" => Say::Submit(json!({"notes": place, "summary": "I looked.", "confidence": "high", "uncertain": []})),
        "verifier" => Say::Submit(
            json!({"verdict": "confirmed", "answer": place, "corrections": [], "thin": [], "confidence": "high"}),
        ),
        _ => writes(asked, PYTEST.work(&asked.call)),
    }
}

fn restored(server: &Server) -> Project {
    let project = Project::empty().with_tools().anthropic(server);
    let sample = include_str!("samples/project-1.json").replace("PROJECT_ROOT", project.root.to_str().unwrap());
    let mut files: BTreeMap<String, String> = serde_json::from_str(&sample).unwrap();
    let mut import = project.command("git").args(["fast-import", "--quiet"]).spawn().unwrap();
    import.stdin.take().unwrap().write_all(files.remove("repository").unwrap().as_bytes()).unwrap();
    Ran::of(import).exits(0);
    project.git(&["reset", "-q", "--hard"]);
    let sql = files.remove("journal.sql").unwrap();
    files.iter().for_each(|(path, text)| project.write(path, text));
    rusqlite::Connection::open(project.root.join(".git/bugjury/journal.sqlite")).unwrap().execute_batch(&sql).unwrap();
    project
}

/// The ids of the runs of one kind, oldest first.
fn runs_of(project: &Project, kind: &str) -> Vec<String> {
    let runs = project.json("runs list", 0)["runs"].take();
    let of_kind = runs.as_array().unwrap().iter().rev().filter(|run| run["kind"] == kind);
    of_kind.map(|run| run["run"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_run_lists_and_shows_and_the_backlog_opens_whole() {
    let server = Server::start(model);
    let project = restored(&server);
    let runs = project.json("runs list", 0)["runs"].take();
    assert_eq!(each(&runs, "kind"), ["bug", "bug", "bug", "recon", "recon", "hunt", "hunt"]);
    assert_eq!(
        each(&runs, "status").join(" "),
        "incomplete incomplete complete incomplete complete incomplete complete"
    );
    for run in each(&runs, "run") {
        let calls = each(&project.json(&format!("runs show {run}"), 0)["calls"], "call");
        assert!(project.run(&format!("runs show {run} {}", calls[0])).exits(0).stdout.contains(&calls[0]));
    }
    let proved = project.json(&format!("runs replay {}", runs_of(&project, "hunt")[0]), 0);
    assert_eq!(proved["bugs"][0]["proof"]["status"], "proven");
    assert_eq!(project.json(&format!("runs replay {}", runs_of(&project, "recon")[0]), 0)["verdict"], "confirmed");

    let listed = project.json("backlog list --all", 0);
    assert_eq!((each(&listed["items"], "title"), &listed["problems"]), (vec!["A total subtracts".into()], &json!([])));
    let item = project.json(&format!("backlog show {}", listed["items"][0]["id"]), 0);
    assert!(item["body"].as_str().unwrap().contains("def test_adds():"), "{item}");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_stopped_hunt_and_a_stopped_recon_resume_and_ask_nothing_twice() {
    let server = Server::start(model);
    let project = restored(&server);
    let hunt = project.json(&format!("runs resume {} --max-calls 99", runs_of(&project, "hunt")[1]), 0);
    assert_eq!(each(&hunt["bugs"], "title"), ["A total subtracts"]);
    let recon = project.json(&format!("runs resume {} --max-calls 99", runs_of(&project, "recon")[1]), 0);
    assert_eq!(recon["verdict"], "confirmed");
    assert!(server.asked_of("rapid-0").is_empty() && server.asked_of("scout-01").is_empty());
}

#[test]
fn a_bug_that_stopped_in_its_fix_goes_on_to_a_verdict_and_lands() {
    let server = Server::start(model);
    let project = restored(&server);
    let fixed = project.json(&format!("bug run --task {BUG} --max-calls 99"), 0);
    assert_eq!(fixed["verdict"], "verified");
    assert!(server.asked_of("fix-1").is_empty());
    assert_eq!(project.follow(&fixed, 0)["landed"], true);
}

#[test]
fn a_stage_that_would_ask_otherwise_today_is_refused_and_can_be_started_over() {
    let server = Server::start(model);
    let project = restored(&server);
    project.refuses("runs resume last --max-calls 99", "RUN-STALE", "--again");
    assert_eq!(project.json("bug run --task second --again", 3)["outcome"], "awaiting_confirmation");
}
