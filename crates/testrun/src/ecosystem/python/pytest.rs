//! Runs pytest, which runs unittest cases too. bugjury's own plugin reports each step.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::paths::file_name;
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::pattern;
use regex::Regex;
use serde::Deserialize;

use super::doctests::{DOCTEST_MODULES, is_python_source, runs_python_doctests};
use super::interpreter;
use crate::access::environment::prepend;
use crate::result::{TestClass, TestId, TestResult};
use crate::runner::{
    CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection, thrown,
};
use crate::source::may_hold_examples;

pub struct Pytest;

#[derive(Default, Deserialize)]
#[serde(default)]
struct PytestEvent {
    event: String,
    file: String,
    name: String,
    outcome: String,
    error: Option<RaisedError>,
    text: String,
    is_marked: bool,
}

#[derive(Deserialize)]
struct RaisedError {
    kind: String,
    is_check: bool,
    message: String,
    /// The file of each stack frame, outermost first.
    frames: Vec<String>,
}

impl Runner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        let Some(interpreter) = interpreter::select(context)? else {
            return Ok(Err("The tests need Python, which is not on PATH. Install it.".into()));
        };
        context.set_variable("BUGJURY_PYTHON", &interpreter.executable);
        let helpers_folder = context.scratch.helpers_folder();
        prepend(&mut context.variables, "PYTHONPATH", [helpers_folder]);
        Ok(interpreter.has_pytest.then_some(()).ok_or_else(|| {
            let path = interpreter.executable.display();
            format!(
                "{path} has no pytest. Activate the project's virtual environment, install pytest, or set [bug] setup."
            )
        }))
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        context.install_helper("bugjury_pytest.py", include_str!("bugjury_pytest.py"))?;
        let targets = selection.files.iter().map(|file| context.argument(file));
        let targets = targets.map(|file| selection.only.map_or(file.clone(), |test| format!("{file}::{}", test.name)));
        let args = &context.settings.args;
        let whole_files = if selection.only.is_none() { selection.files } else { &[] };
        // The project may ask for doctests in a command of its own, which pytest does not read.
        let mut wants_doctests = false;
        for file in whole_files {
            wants_doctests = wants_doctests || runs_python_doctests(context.tree, file, args)?;
        }
        let flag = wants_doctests.then_some(DOCTEST_MODULES);
        let documents = whole_files.iter().filter(|file| may_hold_examples(file));
        let globs = documents.map(|file| format!("--doctest-glob={}", file_name(file)));
        let mut line = CommandLine::of(["python", "-m", "pytest"]).and(args).and(flag).and(globs).and(targets);
        let mut output = RunnerReport::of(context.display_command(&line));
        let report = context.new_report_path();
        line.0[0] = context.variable("BUGJURY_PYTHON").map(|path| path.display().to_string()).unwrap_or_default();
        let skip: Vec<_> = selection
            .skip
            .iter()
            .map(|test| [context.absolute_path(&test.file).display().to_string(), test.name.clone()])
            .collect();
        context.set_variable("BUGJURY_REPORT", &report);
        context.set_variable("BUGJURY_SKIP", serde_json::json!(skip).to_string());
        let sources = whole_files.iter().filter(|file| is_python_source(file));
        let sources: Vec<_> = sources.map(|file| context.absolute_path(file).display().to_string()).collect();
        context.set_variable("BUGJURY_SOURCES", serde_json::json!(sources).to_string());
        // Capturing is off, because captured output goes to a file whose size nothing would limit.
        let line = line
            .and(["-p", "bugjury_pytest", "-q", "--capture=no", "--tb=short", "--continue-on-collection-errors"])
            .and([
                format!("--confcutdir={}", context.scratch.checkout().display()),
                format!("--override-ini=cache_dir={report}.cache"),
            ]);
        let finished = context.run(CommandPurpose::Test, &line)?;
        let records = context.read_file(&report).unwrap_or_default();
        let records: Vec<PytestEvent> = records.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        read(context, selection, &records, &finished, &mut output);
        Ok(output)
    }
}

