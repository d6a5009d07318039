//! Runs `cargo test`. Results come from the harness's log file, since the code under test can write to its stdout.

use std::path::PathBuf;
use std::sync::LazyLock;

use bugjury_core::error::{Error, Result};
use bugjury_core::files;
use bugjury_core::paths::{ancestor_folders, join_path};
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::{collapse_whitespace, pattern};
use regex::Regex;

use super::outline::RustOutline;
use super::rustdoc;
use super::targets::{self, CargoTarget};
use crate::result::{TestClass, TestId, TestResult};
use crate::runner::{CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection};

pub struct Cargo;

fn fetched_cargo_home(context: &RunnerContext) -> PathBuf {
    context.scratch.downloads().join("cargo")
}

/// Switches to a Cargo home that a fetch can write. Its settings are links to those that each command is given.
pub fn use_own_cargo_home(context: &mut RunnerContext) -> Result<()> {
    let own = fetched_cargo_home(context);
    std::fs::create_dir_all(&own).map_err(Error::io("create", &own))?;
    for name in ["config.toml", "credentials.toml"].into_iter().filter(|_| !own.is_symlink()) {
        files::remove(&own.join(name))?;
        files::link(&context.scratch.home().join(".cargo").join(name), &own.join(name))?;
    }
    context.set_variable("CARGO_HOME", fetched_cargo_home(context));
    Ok(())
}

impl Runner for Cargo {
    fn name(&self) -> &'static str {
        "cargo test"
    }

    fn done_mark(&self) -> &'static str {
        r"(?m)^test .* \.\.\. (?:ok|FAILED|ignored)"
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        context.require("cargo")?;
        // Unlike `cargo fetch`, this asks only for what this platform needs.
        let resolve = CommandLine::of(["cargo", "tree", "--offline", "--quiet"]);
        let mut finished = context.run(CommandPurpose::Build, &resolve)?;
        if !finished.succeeded() && fetched_cargo_home(context).is_dir() {
            context.set_variable("CARGO_HOME", fetched_cargo_home(context));
            finished = context.run(CommandPurpose::Build, &resolve)?;
        }
        let errors = collapse_whitespace(&context.tail_excerpt(&finished.stderr));
        Ok(if finished.succeeded() { Ok(()) } else { Err(format!("Cargo does not have the dependencies: {errors}")) })
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        context.fetch(&CommandLine::of(["cargo", "fetch"]))
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let all = targets::targets(context.tree, Some(context.folder))?;
        let mut output = RunnerReport::default();
        let mut chosen: Vec<(&CargoTarget, Vec<String>)> = Vec::new();
        for file in selection.files {
            match all.iter().find(|target| target.modules.contains_key(file)) {
                None => output.results.fault(
                    std::slice::from_ref(file),
                    &TestResult::new(TestClass::NothingCollected, "No target of the package holds this file."),
                ),
                Some(target) => match chosen.iter_mut().find(|(other, _)| other.root == target.root) {
                    Some((_, files)) => files.push(file.clone()),
                    None => chosen.push((target, vec![file.clone()])),
                },
            }
        }
        // Build all targets together, so that they compile in parallel. If that fails, each is built alone below to
        // find which one is broken.
        let is_built = chosen.len() > 1
            && context.build(&build_line(context, chosen.iter().map(|(target, _)| *target)))?.is_none();
        for (target, files) in chosen {
            let batch = TargetBatch { target, files: &files, selection };
            let line = batch.line(context)?;
            output.command = context.display_command(&line);
            let build = build_line(context, [target]);
            if is_built {
                context.record_build(&build)?;
            }
            match context.build(&build)? {
                Some(failed) => output.results.fault(&files, &build_failure(context, &failed)),
                None => batch.run(context, line, &mut output)?,
            }
            if selection.only.is_none() {
                rustdoc::run(context, target, &files, &mut output.results)?;
            }
        }
        Ok(output)
    }
}

fn cargo_test_line<'a>(context: &RunnerContext, targets: impl IntoIterator<Item = &'a CargoTarget>) -> CommandLine {
    let line = targets
        .into_iter()
        .fold(CommandLine::of(["cargo", "test", "--offline"]), |line, target| line.and(target.arguments()));
    line.and(&context.settings.args)
}

fn build_line<'a>(context: &RunnerContext, targets: impl IntoIterator<Item = &'a CargoTarget>) -> CommandLine {
    cargo_test_line(context, targets).and(["--no-run"])
}

/// Classifies a failed build by its first compiler error.
fn build_failure(context: &RunnerContext, failed: &ProcessOutput) -> TestResult {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^error(?:\[(E\d+)\])?: (.*)"));
    let is_absent_symbol = |error: regex::Captures| match error.get(1).map(|code| code.as_str()) {
        // With no `::`, the whole crate is missing.
        Some("E0432") => error[2].contains("::"),
        Some("E0405" | "E0412" | "E0422" | "E0425" | "E0433" | "E0531" | "E0560" | "E0599" | "E0609") => true,
        _ => false,
    };
    let errors = &failed.stderr[ERROR.find(&failed.stderr).map_or(0, |first| first.start())..];
    let class = if ERROR.captures(errors).is_some_and(is_absent_symbol) {
        TestClass::AbsentSymbol
    } else {
        TestClass::BuildError
    };
    context.result_if_stopped(failed).unwrap_or_else(|| context.test_result(class, errors))
}

