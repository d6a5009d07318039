//! What is a finding, and what only looks like one. The cases are model-labelled.

use bugjury_core::finding;
use proptest::prelude::*;

use super::*;
use crate::capture::detect::detections::DetectedFinding;

/// Each candidate as `severity clause @place`.
fn found_in(text: &str, author: TextSource) -> Vec<String> {
    let show = |found: &DetectedFinding| {
        let place = found.place.as_ref().map(|at| format!(" @{}", finding::place(&at.file, at.line)));
        let severity = found.severity.map_or("?".into(), |severity| severity.to_string());
        format!("{severity} {}{}", found.clause, place.unwrap_or_default())
    };
    detect(text, author).candidates.iter().map(show).collect()
}

/// A case is a text, a line `=>`, and its candidates. `=>!` means that a program wrote the text.
#[test]
fn each_text_yields_the_candidates_listed_with_it() {
    let mut wrong = Vec::new();
    for case in include_str!("cases/findings.txt").split("\n====\n") {
        let (text, expected) = case.rsplit_once("\n=>").unwrap();
        let author = if expected.starts_with('!') { TextSource::Program } else { TextSource::Agent };
        for text in [text.to_owned(), text.replace('\n', "\r\n")] {
            let found = found_in(&text, author);
            if !expected.lines().skip(1).eq(&found) {
                wrong.push(format!("{case}\nbut found {found:#?}"));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_label_in_any_dress_gives_the_same_finding() {
    const CLAUSE: &str = "load_cfg() drops `**kwargs` in __init__";
    let wrong: Vec<_> = include_str!("cases/dresses.txt")
        .lines()
        .map(|format| (format, found_in(&format.replace('@', CLAUSE), TextSource::Agent)))
        .filter(|(_, found)| *found != [format!("high {CLAUSE}")])
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_near_miss_yields_nothing() {
    let wrong: Vec<_> = include_str!("cases/near_misses.txt")
        .lines()
        .map(|text| (text, found_in(&text.replace("\\n", "\n"), TextSource::Agent)))
        .filter(|(_, found)| !found.is_empty())
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_first_look_misses_no_keyword() {
    let keywords = "race-condition,data race,Deadlock,TOCTOU,use after free,double-free,command injection,XSS,CSRF,SSRF,\
        cross-site scripting,directory traversal,open redirect,remote code execution,goroutine leak,buffer overflow,\
        null pointer dereference,off-by-one,off by one,infinite loop,authorization bypass,privilege escalation,\
        N+1 query,hardcoded password,hard-coded api key,security hole,security vulnerability";
    for keyword in keywords.split(',') {
        assert_eq!(
            found_in(&format!("The uploader has a {keyword} on retry"), TextSource::Agent).len(),
            1,
            "{keyword}"
        );
    }
}

#[test]
fn deep_nesting_is_named_and_hides_nothing_after_it() {
    for nest in ["[".repeat(100_000), r#"{"a":"#.repeat(50_000) + "1" + &"}".repeat(50_000)] {
        let detected = detect(&format!("{nest}\nHIGH: the retry loop never sleeps"), TextSource::Agent);
        assert_eq!((detected.candidates.len(), detected.gaps.len()), (1, 1));
    }
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(3000))]
    #[test]
    fn no_text_panics_and_no_line_yields_two_candidates(
        text in r#"(HIGH|High|\[P1\]|Severity: low|Bug:|Title: |deadlock|\*\*|__|`|```|\n|\n- |\n## |\n\| |\n  |:|：| — |\(|\)|a\.py:3|é|🔴|漏|\\| the pool never closes | |\?|[ -~]){0,24}"#
    ) {
        let found = detect(&text, TextSource::Agent).candidates;
        prop_assert!(found.len() <= text.lines().count());
        prop_assert!(found.iter().all(|candidate| candidate.clause.contains(char::is_alphanumeric)));
    }
}
