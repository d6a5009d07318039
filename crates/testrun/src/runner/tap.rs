//! Reads the Test Anything Protocol.
//!
//! In most dialects a test point is a test. In tape's, a comment names the test and its points are checks. In that of
//! Node's `tap`, a subtest is a test and its points are checks.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

use super::parsed::{ParsedReport, ReportedResult, ReportedTest};
use super::test_names::TITLE_SEPARATOR;
use super::thrown::FailureHint;

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^( *)(not )?ok\b *(?:\d+)? *(?:- )?(.*?)(?: *(?:^|[^\\])# *((?i:skip|todo))\b.*| # time=.*)?$")
});
static PLAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mR)^1\.\.(\d+)"));
static TRAILER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^# (?:ok|(?:tests|pass|fail|skip|todo) +\d+)$"));

struct TestPoint<'a> {
    depth: usize,
    title: &'a str,
    reported: ReportedResult,
}

/// Returns `None` if the text holds no TAP.
pub fn parse(text: &str) -> Option<ParsedReport> {
    parse_dialect(text, false)
}

/// Like `parse`, for the dialect of Node's `tap`.
pub fn parse_subtests(text: &str) -> Option<ParsedReport> {
    parse_dialect(text, true)
}

fn parse_dialect(text: &str, has_checks_in_subtests: bool) -> Option<ParsedReport> {
    // Perl's `prove -v` follows a file's own TAP with a bare `ok` of its own, and then a line of totals.
    let is_prove = text.contains("\nFiles=") && text.contains("\nResult: ");
    let lines: Vec<_> = text.lines().filter(|line| !is_prove || *line != "ok").collect();
    let first =
        lines.iter().find(|line| POINT.is_match(line) || (line.starts_with("# ") && !line.starts_with("# Subtest")));
    let is_tape = text.contains("TAP version 13")
        && !text.contains("# Subtest")
        && first.is_some_and(|line| line.starts_with('#'));
    let mut tests = Vec::<ReportedTest>::new();
    let mut depths = Vec::new();
    // The depth of each subtest that has not ended, and the result of its own checks so far.
    let mut open_subtests = Vec::<(usize, Option<ReportedResult>)>::new();
    let mut points = 0;
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        let Some((point, length)) = parse_point(&lines[at..]) else {
            if let Some(title) = line.strip_prefix("# ").filter(|_| is_tape && !TRAILER.is_match(line)) {
                // A test counts as skipped until one of its checks is read.
                let name = title.strip_prefix("SKIP ").unwrap_or(title);
                tests.push(ReportedTest::new(name, ReportedResult::Skipped(String::new())));
            } else if has_checks_in_subtests && line.trim_start().starts_with("# Subtest") {
                open_subtests.push((line.len() - line.trim_start().len(), None));
            }
            at += 1;
            continue;
        };
        points += usize::from(point.depth == 0);
        at += length;
        if let Some(test) = tests.last_mut().filter(|_| is_tape) {
            if !matches!(test.reported, ReportedResult::Failed(..))
                && !matches!(point.reported, ReportedResult::Skipped(_))
            {
                test.reported = point.reported;
            }
            continue;
        }
        let own_checks = match open_subtests.last_mut() {
            Some((depth, _)) if *depth == point.depth => open_subtests.pop().and_then(|(_, checks)| checks),
            Some((_, checks)) if !matches!(point.reported, ReportedResult::Skipped(_)) => {
                if !matches!(checks, Some(ReportedResult::Failed(..))) {
                    *checks = Some(point.reported);
                }
                continue;
            }
            _ => None,
        };
        // A parent's point comes after its subtests', and stands for them.
        let children = depths.iter().rev().take_while(|depth| **depth > point.depth).count();
        let from = tests.len() - children;
        tests[from..]
            .iter_mut()
            .for_each(|child| child.name = format!("{}{TITLE_SEPARATOR}{}", point.title, child.name));
        depths[from..].fill(point.depth);
        if children == 0 || own_checks.is_some() {
            let reported = own_checks.filter(|checks| children > 0 || *checks != ReportedResult::Passed);
            tests.push(ReportedTest::new(point.title.replace(r"\#", "#"), reported.unwrap_or(point.reported)));
            depths.push(point.depth);
        }
    }
    let planned = PLAN.captures_iter(text).map(|plan| plan[1].parse().ok()).collect::<Vec<_>>();
    let is_complete = planned == [Some(points)] && !text.contains("\nBail out!");
    (!planned.is_empty() || !tests.is_empty()).then_some(ParsedReport { tests, is_complete })
}

/// Parses the test point on the first line. Also returns how many lines it takes, with its diagnostics.
fn parse_point<'a>(lines: &[&'a str]) -> Option<(TestPoint<'a>, usize)> {
    let found = POINT.captures(lines[0])?;
    let yaml = lines
        .get(1)
        .filter(|line| line.trim() == "---")
        .and_then(|_| lines.iter().position(|line| line.trim() == "..."));
    let comments = || lines[1..].iter().take_while(|line| line.starts_with("#  ") || line.starts_with("# (")).count();
    let length = 1 + yaml.unwrap_or_else(comments);
    let title = found.get(3)?.as_str().trim_end();
    let reported = match (found.get(2), found.get(4)) {
        (_, Some(directive)) => ReportedResult::Skipped(lines[0][directive.end()..].trim().to_owned()),
        (None, _) => ReportedResult::Passed,
        (Some(_), None) => failure(title, &lines[1..length]),
    };
    Some((TestPoint { depth: found[1].len(), title, reported }, length))
}

