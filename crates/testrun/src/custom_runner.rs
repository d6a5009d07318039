//! Runs tests through the user's `[bug] test` command, for runners that are not built in. The command must report in
//! TAP or JUnit XML.

use bugjury_core::error::Result;

use crate::ecosystem::ECOSYSTEMS;
use crate::layout;
use crate::result::TestId;
use crate::runner::standard_report::{self, StandardReportCommand};
use crate::runner::{CommandLine, Readiness, Runner, RunnerContext, RunnerReport, TestSelection};

pub struct CustomRunner;

impl Runner for CustomRunner {
    fn name(&self) -> &'static str {
        "[bug] test"
    }

    fn done_mark(&self) -> &'static str {
        standard_report::DONE_MARK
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
    let line = |report: &str| {
        let values = [("file", &*context.argument(file)), ("name", name), ("report", report)];
        CommandLine::of(["sh", "-c", &fill(template, &values)])
    };
    let command = StandardReportCommand {
        line: line(&report),
        shown: context.display_command(&line("report.xml")),
        report: template.contains("{report}").then_some(report),
        parse: standard_report::parse_either,
    };
    output.extend(command.run(context, selection, file)?);
    Ok(())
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
