//! Builds each check's tree, and runs the tests on it.

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, merge_edits};
use bugjury_engine::journal::AuthoredFiles;
use bugjury_testrun::{TestClass, TestExecutor, TestId, Visibility, layout, source};

use super::evidence::{Sham, ShamResult, TestEvidence};
use crate::reproduce;

pub struct Judge<'a> {
    pub executor: &'a TestExecutor,
    /// What the tests add to the untouched code.
    pub frozen: Edits,
    /// Those that were red, and those that must stay green.
    pub expected: Vec<TestId>,
    pub unchanged: Vec<TestId>,
    pub fix: Edits,
}

impl Judge<'_> {
    pub(super) fn over_frozen(&self, edits: &Edits) -> Edits {
        merge_edits([&self.frozen, edits])
    }

    /// The fix's source changes, and its changes to tests.
    pub(super) fn parts(&self) -> Result<(Edits, Edits)> {
        layout::split(&self.executor.base.with(&self.frozen), &self.fix)
    }

    pub(super) fn run(&self, edits: &Edits, tests: &[TestId]) -> Result<Vec<TestEvidence>> {
        let run = |test: &TestId| {
            let trial = self.executor.run_test(&self.over_frozen(edits), test, Visibility::Open)?;
            Ok(TestEvidence { test: test.clone(), class: trial.class, excerpt: trial.excerpt })
        };
        tests.iter().map(run).collect()
    }

    pub fn red_green(&self) -> Result<Vec<TestEvidence>> {
        self.run(&self.fix, &self.expected)
    }

    pub fn revert(&self) -> Result<Vec<TestEvidence>> {
        let tests = self.parts()?.1;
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

    /// Without the fix's own tests, which could share a name with a sealed one or bend its helpers.
    pub fn variant(&self, statement: &str, sealed: &AuthoredFiles) -> Result<TestClass> {
        let Some(test) = reproduce::test_for(sealed, statement) else { return Ok(TestClass::NothingCollected) };
        Ok(self
            .executor
            .run_test(&merge_edits([&self.frozen, &self.parts()?.0, &sealed.edits]), &test, Visibility::Sealed)?
            .class)
    }

    /// The fix is a sham for this statement, whose test is `own`.
    pub fn sham(&self, statement: &str, own: &TestId, sealed: &AuthoredFiles) -> Result<Sham> {
        if let [TestEvidence { class, .. }] = self.run(&self.parts()?.0, std::slice::from_ref(own))?[..]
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
