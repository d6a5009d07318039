//! How each forge is given a comment's suggestion, and what its button would then do.

use bugjury_core::git::Repo;
use bugjury_engine::forge::{self, InlineComment, Review, Suggestion, post_review};

use crate::support::Project;
use crate::support::pull::{ForgeKind, Pull};

/// A file of forty lines, in which the change rewrites lines 10 to 14.
fn pull_on(kind: ForgeKind) -> Pull {
    let before: String = (1..=40).map(|line| format!("old {line}\n")).collect();
    let after =
        (10..=14).fold(before.clone(), |text, line| text.replace(&format!("old {line}\n"), &format!("new {line}\n")));
    Pull::on(kind, Project::with_change(&[("a.txt", &before)], &[("a.txt", &after)]))
}

fn replacing(first_line: usize, last_line: usize, replacement: &str) -> Suggestion {
    Suggestion { first_line, last_line, replacement: replacement.into() }
}

/// Posts a finding at line 12. Returns whether its one comment has a button, which must then apply exactly `suggestion`.
fn post(pull: &Pull, suggestion: Option<Suggestion>) -> bool {
    let variables = |name: &str| pull.variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone());
    let client = forge::connect(&Repo::discover(&pull.project.root).unwrap(), &variables).unwrap();
    let inline = InlineComment {
        key: "a1".into(),
        path: "a.txt".into(),
        line: 12,
        is_removed: false,
        body: "It is wrong.".into(),
        suggestion: suggestion.clone(),
    };
    let commit = pull.project.git(&["rev-parse", "work"]);
    let review = Review { commit, inline: vec![inline], withdrawn: Vec::new(), findings: Vec::new() };
    let posting = post_review(&*client, 7, &review, |commented, _| format!("{} inline", commented.len()));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(posting).unwrap();

    let forge = pull.forge.lock().unwrap();
    assert!(forge.inline().len() == 1 && forge.summary().ends_with("1 inline"), "{:#?}", forge.comments);
    let text = pull.project.read("a.txt");
    let Some(applied) = forge.apply_suggestion(&forge.inline()[0], &text) else {
        let body = forge.inline()[0]["body"].to_string();
        assert!(!body.contains("`suggestion") && body.contains("cannot be applied") == suggestion.is_some(), "{body}");
        return false;
    };
    let Suggestion { first_line, last_line, replacement } = suggestion.unwrap();
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    lines.splice(first_line - 1..last_line, [replacement.as_str()]);
    assert_eq!(applied, lines.concat());
    true
}

#[test]
fn a_suggestion_applies_to_exactly_its_lines_however_the_comment_began() {
    for kind in ForgeKind::ALL {
        let pull = pull_on(kind);
        assert!(!post(&pull, None));
        for suggestion in [
            replacing(12, 12, "one\n"),
            replacing(11, 14, "```\n\tcode ````\n```\n"),
            replacing(15, 16, ""),
            replacing(8, 9, "    /usr/bin/env\n// two\nthree\n"),
        ] {
            assert!(post(&pull, Some(suggestion.clone())), "{kind:?} {suggestion:?}");
            let before = pull.forge.lock().unwrap().comments.clone();
            assert!(post(&pull, Some(suggestion)) && pull.forge.lock().unwrap().comments == before);
        }
        // The old comment has the same line numbers, but of another commit.
        pull.push(&[("a.txt", &format!("first\n{}", pull.project.read("a.txt")))]);
        assert!(post(&pull, Some(replacing(8, 9, "two\n"))));
        assert!(!post(&pull, None));
    }
}

#[test]
fn a_thread_that_was_answered_or_resolved_stays_and_only_shows_a_fix_for_other_lines() {
    for kind in ForgeKind::ALL {
        let pull = pull_on(kind);
        assert!(post(&pull, Some(replacing(12, 12, "one\n"))));
        let first = pull.forge.lock().unwrap().inline().remove(0);
        pull.forge.lock().unwrap().resolved.push(first["id"].clone());
        assert!(!post(&pull, Some(replacing(13, 14, "two\n"))));
        pull.forge.lock().unwrap().resolved.clear();
        pull.forge.lock().unwrap().say("stranger", Some(&first), "Why?");
        assert!(!post(&pull, Some(replacing(13, 14, "two\n"))));
        assert!(post(&pull, Some(replacing(12, 12, "three\n"))));
        assert_eq!(pull.forge.lock().unwrap().inline()[0]["id"], first["id"]);
    }
}

#[test]
fn a_fix_that_the_forge_would_refuse_or_alter_is_only_shown() {
    for kind in ForgeKind::ALL {
        let pull = pull_on(kind);
        for outside_the_diff in [replacing(30, 31, "one\n"), replacing(32, 32, "two\n")] {
            assert!(!post(&pull, Some(outside_the_diff)));
        }
        assert!(!post(&pull, Some(replacing(12, 12, "one\r\n"))) && !post(&pull, Some(replacing(12, 12, "\n"))));
        assert_eq!(pull.forge.lock().unwrap().reviews, 1);
        for replacement in ["```\n/merge\n", "one\n\n"] {
            assert_eq!(post(&pull, Some(replacing(12, 12, replacement))), kind == ForgeKind::GitHub);
        }
    }
}
