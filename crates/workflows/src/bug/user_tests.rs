//! Collects the tests that a user names with `--test`, which may be uncommitted, and checks that they show the bug.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, FileContents};
use bugjury_core::paths::{file_name, is_safe_path};
use bugjury_core::text::{clip, collapse_whitespace, count};
use bugjury_testrun::{TestClass, TestExecutor, TestId, TestRun, Visibility, layout, source};

use super::triad::Triad;
use crate::reproduce::Reproduction;

/// Returns the edits that add the tests to the untouched code: their files as they are in the working tree, and any new
/// test data that they mention.
pub fn collect_edits(executor: &TestExecutor, triad: &Triad, tests: &[TestId]) -> Result<Edits> {
    if tests.len() != triad.expected.len() {
        let tests = count(tests.len(), "test");
        let statements = count(triad.expected.len(), "Expected statement");
        return Err(Error::new(
            Code::BugTestCoverage,
            format!("You gave {tests} for {statements}. Give one --test for each, in order."),
        ));
    }
    let base = &executor.base;
    let mut edits = Edits::new();
    let mut text = String::new();
    let dirty = base.repo.dirty_paths(false)?;
    let read = |path: &str| {
        if is_safe_path(path) && base.admits(path) { FileContents::read(&base.repo.root.join(path)) } else { Ok(None) }
    };
    for TestId { file: path, .. } in tests {
        let committed = base.file(path)?;
        let file = match (&committed, if committed.is_none() || dirty.contains(path) { read(path)? } else { None }) {
            (Some(old), Some(new)) if let Some(inline) = layout::inline_tests(base, path)? => {
                // Take only the tests, since the rest of the file may hold the fix.
                Some(FileContents { bytes: inline.graft(&old.text(), &new.text()).into(), ..old.clone() })
            }
            (_, new) => new.or(committed.clone()),
        };
        text += &file.as_ref().map(FileContents::text).unwrap_or_default();
        if file != committed {
            edits.insert(path.clone(), file);
        }
    }
    for path in dirty.iter().filter(|path| source::is_test(path) && !base.has(path)) {
        let stem = file_name(path).split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(path);
        let is_named = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(|word| word == stem);
        if let Some(file) = read(path).ok().flatten().filter(|_| is_named && !edits.contains_key(path)) {
            edits.insert(path.clone(), Some(file));
        }
    }
    Ok(edits)
}

/// Runs the tests on the untouched code. Returns an error unless each fails an assertion twice or, if `crashes`,
/// raises the same from the project's code twice.
pub fn demonstrate(
    executor: &TestExecutor,
    triad: &Triad,
    tests: &[TestId],
    edits: &Edits,
    crashes: bool,
) -> Result<Vec<Reproduction>> {
    let run = |(claim, test): (_, &TestId)| {
        let ran = Reproduction::run(executor, edits, &claim, test.clone(), Visibility::Open)?;
        ran.require_setup(executor, edits, &Edits::new())?;
        let class = ran.trial.class;
        let output = clip(&collapse_whitespace(&ran.trial.excerpt), 600).into_owned();
        let (code, message) = match class {
            TestClass::Assertion => return Ok(ran),
            _ if crashes && ran.trial.crash.is_some() => return Ok(Reproduction { crash_is_the_bug: true, ..ran }),
            TestClass::Exception => (Code::BugTestNotRed, crash_message(test, &ran.trial)),
            TestClass::Passed => {
                (Code::BugTestPasses, format!("{test} passes on the untouched code, so it does not show the bug."))
            }
            TestClass::NothingCollected => {
                (Code::BugTestNotFound, format!("The runner has no test {test}. Name one as PATH::NAME. {output}"))
            }
            _ => (Code::BugTestNotRed, format!("{test} is not red: its class is {class}. {} {output}", class.advice())),
        };
        Err(Error::new(code, message.trim_end()))
    };
    triad.claims().into_iter().zip(tests).map(run).collect()
}

/// Says that a test crashed, with its trace, and what its author can do about that.
fn crash_message(test: &TestId, run: &TestRun) -> String {
    let next_step = match &run.crash {
        Some(crash) => format!("If the {crash} is the bug, pass --crashes."),
        None => "The project's own code did not raise that, so --crashes does not apply.".to_owned(),
    };
    let trace = run.excerpt.lines().map(collapse_whitespace).filter(|line| line.contains(char::is_alphanumeric));
    format!("{test} is not red: its class is exception. {next_step} The trace: {}", Vec::from_iter(trace).join(" | "))
}