fn read(
    context: &RunnerContext,
    selection: &TestSelection,
    records: &[PytestEvent],
    finished: &ProcessOutput,
    output: &mut RunnerReport,
) {
    let mut results = BTreeMap::<TestId, TestResult>::new();
    let mut running = None;
    for record in records {
        let file = context.tree_path_of(&record.file);
        let test = TestId::new(file.clone().unwrap_or_default(), &record.name);
        match (record.event.as_str(), record.outcome.as_str()) {
            ("unloaded", _) => {
                let files = file.map_or_else(|| selection.files.to_vec(), |file| vec![file]);
                output.results.fault(&files, &failure(context, selection, record, TestClass::CollectionError));
            }
            ("left_out", _) => {
                output.results.fault(&Vec::from_iter(file), &context.test_result(TestClass::Skipped, &record.text))
            }
            ("start", _) => running = Some(test),
            (step, outcome) => {
                let result = match outcome {
                    "failed" => Some(failure(context, selection, record, TestClass::Exception)),
                    "skipped" => Some(TestResult {
                        is_marked: record.is_marked,
                        ..context.test_result(TestClass::Skipped, &record.text)
                    }),
                    "passed" if step == "call" => Some(TestResult::new(TestClass::Passed, "")),
                    _ => None,
                };
                // Keep a test's first result that is not a pass.
                if let Some(result) =
                    result.filter(|_| results.get(&test).is_none_or(|earlier| earlier.class == TestClass::Passed))
                {
                    results.insert(test, result);
                }
                running = running.filter(|_| step != "teardown");
            }
        }
    }
    let has_ended = records.last().is_some_and(|last| last.event == "end") && running.is_none();
    if records.is_empty() && context.result_if_stopped(finished).is_none() && !finished.succeeded() {
        output.results.fault(selection.files, &never_started(context, finished));
    } else if !has_ended || context.result_if_stopped(finished).is_some() {
        output.results.fault(selection.files, &context.cut_short_result(finished));
        if let Some(test) = &running {
            results.remove(test);
        }
        output.unfinished.extend(running);
    }
    output.results.tests = results;
}

/// Returns the result for a run that never started, because a `conftest.py` did not load or the project's options need
/// a plugin that is not installed.
fn never_started(context: &RunnerContext, finished: &ProcessOutput) -> TestResult {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"unrecognized arguments: (\S+)"));
    let printed = finished.output();
    let plugin = OPTION.captures(&printed).map(|found| format!("the pytest plugin for {}", &found[1]));
    TestResult {
        missing: missing_module(context, &printed).or(plugin),
        ..TestResult::new(TestClass::CollectionError, context.tail_excerpt(&printed))
    }
}

fn missing_module(context: &RunnerContext, printed: &str) -> Option<String> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '([\w.]+)'"));
    Some(MISSING.captures(printed)?[1].to_owned()).filter(|module| !thrown::is_own_module(context, module))
}

/// Classifies a failed step by the exception that it raised. `otherwise` is the class to use if no rule applies.
fn failure(
    context: &RunnerContext,
    selection: &TestSelection,
    record: &PytestEvent,
    otherwise: TestClass,
) -> TestResult {
    let excerpt = context.tail_excerpt(&record.text);
    let Some(raised) = &record.error else { return TestResult::new(otherwise, excerpt) };
    // A library's frames do not count: `assertEqual` raises in one, for the test that called it.
    let innermost = raised.frames.iter().rev().find_map(|frame| context.tree_path_of(frame));
    let is_in_test = innermost.is_some_and(|file| selection.files.contains(&file) || context.is_test(&file));
    let missing = missing_module(context, &raised.message).filter(|_| raised.kind == "ModuleNotFoundError");
    let class = match raised.kind.as_str() {
        "Failed" if raised.message.starts_with("Timeout") => TestClass::Timeout,
        "DocTestFailure" if selection.only.is_none() => TestClass::Assertion,
        _ if raised.is_check && is_in_test && record.event == "call" => TestClass::Assertion,
        "ImportError" | "ModuleNotFoundError" | "NameError" if is_in_test && missing.is_none() => {
            TestClass::AbsentSymbol
        }
        "AttributeError" if is_in_test && !raised.message.starts_with("'NoneType'") => TestClass::AbsentSymbol,
        _ => otherwise,
    };
    TestResult { missing, ..TestResult::new(class, excerpt) }
}
