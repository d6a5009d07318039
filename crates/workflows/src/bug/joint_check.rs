//! Judges several fixes together. Each has its own verdict, but one may still undo another.

use bugjury_core::error::Result;
use bugjury_core::text::count;
use bugjury_engine::context::CommandContext;
use bugjury_testrun::TestClass;
use schemars::JsonSchema;
use serde::Serialize;

use super::combined_fixes::CombinedFixes;
use super::locked::LockedBug;
use super::options::executor_for;
use crate::judge::{CheckStatus, Evidence, Judge, JudgeChecks};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JointCheck {
    /// It is `not_run` if fewer than two of the fixes can be combined.
    pub status: CheckStatus,
    pub reason: String,
    /// The bugs whose fixes were combined.
    pub bugs: Vec<String>,
    /// The bugs that were left out, since their fixes conflict with HEAD or with a fix before them.
    pub conflicting: Vec<String>,
    /// The tests that failed. A sealed test is named by its bug and its statement.
    pub failed: Vec<String>,
}

/// Puts the fixes that wait to land on HEAD, and runs every bug's tests, its sealed tests and the neighbours of them all.
/// Returns `None` if there are fewer than two.
pub fn judge_together(context: &CommandContext, all: &[LockedBug]) -> Result<Option<JointCheck>> {
    let waiting: Vec<_> = all.iter().filter(|locked| locked.bug.awaits_landing()).collect();
    let [first, _, ..] = waiting[..] else { return Ok(None) };
    let CombinedFixes { head, tests: frozen, tests_and_fixes: mut fix, included, conflicting, .. } =
        CombinedFixes::of(context, all)?;
    let included: Vec<_> = included.into_iter().map(|at| &all[at].bug).collect();
    let conflicting = conflicting.into_iter().map(|at| all[at].bug.name().to_owned()).collect();
    let bugs = included.iter().map(|bug| bug.name().to_owned()).collect();
    if included.len() < 2 {
        let reason = "The fixes change the same lines, so they could not be run together.".into();
        return Ok(Some(JointCheck { status: CheckStatus::NotRun, reason, bugs, conflicting, failed: Vec::new() }));
    }

    context.notice(format!("Judging {} fixes together.", included.len()));
    let executor = executor_for(context, &head.commit, &first.test_settings(), first.options.no_sandbox)?;
    let tests =
        included.iter().flat_map(|bug| &bug.suite).flat_map(|suite| &suite.reproductions).map(|it| it.test.clone());
    fix.retain(|path, file| frozen.get(path) != Some(file));
    let judge = Judge::of_tests(&executor, frozen, tests.collect(), fix);
    let mut sealed = Vec::new();
    for bug in &included {
        for (statement, work) in bug.suite.iter().flat_map(|suite| &suite.variants).flatten() {
            sealed.push((
                format!("the sealed test of {statement} of {}", bug.name()),
                statement,
                first.vault.get(work)?,
            ));
        }
    }
    let (checks, mut failed) = context.with_test_progress(|| -> Result<_> {
        let evidence = Evidence {
            red_green: Some(judge.red_green()?),
            pass_to_pass: Some(judge.pass_to_pass()?),
            ..Evidence::default()
        };
        let mut failed = Vec::new();
        for (name, statement, work) in &sealed {
            failed.extend((judge.variant(statement, work)? != TestClass::Passed).then(|| name.clone()));
        }
        Ok((JudgeChecks::of(&evidence), failed))
    })?;
    failed.splice(0..0, [checks.red_green.failed, checks.pass_to_pass.failed].concat());
    let (status, reason) = match failed.len() {
        0 => (CheckStatus::Passed, format!("Their tests and their sealed tests pass. {}", checks.pass_to_pass.reason)),
        failures => (CheckStatus::Failed, format!("With all the fixes in place, {} failed.", count(failures, "test"))),
    };
    Ok(Some(JointCheck { status, reason, bugs, conflicting, failed }))
}
