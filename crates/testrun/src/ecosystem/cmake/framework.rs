//! Runs a program of GoogleTest or Catch2 tests, and reads the report that it writes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::process::{ProcessOutput, Termination};
use bugjury_core::text::pattern;
use regex::Regex;
use roxmltree::{Document, Node};

use crate::result::{TestClass, TestId, TestResult};
use crate::runner::{
    CommandLine, CommandPurpose, ReportedResult, RunnerContext, RunnerReport, TestSelection, add_cases, junit,
};

static GOOGLE_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*(?:TYPED_)?TEST(?:_[FP])?\s*\(\s*(\w+)\s*,\s*(\w+)\s*\)"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framework {
    GoogleTest,
    Catch2,
}

pub struct TestProgram<'a> {
    pub name: &'a str,
    /// The command that starts it, in its folder and with its variables.
    pub start: CommandLine,
}

/// A test of the program, with the absolute path of its file if the report gives that.
struct FrameworkTest {
    name: String,
    file: String,
    result: TestResult,
    /// Whether the process ended in it.
    is_fatal: bool,
}

pub fn has_main(source: &str) -> bool {
    static MAIN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bint\s+(?:\w+\s+)?main\s*\(|#\s*define\s+CATCH_CONFIG_MAIN"));
    MAIN.is_match(source)
}

impl Framework {
    /// Returns the framework whose tests a file holds. Others borrow the names of both's macros.
    pub fn of(source: &str) -> Option<Self> {
        static GOOGLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\bg(?:test|mock)\b|\b(?:EXPECT|ASSERT)_(?:EQ|TRUE|THAT)\b"));
        static CATCH: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)^\s*(?:TEMPLATE_)?(?:TEST_CASE|SCENARIO)\w*\s*\([^"\n]*""#));
        match GOOGLE_TEST.is_match(source) && GOOGLE.is_match(source) {
            true => Some(Self::GoogleTest),
            false => (CATCH.is_match(source) && !source.contains("doctest")).then_some(Self::Catch2),
        }
    }

    pub fn run(
        self,
        context: &RunnerContext,
        selection: &TestSelection,
        program: &TestProgram,
    ) -> Result<RunnerReport> {
        let filter = match self {
            Self::GoogleTest => vec![google_filter(context, selection)?],
            Self::Catch2 => {
                let escape = |test: &TestId| pattern(r#"[\\,\[\]*~"]"#).replace_all(&test.name, r"\$0").into_owned();
                let skipped = selection.skip.iter().map(|test| format!("~{}", escape(test)));
                selection.only.map(escape).into_iter().chain(skipped).collect()
            }
        };
        let mut output = RunnerReport::of(context.display_command(&CommandLine::of([program.name]).and(&filter)));
        let report = context.new_report_path() + ".xml";
        let line = match self {
            Self::GoogleTest => program.start.clone().and(filter).and([format!("--gtest_output=xml:{report}")]),
            Self::Catch2 => program.start.clone().and(filter).and(["--reporter", "xml", "--out", &report]),
        };
        let finished = context.run_reporting(CommandPurpose::Test, &line, Some(&report))?;
        let xml = context.read_file(&report).filter(|_| context.result_if_stopped(&finished).is_none());
        let tests = xml
            .and_then(|xml| if self == Self::Catch2 { read_catch(context, &xml) } else { read_google(context, &xml) });
        let is_complete = tests.is_some();
        let tests = tests.unwrap_or_else(|| Vec::from_iter(last_started(context, &finished, program)));
        let sources = context.tree.texts_of(selection.files.iter().map(String::as_str))?;
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for FrameworkTest { name, file, result, is_fatal } in tests {
            let declares =
                |text: &str| GOOGLE_TEST.captures_iter(text).any(|it| name.contains(&it[1]) && name.contains(&it[2]));
            let declaring = || sources.iter().find(|(_, text)| declares(text)).map(|(path, _)| path.clone());
            // A test that a header or another file declares is kept too, since a fix can break it.
            let file = context.tree_path_of(&file).filter(|file| sources.contains_key(file)).or_else(declaring);
            let file = file.unwrap_or_else(|| selection.files[0].clone());
            if is_fatal {
                output.results.fault(selection.files, &result);
                output.unfinished.push(TestId::new(&file, &name));
            }
            by_file.entry(file).or_default().push((name, result));
        }
        if !is_complete && output.unfinished.is_empty() {
            output.results.fault(selection.files, &context.cut_short_result(&finished));
        }
        by_file.into_iter().for_each(|(file, results)| add_cases(&mut output, selection, &file, results));
        Ok(output)
    }
}

/// A test is named `Suite.Name`, or `Name` if only one suite of its file has that.
fn google_filter(context: &RunnerContext, selection: &TestSelection) -> Result<String> {
    let Some(test) = selection.only else {
        let skipped: Vec<_> = selection.skip.iter().map(|test| test.name.as_str()).collect();
        return Ok(format!("--gtest_filter=*-{}", skipped.join(":")));
    };
    let source = context.tree.text(&test.file)?.unwrap_or_default();
    let declared = GOOGLE_TEST.captures_iter(&source).map(|found| found.extract().1);
    let named: Vec<_> =
        declared.filter(|[suite, name]| test.name == *name || test.name == format!("{suite}.{name}")).collect();
    Ok(match named[..] {
        // A test with parameters or types has their numbers in its names.
        [[suite, name]] => {
            format!("--gtest_filter={suite}.{name}:*/{suite}.{name}/*:{suite}/*.{name}:*/{suite}/*.{name}")
        }
        _ => format!("--gtest_filter={}", test.name.replace(['*', '?', ':', '-'], "")),
    })
}

fn read_google(context: &RunnerContext, xml: &str) -> Option<Vec<FrameworkTest>> {
    let tests = junit::parse(xml)?.tests.into_iter().map(|test| {
        let name = format!("{}.{}", test.class, test.name.rsplit(" > ").next().unwrap_or_default());
        let result = match &test.reported {
            ReportedResult::Passed => TestResult::new(TestClass::Passed, ""),
            ReportedResult::Skipped(why) => context.test_result(TestClass::Skipped, why),
            ReportedResult::Failed(text, _) => {
                // The report has the message twice.
                let text = text.trim_start_matches(": ");
                let text = &text[text.ceil_char_boundary(text.len() / 2)..];
                match text.contains(" thrown in ") && text.contains("unknown file") {
                    true => context.test_result(TestClass::Exception, text).crashed("C++ exception", &name),
                    false => context.test_result(TestClass::Assertion, text),
                }
            }
        };
        FrameworkTest { name, file: test.file, result, is_fatal: false }
    });
    Some(tests.collect())
}

/// Returns the test that GoogleTest was running when its process ended.
fn last_started(context: &RunnerContext, finished: &ProcessOutput, program: &TestProgram) -> Option<FrameworkTest> {
    let name = finished.stdout.lines().rev().find_map(|line| line.strip_prefix("[ RUN      ] "))?;
    let result = context.cut_short_result(finished);
    // A program that exits by itself has not crashed.
    let is_crash =
        matches!(finished.end, Termination::Exited(None | Some(129..))) || finished.stderr.contains("Sanitizer");
    let result = if is_crash { result.crashed("fatal error", program.name) } else { result };
    Some(FrameworkTest { name: name.to_owned(), file: String::new(), result, is_fatal: true })
}

fn read_catch(context: &RunnerContext, xml: &str) -> Option<Vec<FrameworkTest>> {
    let document = Document::parse(xml).ok()?;
    let case = |case: Node| {
        let name = case.attribute("name").unwrap_or_default().to_owned();
        let find = |tag| case.descendants().find(|node| node.has_tag_name(tag));
        let words = |node: Node| {
            let place = [node.attribute("filename"), node.attribute("line")].map(Option::unwrap_or_default).join(":");
            let texts = node.descendants().filter(Node::is_text).filter_map(|text| text.text()).map(str::trim);
            [&*place].into_iter().chain(texts.filter(|text| !text.is_empty())).collect::<Vec<_>>().join("\n")
        };
        let is_check = |node: &Node| node.has_tag_name("Failure") || node.attribute("success") == Some("false");
        // An exception inside a check that expects none is that check's failure.
        let is_expected =
            |node: &Node| node.parent().and_then(|it| it.attribute("type")).is_some_and(|it| it.contains("THROW"));
        let fatal = find("FatalErrorCondition");
        let result = match (fatal, find("Exception").filter(|node| !is_expected(node))) {
            _ if find("OverallResult").and_then(|node| node.attribute("success")) == Some("true") => match find("Skip")
            {
                Some(skip) => context.test_result(TestClass::Skipped, &words(skip)),
                None => TestResult::new(TestClass::Passed, ""),
            },
            (Some(fatal), _) => context.test_result(TestClass::Exception, &words(fatal)).crashed("fatal error", &name),
            (_, Some(thrown)) => {
                context.test_result(TestClass::Exception, &words(thrown)).crashed("C++ exception", &name)
            }
            _ => context
                .test_result(TestClass::Assertion, &case.descendants().find(is_check).map(words).unwrap_or_default()),
        };
        FrameworkTest {
            name,
            file: case.attribute("filename").unwrap_or_default().to_owned(),
            result,
            is_fatal: fatal.is_some(),
        }
    };
    Some(document.descendants().filter(|node| node.has_tag_name("TestCase")).map(case).collect())
}
