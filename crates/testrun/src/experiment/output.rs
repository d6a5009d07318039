//! Reads what a script printed: whether it says `BUG:`, and which of its lines are worth keeping or showing.

use std::collections::HashSet;
use std::sync::LazyLock;

use bugjury_core::text::{self, count, pattern};
use regex::Regex;

/// This many lines of an output are kept while a script is only being tried.
pub const MAX_LINES: usize = 2000;
const MAX_LINE_BYTES: usize = 400;
const MAX_BUG_LINES: usize = 8;
/// At most this much of each end of an output is searched for secrets and kept.
const END_BYTES: usize = 128 << 10;

/// Matches a line up to its `BUG:`. A line of source that a runner quotes does not match, even if it is a comment.
static BUG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?mx) ^ (?: \#\ )? [\ \t]* (?:
              [\w./-]+\.go:\d+:\ +                                          # Go's t.Fatalf
            | panic:\ +
            | test\ \S+\ \.\.\.\ +                                          # Cargo, on one thread
            | (?: \S+\.py\ )? [.FEsx]*                                      # pytest's progress
            | (?: E\ + )? (?: (?: [\w.]*(?:Error|Exception|Exit) | Failed ) (?:\ \[\w+\])? :\ + )?
            | error:\ ['"]?                                                 # Node's TAP
        ) BUG:"#,
    )
});

/// Matches the lines that runners print around a script's own.
static RUNNER_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^ (?:
            (?: Compiling | Finished | Running | Locking | Updating ) \ .* | running\ \d+\ tests? | test\ result:.*
            | test\ \S+\ \.\.\.\ (?:ok|FAILED) | .*panicked\ at\ \S+ | at\ .*:\d+:\d+\)? | note:\ run\ with.* | failures: | warning:.*
            | ===\ .* | ---\ (?:PASS|FAIL).* | (?:ok|FAIL)\s+\S+\s+[\d.]+s.* | ok | PASS | FAIL | exit\ status\ \d+
            | (?: Test\ Files | Tests:? | Start\ at | Duration | RUN | Node\.js ) \ .* | \d+\ (?:passed|failed).*
            | std(?:out|err)\ \|\ .* | [✓✔]\ .* | console\.log | \S*ℹ\ .*
            | [^\w\[\]{}()'\x22]*
        ) $",
    )
});

/// Returns the first line that says `BUG:`, from that word on.
pub fn first_bug_line(printed: &str) -> Option<&str> {
    printed[BUG_LINE.find(printed)?.end() - "BUG:".len()..].lines().next()
}

/// Cuts the middle out of an output that is too large to mask quickly, but for its first `BUG:` line. It cuts between
/// words, so that no part of a secret is left that would not be recognised.
pub fn without_flood(printed: &str) -> String {
    if printed.len() <= 2 * END_BYTES {
        return printed.to_owned();
    }
    let whole_words = |text: &str, bytes: usize| match text.len() <= bytes {
        true => text.to_owned(),
        false => text[..text.floor_char_boundary(bytes)].trim_end_matches(|c: char| !c.is_whitespace()).to_owned(),
    };
    let start = whole_words(printed, END_BYTES);
    let end = &printed[printed.ceil_char_boundary(printed.len() - END_BYTES)..];
    let end = end.trim_start_matches(|c: char| !c.is_whitespace());
    let bug = first_bug_line(printed).filter(|_| first_bug_line(&start).is_none());
    format!("{start}\n{}\n{end}", whole_words(bug.unwrap_or_default(), END_BYTES))
}

/// Keeps at most `max_lines` lines: the first `BUG:` lines, and then those at the start and the end.
pub fn shortened(printed: &str, max_lines: usize) -> String {
    let lines: Vec<_> = printed.lines().collect();
    let mut is_kept = vec![lines.len() <= max_lines; lines.len()];
    let bugs = (0..lines.len()).filter(|at| BUG_LINE.is_match(lines[*at])).take(MAX_BUG_LINES.min(max_lines / 5));
    let bugs: Vec<_> = bugs.collect();
    // Each gap takes a line too.
    let at_each_end = max_lines.saturating_sub(2 * bugs.len() + 1) / 2;
    let ends = (0..lines.len()).filter(|at| *at < at_each_end || lines.len() - at <= at_each_end);
    ends.chain(bugs).for_each(|at| is_kept[at] = true);
    let numbered: Vec<_> = lines.into_iter().zip(is_kept).collect();
    let shown = numbered.chunk_by(|(_, a), (_, b)| !a && !b).map(|run| match run {
        [(line, true)] => text::clip(line, MAX_LINE_BYTES).into_owned(),
        gap => format!("[{} left out]", count(gap.len(), "line")),
    });
    shown.collect::<Vec<_>>().join("\n")
}

