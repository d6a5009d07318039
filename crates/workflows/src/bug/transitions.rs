//! A bug's life, as one pure function from a state and an event to the next state.
//!
//! The usual way is recorded, awaiting confirmation, recorded again with a yes, fixed, and landed. Nothing else can
//! change a bug, since `Bug` hands out its fields only to be read.

use bugjury_core::error::{Code, Error, Result};
use bugjury_testrun::TestClass;
use serde::{Deserialize, Serialize};

use super::event::{BugEvent, Continuation};
use super::record::{
    Acceptance, BugOrigin, BugOutcome, BugRecord, FixAttempt, Home, ReproductionTry, Suite, TryStatus,
};
use super::triad::Triad;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bug(BugRecord);

impl std::ops::Deref for Bug {
    type Target = BugRecord;

    fn deref(&self) -> &BugRecord {
        &self.0
    }
}

impl Bug {
    pub fn new(id: String, slug: String, home: Home, triad: Triad, origin: BugOrigin) -> Self {
        Self(BugRecord::new(id, slug, home, triad, origin))
    }

    /// Returns the bug as the event leaves it. Only a person's decision can be refused.
    pub fn after(&self, event: BugEvent) -> Result<Self> {
        let mut bug = self.0.clone();
        match event {
            BugEvent::Confirmed { digest } => confirm(&mut bug, digest)?,
            BugEvent::Rejected { reason, most_tries } => reject(&mut bug, reason, most_tries)?,
            BugEvent::Reworded(triad) => reword(&mut bug, triad)?,
            BugEvent::Kept { reason } => keep(&mut bug, reason)?,
            BugEvent::Ruled { reason } => rule(&mut bug, reason)?,
            BugEvent::Skipped => skip(&mut bug)?,
            BugEvent::Continued(continuation) => continue_with(&mut bug, continuation)?,
            BugEvent::ModelNamed(model) => bug.model = Some(model),
            BugEvent::TestsGiven { suite, base, left_out, sandbox, settings } => {
                drop_tests(&mut bug);
                bug.suite = Some(suite);
                bug.acceptance = Some(Acceptance::PersonTest);
                bug.base = Some(base);
                bug.left_out = left_out;
                bug.sandbox = Some(sandbox);
                bug.settings = Some(settings);
            }
            BugEvent::PatchGiven(patch) => bug.patch = Some(patch),

            BugEvent::Adopted { assessment, is_filed, landed_as } => {
                bug.assessment = assessment;
                bug.is_filed = is_filed;
                if landed_as.is_some() {
                    bug.commit = landed_as;
                    bug.is_landed = true;
                    bug.outcome = BugOutcome::Fixed;
                }
            }
            BugEvent::Filed => {
                bug.is_filed = true;
                bug.assessment = None;
            }
            BugEvent::BaseChosen { base, left_out } => {
                bug.base = Some(base);
                bug.left_out = left_out;
            }
            BugEvent::BaseMoved { base, tests } => {
                bug.base = Some(base);
                if let Some((suite, tests)) = bug.suite.as_mut().zip(tests) {
                    suite.work = tests;
                }
            }
            BugEvent::PatchTaken => bug.patch = None,
            BugEvent::FixProposed(attempt) => bug.attempts.push(attempt),

            BugEvent::RunStarted { run, sandbox, settings, is_relayed } => {
                bug.run = Some(run);
                bug.is_running = true;
                bug.sandbox = Some(sandbox);
                bug.settings = Some(settings);
                bug.was_relayed |= is_relayed;
            }
            BugEvent::RunResumed { sandbox, settings } => {
                bug.sandbox = Some(sandbox);
                bug.settings = settings.or(bug.settings);
            }
            // A model may have been named, or a patch given, while the run was under way.
            BugEvent::RunFinished(result) => bug = BugRecord { model: bug.model, patch: bug.patch, ..*result },

            BugEvent::Assessed(assessment) => {
                bug.assessment = assessment;
                bug.is_running = false;
            }
            BugEvent::Tried(tried) => {
                // A hunt's proof serves as the first try, and as no other.
                bug.origin.proof = None;
                let work = tried.work.clone().filter(|_| tried.status == TryStatus::Demonstrated);
                bug.suite = work.map(|work| Suite::of(work, tried.tests.clone()));
                bug.tries.push(tried);
            }
            BugEvent::VariantAsked => bug.variant_calls += 1,
            BugEvent::VariantsSealed(suite) => bug.suite = Some(suite),
            BugEvent::ReproducingEnded => {
                bug.is_running = false;
                bug.outcome = match (&bug.suite, &bug.acceptance) {
                    (None, _) => why_not_reproduced(&bug.tries[bug.spent_tries..]),
                    (Some(_), None) => BugOutcome::AwaitingConfirmation,
                    (Some(_), Some(_)) => BugOutcome::Recorded,
                };
            }
            BugEvent::FixJudged(attempt) => {
                bug.attempts.pop();
                bug.attempts.push(attempt);
            }
            BugEvent::FixingEnded => {
                bug.is_running = false;
                bug.outcome = match (bug.verdict(), bug.checks().hold()) {
                    (Some(_), _) => BugOutcome::Fixed,
                    (None, true) => BugOutcome::AwaitingRuling,
                    (None, false) => BugOutcome::Failed,
                };
            }
            BugEvent::CheckEnded => {
                bug.outcome = match bug.checks() {
                    checks if !checks.hold() => BugOutcome::Failed,
                    checks if checks.has_enough_neighbours() => BugOutcome::Checked,
                    _ => BugOutcome::Inconclusive,
                };
            }

            BugEvent::Shipped { commit } => bug.commit = Some(commit),
            BugEvent::Rebased { fix } => rebase(&mut bug, fix),
            BugEvent::Landed => bug.is_landed = true,
        }
        Ok(Self(bug))
    }
}

