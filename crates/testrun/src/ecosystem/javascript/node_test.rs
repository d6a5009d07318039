//! Runs `node --test`. Each file runs in a child process, and the parent reports through bugjury's own reporter.

use bugjury_core::error::Result;
use serde::Deserialize;

use super::npm;
use crate::result::{TestClass, TestResult};
use crate::runner::thrown::{self, FailureHint};
use crate::runner::{
    CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TITLE_SEPARATOR, TestSelection,
    add_results, escaped,
};

pub struct NodeTestRunner;

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeEvent {
    #[serde(rename = "type")]
    kind: String,
    name: String,
    file: String,
    nesting: usize,
    skip: Option<String>,
    is_suite: bool,
    failure: String,
    text: String,
}

impl Runner for NodeTestRunner {
    fn name(&self) -> &'static str {
        "node --test"
    }

    fn done_mark(&self) -> &'static str {
        r#""type":"test:(?:pass|fail)".*"is_suite":false"#
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        npm::prepare(context, None)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        npm::install(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let reporter = context.install_helper("reporter.mjs", include_str!("reporter.mjs"))?;
        let mut output = RunnerReport::default();
        // A report says only where a test was written, not which file it was run for. So each file runs alone.
        for file in selection.files {
            let start = CommandLine::of(["node", "--test"])
                .and(&context.settings.args)
                .and(selection.only.map(|test| name_pattern(&test.name)));
            let report = context.new_report_path();
            output.command = context.display_command(&start.clone().and([context.argument(file)]));
            let line = start.and([
                format!("--test-reporter={reporter}"),
                format!("--test-reporter-destination={report}"),
                context.argument(file),
            ]);
            let finished = context.run_reporting(CommandPurpose::Test, &line, Some(&report))?;
            let records = context.read_file(&report).unwrap_or_default();
            let records: Vec<NodeEvent> = records.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            let (mut results, fault) = read(context, selection, file, &records);
            // Some versions run all of a suite whose title matches, and the pattern has to hold that title.
            if let Some(word) = selection.only.and_then(|test| test.name.rsplit([' ', ':']).next()) {
                results.retain(|(name, _)| name.contains(word));
            }
            let is_complete =
                records.last().is_some_and(|last| last.kind == "end") && context.result_if_stopped(&finished).is_none();
            let fault = if is_complete { fault } else { Some(context.cut_short_result(&finished)) };
            if let Some(fault) = fault {
                output.results.fault(std::slice::from_ref(file), &fault);
            }
            add_results(&mut output, selection, file, results);
        }
        Ok(output)
    }
}

/// Builds the flag that selects one test. Node 20 matches each title on its own, and runs a subtest only if its parent
/// matches, so the pattern lists the titles too.
fn name_pattern(name: &str) -> String {
    let breaks = name.match_indices([' ', ':']).map(|(at, _)| at);
    let ends = breaks.filter(|at| !name[at + 1..].starts_with(['>', ':'])).map(|at| &name[at + 1..]);
    let parents = name.split(TITLE_SEPARATOR).filter(|title| *title != name);
    let titles: Vec<_> = if name.contains(TITLE_SEPARATOR) { parents.collect() } else { ends.collect() };
    format!("--test-name-pattern=^({})$", [name].into_iter().chain(titles).map(escaped).collect::<Vec<_>>().join("|"))
}

/// Returns each test's result by name, and any failure that happened outside the tests.
fn read(
    context: &RunnerContext,
    selection: &TestSelection,
    file: &str,
    records: &[NodeEvent],
) -> (Vec<(String, TestResult)>, Option<TestResult>) {
    let mut results = Vec::<(String, TestResult)>::new();
    let mut fault = None;
    let mut titles = Vec::new();
    let mut stderr = String::new();
    for record in records {
        let is_file = record.nesting == 0 && (record.name == record.file || record.name == context.argument(file));
        match record.kind.as_str() {
            "test:stderr" => stderr += &record.text,
            "test:start" => {
                titles.truncate(record.nesting);
                titles.push(record.name.as_str());
            }
            "test:fail" if is_file && results.is_empty() => fault = Some(thrown::classify_load_error(context, &stderr)),
            "test:fail" if is_file => {
                fault = Some(TestResult::new(TestClass::Exception, context.tail_excerpt(&stderr)))
            }
            "test:pass" | "test:fail" if !is_file && !record.is_suite => {
                titles.truncate(record.nesting + 1);
                let name = titles.join(TITLE_SEPARATOR);
                let mut subtests =
                    results.iter().filter(|(other, _)| other.starts_with(&format!("{name}{}", TITLE_SEPARATOR)));
                let failed =
                    subtests.find(|(_, result)| !matches!(result.class, TestClass::Passed | TestClass::Skipped));
                let result = match (&record.skip, failed) {
                    (Some(why), _) if why.contains("does not match pattern") => continue,
                    (Some(why), _) => context.test_result(TestClass::Skipped, if why == "true" { "" } else { why }),
                    _ if record.kind == "test:pass" => TestResult::new(TestClass::Passed, ""),
                    (_, Some((_, result))) if record.failure == "subtestsFailed" => result.clone(),
                    _ => thrown::classify_in_test(context, selection, &record.text, FailureHint::Unknown),
                };
                results.push((name, result));
            }
            _ => {}
        }
    }
    (results, fault)
}
