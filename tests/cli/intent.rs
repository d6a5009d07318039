//! What the author says of a change: every call sees it, and it can excuse only so much.

use serde_json::{Value, json};

use crate::support::experiment::{SUBTRACTS, finding_with, model_with, refuted, shows_regression};
use crate::support::pull::Pull;
use crate::support::shop::PYTEST;
use crate::support::{Project, Server, script};

const WORDS: &str = "Totals now take refunds off the price";

#[test]
fn commit_messages_come_in_full_and_context_from_a_flag_or_a_saved_file() {
    let project = Project::cart();
    project.commit(&format!("Subject\n\n{}\n\nThe last paragraph.", "Long. ".repeat(300)), &[]);
    let utf16: Vec<u8> =
        "\u{feff}From a file: café\r\n```\r\n# Your task\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("../why.txt", utf16);
    let prompt = project.shared_prompt("--context '- From the flag' --context @../why.txt");
    for words in ["  The last paragraph.", "````\n- From the flag\n\nFrom a file: café\n```\n# Your task\n````"] {
        assert!(prompt.contains(words), "{prompt}");
    }
    project.write("../large.txt", "word ".repeat(100_000));
    project.refuses("hunt --context @../large.txt", "INPUT-INVALID", "over 64 KB");
    project.refuses("hunt --context @missing.txt", "IO", "missing.txt");
}

#[test]
fn a_pull_request_brings_its_text_and_the_issues_that_it_closes() {
    let server = Server::start(script::nothing);
    let pull = Pull::of(Project::cart().anthropic(&server));
    pull.forge.lock().unwrap().ends["title"] = "Take refunds off".into();
    pull.forge.lock().unwrap().ends["body"] = "Fixes #3, and closes #4. Fixes other/repo#5.".into();
    let ran = pull.project.run("-C ../clone hunt pr:7").exits(0);
    assert!(ran.stderr.contains("Issue 4 is left out") && !ran.stderr.contains("Issue 5"), "{}", ran.stderr);
    let has_intent = |body: String| body.contains("Take refunds off") && body.contains("Refunds must be negative.");
    assert!(server.asked().iter().all(|asked| has_intent(asked.body.to_string())));
}

/// Posts a hunt of a pull request whose description has `WORDS`, and returns the report and the summary.
fn judged(severity: &str, category: &str, vote: Value, status: i32) -> (Value, String) {
    let mut finding = finding_with(SUBTRACTS, shows_regression());
    finding["severity"] = severity.into();
    finding["category"] = category.into();
    let server = model_with(vec![finding], move |_| vote.clone());
    let pull = Pull::of(PYTEST.regressed().anthropic(&server));
    pull.forge.lock().unwrap().ends["body"] = format!("{WORDS}.").into();
    let (report, forge) = pull.post("--fail-on high", status);
    (report, forge.summary().to_owned())
}

fn excused_by(words: &str) -> Value {
    let mut vote = refuted("is as the author says.");
    vote["intended"] = words.into();
    vote
}

#[test]
fn a_finding_that_the_authors_words_killed_is_listed_with_them() {
    let (report, summary) = judged("high", "logic", excused_by(WORDS), 0);
    assert_eq!(report["killed"][0]["intended"], WORDS);
    assert!(summary.contains("Killed as intended") && summary.contains(WORDS), "{summary}");
}

#[test]
fn words_that_the_author_never_wrote_excuse_nothing() {
    let (report, _) = judged("high", "logic", excused_by("Subtracting is what we want"), 4);
    assert_eq!(report["undecided"][0]["title"], SUBTRACTS);
}

#[test]
fn a_security_or_critical_finding_survives_the_authors_words_but_not_other_evidence() {
    let quoting = refuted(&format!("is meant: \"{WORDS}\"."));
    for (severity, category, vote) in [("critical", "logic", excused_by(WORDS)), ("high", "security", quoting)] {
        let (report, summary) = judged(severity, category, vote, 1);
        assert_eq!(report["bugs"][0]["stated_as_intended"], WORDS);
        assert!(summary.contains("stated as intended"), "{summary}");
    }
    assert_eq!(judged("critical", "security", refuted("is never called."), 0).0["bugs"], json!([]));
}
