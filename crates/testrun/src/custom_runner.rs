//! Runs tests through the user's `[bug] test` command, for runners that are not built in. The command must report in
//! TAP or JUnit XML.

use std::sync::LazyLock;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::files;
use bugjury_core::process::{ProcessOutput, Termination};
use bugjury_core::text::{collapse_whitespace, pattern};
use regex::Regex;

use crate::ecosystem::ECOSYSTEMS;
use crate::layout;
use crate::result::{TestClass, TestId, TestResult};
use crate::runner::thrown::{self, FailureHint};
use crate::runner::{
    CommandLine, CommandPurpose, ParsedReport, Readiness, ReportedResult, Runner, RunnerContext, RunnerReport,
    TestSelection, add_results, junit, tap,
};

pub struct CustomRunner;

impl Runner for CustomRunner {
    fn name(&self) -> &'static str {
        "[bug] test"
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        ECOSYSTEMS.iter().try_for_each(|ecosystem| ecosystem.prepare_custom_runner(context))?;
        Ok(Ok(()))
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let settings = context.settings;
        let mut output = RunnerReport::default();
        let single_test_command = settings.test.as_deref().unwrap_or_default();
        if let Some(test) = selection.only {
            run(context, selection, single_test_command, &test.file, &mut output)?;
            return Ok(output);
        }
        for file in selection.files {
            run(context, selection, settings.test_file.as_deref().unwrap_or(single_test_command), file, &mut output)?;
            // The command may read an empty name as "no test" rather than "all tests". If so, run each test by name.
            if settings.test_file.is_none()
                && single_test_command.contains("{name}")
                && !output.results.tests.keys().any(|test| test.file == *file)
            {
                for name in layout::declared_tests(&context.tree.text(file)?.unwrap_or_default()) {
                    let test = TestId::new(file, name);
                    let mut alone = RunnerReport::default();
                    run(
                        context,
                        &TestSelection { only: Some(&test), ..*selection },
                        single_test_command,
                        file,
                        &mut alone,
                    )?;
                    output.results.add(test.clone(), alone.results.result_of_only(&test));
                    output.results.faults.remove(file);
                }
            }
        }
        Ok(output)
    }
}

fn run(
    context: &mut RunnerContext,
    selection: &TestSelection,
    template: &str,
    file: &str,
    output: &mut RunnerReport,
) -> Result<()> {
    let name = selection.only.map_or("", |test| &test.name);
    let report = context.new_report_path() + ".xml";
    let exit_marker = context.new_report_path();
    let line = |report: &str| {
        CommandLine::of([
            "sh".into(),
            "-c".into(),
            fill(template, &[("file", &context.argument(file)), ("name", name), ("report", report)]),
        ])
    };
    let command = context.display_command(&line("report.xml"));
    let line = line(&report);
    context.set_variable("BUGJURY_MARK", &exit_marker);
    context.set_variable("BUGJURY_CHECKOUT", context.scratch.checkout());
    context.set_variable("BUGJURY_FILE", context.absolute_path(file));
    let finished = context.run(CommandPurpose::Test, &line)?;
    let written = match template.contains("{report}") {
        true => files::entries(report.as_ref())
            .unwrap_or_default()
            .into_iter()
            .chain([report.into()])
            .filter_map(|path| context.read_file(path))
            .collect(),
        false => vec![finished.stdout.clone()],
    };
    let parsed: Vec<_> = written.iter().filter_map(|text| junit::parse(text).or_else(|| tap::parse(text))).collect();
    if parsed.is_empty() && matches!(finished.end, Termination::Exited(Some(126 | 127))) {
        let message = format!(
            "`{command}` could not be run: {} Install the runner, or correct [bug] test.",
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
    add_results(output, selection, file, results.collect());
    fault.iter().for_each(|fault| output.results.fault(&[file.to_owned()], fault));
    output.command = command;
    Ok(())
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

/// Replaces `{name}` and the other placeholders, quoting each value to suit its position: bare, or inside either kind
/// of quotes.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::new();
    let mut quote = None;
    let mut rest = template;
    while let Some(c) = rest.chars().next() {
        let placeholder =
            values.iter().find(|(name, _)| rest.starts_with(&format!("{{{name}}}")) && !filled.ends_with('$'));
        let mut length = c.len_utf8();
        match (placeholder, c) {
            (Some((name, value)), _) => {
                let word = shlex::try_quote(value).unwrap_or_default();
                filled += &quote.map_or(word.to_string(), |quote| format!("{quote}{word}{quote}"));
                rest = &rest[name.len() + 2..];
                continue;
            }
            (None, '\\') if quote != Some('\'') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (None, '\'' | '"') if quote.is_none() => quote = Some(c),
            (None, _) if quote == Some(c) => quote = None,
            _ => {}
        }
        filled += &rest[..length];
        rest = &rest[length..];
    }
    filled
}

#[cfg(test)]
mod tests {
    use bugjury_core::process;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(64))]
        #[test]
        fn a_name_reaches_the_command_as_it_is(name in r#"([ -~é\n]|\{file\}|\$\(x\)){0,10}"#) {
            let script = fill(r#"printf '%s|' {name} "<{name}>" '<{name}>' \"{name}"#, &[("file", "f"), ("name", &name)]);
            let output = process::output(process::command("sh").args(["-c", &script]), &[]).unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{name}|<{name}>|<{name}>|\"{name}|"));
        }
    }
}
