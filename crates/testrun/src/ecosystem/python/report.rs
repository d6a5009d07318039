//! Runs a Python runner with bugjury's own reporter in it, and classifies the exceptions that it reports.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::pattern;
use regex::Regex;

use super::interpreter::EXECUTABLE;
use crate::access::environment::prepend;
use crate::result::{TestClass, TestResult};
use crate::runner::steps::{ReportedStep, StepReader};
use crate::runner::{
    CommandLine, CommandPurpose, ExceptionKind, RaisedException, RunnerContext, RunnerReport, TestSelection, thrown,
};

/// The first word of `line` is replaced by the chosen interpreter.
pub fn run(context: &mut RunnerContext, selection: &TestSelection, mut line: CommandLine) -> Result<RunnerReport> {
    context.install_helper("bugjury_report.py", include_str!("bugjury_report.py"))?;
    prepend(&mut context.variables, "PYTHONPATH", [context.scratch.helpers_folder()]);
    line.0[0] = context.variable(EXECUTABLE).map(|path| path.display().to_string()).unwrap_or_default();
    StepReader { failure, never_started }.run(context, selection, CommandPurpose::Test, &line)
}

/// Returns the result for a run that never started, because a `conftest.py` or the settings did not load, or the project's options need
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

fn failure(
    context: &RunnerContext,
    selection: &TestSelection,
    step: &ReportedStep,
    otherwise: TestClass,
) -> TestResult {
    let excerpt = context.tail_excerpt(&step.text);
    let Some(error) = &step.error else { return TestResult::new(otherwise, excerpt) };
    let kind = match error.kind.as_str() {
        "Failed" if error.message.starts_with("Timeout") => ExceptionKind::Timeout,
        "DocTestFailure" if selection.only.is_none() => return TestResult::new(TestClass::Assertion, excerpt),
        _ if error.is_check && step.event == "call" => ExceptionKind::Check,
        "ImportError" | "ModuleNotFoundError" => missing_module(context, &error.message)
            .map_or(ExceptionKind::FailedImport, ExceptionKind::MissingDependency),
        "NameError" => ExceptionKind::UnknownName,
        "AttributeError" if !error.message.starts_with("'NoneType'") => ExceptionKind::UnknownName,
        _ => ExceptionKind::Other,
    };
    // unittest reports a module that did not load by the text of its trace, with no frames.
    let is_only_text = step.event == "unloaded" && error.message.starts_with("Failed to import test module");
    let kind = match missing_module(context, &step.text).filter(|_| is_only_text) {
        Some(module) => ExceptionKind::MissingDependency(module),
        None => kind,
    };
    RaisedException { name: error.kind.clone(), kind, file: error.file(context), excerpt }
        .classify(context, selection, otherwise)
}