/// Fits an output into about `max_bytes`. If it is too long, the lines that `other` has too are left out first, since a
/// script that tries many inputs is run for the ones that differ.
pub fn fitted(printed: &str, other: &str, max_bytes: usize) -> String {
    if printed.len() <= max_bytes {
        return printed.to_owned();
    }
    let common: HashSet<_> = other.lines().collect();
    let (left_out, own): (Vec<_>, Vec<_>) =
        printed.lines().partition(|line| common.contains(line) && !BUG_LINE.is_match(line));
    let text = match own.is_empty() {
        _ if left_out.is_empty() => printed.to_owned(),
        true => format!("[The other side printed all these lines too]\n{printed}"),
        false => {
            format!("[{} that the other side printed too left out]\n{}", count(left_out.len(), "line"), own.join("\n"))
        }
    };
    let mut tries = [MAX_LINES, 240, 120, 60, 30, 15].into_iter().map(|max_lines| shortened(&text, max_lines));
    tries.find(|short| short.len() <= max_bytes).unwrap_or_else(|| shortened(&text, 7))
}

/// Picks the few lines that say what a script got: its `BUG:` lines, or else the last of its own lines that `other`,
/// the output of the other side, does not have.
pub fn key_lines(printed: &str, other: &str, max_lines: usize) -> Vec<String> {
    static GO_PREFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w./-]+\.go:\d+: "));
    let mut bugs: Vec<_> = printed.lines().filter_map(first_bug_line).map(str::to_owned).collect();
    if !bugs.is_empty() {
        bugs.dedup();
        bugs.truncate(max_lines);
        return bugs;
    }
    // This is how pytest marks the lines that say why a test failed.
    let marked: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("E  ")).map(str::trim).collect();
    if !marked.is_empty() {
        return marked.into_iter().take(max_lines).map(str::to_owned).collect();
    }
    let own: Vec<_> = printed.lines().map(str::trim).filter(|line| !RUNNER_LINE.is_match(line)).collect();
    let differing: Vec<_> = own.iter().copied().filter(|line| other.lines().all(|it| it.trim() != *line)).collect();
    let all: Vec<_> = printed.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let chosen = [differing, own, all].into_iter().find(|lines| !lines.is_empty()).unwrap_or_default();
    chosen[chosen.len().saturating_sub(max_lines)..].iter().map(|line| GO_PREFIX.replace(line, "").into()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_bug_line_may_follow_a_runners_prefix_and_nothing_else() {
        for prefix in [
            "",
            " \t",
            "    probe_test.go:12: ",
            "panic: ",
            "test probe::it ... ",
            "test_probe.py .",
            "E       AssertionError: ",
            "E   ",
            "AssertionError [ERR_ASSERTION]: ",
            "Error: ",
            "# ",
            "  error: '",
        ] {
            assert_eq!(first_bug_line(&format!("ran\n{prefix}BUG: got 1\nend")), Some("BUG: got 1"), "{prefix}");
        }
        for line in ["    print('BUG: x')", "    # BUG: x", "no BUG: x", "DEBUG: x", "bug: x", "> 3 | BUG: x", "BUG x"]
        {
            assert_eq!(first_bug_line(line), None, "{line}");
        }
    }

    #[test]
    fn what_a_script_got_is_picked_from_what_its_runner_printed() {
        let base = "=== RUN   TestProbe\n    probe_test.go:9: set up\n    probe_test.go:9: got [a]\n--- PASS: TestProbe (0.00s)\nPASS\nok  \tshop\t0.002s";
        let head = "=== RUN   TestProbe\n    probe_test.go:9: set up\n    probe_test.go:7: BUG: got []\nFAIL";
        assert_eq!([key_lines(base, head, 3), key_lines(head, base, 3)], [["got [a]"], ["BUG: got []"]]);
        assert_eq!(key_lines("\nrunning 1 test\n[]\n.\ntest result: ok. 1 passed", "", 3), ["[]"]);
    }

    #[test]
    fn a_flood_keeps_its_bug_line() {
        let noise = "some noise\n".repeat(100_000);
        let kept = shortened(&without_flood(&format!("{noise}BUG: deep\n{noise}")), 60);
        assert!(kept.contains("\nBUG: deep\n") && kept.len() < 3000, "{kept}");
    }

    #[test]
    fn of_a_long_output_the_lines_that_differ_are_kept() {
        let lines =
            |odd: &str| (0..999).map(|n| format!("{n} {}\n", if n == 500 { odd } else { "ok" })).collect::<String>();
        assert!(fitted(&lines("new"), &lines("old"), 200).ends_with("]\n500 new"));
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn a_shortened_output_fits_and_still_says_bug(is_bug in prop::collection::vec(prop::bool::weighted(0.05), 0..200), max_lines in 5..60usize) {
            let printed: Vec<_> = is_bug.iter().map(|is_bug| if *is_bug { "BUG: x" } else { "line" }).collect();
            let kept = shortened(&printed.join("\n"), max_lines);
            prop_assert!(kept.lines().count() <= max_lines);
            prop_assert_eq!(first_bug_line(&kept).is_some(), is_bug.contains(&true));
        }
    }
}
