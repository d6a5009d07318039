//! `doctor`, and what a calibration does to later reports.

use serde_json::json;

use crate::support::{Asked, Project, Say, Server, each, script};

/// The claims that are false.
const FALSE: [usize; 6] = [1, 2, 5, 7, 8, 10];

/// It gets the claims of these numbers wrong.
fn juror(slips: &'static [usize]) -> impl Fn(&Asked) -> Say {
    move |asked| match asked.call.split('-').nth(1).and_then(|number| number.parse().ok()) {
        Some(number) if asked.task().contains("loans.py") => {
            Say::Submit(script::vote(FALSE.contains(&number) != slips.contains(&number), "loans.py:3"))
        }
        _ => script::cart(asked),
    }
}

#[test]
fn it_tries_each_model_and_needs_no_repository() {
    let server = Server::start(juror(&[]));
    let project = Project::empty().anthropic(&server);
    let found = project.json("-C ../home doctor", 0);
    assert_eq!((&found["reason"], server.count()), (&json!("ANTHROPIC_API_KEY is set"), 2));
    assert_eq!(each(&found["models"], "roles"), [r#"["fast"]"#, r#"["deep","jury"]"#]);
    assert!(jsonschema::is_valid(&serde_json::from_str(&project.run("schema doctor").stdout).unwrap(), &found));
    assert!(project.run("doctor").exits(0).stdout.contains("anthropic:claude-sonnet-5-5 (deep, jury) answers."));
}

#[test]
fn it_names_what_is_wrong() {
    let server = Server::start(|_| Say::error(401, "Bad key"));
    let problem = |project: Project, line: &str| project.json(line, 1)["problems"][0]["code"].take();
    assert_eq!(problem(Project::empty().anthropic(&server), "doctor"), "KEY-REFUSED");
    assert_eq!(problem(Project::empty().with_only(&["git"]), "doctor"), "NO-MODEL");
    assert_eq!(problem(Project::empty().with_only(&["git"]), "doctor --model codex"), "PROGRAM-MISSING");
    assert_eq!(problem(Project::empty().with_only(&[]), "doctor"), "GIT");
    assert_eq!(problem(Project::empty(), "doctor --model host --calibrate"), "MODEL-INVALID");
}

#[test]
fn a_juror_may_slip_once_on_each_side() {
    for (slips, exit) in [(&[0, 1][..], 0), (&[1, 2], 1), (&[0, 3], 1)] {
        let server = Server::start(juror(slips));
        let score =
            Project::empty().openai(&server).json("doctor --calibrate", exit)["models"][0]["calibration"].take();
        assert_eq!((&score["passed"], server.count()), (&json!(exit == 0), 12), "{score}");
        assert_eq!(score["upheld"].as_u64().unwrap() + score["refuted"].as_u64().unwrap(), 10);
    }
}

#[test]
fn a_report_opens_with_a_warning_if_its_juror_failed_or_is_local_and_untested() {
    let server = Server::with_properties(json!({"total_slots": 4}), juror(&FALSE));
    let project = Project::cart().openai(&server);
    assert!(project.json("hunt", 0)["warnings"][0].as_str().unwrap().contains("has never been calibrated"));
    project.json("doctor --calibrate", 1);
    assert!(project.run("hunt").exits(0).stdout.starts_with("WARNING Do not trust these verdicts."));
    let page = project.run("runs replay last --format markdown").exits(0).stdout;
    assert!(
        page.lines().nth(2).unwrap().contains("upheld 6 of 6 true claims, and refuted 0 of 6 false ones"),
        "{page}"
    );
    project.json("doctor", 1);

    let file = std::fs::read_dir(project.home.join(".local/state/bugjury/calibration"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let first_format = r#"{"version": 1, "model": "openai:scripted", "score": {"passed": true, "true_claims": 6,
        "upheld": 6, "false_claims": 6, "refuted": 5, "unanswered": 1, "date": "2026-12-25"}}"#;
    project.write(&file, first_format);
    assert_eq!(project.json("hunt --fresh", 0)["warnings"], json!([]));
    project.write(&file, first_format.replace(r#""version": 1"#, r#""version": 2"#));
    assert_eq!(project.json("doctor --calibrate", 1)["problems"][0]["code"], "FORMAT-TOO-NEW");
}

#[test]
fn a_jury_of_two_vendors_takes_its_seats_in_turn() {
    let first = Server::start(script::cart);
    let second = Server::start(script::cart);
    let project = Project::cart().anthropic(&first).openai(&second).env("BUGJURY_MODEL", "");
    project.write("../home/.config/bugjury/config.toml", "[models]\njury = ['anthropic', 'openai']");
    script::assert_cart_result(&project.json("hunt", 0));
    assert!(
        second.count() > 0
            && second.asked().iter().all(|asked| asked.call.ends_with("-1") || asked.call.ends_with("-3"))
    );
}