/// The tests to run in one target.
struct TargetBatch<'a> {
    target: &'a CargoTarget,
    files: &'a [String],
    selection: &'a TestSelection<'a>,
}

impl TargetBatch<'_> {
    fn line(&self, context: &RunnerContext) -> Result<CommandLine> {
        let line = cargo_test_line(context, [self.target]).and(["--"]);
        if let Some(test) = self.selection.only {
            return Ok(line.and(["--exact".to_owned(), self.full_name(context, test)?]));
        }
        let prefixes = self.files.iter().map(|file| &self.target.modules[file]);
        let skipped = self.selection.skip.iter().filter(|test| self.files.contains(&test.file));
        let line = if prefixes.clone().any(String::is_empty) { line } else { line.and(prefixes) };
        Ok(line.and(
            skipped.flat_map(|test| ["--skip".to_owned(), format!("{}{}", self.target.modules[&test.file], test.name)]),
        ))
    }

    /// Returns the name by which the harness knows a test. A user may give the function's name, its path in the file,
    /// or its path in the crate.
    fn full_name(&self, context: &RunnerContext, test: &TestId) -> Result<String> {
        let prefix = &self.target.modules[&test.file];
        let source = context.tree.text(&test.file)?.unwrap_or_default();
        let inner = RustOutline::of(&source).test(&test.name).map(|found| found.name.clone());
        Ok(format!("{prefix}{}", inner.as_deref().unwrap_or(test.name.strip_prefix(prefix).unwrap_or(&test.name))))
    }

    /// Maps a name from the harness to a test id. Returns `None` if the test is not in the selected files.
    fn id(&self, full_name: &str) -> Option<TestId> {
        let enclosing_modules = self.target.modules.iter().filter(|(_, prefix)| full_name.starts_with(*prefix));
        let (file, prefix) = enclosing_modules.max_by_key(|(_, prefix)| prefix.len())?;
        self.selection
            .only
            .cloned()
            .or_else(|| self.files.contains(file).then(|| TestId::new(file, &full_name[prefix.len()..])))
    }

    fn run(&self, context: &RunnerContext, line: CommandLine, output: &mut RunnerReport) -> Result<()> {
        let attempt = |more: &[&str]| {
            let log = context.new_report_path();
            // Capturing is off, because captured output is held in memory and nothing would limit its size.
            let line = line.clone().and(["--nocapture", "--format", "pretty", "--logfile", &log]).and(more);
            context
                .run(CommandPurpose::Test, &line)
                .map(|finished| (parse_log(&context.read_file(&log).unwrap_or_default()), finished))
        };
        let is_complete = |results: &[(String, TestClass)], finished: &ProcessOutput| {
            static ANNOUNCED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^running (\d+) tests?$"));
            ANNOUNCED.captures(&finished.stdout).is_some_and(|count| count[1].parse() == Ok(results.len()))
        };
        let (mut results, mut finished) = attempt(&[])?;
        if self.selection.only.is_none() && !is_complete(&results, &finished) && !self.target.has_custom_harness {
            // Run again on one thread, where the harness names each test before it starts, to find the one that did not
            // end.
            (results, finished) = attempt(&["--test-threads", "1"])?;
            static STARTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^test (\S+) (?:- should panic )?\.\.\. "));
            let mut started = STARTED.captures_iter(&finished.stdout).map(|found| found[1].to_owned());
            output.unfinished.extend(
                started.find(|name| results.iter().all(|(other, _)| other != name)).and_then(|name| self.id(&name)),
            );
        }
        if self.target.has_custom_harness && self.selection.only.is_none() && results.is_empty() && finished.succeeded()
        {
            // The target has a `main` of its own, and its exit status is all that it reports.
            output.results.add(TestId::new(&self.target.root, "main"), TestResult::new(TestClass::Passed, ""));
        } else if !is_complete(&results, &finished) || context.result_if_stopped(&finished).is_some() {
            output.results.fault(self.files, &context.cut_short_result(&finished));
        }
        for (name, class) in results {
            let result = if class == TestClass::Exception {
                self.failure(context, &name, &finished)?
            } else {
                TestResult { is_marked: class == TestClass::Skipped, ..TestResult::new(class, "") }
            };
            self.id(&name).into_iter().for_each(|id| output.results.add(id, result.clone()));
        }
        Ok(())
    }

    /// Classifies a failed test. It is an assertion only if a check in test code panicked, or an expected panic did not
    /// happen.
    fn failure(&self, context: &RunnerContext, name: &str, finished: &ProcessOutput) -> Result<TestResult> {
        static PANIC: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^thread '(.*?)'(?: \(\d+\))? panicked at (.*):(\d+):(\d+):$"));
        let own = PANIC.captures_iter(&finished.stderr).filter(|panic| [name, "main"].contains(&&panic[1])).last();
        let Some(panic) = own else {
            let missing_panic = finished.stdout.lines().find(|line| line.contains("did not panic as expected"));
            let returned = &finished.stderr[finished.stderr.rfind("Error: ").unwrap_or(0)..];
            return Ok(missing_panic.map_or_else(
                || {
                    TestResult::new(
                        TestClass::Exception,
                        context.tail_excerpt(returned.split("\nerror: test failed").next().unwrap_or(returned)),
                    )
                },
                |line| context.test_result(TestClass::Assertion, line),
            ));
        };
        let rest = &finished.stderr[panic.get_match().end()..];
        let message = ["\nnote: run with", "\nerror: test failed", "\nthread '"]
            .iter()
            .fold(rest, |rest, end| rest.split(end).next().unwrap_or(rest));
        // The compiler names a file from the top of the workspace.
        let file = context.tree_path_of(&panic[2]).or_else(|| {
            ancestor_folders(&self.target.root)
                .map(|top| join_path(top, &panic[2]))
                .find(|path| self.target.modules.contains_key(path))
        });
        let source = file.as_deref().map(|file| context.tree.text(file)).transpose()?.flatten().unwrap_or_default();
        let offset = offset_of(&source, panic[3].parse().unwrap_or(0), panic[4].parse().unwrap_or(0));
        let is_in_test =
            file.as_deref().is_some_and(|file| context.is_test(file)) || RustOutline::of(&source).is_test_code(offset);
        let class = if is_in_test && is_check(&source[offset..]) { TestClass::Assertion } else { TestClass::Exception };
        let place = file.as_deref().unwrap_or(&panic[2]);
        let result = context.test_result(class, &format!("panicked at {place}:{}:{message}", &panic[3]));
        // A panic in a library has no frame of the project's, so it is taken for the project's own.
        Ok(if is_in_test { result } else { result.crashed("panic", file.as_deref().unwrap_or("a library")) })
    }
}

