//! Runs a command for one test file, and reads the TAP or JUnit XML that it gives.

use std::sync::LazyLock;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::files;
use bugjury_core::process::{ProcessOutput, Termination};
use bugjury_core::text::{collapse_whitespace, pattern};
use regex::Regex;

use super::context::{CommandLine, CommandPurpose, RunnerContext};
use super::interface::{RunnerReport, TestSelection};
use super::parsed::{ParsedReport, ReportedResult};
use super::test_names::add_results;
use super::thrown::{self, FailureHint};
use super::{junit, tap};
use crate::result::{TestClass, TestResult};

/// The `Runner::done_mark` of a runner that prints TAP.
pub const DONE_MARK: &str = r"(?m)^(?:not )?ok\b";

/// Reads a report that may be in either format.
pub fn parse_either(text: &str, _: &TestSelection) -> Option<ParsedReport> {
    junit::parse(text).or_else(|| tap::parse(text))
}

pub struct StandardReportCommand {
    pub line: CommandLine,
    /// The command as a person would type it.
    pub shown: String,
    /// The file or folder that it reports to. If there is none, it reports on its standard output.
    pub report: Option<String>,
    pub parse: fn(&str, &TestSelection) -> Option<ParsedReport>,
}

impl StandardReportCommand {
    pub fn run(self, context: &mut RunnerContext, selection: &TestSelection, file: &str) -> Result<RunnerReport> {
        let exit_marker = context.new_report_path();
        context.set_variable("BUGJURY_MARK", &exit_marker);
        context.set_variable("BUGJURY_CHECKOUT", context.scratch.checkout());
        context.set_variable("BUGJURY_FILE", context.absolute_path(file));
        let finished = context.run(CommandPurpose::Test, &self.line)?;
        let written = match self.report {
            Some(report) => files::entries(report.as_ref())
                .unwrap_or_default()
                .into_iter()
                .chain([report.into()])
                .filter_map(|path| context.read_file(path))
                .collect(),
            None => vec![finished.stdout.clone()],
        };
        let parsed: Vec<_> = written.iter().filter_map(|text| (self.parse)(text, selection)).collect();
        if parsed.is_empty() && matches!(finished.end, Termination::Exited(Some(126 | 127))) {
            let message = format!(
                "`{}` could not be run: {} Install the runner, or correct [bug] test.",
                self.shown,
                collapse_whitespace(&context.tail_excerpt(&finished.stderr))
            );
            return Err(Error::new(Code::BugSetup, message));
        }
        let exited_from = context
            .read_file(&exit_marker)
            .and_then(|path| context.tree_path_of(&path))
            .filter(|path| path != file && !context.is_test(path));
        let fault = match exited_from {
            Some(path) => Some(TestResult::new(
                TestClass::Exception,
                format!("{path} ended the process, so what was printed does not count."),
            )),
            None => fault(context, selection, &parsed, &finished),
        };
        let is_report_trusted = fault.is_none() || (selection.only.is_none() && !finished.succeeded());
        let results = parsed.iter().flat_map(|parsed| &parsed.tests).filter(|_| is_report_trusted).map(|test| {
            let result = match &test.reported {
                ReportedResult::Passed => TestResult::new(TestClass::Passed, ""),
                ReportedResult::Skipped(why) => context.test_result(TestClass::Skipped, why),
                ReportedResult::Failed(message, hint) => thrown::classify_in_test(context, selection, message, *hint),
            };
            (test.name.clone(), result)
        });
        let mut output = RunnerReport::of(self.shown);
        add_results(&mut output, selection, file, results.collect());
        fault.iter().for_each(|fault| output.results.fault(&[file.to_owned()], fault));
        Ok(output)
    }
}

/// Returns the failure of the whole file if the run was stopped, gave no complete report, or failed in a way that its
/// report does not explain.
fn fault(
    context: &RunnerContext,
    selection: &TestSelection,
    parsed: &[ParsedReport],
    finished: &ProcessOutput,
) -> Option<TestResult> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\w*(?:Error|Exception)\b"));
    let has_failure =
        parsed.iter().flat_map(|parsed| &parsed.tests).any(|test| matches!(test.reported, ReportedResult::Failed(..)));
    let has_tests = parsed.iter().any(|parsed| !parsed.tests.is_empty());
    let thrown = ERROR.find(&finished.stderr).map(|found| &finished.stderr[found.start()..]);
    let is_report_complete = !parsed.is_empty() && parsed.iter().all(|parsed| parsed.is_complete);
    let is_exit_explained = finished.succeeded() || has_failure || !has_tests;
    context.result_if_stopped(finished).or_else(|| match thrown {
        _ if is_report_complete && is_exit_explained => None,
        _ if parsed.is_empty() && finished.succeeded() => {
            Some(TestResult::new(TestClass::NothingCollected, "The command gave no TAP and no JUnit XML."))
        }
        _ if parsed.is_empty() => Some(thrown::classify_load_error(context, &finished.output())),
        Some(thrown) => Some(thrown::classify_in_test(context, selection, thrown, FailureHint::Unknown)),
        None => Some(context.cut_short_result(finished)),
    })
}
