//! Runs RSpec and Minitest, each from a script of bugjury's own that reports every test.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::pattern;
use regex::Regex;

use super::bundler;
use crate::result::{TestClass, TestResult};
use crate::runner::steps::{self, ReportedStep, StepReader};
use crate::runner::{
    CommandLine, CommandPurpose, ExceptionKind, RaisedException, Readiness, Runner, RunnerContext, RunnerReport,
    TestSelection, escaped, titles,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RubyRunner {
    RSpec,
    Minitest,
}

impl Runner for RubyRunner {
    fn name(&self) -> &'static str {
        if *self == Self::RSpec { "RSpec" } else { "Minitest" }
    }

    fn done_mark(&self) -> &'static str {
        steps::DONE_MARK
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        // Rails would otherwise fork a worker for each core.
        context.set_variable("PARALLEL_WORKERS", "1");
        bundler::prepare(context)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        bundler::install(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        context.install_helper("report.rb", include_str!("report.rb"))?;
        let start = CommandLine::of(bundler::has_gemfile(context).then_some(["bundle", "exec"]).into_iter().flatten());
        let files = || selection.files.iter().map(|file| context.argument(file));
        let args = &context.settings.args;
        let titles = selection.only.map(|test| titles(&test.name));
        let (shown, line) = match self {
            Self::RSpec => {
                let script = context.install_helper("bugjury_rspec.rb", include_str!("rspec.rb"))?;
                let name = titles.map(|titles| format!("--example={}", titles.last().unwrap_or(&"")));
                let shown = start.clone().and(["rspec"]).and(args).and(files()).and(name);
                (shown, start.and(["ruby", &script]).and(args).and(files()))
            }
            Self::Minitest => {
                let script = context.install_helper("bugjury_minitest.rb", include_str!("minitest.rb"))?;
                let name = titles.map(|titles| format!("--name=/{}$/", escaped(titles.last().unwrap_or(&""))));
                let start = start.and(["ruby", "-Ilib", "-Itest", "-Ispec"]);
                (start.clone().and(files()).and(args).and(name), start.and([script]).and(args))
            }
        };
        let output = StepReader { failure, never_started }.run(context, selection, CommandPurpose::Test, &line)?;
        Ok(RunnerReport { command: context.display_command(&shown), ..output.with_titles_matched(selection) })
    }
}

/// Returns the library that could not be loaded, unless it is the project's own.
fn missing_library(context: &RunnerContext, message: &str) -> Option<String> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| pattern(r"cannot load such file -- (\w[\w/.-]*)"));
    let name = MISSING.captures(message)?[1].to_owned();
    let top = name.split('/').next()?;
    let mut own = context.tree.paths().filter_map(|path| path.strip_suffix(".rb"));
    (!own.any(|path| path.split('/').any(|part| part == top))).then_some(name)
}

fn never_started(context: &RunnerContext, finished: &ProcessOutput) -> TestResult {
    let printed = finished.output();
    TestResult {
        missing: missing_library(context, &printed),
        ..context.test_result(TestClass::CollectionError, &printed)
    }
}

fn failure(
    context: &RunnerContext,
    selection: &TestSelection,
    step: &ReportedStep,
    otherwise: TestClass,
) -> TestResult {
    static NIL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\Aundefined method \S+ for nil\b"));
    let excerpt = context.head_excerpt(&step.text);
    let Some(error) = &step.error else { return TestResult::new(otherwise, excerpt) };
    let kind = match error.kind.as_str() {
        _ if error.is_check => ExceptionKind::Check,
        "LoadError" | "SyntaxError" => missing_library(context, &error.message)
            .map_or(ExceptionKind::FailedImport, ExceptionKind::MissingDependency),
        "NameError" | "NoMethodError" if !NIL.is_match(&error.message) => ExceptionKind::UnknownName,
        _ => ExceptionKind::Other,
    };
    RaisedException { name: error.kind.clone(), kind, file: error.file(context), excerpt }
        .classify(context, selection, otherwise)
}
