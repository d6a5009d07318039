//! Runs PHPUnit, and reads the JUnit XML that it writes once all its tests have run.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::paths::join_path;
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::pattern;
use regex::Regex;

use super::composer::{self, PHPUNIT_SETTINGS};
use crate::result::{TestClass, TestResult};
use crate::runner::thrown::FailureHint;
use crate::runner::{
    CommandLine, CommandPurpose, ExceptionKind, RaisedException, Readiness, ReportedResult, Runner, RunnerContext,
    RunnerReport, TestSelection, add_cases, escaped, junit, titles,
};

pub struct PhpUnit;

impl Runner for PhpUnit {
    fn name(&self) -> &'static str {
        "PHPUnit"
    }

    fn done_mark(&self) -> &'static str {
        r"##teamcity\[testFinished"
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        let missing = "The tests need phpunit, which is not installed. Run `composer install`, or set [bug] setup.";
        Ok(composer::prepare(context)?.and_then(|()| context.on_path("phpunit").map(drop).ok_or(missing.into())))
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        composer::install(context)
    }

    /// PHPUnit 9 takes only one path, so each file gets a process of its own.
    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        // A PHPUnit from outside `vendor` does not load the project's classes by itself.
        let settings = PHPUNIT_SETTINGS.map(|name| join_path(context.folder, name));
        let settings =
            context.tree.texts_of(settings.iter().map(String::as_str).filter(|path| context.tree.has(path)))?;
        let has_bootstrap = settings.values().any(|text| text.contains("bootstrap"));
        let autoloader =
            composer::vendor(context).filter(|vendor| !has_bootstrap && !vendor.join("bin/phpunit").exists());
        let bootstrap = autoloader.map(|vendor| format!("--bootstrap={}", vendor.join("autoload.php").display()));
        let filter = selection.only.map(|test| {
            let method = escaped(titles(&test.name).last().unwrap_or(&""));
            format!("--filter=/::{method}( with data set .*)?$/")
        });
        selection.file_by_file(|alone, file| {
            let line =
                CommandLine::of(["phpunit"]).and(&context.settings.args).and(&filter).and([context.argument(file)]);
            let mut output = RunnerReport::of(context.display_command(&line));
            let report = context.new_report_path();
            let options = ["--no-coverage", "--do-not-cache-result", "--teamcity", "--log-junit", &report];
            let line = CommandLine::of(["phpunit"]).and(options).and(&bootstrap).and(&line.0[1..]);
            let finished = context.run(CommandPurpose::Test, &line)?;
            let parsed = context.read_file(&report).and_then(|xml| junit::parse(&xml));
            match parsed.filter(|_| context.result_if_stopped(&finished).is_none()) {
                Some(parsed) => {
                    let results =
                        parsed.tests.into_iter().map(|test| (test.name, result(context, alone, test.reported)));
                    add_cases(&mut output, alone, file, results.collect());
                }
                None => output.results.fault(alone.files, &unfinished(context, &finished)),
            }
            Ok(output)
        })
    }
}

fn unfinished(context: &RunnerContext, finished: &ProcessOutput) -> TestResult {
    let printed = finished.output();
    match context.result_if_stopped(finished) {
        None if printed.contains("No tests executed") => TestResult::new(TestClass::NothingCollected, ""),
        None if !printed.contains("##teamcity[testStarted") => {
            context.test_result(TestClass::CollectionError, &printed)
        }
        _ => context.cut_short_result(finished),
    }
}

fn result(context: &RunnerContext, selection: &TestSelection, reported: ReportedResult) -> TestResult {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)^Error: (?:Call to undefined|Undefined constant|Unknown named parameter|Access to undeclared)")
    });
    static UNLOADED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?:Error: (?:\w+ \S+ not found|Failed opening)|(?:Parse|Compile)Error:)"));
    let (text, hint) = match reported {
        ReportedResult::Passed => return TestResult::new(TestClass::Passed, ""),
        ReportedResult::Skipped(why) => return context.test_result(TestClass::Skipped, &why),
        ReportedResult::Failed(text, hint) => (text, hint),
    };
    let (name, body) = text.split_once('\n').unwrap_or((&text, ""));
    let kind = match hint {
        // PHPUnit itself passes a test that has run to its end and checked nothing.
        _ if name.contains("RiskyTestError") => return TestResult::new(TestClass::Passed, ""),
        FailureHint::Failure => ExceptionKind::Check,
        _ if UNKNOWN.is_match(body) => ExceptionKind::UnknownName,
        _ if UNLOADED.is_match(body) => ExceptionKind::FailedImport,
        _ => ExceptionKind::Other,
    };
    // The stack of the exception itself comes before those of its causes.
    let frames = body.split("\nCaused by").next().unwrap_or(body).lines();
    let file = frames.filter_map(|frame| context.tree_path_of(frame.rsplit_once(':')?.0)).next();
    // A mock's expectation is checked after the test has returned, and so has no frame.
    let file = file.or(selection.files.first().cloned());
    RaisedException { name: name.to_owned(), kind, file, excerpt: context.head_excerpt(body) }.classify(
        context,
        selection,
        TestClass::Exception,
    )
}
