//! Runs pytest, which runs unittest cases too. bugjury's own plugin reports each step.

use bugjury_core::error::Result;
use bugjury_core::paths::file_name;

use super::doctests::{DOCTEST_MODULES, is_python_source, runs_python_doctests};
use super::{interpreter, packages, report};
use crate::runner::{CommandLine, Readiness, Runner, RunnerContext, RunnerReport, TestSelection, steps};
use crate::source::may_hold_examples;

pub struct Pytest;

impl Runner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn done_mark(&self) -> &'static str {
        steps::DONE_MARK
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        interpreter::prepare(context, "pytest")
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        packages::install(context)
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
        let line = CommandLine::of(["python", "-m", "pytest"]).and(args).and(flag).and(globs).and(targets);
        let command = context.display_command(&line);
        let sources = whole_files.iter().filter(|file| is_python_source(file));
        let sources: Vec<_> = sources.map(|file| context.absolute_path(file).display().to_string()).collect();
        context.set_variable("BUGJURY_SOURCES", serde_json::json!(sources).to_string());
        // Capturing is off, because captured output goes to a file whose size nothing would limit.
        let line = line
            .and(["-p", "bugjury_pytest", "-q", "--capture=no", "--tb=short", "--continue-on-collection-errors"])
            .and([
                format!("--confcutdir={}", context.scratch.checkout().display()),
                format!("--override-ini=cache_dir={}", context.new_report_path()),
            ]);
        Ok(RunnerReport { command, ..report::run(context, selection, line)? })
    }
}
