//! Notices that another change has fixed a bug, so that only its tests are left to commit.

use bugjury_core::error::Result;
use bugjury_core::git::Edits;
use bugjury_testrun::TestClass;

use super::event::BugEvent;
use super::locked::LockedBug;
use crate::judge::Judge;

/// Runs the bug's confirmed and sealed tests on its base, with no fix. If they all pass, that is its verdict, and this
/// returns true. If the base has those tests already, there would be nothing to commit, and none is run.
pub fn settle_if_fixed(locked: &mut LockedBug) -> Result<bool> {
    let Some(suite) = locked.bug.suite.as_ref().filter(|_| locked.bug.acceptance.is_some()) else { return Ok(false) };
    let frozen = locked.frozen()?;
    if frozen.edits.is_empty() {
        return Ok(false);
    }
    let executor = locked.executor()?;
    let judge = Judge::of_tests(&executor, frozen.edits, frozen.tests, Edits::new());
    let vault = &locked.vault;
    let passed = locked.context.with_test_progress(|| -> Result<_> {
        let runs = judge.red_green()?;
        let mut all_pass = runs.iter().all(|ran| ran.class == TestClass::Passed);
        for (statement, work) in suite.variants.iter().flatten() {
            all_pass = all_pass && judge.variant(statement, &vault.get(work)?)? == TestClass::Passed;
        }
        Ok(all_pass.then_some(runs))
    })?;
    let Some(runs) = passed else { return Ok(false) };
    locked
        .context
        .notice(format!("Another change has fixed {}, so only its tests are left to land.", locked.bug.name()));
    locked.apply(BugEvent::PassedWithoutFix(runs)).map(|()| true)
}
