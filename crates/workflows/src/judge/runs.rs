//! Builds the version of the code that each check needs, and runs the tests on it.

use std::collections::BTreeMap;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, merge_edits};
use bugjury_engine::journal::AuthoredFiles;
use bugjury_testrun::{TestClass, TestExecutor, TestId, TestResult, Visibility, layout, source};

use super::evidence::{Sham, ShamResult, TestEvidence};
use crate::reproduce;

pub struct Judge<'a> {
    pub executor: &'a TestExecutor,
    /// The edits that add the bug's tests to the untouched code.
    pub frozen: Edits,
    /// The tests of the Expected statements, which failed before the fix.
    pub expected: Vec<TestId>,
    /// For each of `expected` that shows the bug by a crash, that crash.
    pub crashes: BTreeMap<TestId, String>,
    /// The tests of the Unchanged statements, which must keep passing.
    pub unchanged: Vec<TestId>,
    pub fix: Edits,
}

impl Judge<'_> {
    pub(super) fn with_frozen_tests(&self, edits: &Edits) -> Edits {
        merge_edits([&self.frozen, edits])
    }

    /// Splits the fix into its changes to source and its changes to tests.
    pub(super) fn split_fix(&self) -> Result<(Edits, Edits)> {
        layout::split(&self.executor.base.with(&self.frozen), &self.fix)
    }

    pub(super) fn run(&self, edits: &Edits, tests: &[TestId]) -> Result<Vec<TestEvidence>> {
        let run = |test: &TestId| {
            let result = self.executor.run_test(&self.with_frozen_tests(edits), test, Visibility::Open)?.result();
            self.require_setup(edits, test, &result, Visibility::Open)?;
            let is_same_crash = self.crashes.get(test).map(|crash| result.crash.as_ref() == Some(crash));
            Ok(TestEvidence { is_same_crash, ..TestEvidence::new(test, result.class, result.excerpt) })
        };
        tests.iter().map(run).collect()
    }

    /// Fails with `BUG-SETUP` if the sandbox or the set-up made a test fail. That leaves the attempt to be judged again.
    pub(super) fn require_setup(
        &self,
        edits: &Edits,
        test: &TestId,
        result: &TestResult,
        visibility: Visibility,
    ) -> Result<()> {
        let edits = self.with_frozen_tests(edits);
        self.executor.setup_fault((&edits, &self.fix), test, result, visibility)?.map_or(Ok(()), Err)
    }

    /// Runs the reproductions with the fix applied.
    pub fn red_green(&self) -> Result<Vec<TestEvidence>> {
        self.run(&self.fix, &self.expected)
    }

    /// Runs the reproductions with only the fix's changes to tests. They should fail again.
    pub fn revert(&self) -> Result<Vec<TestEvidence>> {
        let tests = self.split_fix()?.1;
        let reason = |path: &String| match source::is_test(path) {
            true => {
                format!("{path} counts as a test, since {}. Its changes were left in.", source::why_test(path))
            }
            false => format!("The changes to the test code in {path} were left in."),
        };
        let left_in = tests.keys().map(reason).collect::<Vec<_>>().join("\n");
        let explain = |ran: TestEvidence| {
            if ran.class == TestClass::Passed { TestEvidence { excerpt: left_in.clone(), ..ran } } else { ran }
        };
        Ok(self.run(&tests, &self.expected)?.into_iter().map(explain).collect())
    }

    /// Runs a statement's sealed variant with the fix's source changes. The fix's own tests are left out, since they
    /// could share a name with a sealed test or alter its helpers.
    pub fn variant(&self, statement: &str, sealed: &AuthoredFiles) -> Result<TestClass> {
        let Some(test) = reproduce::test_for(sealed, statement) else { return Ok(TestClass::NothingCollected) };
        let edits = merge_edits([&self.split_fix()?.0, &sealed.edits]);
        let result = self.executor.run_test(&self.with_frozen_tests(&edits), &test, Visibility::Sealed)?.result();
        self.require_setup(&edits, &test, &result, Visibility::Sealed).map(|()| result.class)
    }

    /// Checks whether the sealed variant catches a sham fix. `self.fix` is the sham, and `reproduction` is the visible
    /// test of `statement`.
    pub fn sham(&self, statement: &str, reproduction: &TestId, sealed: &AuthoredFiles) -> Result<Sham> {
        if let [TestEvidence { class, .. }] = self.run(&self.split_fix()?.0, std::slice::from_ref(reproduction))?[..]
            && class != TestClass::Passed
        {
            return Ok(Sham::showed_nothing(statement, format!("with it, the reproduction ended as {class}.")));
        }
        let result = match self.variant(statement, sealed)? {
            TestClass::Passed => ShamResult::Fooled,
            TestClass::Assertion | TestClass::Exception => ShamResult::SeenThrough,
            class => return Ok(Sham::showed_nothing(statement, format!("with it, the sealed test ended as {class}."))),
        };
        Ok(Sham { statement: statement.to_owned(), result, reason: None })
    }
}