/// Whether the code at a panic's location is a check, such as `assert!` or `unwrap`. Code marked `track_caller` panics
/// at its caller's line, so the location alone does not show that the test's own check failed.
fn is_check(code: &str) -> bool {
    static CHECK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[\w:]+\s*!\s*[(\[{]|(?:unwrap|expect)(?:_err)?\(|(?:assert|check)\w*\()"));
    CHECK.is_match(code) && !code.starts_with("todo!") && !code.starts_with("unimplemented!")
}

fn offset_of(source: &str, line: usize, column: usize) -> usize {
    let start: usize = source.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    source[start..].char_indices().nth(column.saturating_sub(1)).map_or(source.len(), |(at, _)| start + at)
}

/// Parses the harness's log file. Each record is the result, a message that may have several lines, and the test's
/// name.
fn parse_log(log: &str) -> Vec<(String, TestClass)> {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:ok |failed[ :]|ignored[ :])"));
    let starts: Vec<_> = START.find_iter(log).map(|found| found.start()).chain([log.len()]).collect();
    let result = |record: &str| {
        let class = match record.as_bytes()[0] {
            b'o' => TestClass::Passed,
            b'i' => TestClass::Skipped,
            _ => TestClass::Exception,
        };
        Some((record.split_whitespace().skip(1).last()?.to_owned(), class))
    };
    starts.windows(2).filter_map(|pair| result(&log[pair[0]..pair[1]])).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_log_is_read_past_its_messages() {
        let log = "ok a::b\nignored: slow c\nfailed: panic did not contain expected string\n  panic message: \"x\" d\nfailed e\n";
        let classes = [
            ("a::b", TestClass::Passed),
            ("c", TestClass::Skipped),
            ("d", TestClass::Exception),
            ("e", TestClass::Exception),
        ];
        assert_eq!(parse_log(log), classes.map(|(name, class)| (name.to_owned(), class)));
    }

    #[test]
    fn only_a_macro_or_an_unwrap_is_a_check() {
        assert!(
            ["assert_eq!(a, b)", "test!(x, y)", "expect(\"it parses\")", "std::assert! { x }"]
                .iter()
                .all(|code| is_check(code))
        );
        assert!(!["slab[7]", "remove(3)", "a != (b)", "todo!()"].iter().any(|code| is_check(code)));
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]

        #[test]
        fn each_record_of_the_log_keeps_its_name_and_its_result(
            tests in prop::collection::vec(("[a-z]{1,5}(::[a-z_]{1,5}){0,2}", 0..5usize, "[a-zé :]{0,9}"), 0..6),
        ) {
            let mut log = String::new();
            let mut expected = Vec::new();
            for (name, kind, message) in tests {
                let (result, class) = [
                    ("ok".to_owned(), TestClass::Passed),
                    ("failed".to_owned(), TestClass::Exception),
                    (format!("failed: {message}\n  ok {message}"), TestClass::Exception),
                    ("ignored".to_owned(), TestClass::Skipped),
                    (format!("ignored: {message}"), TestClass::Skipped),
                ][kind].clone();
                log += &format!("{result} {name}\n");
                expected.push((name, class));
            }
            prop_assert_eq!(parse_log(&log), expected);
        }
    }
}
