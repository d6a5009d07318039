//! Runs AVA and tap, which report in TAP.

use bugjury_core::error::Result;
use bugjury_core::paths::extension;
use serde_json::Value;

use super::npm;
use super::test_script::TestScript;
use crate::access::environment::preload_in_node;
use crate::runner::standard_report::{self, StandardReportCommand};
use crate::runner::thrown::FailureHint;
use crate::runner::{
    CommandLine, ParsedReport, Readiness, ReportedResult, Runner, RunnerContext, RunnerReport, TestSelection, tap,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TapRunner {
    Ava,
    Tap,
}

/// Makes Node leave a mark if the code under test ends the process, since any code can print TAP.
pub fn guard_against_exit(context: &mut RunnerContext) -> Result<()> {
    let guard = context.install_helper("guard.cjs", include_str!("guard.cjs"))?;
    preload_in_node(&mut context.variables, &guard);
    Ok(())
}

impl TapRunner {
    fn command_line(self, context: &RunnerContext, selection: &TestSelection, file: &str) -> Result<CommandLine> {
        let needs_loaders = !["js", "cjs", "mjs"].contains(&extension(file))
            || context.tree.text(file)?.is_some_and(|text| text.contains("mockImport"));
        let start = match self {
            // AVA stops a file in which nothing has happened for ten seconds, unless it is told otherwise.
            Self::Ava => CommandLine::of(["ava", "--tap", "--no-fail-fast"])
                .and([format!("--timeout={}s", context.settings.test_timeout.0.ceil() + 1.0)])
                .and(
                    selection
                        .only
                        .map(|test| format!("--match={}", test.name.replace('\\', r"\\").replace('*', r"\*"))),
                ),
            Self::Tap if needs_loaders => {
                let major = npm::installed_version(context, "tap").and_then(|it| it.split('.').next()?.parse().ok());
                let coverage = match major.unwrap_or(u32::MAX) {
                    ..18 => &["--no-coverage"][..],
                    _ => &["--disable-coverage", "--allow-empty-coverage"],
                };
                CommandLine::of(["tap", "--reporter=tap", "--no-bail", "--timeout=0"]).and(coverage)
            }
            // A file of tap's is a program, and starts several times as fast without tap's own command.
            Self::Tap => CommandLine::of(["node"]),
        };
        Ok(start.and(&context.settings.args).and([context.argument(file)]))
    }
}

impl Runner for TapRunner {
    fn name(&self) -> &'static str {
        if *self == Self::Ava { "ava" } else { "tap" }
    }

    fn done_mark(&self) -> &'static str {
        standard_report::DONE_MARK
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        TestScript::of(context, self.name())?.set_variables(context);
        // Without this, AVA writes a missing snapshot and its test passes.
        context.set_variable("CI", "true");
        guard_against_exit(context)?;
        npm::prepare(context, Some(self.name()))
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        npm::install(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        selection.file_by_file(|alone, file| {
            let line = self.command_line(context, alone, file)?;
            let npx = (line.0[0] != "node").then_some("npx");
            let shown = context.display_command(&CommandLine::of(npx).and(&line.0));
            let parse = if *self == Self::Ava { parse_ava } else { parse_tap };
            StandardReportCommand { line, shown, report: None, parse }
                .run(context, alone, file)
                .map(|it| it.with_titles_matched(alone))
        })
    }
}

/// Puts each failure into the words of a JavaScript error. `restate` is given a failure's title and its diagnostics.
fn with_errors(mut report: ParsedReport, restate: fn(&str, &Value) -> (String, FailureHint)) -> ParsedReport {
    for test in &mut report.tests {
        if let ReportedResult::Failed(text, _) = &test.reported
            && let Some((title, diagnostics)) = text.split_once('\n')
            && let Ok(diagnostics @ Value::Object(_)) = serde_saphyr::from_str(diagnostics)
        {
            let (error, hint) = restate(title, &diagnostics);
            test.reported = ReportedResult::Failed(error, hint);
        }
    }
    report
}

fn frames(stack: &Value) -> String {
    stack.as_str().unwrap_or_default().lines().map(|frame| format!("\n    at {frame}")).collect()
}

/// AVA calls every failure an `AssertionError`, and names the assertion only if one of its own has failed.
fn parse_ava(text: &str, _: &TestSelection) -> Option<ParsedReport> {
    Some(with_errors(tap::parse(text)?, |_, found| {
        let details = found["details"].as_object().into_iter().flatten().filter_map(|(_, text)| text.as_str());
        let details = details.collect::<Vec<_>>().join("\n");
        let message = found["message"].as_str().unwrap_or_default();
        let stack = frames(&found["at"]);
        match found["assertion"].as_str() {
            Some(assertion) => (format!("{assertion} {message}\n{details}"), FailureHint::Check),
            None if message == "Assertion failed" && !stack.is_empty() => {
                (format!("AssertionError: {details}{stack}"), FailureHint::Check)
            }
            None if details.contains('{') => {
                (bugjury_core::text::collapse_whitespace(&details) + &stack, FailureHint::Unknown)
            }
            None => (format!("Error: {message}\n{details}{stack}"), FailureHint::Unknown),
        }
    }))
}

/// All of a file is run, since tap's own filter wants a pattern for each level. Its command names the file as a test.
fn parse_tap(text: &str, selection: &TestSelection) -> Option<ParsedReport> {
    let mut report = with_errors(tap::parse_subtests(text)?, |title, found| {
        let stack = frames(&found["stack"]);
        match found["tapCaught"].is_null() && found["expired"].is_null() && !title.contains("unfinished") {
            true => (
                format!("{title}\n{}{stack}", found["diff"].as_str().unwrap_or_default().trim_end()),
                FailureHint::Check,
            ),
            false if found["expired"].is_string() => ("The test timed out.".to_owned(), FailureHint::Unknown),
            false if found["type"].is_string() => (format!("{title}{stack}"), FailureHint::Unknown),
            false => (format!("Error: {title}{stack}"), FailureHint::Unknown),
        }
    });
    for test in &mut report.tests {
        if let Some((first, rest)) = test.name.split_once(" > ")
            && selection.files.iter().any(|file| file.ends_with(first) && first.contains('.'))
        {
            test.name = rest.to_owned();
        }
    }
    Some(report)
}
