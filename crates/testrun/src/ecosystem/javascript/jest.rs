//! Runs Jest and Vitest, which write the same JSON report.

use bugjury_core::error::Result;
use serde::Deserialize;
use serde_json::Value;

use super::npm::{self, package_json};
use crate::access::environment;
use crate::result::{TestClass, TestResult};
use crate::runner::thrown::{self, FailureHint};
use crate::runner::{
    CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TITLE_SEPARATOR, TestSelection,
    add_results, name_pattern,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JestLike {
    Jest,
    Vitest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<JestTest>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    failure_details: Vec<Value>,
}

impl JestLike {
    fn command_line(self, context: &RunnerContext, selection: &TestSelection) -> CommandLine {
        let start = if self == Self::Jest { ["jest", "--runTestsByPath"] } else { ["vitest", "run"] };
        let line = CommandLine::of(start)
            .and(selection.files.iter().map(|file| context.argument(file)))
            .and(&context.settings.args);
        line.and(selection.only.map(|test| format!("--testNamePattern={}", name_pattern(&test.name))))
    }
}

impl Runner for JestLike {
    fn name(&self) -> &'static str {
        if *self == Self::Jest { "jest" } else { "vitest" }
    }

    fn done_mark(&self) -> &'static str {
        r"(?m)^ +[✓✕×↓] "
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        let script = package_json(context.tree, context.folder)?["scripts"]["test"].to_string();
        if script.contains("--experimental-vm-modules") {
            environment::add_node_option(&mut context.variables, "--experimental-vm-modules");
        }
        // Without this, a missing snapshot is written and its test passes.
        context.set_variable("CI", "true");
        npm::prepare(context, Some(self.name()))
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        npm::install(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let line = self.command_line(context, selection);
        let report = context.new_report_path();
        let mut output = RunnerReport::of(context.display_command(&CommandLine::of(["npx"]).and(&line.0)));
        let cache = format!("--cacheDirectory={}", context.scratch.build().join("jest").display());
        let line = match self {
            Self::Jest => line.and([
                "--json",
                "--verbose",
                "--coverage=false",
                "--watchman=false",
                "--bail=0",
                "--forceExit",
                &cache,
            ]),
            Self::Vitest => line.and(["--reporter=json", "--reporter=verbose", "--coverage.enabled=false", "--bail=0"]),
        };
        let finished = context.run(CommandPurpose::Test, &line.and([format!("--outputFile={report}")]))?;
        let parsed = context.read_file(&report).and_then(|json| serde_json::from_str::<JestReport>(&json).ok());
        let Some(JestReport { test_results }) = parsed.filter(|_| context.result_if_stopped(&finished).is_none())
        else {
            let load_failure = Some(thrown::classify_load_error(context, &finished.output()))
                .filter(|result| result.missing.is_some());
            output.results.fault(selection.files, &load_failure.unwrap_or_else(|| context.cut_short_result(&finished)));
            return Ok(output);
        };
        for file_report in test_results {
            // Vitest treats a path as a pattern, and may run more files than were named.
            let Some(file) = context.tree_path_of(&file_report.name).filter(|file| selection.files.contains(file))
            else {
                continue;
            };
            if file_report.status == "failed"
                && file_report.assertion_results.iter().all(|test| test.status != "failed")
            {
                output
                    .results
                    .fault(std::slice::from_ref(&file), &thrown::classify_load_error(context, &file_report.message));
            }
            add_results(
                &mut output,
                selection,
                &file,
                file_report.assertion_results.iter().map(|test| name_and_result(context, selection, test)).collect(),
            );
        }
        if !finished.succeeded()
            && selection.only.is_some_and(|test| output.results.is_green(test))
            && finished.stderr.contains("Unhandled")
        {
            output
                .results
                .fault(selection.files, &TestResult::new(TestClass::Exception, context.tail_excerpt(&finished.stderr)));
        }
        Ok(output)
    }
}

fn name_and_result(context: &RunnerContext, selection: &TestSelection, test: &JestTest) -> (String, TestResult) {
    let titles = test.ancestor_titles.iter().filter(|title| !title.is_empty()).chain([&test.title]);
    let is_matcher = test.failure_details.first().is_some_and(|detail| !detail["matcherResult"].is_null());
    let failure_message = test.failure_messages.iter().flatten().next().map_or("", String::as_str);
    let result = match test.status.as_str() {
        "passed" => TestResult::new(TestClass::Passed, ""),
        "failed" => thrown::classify_in_test(
            context,
            selection,
            failure_message,
            if is_matcher { FailureHint::Check } else { FailureHint::Unknown },
        ),
        _ => TestResult::new(TestClass::Skipped, ""),
    };
    (titles.map(String::as_str).collect::<Vec<_>>().join(TITLE_SEPARATOR), result)
}
