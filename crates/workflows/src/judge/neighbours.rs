//! Runs the `pass_to_pass` check. A neighbour is an existing test that the fix can affect. Each neighbour that passed
//! before the fix must still pass, and must not have been rewritten.

use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Tree};
use bugjury_core::text;
use bugjury_testrun::{TestClass, TestId, TestResult, TestResults, Visibility, layout};

use super::changing_names::ChangingNames;
use super::evidence::{NeighbourResults, NotCounted, TestEvidence, UnrunFile};
use super::reruns::run_again;
use super::runs::Judge;

const REASON_BYTES: usize = 300;

impl Judge<'_> {
    pub fn pass_to_pass(&self) -> Result<NeighbourResults> {
        let before = self.executor.base.with(&self.frozen);
        let like = self.expected.first().filter(|_| self.executor.settings.test.is_some());
        let files =
            layout::neighbours(&before, &self.fix, like.map(|test| test.file.as_str()), &self.executor.settings.args)?;
        let (source, tests) = self.split_fix()?;
        // Running with the fix's changes to tests shows which tests it deleted or skipped. Running with only its source
        // changes shows which tests it broke.
        let trees = if tests.is_empty() { vec![&self.fix] } else { vec![&self.fix, &source] };
        let mut named = Vec::new();
        let mut after = Vec::new();
        for (position, tree) in trees.iter().enumerate() {
            named.extend(self.run(tree, &self.unchanged)?);
            named.extend(self.run(tree, if position == 0 { &[] } else { &self.expected })?);
            after.push(self.run_files(tree, &files)?);
        }
        let baseline = self.run_files(&Edits::new(), &files)?;
        let names = self.changing_names(&baseline, &after)?;
        let baseline = names.rename(baseline);
        let green: Vec<_> = baseline.tests.keys().filter(|test| baseline.is_green(test)).cloned().collect();

        let mut broken: BTreeMap<_, _> =
            named.into_iter().filter(|ran| ran.class != TestClass::Passed).map(|ran| (ran.test.clone(), ran)).collect();
        let mut flaky = BTreeMap::new();
        let mut setup_fault = None;
        for (tree, results) in trees.iter().zip(after.into_iter().map(|results| names.rename(results))) {
            let is_suspect = |test: &&TestId| !results.is_green(test) && !broken.contains_key(test);
            let suspects = green.iter().filter(is_suspect).map(|test| failure(&results, test)).collect();
            let run = |files: &[String], is_fixed| {
                Ok(names.rename(if is_fixed {
                    self.run_files(tree, files)
                } else {
                    self.run_files(&Edits::new(), files)
                }?))
            };
            for (ran, runs) in run_again(suspects, run)? {
                if !runs.is_broken() {
                    flaky.insert(ran.test, runs);
                } else if let Err(fault) = self.require_setup(tree, &ran.test, &results.of(&ran.test), Visibility::Open)
                {
                    setup_fault = Some(fault);
                } else {
                    broken.insert(ran.test.clone(), ran);
                }
            }
        }
        for test in &green {
            if self.rewrites(&before, &tests, test)? || layout::is_rewritten_elsewhere(&before, &self.fix, test)? {
                let rewritten = TestEvidence::new(test, TestClass::Passed, "It is green, but the fix rewrites it.");
                broken.entry(test.clone()).or_insert(rewritten);
            }
        }
        // A fix that breaks a test by itself has failed, whatever the other tests lacked.
        setup_fault.filter(|_| broken.is_empty()).map_or(Ok(()), Err)?;
        flaky.retain(|test, _| !broken.contains_key(test));

        let not_counted = self.not_counted(&before, &baseline)?;
        let was_red = |it: &&NotCounted| it.class != TestClass::Skipped && baseline.tests.contains_key(&it.test);
        let unrun = baseline.faults.iter().filter(|(_, result)| result.class != TestClass::Skipped);
        let all: BTreeSet<_> = green.into_iter().chain(self.unchanged.clone()).chain(broken.keys().cloned()).collect();
        Ok(NeighbourResults {
            tests: all.into_iter().collect(),
            broken: broken.into_values().collect(),
            flaky: flaky.into_values().collect(),
            not_green_before: not_counted.iter().filter(was_red).map(|it| it.test.clone()).collect(),
            unrun: unrun
                .map(|(file, result)| UnrunFile {
                    file: file.clone(),
                    class: result.class,
                    excerpt: result.excerpt.clone(),
                })
                .collect(),
            not_counted,
        })
    }

    fn run_files(&self, edits: &Edits, files: &[String]) -> Result<TestResults> {
        self.executor.run_files(&self.with_frozen_tests(edits), files, Visibility::Open)
    }

    /// Finds the tests whose names change between runs. The untouched code is run a second time, but only for the files
    /// in which a name has vanished.
    fn changing_names(&self, baseline: &TestResults, after: &[TestResults]) -> Result<ChangingNames> {
        let has_vanished = |test: &&TestId| after.iter().any(|results| !results.tests.contains_key(test));
        let files: BTreeSet<_> = baseline.tests.keys().filter(has_vanished).map(|test| test.file.clone()).collect();
        Ok(ChangingNames::between(baseline, &self.run_files(&Edits::new(), &Vec::from_iter(files))?))
    }

    /// Returns whether the fix rewrites `test` in its own file. `tests` are the fix's changes to test code.
    fn rewrites(&self, before: &Tree, tests: &Edits, test: &TestId) -> Result<bool> {
        let Some(Some(new)) = self.fix.get(&test.file) else { return Ok(false) };
        if !tests.contains_key(&test.file) && !layout::may_be_in_source(test) {
            return Ok(false);
        }
        Ok(before.text(&test.file)?.is_some_and(|old| layout::is_rewritten(&old, &new.text(), test)))
    }

    /// Returns each neighbour that did not pass before the fix. For a file that did not load, it returns the tests that
    /// the file declares.
    fn not_counted(&self, before: &Tree, baseline: &TestResults) -> Result<Vec<NotCounted>> {
        let mut others: Vec<_> = baseline.tests.iter().map(|(test, result)| (test.clone(), result)).collect();
        others.retain(|(_, result)| result.class != TestClass::Passed);
        for (file, result) in &baseline.faults {
            let reported: Vec<_> = baseline.tests.keys().filter(|test| test.file == *file).collect();
            let mut names = layout::declared_tests(&before.text(file)?.unwrap_or_default());
            if names.is_empty() && reported.is_empty() && result.class != TestClass::NothingCollected {
                names.push(String::new());
            }
            names.retain(|name| !reported.iter().any(|test| test.name.contains(name)));
            others.extend(names.into_iter().map(|name| (TestId::new(file, name), result)));
        }
        let is_reproduction = |test: &TestId| {
            let is_named = |reproduction: &TestId| {
                test.name.ends_with(&reproduction.name) || test.name.starts_with(&format!("{}/", reproduction.name))
            };
            self.expected.iter().any(|reproduction| reproduction.file == test.file && is_named(reproduction))
        };
        others.retain(|(test, _)| !is_reproduction(test));
        let withheld = self.executor.withheld();
        let describe = |(test, result): (TestId, &TestResult)| {
            Ok(NotCounted {
                cause: withheld.cause(before, &test, result)?,
                class: result.class,
                reason: reason(result),
                test,
            })
        };
        others.into_iter().map(describe).collect()
    }
}

/// Picks the most informative line of output: the error that pytest marks, or else the first line that is not just the
/// location of a panic.
fn reason(result: &TestResult) -> String {
    let mut lines = result.excerpt.lines().map(str::trim).filter(|line| !line.is_empty());
    let line =
        lines.clone().find_map(|line| line.strip_prefix("E ")).or(lines.find(|line| !line.starts_with("panicked at ")));
    text::clip(&text::collapse_whitespace(line.unwrap_or(result.class.advice())), REASON_BYTES).into_owned()
}

fn failure(results: &TestResults, test: &TestId) -> TestEvidence {
    let result = results.of(test);
    let excerpt = match result.class {
        TestClass::NothingCollected => "It has vanished.".to_owned(),
        TestClass::Skipped => "It is now skipped.".to_owned(),
        _ => result.excerpt,
    };
    TestEvidence::new(test, result.class, excerpt)
}
