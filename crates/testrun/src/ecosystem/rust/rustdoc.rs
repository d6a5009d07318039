//! Runs `cargo test --doc`. rustdoc captures each example's output, so results can be read from its own stdout.
//!
//! The harness's log file will not do: since edition 2024 there can be two harnesses, and the second overwrites it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::paths::{ancestor_folders, file_name, join_path};
use bugjury_core::text::pattern;
use regex::Regex;

use super::doctests::{DOCTEST, has_rust_doctests, includes_docs};
use super::targets::CargoTarget;
use crate::result::{TestClass, TestId, TestResult, TestResults};
use crate::runner::{CommandLine, CommandPurpose, RunnerContext};

/// With one of these in `[bug] args`, Cargo runs no doctests.
const SELECTORS: [&str; 5] = ["--lib", "--bin", "--test", "--example", "--all-targets"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct DoctestLocation<'a> {
    /// Relative to the root of the workspace.
    path: &'a str,
    line: usize,
    item: &'a str,
}

/// Runs the doctests in some of a target's files, and adds their results to `results`.
pub fn run(context: &RunnerContext, target: &CargoTarget, files: &[String], results: &mut TestResults) -> Result<()> {
    let args = &context.settings.args;
    let mut texts = context.tree.texts_of(files.iter().map(String::as_str))?;
    texts.retain(|_, text| target.has_doctests && has_rust_doctests(text));
    if texts.is_empty() || args.iter().any(|arg| SELECTORS.iter().any(|selector| arg.starts_with(selector))) {
        return Ok(());
    }
    let including = texts.iter().filter(|(_, text)| includes_docs(text));
    // An included example is named after another file, and rustdoc cuts a filter at its spaces.
    let can_filter = including.clone().next().is_none() && !texts.keys().any(|file| file.contains(' '));
    let filters = texts.keys().filter(|_| can_filter).map(|file| context.argument(file));
    let line = CommandLine::of(["cargo", "test", "--offline", "--doc"]).and(args).and(["--", "--format", "pretty"]);
    let finished = context.run(CommandPurpose::Test, &line.and(filters))?;
    let Some(examples) = parse_output(&finished.stdout).filter(|_| context.result_if_stopped(&finished).is_none())
    else {
        let files = texts.keys().filter(|file| !results.faults.contains_key(*file)).cloned().collect::<Vec<_>>();
        let build_failure = || TestResult::new(TestClass::BuildError, context.tail_excerpt(&finished.output()));
        results.fault(&files, &context.result_if_stopped(&finished).unwrap_or_else(build_failure));
        return Ok(());
    };
    for (DoctestLocation { path, item, .. }, failed) in examples {
        let own = ancestor_folders(&target.root)
            .map(|top| join_path(top, path))
            .find(|file| target.modules.contains_key(file));
        let includer = || including.clone().find(|(_, text)| text.contains(file_name(path))).map(|(it, _)| it.clone());
        if let Some(file) = own.or_else(includer).filter(|file| texts.contains_key(file)) {
            let result =
                failed.map_or(TestResult::new(TestClass::Passed, ""), |name| failure(context, name, &finished.stdout));
            results.add(TestId::new(file, format!("{item} {DOCTEST}").trim_start()), result);
        }
    }
    Ok(())
}

/// Parses the examples that ran, in the order of their lines, with the full name of each that failed.
/// Returns `None` unless every harness ran to its end.
fn parse_output(stdout: &str) -> Option<BTreeMap<DoctestLocation<'_>, Option<&str>>> {
    static RESULT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^test ((.+?) - (.*?) ?\(line (\d+)\))(?: - [a-z ]+)? \.\.\. (ok|FAILED)$"));
    static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:running \d+ tests?$|test result: )"));
    let mut results = BTreeMap::new();
    for (_, [name, path, item, line, result]) in RESULT.captures_iter(stdout).map(|found| found.extract()) {
        // A failure is never overwritten: rustdoc shows what a failed example printed, and that text may claim a pass.
        let failed: &mut Option<_> =
            results.entry(DoctestLocation { path, line: line.parse().ok()?, item }).or_default();
        *failed = failed.or((result != "ok").then_some(name));
    }
    MARK.find_iter(stdout).last()?.as_str().starts_with("test result").then_some(results)
}

fn failure(context: &RunnerContext, name: &str, stdout: &str) -> TestResult {
    let printed = stdout.split_once(&format!("---- {name} stdout ----\n")).map_or("", |(_, rest)| rest);
    let printed =
        ["\n---- ", "\nfailures:\n"].iter().fold(printed, |printed, end| printed.split(end).next().unwrap_or(printed));
    let class = match printed {
        _ if printed.contains("Couldn't compile the test") => TestClass::BuildError,
        _ if printed.contains("\nassertion ") => TestClass::Assertion,
        _ => TestClass::Exception,
    };
    context.test_result(class, printed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn both_harnesses_are_read_and_a_printed_pass_undoes_no_failure() {
        let stdout = "running 3 tests\ntest src/a.rs - S<T>::f (line 10) ... FAILED\ntest src/a.rs - (line 2) ... ok\n\
                      test src/a.rs - g (line 30) ... ignored\n\nfailures:\ntest src/a.rs - S<T>::f (line 10) ... ok\n\
                      test result: FAILED.\nrunning 1 test\ntest src/a.rs - g (line 20) - compile fail ... ok\n";
        assert_eq!(parse_output(stdout), None);
        let whole = format!("{stdout}test result: ok.\n");
        let results: Vec<_> = parse_output(&whole).unwrap().into_iter().map(|(it, failed)| (it.item, failed)).collect();
        assert_eq!(results, [("", None), ("S<T>::f", Some("src/a.rs - S<T>::f (line 10)")), ("g", None)]);
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]

        #[test]
        fn an_example_has_failed_if_any_line_says_so_and_an_unfinished_harness_has_no_results(
            lines in prop::collection::vec((1..4usize, any::<bool>()), 0..8),
        ) {
            let line = |(line, passed): &(usize, bool)| {
                format!("test src/lib.rs - total (line {line}) ... {}\n", if *passed { "ok" } else { "FAILED" })
            };
            let started = format!("running {} tests\n{}", lines.len(), lines.iter().map(line).collect::<String>());
            prop_assert!(parse_output(&started).is_none());
            let complete = started + "test result: whatever\n";
            let results = parse_output(&complete).unwrap();
            prop_assert!(lines.iter().all(|(line, _)| results.keys().any(|example| example.line == *line)));
            for (example, failed) in results {
                prop_assert_eq!(failed.is_some(), lines.contains(&(example.line, false)));
            }
        }
    }
}
