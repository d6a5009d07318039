//! Reads the report that bugjury's own reporters write from inside a runner: one line of JSON for each step.
//!
//! | `event` | Means |
//! |---|---|
//! | `start` | The test `name` of `file` starts |
//! | `setup`, `call`, `teardown` | That part of it has `passed`, `failed` or been `skipped`. `is_last` ends the test |
//! | `unloaded`, `left_out` | The file failed to load, or was skipped as a whole |
//! | `end` | The runner got to its end |

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use bugjury_core::process::ProcessOutput;
use serde::Deserialize;

use super::context::{CommandLine, CommandPurpose, RunnerContext};
use super::interface::{RunnerReport, TestSelection};
use super::test_names::name_pattern;
use crate::result::{TestClass, TestId, TestResult};

/// The `Runner::done_mark` of a runner that writes this report.
pub const DONE_MARK: &str = r#""is_last": ?true"#;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReportedStep {
    pub event: String,
    /// An absolute path.
    file: String,
    name: String,
    outcome: String,
    pub error: Option<ReportedError>,
    /// The failure as the runner would print it, or the reason for a skip.
    pub text: String,
    is_marked: bool,
    is_last: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReportedError {
    pub kind: String,
    pub is_check: bool,
    pub message: String,
    /// The absolute path of each stack frame's file, innermost first.
    pub frames: Vec<String>,
}

/// How one runner's failures are classified.
pub struct StepReader {
    /// Classifies a failed step. The last argument is the class to use if no rule applies.
    pub failure: fn(&RunnerContext, &TestSelection, &ReportedStep, TestClass) -> TestResult,
    /// Explains a run that failed before it had reported anything.
    pub never_started: fn(&RunnerContext, &ProcessOutput) -> TestResult,
}

impl ReportedError {
    /// Returns the innermost file of the tree in the stack.
    pub fn file(&self, context: &RunnerContext) -> Option<String> {
        self.frames.iter().find_map(|frame| context.tree_path_of(frame))
    }
}

impl StepReader {
    /// Runs a command whose reporter reads `BUGJURY_SELECTION`, and reads what it wrote. The selection is JSON with
    /// the keys `report`, `files`, `skip` (pairs of a file and a name), `only` and `pattern` (`name_pattern` of `only`).
    pub fn run(
        &self,
        context: &mut RunnerContext,
        selection: &TestSelection,
        purpose: CommandPurpose,
        line: &CommandLine,
    ) -> Result<RunnerReport> {
        let report = context.new_report_path();
        let absolute = |file: &String| context.absolute_path(file).display().to_string();
        let settings = serde_json::json!({
            "report": report,
            "files": Vec::from_iter(selection.files.iter().map(absolute)),
            "skip": Vec::from_iter(selection.skip.iter().map(|test| [absolute(&test.file), test.name.clone()])),
            "only": selection.only.map(|test| &test.name),
            "pattern": selection.only.map(|test| name_pattern(&test.name)),
        });
        // It goes through a file, since one variable cannot hold the paths of a large project.
        let settings_file = context.new_report_path();
        context.write_temporary(&settings_file, &settings.to_string())?;
        context.set_variable("BUGJURY_SELECTION", settings_file);
        let finished = context.run_reporting(purpose, line, Some(&report))?;
        let steps = context.read_file(&report).unwrap_or_default();
        let steps: Vec<_> = steps.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Ok(self.read(context, selection, &steps, &finished))
    }

    fn read(
        &self,
        context: &RunnerContext,
        selection: &TestSelection,
        steps: &[ReportedStep],
        finished: &ProcessOutput,
    ) -> RunnerReport {
        let mut output = RunnerReport::default();
        let mut running = BTreeMap::<TestId, Option<TestResult>>::new();
        for step in steps {
            let file = context.tree_path_of(&step.file);
            // A test that is written in a dependency counts for a file that was asked for.
            let test = TestId::new(file.as_ref().unwrap_or(&selection.files[0]), &step.name);
            match step.event.as_str() {
                "unloaded" => {
                    let files = file.map_or_else(|| selection.files.to_vec(), |file| vec![file]);
                    output.results.fault(&files, &(self.failure)(context, selection, step, TestClass::CollectionError));
                }
                "left_out" => {
                    output.results.fault(&Vec::from_iter(file), &context.test_result(TestClass::Skipped, &step.text))
                }
                "end" => {}
                _ => {
                    let so_far = running.entry(test.clone()).or_default();
                    // A test keeps its first result that is not a pass.
                    if so_far.as_ref().is_none_or(|earlier| earlier.class == TestClass::Passed) {
                        *so_far = self.result_of(context, selection, step).or(so_far.take());
                    }
                    if step.is_last
                        && let Some(Some(result)) = running.remove(&test)
                    {
                        output.results.add(test, result);
                    }
                }
            }
        }
        let is_stopped = context.result_if_stopped(finished).is_some();
        let has_ended = steps.last().is_some_and(|last| last.event == "end") && running.is_empty();
        if steps.is_empty() && !is_stopped && !finished.succeeded() {
            output.results.fault(selection.files, &(self.never_started)(context, finished));
        } else if !has_ended || is_stopped {
            // An exception that ended the process says more than that end does.
            let last_failure = running.values().flatten().find(|result| result.class != TestClass::Passed);
            let fatal = last_failure.filter(|result| !is_stopped && result.class != TestClass::Assertion).cloned();
            output.results.fault(selection.files, &fatal.unwrap_or_else(|| context.cut_short_result(finished)));
            output.unfinished.extend(running.into_keys());
        }
        output
    }

    fn result_of(&self, context: &RunnerContext, selection: &TestSelection, step: &ReportedStep) -> Option<TestResult> {
        match step.outcome.as_str() {
            "failed" => Some((self.failure)(context, selection, step, TestClass::Exception)),
            "skipped" => {
                Some(TestResult { is_marked: step.is_marked, ..context.test_result(TestClass::Skipped, &step.text) })
            }
            "passed" if step.event == "call" => Some(TestResult::new(TestClass::Passed, "")),
            _ => None,
        }
    }
}
