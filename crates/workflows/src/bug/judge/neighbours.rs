//! The `pass_to_pass` check: what was green and can reach the fix must stay green, and stay what it was.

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
        let (source, tests) = self.parts()?;
        // With its own tests, a fix shows what it deleted or skipped. With the old ones, it shows what it broke.
        let trees = if tests.is_empty() { vec![&self.fix] } else { vec![&self.fix, &source] };
        let mut named = Vec::new();
        let mut after = Vec::new();
        for (position, tree) in trees.iter().enumerate() {
            named.extend(self.run(tree, &self.unchanged)?);
            named.extend(self.run(tree, if position == 0 { &[] } else { &self.expected })?);
            after.push(self.survey(tree, &files)?);
        }
        let baseline = self.survey(&Edits::new(), &files)?;
        let names = self.changing_names(&baseline, &after)?;
        let baseline = names.rename(baseline);
        let green: Vec<_> = baseline.tests.keys().filter(|test| baseline.is_green(test)).cloned().collect();

        let mut broken: BTreeMap<_, _> =
            named.into_iter().filter(|ran| ran.class != TestClass::Passed).map(|ran| (ran.test.clone(), ran)).collect();
        let mut flaky = BTreeMap::new();
        for (tree, survey) in trees.iter().zip(after.into_iter().map(|survey| names.rename(survey))) {
            let is_suspect = |test: &&TestId| !survey.is_green(test) && !broken.contains_key(test);
            let suspects = green.iter().filter(is_suspect).map(|test| failure(&survey, test)).collect();
            let run = |files: &[String], is_fixed| {
                Ok(names.rename(if is_fixed { self.survey(tree, files) } else { self.survey(&Edits::new(), files) }?))
            };
            for (ran, runs) in run_again(suspects, run)? {
                if runs.is_broken() {
                    broken.insert(ran.test.clone(), ran);
                } else {
                    flaky.insert(ran.test, runs);
                }
            }
        }
        for test in &green {
            if self.rewrites(&before, &tests, test)? || layout::is_rewritten_elsewhere(&before, &self.fix, test)? {
                let excerpt = "It is green, but the fix rewrites it.".into();
                broken.entry(test.clone()).or_insert(TestEvidence {
                    test: test.clone(),
                    class: TestClass::Passed,
                    excerpt,
                });
            }
        }
        flaky.retain(|test, _| !broken.contains_key(test));

        let not_counted = self.not_counted(&before, &baseline)?;
        let was_red = |it: &&NotCounted| it.class != TestClass::Skipped && baseline.tests.contains_key(&it.test);
        let unrun = baseline.faults.iter().filter(|(_, ended)| ended.class != TestClass::Skipped);
        let all: BTreeSet<_> = green.into_iter().chain(self.unchanged.clone()).chain(broken.keys().cloned()).collect();
        Ok(NeighbourResults {
            tests: all.into_iter().collect(),
            broken: broken.into_values().collect(),
            flaky: flaky.into_values().collect(),
            not_green_before: not_counted.iter().filter(was_red).map(|it| it.test.clone()).collect(),
            unrun: unrun
                .map(|(file, ended)| UnrunFile {
                    file: file.clone(),
                    class: ended.class,
                    excerpt: ended.excerpt.clone(),
                })
                .collect(),
            not_counted,
        })
    }

    fn survey(&self, edits: &Edits, files: &[String]) -> Result<TestResults> {
        self.executor.run_files(&self.over_frozen(edits), files, Visibility::Open)
    }

    /// A second run of the untouched code is needed only for the files in which a name has vanished.
    fn changing_names(&self, baseline: &TestResults, after: &[TestResults]) -> Result<ChangingNames> {
        let has_vanished = |test: &&TestId| after.iter().any(|survey| !survey.tests.contains_key(test));
        let files: BTreeSet<_> = baseline.tests.keys().filter(has_vanished).map(|test| test.file.clone()).collect();
        Ok(ChangingNames::between(baseline, &self.survey(&Edits::new(), &Vec::from_iter(files))?))
    }

    /// `tests` are the fix's changes to tests.
    fn rewrites(&self, before: &Tree, tests: &Edits, test: &TestId) -> Result<bool> {
        let Some(Some(new)) = self.fix.get(&test.file) else { return Ok(false) };
        if !tests.contains_key(&test.file) && !layout::may_be_in_source(test) {
            return Ok(false);
        }
        Ok(before.text(&test.file)?.is_some_and(|old| layout::is_rewritten(&old, &new.text(), test)))
    }

    /// Each neighbour that was not green before the fix. A file that did not load stands for the tests that it declares.
    fn not_counted(&self, before: &Tree, baseline: &TestResults) -> Result<Vec<NotCounted>> {
        let mut others: Vec<_> = baseline.tests.iter().map(|(test, ended)| (test.clone(), ended)).collect();
        others.retain(|(_, ended)| ended.class != TestClass::Passed);
        for (file, ended) in &baseline.faults {
            let reported: Vec<_> = baseline.tests.keys().filter(|test| test.file == *file).collect();
            let mut names = layout::declared_tests(&before.text(file)?.unwrap_or_default());
            if names.is_empty() && reported.is_empty() && ended.class != TestClass::NothingCollected {
                names.push(String::new());
            }
            names.retain(|name| !reported.iter().any(|test| test.name.contains(name)));
            others.extend(names.into_iter().map(|name| (TestId::new(file, name), ended)));
        }
        let is_reproduction = |test: &TestId| {
            let is_named =
                |its: &TestId| test.name.ends_with(&its.name) || test.name.starts_with(&format!("{}/", its.name));
            self.expected.iter().any(|its| its.file == test.file && is_named(its))
        };
        others.retain(|(test, _)| !is_reproduction(test));
        let withheld = self.executor.withheld();
        let describe = |(test, ended): (TestId, &TestResult)| {
            Ok(NotCounted {
                cause: withheld.cause(before, &test, ended)?,
                class: ended.class,
                reason: reason(ended),
                test,
            })
        };
        others.into_iter().map(describe).collect()
    }
}

/// The line that says most: the error that pytest marks, or else the first that is more than a place.
fn reason(ended: &TestResult) -> String {
    let mut lines = ended.excerpt.lines().map(str::trim).filter(|line| !line.is_empty());
    let line =
        lines.clone().find_map(|line| line.strip_prefix("E ")).or(lines.find(|line| !line.starts_with("panicked at ")));
    text::clip(&text::collapse_whitespace(line.unwrap_or(ended.class.advice())), REASON_BYTES).into_owned()
}

fn failure(survey: &TestResults, test: &TestId) -> TestEvidence {
    let ended = survey.of(test);
    let excerpt = match ended.class {
        TestClass::NothingCollected => "It has vanished.".to_owned(),
        TestClass::Skipped => "It is now skipped.".to_owned(),
        _ => ended.excerpt,
    };
    TestEvidence { test: test.clone(), class: ended.class, excerpt }
}