/// The same yes a second time changes nothing.
fn confirm(bug: &mut BugRecord, digest: String) -> Result<()> {
    let is_asking = bug.outcome == BugOutcome::AwaitingConfirmation;
    let is_shown = bug.digest().as_ref() == Some(&digest);
    let yes = Some(Acceptance::BugConfirmation(digest));
    if is_asking && is_shown {
        bug.acceptance = yes;
        bug.outcome = BugOutcome::Recorded;
    } else if is_asking || bug.acceptance != yes {
        let message =
            format!("That is not the digest of tests that wait for a yes. Read them with: bugjury bug show {}", bug.id);
        return Err(Error::new(Code::BugDigest, message));
    }
    Ok(())
}

fn reject(bug: &mut BugRecord, reason: String, most_tries: usize) -> Result<()> {
    bug.require(bug.outcome == BugOutcome::AwaitingConfirmation, "has no tests that wait for a yes or a no")?;
    if let Some(last) = bug.tries.last_mut() {
        last.status = TryStatus::Rejected;
        last.reason = Some(reason);
    }
    bug.suite = None;
    let has_tries_left = bug.tries.len() - bug.spent_tries < most_tries;
    bug.outcome = if has_tries_left { BugOutcome::Recorded } else { BugOutcome::CannotReproduce };
    Ok(())
}

/// Tests hold for the words that they were written for, so other words start the bug over.
fn reword(bug: &mut BugRecord, triad: Triad) -> Result<()> {
    bug.require_rewordable()?;
    if triad != bug.triad {
        bug.is_running = false;
        drop_tests(bug);
    }
    bug.triad = triad;
    bug.is_filed = false;
    Ok(())
}

/// Keeping a bug's tests a second time changes nothing.
fn keep(bug: &mut BugRecord, reason: String) -> Result<()> {
    if bug.outcome == BugOutcome::Fixed && bug.attempt().is_none() {
        return Ok(());
    }
    let green = bug.tries[bug.spent_tries..].iter().rfind(|tried| tried.is_all_green(&bug.triad));
    let suite = green.and_then(|tried| Some(Suite::of(tried.work.clone()?, tried.tests.clone())));
    let can_keep = bug.outcome == BugOutcome::AlreadySatisfied && suite.is_some();
    bug.require(can_keep, "has no tests that are green throughout")?;
    bug.suite = suite;
    bug.ruling = Some(reason);
    bug.outcome = BugOutcome::Fixed;
    bug.acceptance = bug.digest().map(Acceptance::BugConfirmation);
    Ok(())
}

/// A second ruling changes nothing.
fn rule(bug: &mut BugRecord, reason: String) -> Result<()> {
    if bug.outcome == BugOutcome::Fixed && bug.ruling.is_some() {
        return Ok(());
    }
    bug.require(bug.outcome == BugOutcome::AwaitingRuling, "a ruling can only settle a fix that failed no check")?;
    bug.ruling = Some(reason);
    bug.outcome = BugOutcome::Fixed;
    Ok(())
}

