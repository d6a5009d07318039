//! Runs Mocha and tape, each with a reporter of bugjury's own inside it.

use bugjury_core::error::Result;
use bugjury_core::process::ProcessOutput;

use super::npm;
use super::test_script::TestScript;
use crate::result::{TestClass, TestResult};
use crate::runner::steps::{self, ReportedStep, StepReader};
use crate::runner::thrown::{self, FailureHint};
use crate::runner::{
    CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection, name_pattern,
};

/// Mocha's options that decide how a test file is loaded and run.
const OPTIONS_WITH_VALUE: &str = "-r --require --file --config --opts -u --ui -t --timeout --retries --global --globals \
    -n --node-option --loader --import --experimental-loader --compilers";
const OPTIONS_WITHOUT_VALUE: &str =
    "--check-leaks --no-config --delay --expose-gc --enable-source-maps --throw-deprecation";

pub struct Mocha;
pub struct Tape;

impl Runner for Mocha {
    fn name(&self) -> &'static str {
        "mocha"
    }

    fn done_mark(&self) -> &'static str {
        steps::DONE_MARK
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        TestScript::of(context, self.name())?.set_variables(context);
        npm::prepare(context, Some(self.name()))
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        npm::install(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let reporter = context.install_helper("mocha.cjs", include_str!("mocha.cjs"))?;
        let line = CommandLine::of(["mocha"])
            .and(TestScript::of(context, self.name())?.options(OPTIONS_WITH_VALUE, OPTIONS_WITHOUT_VALUE))
            .and(&context.settings.args)
            .and(selection.files.iter().map(|file| context.argument(file)));
        let grep = selection.only.map(|test| format!("--grep={}", name_pattern(&test.name)));
        let command = context.display_command(&CommandLine::of(["npx"]).and(&line.0).and(grep));
        // Without `--exit`, a server that a test left open would look like a hang.
        let line = line.and(["--reporter", &reporter, "--exit", "--no-bail", "--no-parallel", "--no-watch"]);
        let output = run_with_reporter(context, selection, command, &line)?;
        // One file that does not load stops Mocha before any test has run.
        let is_unloaded = |fault: &TestResult| fault.class != TestClass::Timeout && output.unfinished.is_empty();
        if selection.files.len() > 1
            && output.results.tests.is_empty()
            && output.results.faults.values().any(is_unloaded)
        {
            return selection.file_by_file(|alone, _| self.run(context, alone));
        }
        Ok(output)
    }
}

impl Runner for Tape {
    fn name(&self) -> &'static str {
        "tape"
    }

    fn done_mark(&self) -> &'static str {
        steps::DONE_MARK
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        TestScript::of(context, self.name())?.set_variables(context);
        npm::prepare(context, Some(self.name()))
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        npm::install(context)
    }

    /// An exception ends tape's process, so each file gets one of its own.
    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let reporter = context.install_helper("tape.cjs", include_str!("tape.cjs"))?;
        let loaded = TestScript::of(context, self.name())?.options("-r --require", "");
        let start = CommandLine::of(["node"]).and(loaded).and(&context.settings.args);
        selection.file_by_file(|alone, file| {
            let command = context.display_command(&start.clone().and([context.argument(file)]));
            let line = start.clone().and(["--require", &reporter, &context.argument(file)]);
            run_with_reporter(context, alone, command, &line)
        })
    }
}

fn run_with_reporter(
    context: &mut RunnerContext,
    selection: &TestSelection,
    command: String,
    line: &CommandLine,
) -> Result<RunnerReport> {
    context.install_helper("steps.cjs", include_str!("steps.cjs"))?;
    let output = StepReader { failure, never_started }.run(context, selection, CommandPurpose::Test, line)?;
    Ok(RunnerReport { command, ..output.with_titles_matched(selection) })
}

fn failure(context: &RunnerContext, selection: &TestSelection, step: &ReportedStep, _: TestClass) -> TestResult {
    let is_check = step.error.as_ref().is_some_and(|error| error.is_check);
    match thrown::classify_in_test(
        context,
        selection,
        &step.text,
        if is_check { FailureHint::Check } else { FailureHint::Unknown },
    ) {
        _ if step.event == "unloaded" => thrown::classify_load_error(context, &step.text),
        result if step.event == "setup" && result.class == TestClass::Assertion => {
            TestResult { class: TestClass::Exception, ..result }
        }
        result => result,
    }
}

fn never_started(context: &RunnerContext, finished: &ProcessOutput) -> TestResult {
    thrown::classify_load_error(context, &finished.output())
}
