//! Reads JUnit XML.

use roxmltree::{Document, Node};

use super::parsed::{ParsedReport, ReportedResult, ReportedTest};
use super::test_names::TITLE_SEPARATOR;
use super::thrown::FailureHint;

/// Returns `None` unless the text holds a complete report. A runner may print other text around it.
pub fn parse(text: &str) -> Option<ParsedReport> {
    let start = text.find("<testsuite")?;
    let end = text.rfind("</testsuite").or(Some(start)).and_then(|at| Some(at + text[at..].find('>')? + 1))?;
    // Runners copy a test's output into the report, with characters that XML forbids.
    let xml =
        text.get(start..end)?.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "").replace("&#27;", "");
    let document = Document::parse(&xml).ok()?;
    Some(ParsedReport {
        tests: document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect(),
        is_complete: true,
    })
}

fn case(node: Node) -> ReportedTest {
    let name = node.attribute("name").unwrap_or_default();
    let class = node
        .attribute("classname")
        .and_then(|class| class.rsplit('.').next())
        .filter(|class| !class.is_empty() && *class != name);
    let child = |tag| node.children().find(|child| child.has_tag_name(tag));
    let failed = |found: Node, hint| {
        let kind = found.attribute("type");
        let message = found.attribute("message");
        let body = found.text().unwrap_or_default();
        // Node gives every failure one type, and the real error as its cause.
        let cause = body.lines().find_map(|line| line.trim().strip_prefix("cause: "));
        let headline =
            cause.map_or_else(|| kind.into_iter().chain(message).collect::<Vec<_>>().join(": "), str::to_owned);
        ReportedResult::Failed(format!("{headline}\n{body}"), hint)
    };
    let reported = match (child("failure"), child("error"), child("skipped")) {
        (_, _, Some(skipped)) => {
            ReportedResult::Skipped(skipped.attribute("message").or(skipped.text()).unwrap_or_default().into())
        }
        (_, Some(error), _) => failed(error, FailureHint::Unknown),
        (Some(failure), ..) => failed(failure, FailureHint::Failure),
        // This is how GoogleTest reports a disabled test.
        _ if node.attribute("status") == Some("notrun") => ReportedResult::Skipped(String::new()),
        (None, None, None) => ReportedResult::Passed,
    };
    let name = class.map_or(name.to_owned(), |class| format!("{class}{TITLE_SEPARATOR}{name}"));
    let [class, file] = ["classname", "file"].map(|key| node.attribute(key).unwrap_or_default().to_owned());
    ReportedTest { name, reported, class, file }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_bare_suite_is_read_from_among_other_output() {
        let text = "Running\n<?xml version='1.0'?><testsuite><testcase classname='a.Cart' name='sums'/>\
                    <testcase name='b &amp; c'><failure message='1 != 2'>\u{1b}at b</failure></testcase></testsuite>\nDone";
        let read: Vec<_> = parse(text).unwrap().tests.into_iter().map(|test| (test.name, test.reported)).collect();
        assert!(
            read == [
                ("Cart > sums".into(), ReportedResult::Passed),
                ("b & c".into(), ReportedResult::Failed("1 != 2\nat b".into(), FailureHint::Failure))
            ]
        );
    }

    #[test]
    fn a_report_that_is_cut_off_is_no_report() {
        assert!(parse("<testsuites><testsuite><testcase name='a'/></testsuite><testsuite>").is_none());
        assert!(parse("<testsuite><testcase name='a'/>").is_none());
    }

    /// A report of tests that each pass (0), fail (1), raise (2) or are skipped (3), as a runner would write it.
    fn report(tests: &[(String, u8)]) -> String {
        let case = |(name, result): &(String, u8)| {
            let name = name.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            let inner = ["", "<failure>no</failure>", "<error message='oh'/>", "<skipped/>"][usize::from(*result)];
            format!("<testcase name=\"{name}\">{inner}</testcase>")
        };
        format!("<testsuites><testsuite>{}</testsuite></testsuites>", tests.iter().map(case).collect::<String>())
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]

        #[test]
        fn a_report_is_read_as_it_was_written_and_not_at_all_if_it_is_cut_off(
            tests in prop::collection::vec((r"(<testcase>|</testsuite>|é|[ -~]){1,8}", 0..4u8), 0..5),
            noise in "[a-z \n>]{0,20}",
            cut in any::<prop::sample::Index>(),
        ) {
            let whole = report(&tests);
            let result = |reported: &ReportedResult| match reported {
                ReportedResult::Passed => 0,
                ReportedResult::Failed(_, FailureHint::Failure) => 1,
                ReportedResult::Failed(..) => 2,
                ReportedResult::Skipped(_) => 3,
            };
            let parsed = parse(&format!("{noise}{whole}{noise}")).unwrap();
            let read: Vec<_> = parsed.tests.iter().map(|test| (test.name.clone(), result(&test.reported))).collect();
            prop_assert_eq!(read, tests);
            prop_assert!(parse(&whole[..whole.floor_char_boundary(cut.index(whole.len()))]).is_none());
        }
    }
}