fn skip(bug: &mut BugRecord) -> Result<()> {
    bug.require(!bug.is_landed, "cannot be given up")?;
    bug.is_running = false;
    drop_fix(bug);
    bug.outcome = BugOutcome::Skipped;
    Ok(())
}

/// Decides how much of the bug's work stands: all of it, the tests alone, or nothing.
fn continue_with(bug: &mut BugRecord, continuation: Continuation) -> Result<()> {
    let Continuation { again_with, has_tests, has_patch, can_seal } = continuation;
    let again = again_with.is_some();
    let is_fresh_start = again || has_tests || has_patch;
    bug.require(!is_fresh_start || !bug.is_landed, "cannot be fixed again; record a new bug")?;
    bug.settings = again_with.or(bug.settings.take());
    // The result of the run that is under way would undo what the person asks for.
    if again || has_tests || (has_patch && bug.acceptance.is_some()) {
        bug.is_running = false;
    }

    let lacks_variants = bug.suite.as_ref().is_some_and(|suite| suite.variants.is_none());
    let has_red_tests = bug.acceptance.is_some() && bug.suite.iter().flat_map(Suite::expected).all(|it| it.is_red());
    match (bug.outcome, bug.attempt().cloned()) {
        _ if bug.is_running => {}
        (BugOutcome::AwaitingConfirmation, _) if !again => {}
        (BugOutcome::Recorded, _) if !is_fresh_start => {}
        // With sealed tests, the same fix may earn its verdict with no ruling.
        (BugOutcome::AwaitingRuling, Some(FixAttempt { source, summary, work: Some(work), .. }))
            if can_seal && lacks_variants && !is_fresh_start =>
        {
            drop_fix(bug);
            bug.attempts.push(FixAttempt { summary, ..FixAttempt::of(source, work) });
        }
        (BugOutcome::AwaitingRuling | BugOutcome::Fixed, _) if !is_fresh_start => {}
        _ if has_red_tests => drop_fix(bug),
        _ => drop_tests(bug),
    }
    Ok(())
}

/// The moved fix is a new attempt, which must be judged. What sham fixes showed of the tests still holds.
fn rebase(bug: &mut BugRecord, fix: Option<String>) {
    if let Some((FixAttempt { source, summary, evidence, .. }, fix)) = bug.attempt().cloned().zip(fix) {
        let known_shams = evidence.and_then(|evidence| evidence.special_case);
        bug.attempts.push(FixAttempt { summary, is_rebased: true, known_shams, ..FixAttempt::of(source, fix) });
        bug.outcome = BugOutcome::Recorded;
    }
    bug.commit = None;
}

/// Drops the tests, the yes to them and whatever was judged by them. The history of tries stays.
fn drop_tests(bug: &mut BugRecord) {
    bug.suite = None;
    bug.acceptance = None;
    bug.base = None;
    bug.spent_tries = bug.tries.len();
    drop_fix(bug);
}

/// Drops the fix and its verdict. The history of attempts stays.
fn drop_fix(bug: &mut BugRecord) {
    bug.ruling = None;
    bug.commit = None;
    bug.outcome = BugOutcome::Recorded;
    bug.spent_attempts = bug.attempts.len();
}

/// Chooses the outcome of a bug whose tries are used up, by how their tests ended.
fn why_not_reproduced(tries: &[ReproductionTry]) -> BugOutcome {
    let classes = |tries: &'_ [ReproductionTry], letter: char| -> Vec<TestClass> {
        tries
            .iter()
            .flat_map(|it| &it.tests)
            .filter(|test| test.statement.starts_with(letter))
            .map(|test| test.trial.class)
            .collect()
    };
    let last = tries.iter().rposition(|it| !it.tests.is_empty()).map_or(&[][..], |at| &tries[at..=at]);
    match classes(tries, 'E') {
        _ if classes(last, 'U').contains(&TestClass::Assertion) => BugOutcome::UnchangedNotHolding,
        expected if !expected.is_empty() && expected.iter().all(|class| *class == TestClass::Passed) => {
            BugOutcome::AlreadySatisfied
        }
        _ => BugOutcome::CannotReproduce,
    }
}
