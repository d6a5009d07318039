//! Audits shipped fixes from their commits alone, so that it works in a fresh clone.

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use bugjury_core::git::{CommitInfo, Edits, Tree};
use bugjury_core::paths::join_path;
use bugjury_testrun::{TestClass, TestExecutor, TestId, Visibility, layout, source};
use schemars::JsonSchema;
use serde::Serialize;

use super::home;
use super::triad::EXPECTED_LETTER;
use crate::judge::{CheckStatus, Evidence, Judge, JudgeChecks};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Audit {
    pub branch: String,
    pub rerun: bool,
    /// The audited fixes, newest first.
    pub fixes: Vec<AuditedFix>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditedFix {
    pub commit: String,
    pub bug: String,
    pub verdict: String,
    pub status: AuditStatus,
    pub problems: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditStatus {
    Valid,
    /// The triad is no longer the one that was confirmed.
    Stale,
    TestChanged,
    /// The commit does not show what its trailers say.
    Unproven,
}

bugjury_core::display_as_in_json!(AuditStatus);

/// A commit whose trailers claim a verdict for a bug.
pub struct ShippedFix {
    pub commit: String,
    pub info: CommitInfo,
}

impl ShippedFix {
    /// Returns the statement label and the test from each trailer called `name`.
    fn tests(&self, name: &str) -> Vec<(String, TestId)> {
        let read = |value: &str| {
            value
                .split_once(' ')
                .and_then(|(label, test)| Some((label.to_owned(), serde_json::from_str::<TestId>(test).ok()?)))
        };
        self.info.trailers(name).filter_map(read).filter(|(_, test)| join_path("", &test.file) == test.file).collect()
    }

    /// Checks that the fix's triad and tests are unchanged at `tip`. Given an `executor`, it also runs the tests again.
    pub fn audit(&self, tip: &Tree, executor: Option<&TestExecutor>) -> Result<AuditedFix> {
        let trailer = |name| self.info.trailer(name).unwrap_or_default();
        let shipped_tree = Tree::open(&tip.repo, &self.commit)?;
        let mut found = Vec::new();
        match home::filed_in(tip)?.iter().find(|filed| filed.slug == trailer("Bug")).map(|filed| filed.triad.as_ref()) {
            Some(Some(triad)) if triad.digest() == trailer("Triad") => {}
            Some(_) => found.push((AuditStatus::Stale, "Its triad has been reworded since.".to_owned())),
            None => found.push((AuditStatus::Stale, "Its triad is not on the branch.".to_owned())),
        }
        let tests = [self.tests("Reproduction"), self.tests("Guard")].concat();
        let changes = tip.repo.edits_of(&self.commit)?;
        if tests.is_empty() {
            found.push((AuditStatus::Unproven, "It names no test.".to_owned()));
        }
        let parent = self.info.parent.as_deref().map(|parent| Tree::open(&tip.repo, parent)).transpose()?;
        for (_, test) in &tests {
            let [old, new] = [shipped_tree.text(&test.file)?, tip.text(&test.file)?];
            // A test file that existed before the fix may change, apart from this test. A file that was written for the
            // bug may not change at all.
            let is_shared =
                parent.as_ref().is_some_and(|parent| parent.has(&test.file)) || !source::is_test(&test.file);
            let test_code = |text: &Option<std::sync::Arc<str>>| {
                layout::definition(text.as_deref()?, test).filter(|_| is_shared).map(|(_, code)| code)
            };
            if new.is_none() || (old != new && (test_code(&old).is_none() || test_code(&old) != test_code(&new))) {
                found.push((AuditStatus::TestChanged, format!("The frozen test {test} has been changed or removed.")));
            }
        }
        if let Some(executor) = executor {
            found.extend(self.rerun(executor, changes)?.into_iter().map(|problem| (AuditStatus::Unproven, problem)));
        }
        Ok(AuditedFix {
            commit: self.commit.clone(),
            bug: trailer("Spec-Task").to_owned(),
            verdict: trailer("Verdict").to_owned(),
            status: found.first().map_or(AuditStatus::Valid, |(status, _)| *status),
            problems: found.into_iter().map(|(_, problem)| problem).collect(),
        })
    }

    /// Runs the commit's tests again, and returns the problems. The base of `executor` must be the commit's parent.
    fn rerun(&self, executor: &TestExecutor, changes: Edits) -> Result<Vec<String>> {
        let (mut source, frozen) = layout::split(&executor.base, &changes)?;
        source.retain(|path, _| !home::is_ours(path));
        let reproductions = self.tests("Reproduction");
        let guards = self.tests("Guard");
        let crashing = self.tests("Crashes");
        let mut crashes = BTreeMap::new();
        let mut problems = Vec::new();
        let expected: Vec<_> = reproductions
            .iter()
            .filter(|(label, _)| label.starts_with(EXPECTED_LETTER))
            .map(|(_, test)| test.clone())
            .collect();
        if expected.is_empty()
            && (guards.is_empty() || !source.is_empty() || self.info.trailer("Verdict") != Some("attested"))
        {
            problems.push(
                "It has no reproduction, so it can only be attested tests with no change to the source.".to_owned(),
            );
        }
        for (label, test) in reproductions.iter().chain(&guards) {
            let is_red = expected.contains(test) && label.starts_with(EXPECTED_LETTER);
            let required = if is_red { TestClass::Assertion } else { TestClass::Passed };
            let run = if is_red {
                executor.run_twice(&frozen, test, Visibility::Open)
            } else {
                executor.run_test(&changes, test, Visibility::Open)
            }?;
            if let Some(crash) = run.crash.filter(|_| is_red && crashing.iter().any(|(_, named)| named == test)) {
                crashes.insert(test.clone(), crash);
            } else if run.class != required {
                problems.push(format!(
                    "{test} must be {}, and ended as {}.",
                    if is_red { "red before the fix" } else { "green" },
                    run.class
                ));
            }
        }
        if !expected.is_empty() && problems.is_empty() {
            let judge = Judge { executor, frozen, expected, crashes, unchanged: Vec::new(), fix: changes };
            let evidence =
                Evidence { red_green: Some(judge.red_green()?), revert: Some(judge.revert()?), ..Evidence::default() };
            let checks = JudgeChecks::of(&evidence);
            problems.extend(
                checks
                    .named()
                    .iter()
                    .filter(|(_, check)| check.status == CheckStatus::Failed)
                    .map(|(name, check)| format!("{name}: {}", check.reason)),
            );
        }
        Ok(problems)
    }
}