fn failure(title: &str, diagnostics: &[&str]) -> ReportedResult {
    let field = |name: &str| {
        diagnostics
            .iter()
            .find_map(|line| Some(line.trim().strip_prefix(name)?.strip_prefix(": ")?.trim_matches(['\'', '"'])))
    };
    let details =
        diagnostics.iter().filter(|line| !matches!(line.trim(), "---" | "...")).copied().collect::<Vec<_>>().join("\n");
    let (headline, hint) =
        match (field("operator"), field("name").or(field("type")).filter(|name| name.ends_with("Error"))) {
            // This is how tape reports a rejected promise.
            (Some("error"), _) => (title.to_owned(), FailureHint::Unknown),
            (_, Some(name)) => (format!("{name}: {}", field("error").unwrap_or(title)), FailureHint::Unknown),
            (Some(_), None) => (title.to_owned(), FailureHint::Check),
            (None, None) => (
                diagnostics.first().filter(|line| line.contains("Error")).map_or(title, |line| line.trim()).to_owned(),
                FailureHint::Failure,
            ),
        };
    ReportedResult::Failed(format!("{headline}\n{details}"), hint)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> (Vec<String>, bool) {
        let ParsedReport { tests, is_complete } = parse(text).unwrap();
        let word = |reported: &ReportedResult| match reported {
            ReportedResult::Passed => "passed",
            ReportedResult::Skipped(_) => "skipped",
            ReportedResult::Failed(_, FailureHint::Unknown) => "threw",
            ReportedResult::Failed(..) => "failed",
        };
        (tests.iter().map(|test| format!("{}: {}", test.name, word(&test.reported))).collect(), is_complete)
    }

    #[test]
    fn in_tape_a_comment_names_the_test() {
        let tape = "TAP version 13\n# one\nnot ok 1 equal\n  ---\n    operator: equal\n  ...\nok 2 x\n# two\nok 3 y\n# SKIP three\n\
                    # four\nnot ok 4 TypeError: no\n  ---\n    operator: error\n  ...\n\n1..4\n# tests 4\n# pass  2\n# fail  2\n";
        assert_eq!(
            read(tape),
            (["one: failed", "two: passed", "three: skipped", "four: threw"].map(String::from).into(), true)
        );
    }

    #[test]
    fn elsewhere_a_point_is_a_test_and_subtests_take_their_parents_title() {
        let nested = "1..3\r\n# Subtest: cart\r\n    ok 1 - adds\r\n    not ok 2 - sums\r\n    1..2\r\nnot ok 1 - cart\r\nok 2 later # SKIP no\r\nok 3 a \\# b\r\n";
        assert_eq!(
            read(nested),
            (
                ["cart > adds: passed", "cart > sums: failed", "later: skipped", "a # b: passed"]
                    .map(String::from)
                    .into(),
                true
            )
        );
    }

    #[test]
    fn in_nodes_tap_a_subtest_is_a_test_and_its_points_are_checks() {
        let text = "# Subtest: cart\n    # Subtest: adds\n        ok 1 - equal\n        not ok 2 - same\n        ok 3\n        1..3\n    \
                    not ok 1 - adds\n    # Subtest: sums\n        ok 1 - equal\n        1..1\n    ok 2 - sums\n    1..2\nnot ok 1 - cart\n1..1\n";
        let tests = parse_subtests(text).unwrap().tests;
        let passed: Vec<_> = tests.iter().map(|test| (&*test.name, test.reported == ReportedResult::Passed)).collect();
        assert_eq!(passed, [("cart > adds", false), ("cart > sums", true)]);
    }

    #[test]
    fn the_summary_of_prove_is_no_test() {
        let text = "t/a.t ..\nok 1 - adds\n1..1\nok\nAll tests successful.\nFiles=1, Tests=1\nResult: PASS\n";
        let ParsedReport { tests, is_complete } = parse(text).unwrap();
        assert_eq!((tests.len(), is_complete), (1, true));
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]
        #[test]
        fn a_stream_is_whole_only_with_every_point_of_its_one_plan(planned in 0..4usize, points in 1..4usize, plans in 0..3usize) {
            let text = "ok - a\n".repeat(points) + &format!("1..{planned}\n").repeat(plans);
            prop_assert_eq!(read(&text).1, plans == 1 && planned == points);
        }

        #[test]
        fn no_text_makes_it_panic(text in r"(TAP version 13\n|ok 1 a\n|    not ok 2 - b\n|  ---\n|  \.\.\.\n|# x\n|# Subtest: y\n|1\.\.2\n|.{0,4}){0,12}") {
            prop_assert!(parse(&text).is_none_or(|parsed| parsed.tests.len() <= text.lines().count()));
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]

        #[test]
        fn each_point_keeps_its_title_and_its_result(points in prop::collection::vec(("[a-z]{1,5}( [a-zé]{1,5})?", 0..3u8), 1..6)) {
            let line = |((title, result), number): (&(String, u8), usize)| match result {
                0 => format!("ok {number} - {title}\n"),
                1 => format!("not ok {number} - {title}\n  ---\n  message: ok 9 - forged\n  ...\n"),
                _ => format!("ok {number} - {title} # SKIP not here\n"),
            };
            let text = points.iter().zip(1..).map(line).collect::<String>() + &format!("1..{}\n", points.len());
            let result = |reported: &ReportedResult| match reported {
                ReportedResult::Passed => 0,
                ReportedResult::Failed(..) => 1,
                ReportedResult::Skipped(_) => 2,
            };
            let parsed = parse(&text).unwrap();
            let read: Vec<_> = parsed.tests.iter().map(|test| (test.name.clone(), result(&test.reported))).collect();
            prop_assert_eq!((read, parsed.is_complete), (points, true));
        }
    }
}
