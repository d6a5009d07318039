//! The hunt with no model. It runs the tests that can reach the change, as they were at the base, on both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bugjury_core::error::{Code, Result};
use bugjury_core::finding::{Category, Severity};
use bugjury_core::git::{Change, Edits, FileContents, Location, Tree};
use bugjury_core::text::{self, count};
use bugjury_testrun::experiment::{ExperimentResult, ExperimentSettings};
use bugjury_testrun::{
    TestActivity, TestClass, TestExecutor, TestId, TestResult, TestResults, TestRun, Visibility, layout,
};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::candidate::Candidate;
use super::report::ChangedTest;

/// Only this many broken tests are run alone, to learn their commands, and reported.
const MAX_REPORTED: usize = 20;

pub struct TestComparer {
    pub change: Arc<Change>,
    pub settings: ExperimentSettings,
    pub cancel: CancellationToken,
    pub activity: TestActivity,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TestComparison {
    /// How many tests can reach the change, and passed before it.
    compared: usize,
    /// How many of those the change left alone and broke.
    broken_count: usize,
    /// The broken tests, apart from those that only differ from one of these in their input or share its failure to load.
    pub broken: Vec<BrokenTest>,
    pub changed: Vec<ChangedTest>,
    /// Why no test could be run.
    pub problem: Option<String>,
    /// A sentence on the test files that could not be run.
    pub gap: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct BrokenTest {
    spot: Location,
    name: String,
    pub experiment: ExperimentResult,
}

impl BrokenTest {
    pub fn candidate(&self) -> Candidate {
        let title = format!("The test {} now fails", text::clip(&self.name, 200));
        let description =
            "The change did not touch this test, so it has changed a behaviour that the project relies on.".into();
        Candidate::new(self.spot.clone(), title, description, Severity::High, Category::Correctness, "tests".into())
    }
}

impl TestComparison {
    pub fn impossible(why: String) -> Self {
        Self { problem: Some(why), ..Self::default() }
    }

    pub fn summary(&self) -> String {
        let changed = match self.changed.len() {
            0 => String::new(),
            changed => format!(" It rewrote or deleted {changed} that would fail as they were."),
        };
        match self.compared {
            _ if self.problem.is_some() => "No test was run.".into(),
            0 => "No test that can reach the change passed before it, so nothing was compared.".into(),
            compared => {
                let compared = count(compared, "test");
                format!(
                    "Of {compared} that can reach the change and passed before it, it broke {}.{changed}",
                    self.broken_count
                )
            }
        }
    }
}

impl TestComparer {
    /// If the tests cannot be run, the comparison says why.
    pub fn compare(&self) -> Result<TestComparison> {
        let compared = self.settings.sandbox().and_then(|sandbox| {
            match self.settings.executors(&self.change, &sandbox, &self.cancel)? {
                (head, Some(base)) => {
                    self.compare_on(&base.reporting_to(&self.activity), &head.reporting_to(&self.activity))
                }
                (_, None) => Ok(TestComparison::impossible("There is no base to compare. Hunt a change.".into())),
            }
        });
        match compared {
            Err(error) if matches!(error.code, Code::BugSetup | Code::SandboxMissing) => {
                Ok(TestComparison::impossible(error.message))
            }
            compared => compared,
        }
    }

    fn compare_on(&self, base: &TestExecutor, head: &TestExecutor) -> Result<TestComparison> {
        let untouched = Edits::new();
        let files = self.reaching_tests(base, &head.base)?;
        let old_tests = self.old_tests(&base.base, &head.base)?;
        let before = base.run_files(&untouched, &files, Visibility::Open)?;
        let mut suspects: Vec<_> = before.tests.keys().filter(|test| before.is_green(test)).cloned().collect();
        let mut comparison = TestComparison { compared: suspects.len(), gap: gap_in(&before), ..Default::default() };

        // Each run keeps the suspects that end as a broken test would. Whole files are run, since a test may depend on
        // an earlier one.
        let mut failures = TestResults::default();
        for (executor, edits, is_after) in
            [(head, &old_tests, true), (base, &untouched, false), (head, &old_tests, true)]
        {
            let results = executor.run_files(edits, &files_of(&suspects), Visibility::Open)?;
            suspects.retain(|test| if is_after { is_broken(&results.of(test)) } else { results.is_green(test) });
            failures = results;
        }
        let today = match old_tests.is_empty() {
            true => failures.clone(),
            false => head.run_files(&untouched, &files_of(&suspects), Visibility::Open)?,
        };

        let mut reported = BTreeMap::new();
        for test in suspects {
            let failure = failures.of(&test);
            let now = today.of(&test);
            if is_broken(&now) && !is_edited(&base.base, &head.base, &test)? {
                comparison.broken_count += 1;
                let function =
                    failures.tests.contains_key(&test).then(|| test.name.split(['[', '/']).next().map(str::to_owned));
                reported.entry((test.file.clone(), function)).or_insert((test, failure));
            } else {
                let is_deleted = now.class == TestClass::NothingCollected;
                comparison.changed.push(ChangedTest { test, is_deleted, output: failure.excerpt });
            }
        }
        for (test, failure) in reported.into_values().take(MAX_REPORTED) {
            comparison.broken.extend(self.describe(head, test, failure)?);
        }
        Ok(comparison)
    }

    fn changed_paths(&self) -> BTreeSet<&str> {
        self.change.files.iter().flat_map(|file| file.sides()).map(|entry| entry.path.as_str()).collect()
    }

    /// Lists the base's test files that can reach the change.
    fn reaching_tests(&self, base: &TestExecutor, head: &Tree) -> Result<Vec<String>> {
        let texts = head.texts_of(self.changed_paths())?;
        let edit = |path: &str| (path.to_owned(), texts.get(path).map(|text| FileContents::of(&**text)));
        let edits = self.changed_paths().into_iter().map(edit).collect();
        layout::neighbours(&base.base, &edits, None, &base.settings.args)
    }

    /// Returns the edits that give the head the tests of the base.
    fn old_tests(&self, base: &Tree, head: &Tree) -> Result<Edits> {
        let mut undo = Edits::new();
        for path in self.changed_paths() {
            let is_test = layout::is_test_in(if base.has(path) { base } else { head }, path)?;
            // In a language with inline tests, a manifest or a module may name a new test file, so it must stay.
            let stays = !base.has(path) && layout::has_inline_tests(path);
            if (is_test || layout::has_inline_tests(path)) && !stays && head.admits(path) {
                undo.insert(path.to_owned(), base.file(path)?);
            }
        }
        Ok(layout::split(head, &undo)?.1)
    }

    fn describe(&self, head: &TestExecutor, test: TestId, failure: TestResult) -> Result<Option<BrokenTest>> {
        let command = head.run_test(&Edits::new(), &test, Visibility::Open)?.command;
        let source = head.base.text(&test.file)?.unwrap_or_default();
        let line = layout::definition(&source, &test).map(|(line, _)| line as i64);
        let run = TestRun::of(command, failure);
        let spot = self.change.locate(&test.file, line, None)?;
        let name = test.name.clone();
        Ok(spot.map(|spot| BrokenTest { spot, name, experiment: ExperimentResult::of_test(test, &run, true) }))
    }
}

/// A test that lacks a dependency is not broken: the change may have added one that the user has not installed.
fn is_broken(result: &TestResult) -> bool {
    result.class.is_red() && result.missing.is_none()
}

fn is_edited(base: &Tree, head: &Tree, test: &TestId) -> Result<bool> {
    let before = base.text(&test.file)?.unwrap_or_default();
    let after = head.text(&test.file)?.unwrap_or_default();
    let text_in = |source| layout::definition(source, test).map(|(_, text)| text);
    Ok(text_in(&before) != text_in(&after) || layout::is_rewritten(&before, &after, test))
}

fn files_of(tests: &[TestId]) -> Vec<String> {
    Vec::from_iter(tests.iter().map(|test| test.file.clone()).collect::<BTreeSet<_>>())
}

fn gap_in(before: &TestResults) -> Option<String> {
    let unrun: Vec<_> = before.faults.iter().filter(|(_, result)| result.class != TestClass::Skipped).collect();
    let (file, result) = unrun.first()?;
    let cause = text::last_lines(&result.excerpt, 1);
    Some(format!("{} could not be run before the change ({file}: {cause}).", count(unrun.len(), "test file")))
}
