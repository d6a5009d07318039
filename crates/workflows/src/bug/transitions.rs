//! A bug's state machine: one pure function from a state and an event to the next state.
//!
//! Nothing else can change a bug, since `Bug` gives only read access to its fields. Its state is a `BugOutcome`:
//!
//! | From | Event | To |
//! |---|---|---|
//! | `Recorded` | Reproducing ends with red tests | `AwaitingConfirmation` |
//! | `Recorded` | Reproducing ends without them | `CannotReproduce`, `AlreadySatisfied` or `UnchangedNotHolding` |
//! | `AwaitingConfirmation` | A person confirms the tests | `Recorded`, now with an `acceptance` |
//! | `AwaitingConfirmation` | A person rejects them | `Recorded`, or `CannotReproduce` if no try is left |
//! | `AlreadySatisfied` | A person keeps the tests as a guard | `Fixed` |
//! | `Recorded`, with an `acceptance` | Fixing ends | `Fixed`, `AwaitingRuling` or `Failed` |
//! | `AwaitingRuling` | A person rules that the tests are right | `Fixed` |
//! | `AwaitingRuling` | A model is named that can write sealed tests | `Recorded`, to be judged again |
//! | `Recorded` | The repository shows that the fix has landed | `Fixed` |
//! | `Recorded` | `bug --check` ends | `Checked`, `Inconclusive` or `Failed` |
//! | `Fixed` | The fix is moved to a new base | `Recorded`, to be judged again |
//! | `AwaitingConfirmation` | A person edits a draft's words, and adds or drops no statement | The same, with a new digest |
//! | Any, until landed | A person rewords the bug, or starts it over | `Recorded` |
//! | Any, until landed | A person gives the bug up | `Skipped` |
//!
//! Beside the outcome, `is_running` says that a run is under way, `commit` that the fix is on its own branch, and
//! `is_landed` that it is on the user's.

use bugjury_core::error::{Code, Error, Result};
use bugjury_testrun::TestClass;
use serde::{Deserialize, Serialize};

use super::event::{BugEvent, Continuation};
use super::record::{
    Acceptance, Authorship, BugOrigin, BugOutcome, BugRecord, FixAttempt, Home, ReproductionTry, Suite, TryStatus,
};
use super::triad::{EXPECTED_LETTER, Triad, UNCHANGED_LETTER};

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

    /// Returns the bug's state after `event`. Only an event that is a person's decision can be refused.
    pub fn after(&self, event: BugEvent) -> Result<Self> {
        let mut bug = self.0.clone();
        match event {
            BugEvent::Confirmed { digest } => confirm(&mut bug, digest)?,
            BugEvent::Rejected { reason, max_tries } => reject(&mut bug, reason, max_tries)?,
            BugEvent::Reworded(triad) => reword(&mut bug, triad)?,
            BugEvent::Kept { reason } => keep(&mut bug, reason)?,
            BugEvent::Ruled { reason } => rule(&mut bug, reason)?,
            BugEvent::Skipped => skip(&mut bug)?,
            BugEvent::Continued(continuation) => continue_with(&mut bug, continuation)?,
            BugEvent::ModelNamed(model) => bug.model = Some(model),
            BugEvent::JoinedBatch(batch) => bug.batch = Some(batch),
            BugEvent::TestsGiven { suite, base, left_out, sandbox, settings } => {
                drop_tests(&mut bug);
                bug.suite = Some(suite);
                // Choosing a test is no yes to words that a model wrote.
                if bug.is_draft() {
                    bug.outcome = BugOutcome::AwaitingConfirmation;
                } else {
                    bug.acceptance = Some(Acceptance::PersonTest);
                }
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
            BugEvent::DraftWanted => bug.authorship = Authorship::Undrafted,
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
            BugEvent::TestsOutdated => drop_tests(&mut bug),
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
            // A model may have been named, a patch given or a batch joined while the run was under way.
            BugEvent::RunFinished(result) => {
                bug = BugRecord { model: bug.model, patch: bug.patch, batch: bug.batch, ..*result }
            }

            BugEvent::Assessed(assessment) => {
                bug.assessment = assessment;
                bug.is_running = false;
            }
            BugEvent::Drafted(triad) => {
                bug.triad = triad.unwrap_or(bug.triad);
                bug.authorship = Authorship::Draft;
            }
            BugEvent::Tried(tried) => {
                // A hunt's proof is used for the first try only.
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
                bug.outcome = match (bug.verdict(), bug.checks().are_passing()) {
                    (Some(_), _) => BugOutcome::Fixed,
                    (None, true) => BugOutcome::AwaitingRuling,
                    (None, false) => BugOutcome::Failed,
                };
            }
            BugEvent::CheckEnded => {
                bug.outcome = match bug.checks() {
                    checks if !checks.are_passing() => BugOutcome::Failed,
                    checks if checks.has_enough_neighbours() => BugOutcome::Checked,
                    _ => BugOutcome::Inconclusive,
                };
            }

            BugEvent::Shipped { commit } => bug.commit = Some(commit),
            BugEvent::Rebased { fix } => rebase(&mut bug, fix),
            BugEvent::Conflicted(reason) => bug.conflict = Some(reason),
            BugEvent::Landed { branch } => {
                bug.is_landed = true;
                bug.landed_on = Some(branch);
                bug.conflict = None;
            }
        }
        Ok(Self(bug))
    }
}

/// Accepts the tests if `digest` is theirs. Confirming the same digest a second time changes nothing.
fn confirm(bug: &mut BugRecord, digest: String) -> Result<()> {
    let is_asking = bug.outcome == BugOutcome::AwaitingConfirmation;
    let is_shown = bug.digest().as_ref() == Some(&digest);
    let yes = Some(Acceptance::BugConfirmation(digest));
    if is_asking && is_shown {
        bug.acceptance = yes;
        adopt_draft(bug);
        bug.outcome = BugOutcome::Recorded;
    } else if is_asking || bug.acceptance != yes {
        let message =
            format!("That is not the digest of tests that wait for a yes. Read them with: bugjury bug show {}", bug.id);
        return Err(Error::new(Code::BugDigest, message));
    }
    Ok(())
}

fn adopt_draft(bug: &mut BugRecord) {
    if bug.is_draft() {
        bug.authorship = Authorship::ConfirmedDraft;
    }
}

fn reject(bug: &mut BugRecord, reason: String, max_tries: usize) -> Result<()> {
    bug.require(bug.outcome == BugOutcome::AwaitingConfirmation, "has no tests that wait for a yes or a no")?;
    if let Some(last) = bug.tries.last_mut() {
        last.status = TryStatus::Rejected;
        last.reason = Some(reason);
    }
    bug.suite = None;
    let has_tries_left = bug.tries.len() - bug.spent_tries < max_tries;
    bug.outcome = if has_tries_left { BugOutcome::Recorded } else { BugOutcome::CannotReproduce };
    Ok(())
}

/// Replaces the statements. Tests are valid only for the statements that they were written for, so any change restarts
/// the bug. The exception is a draft whose tests wait for a yes: it has no sealed tests yet, and the person will see its
/// tests beside the new words.
fn reword(bug: &mut BugRecord, triad: Triad) -> Result<()> {
    bug.require_rewordable()?;
    let sizes = |triad: &Triad| [triad.expected.len(), triad.unchanged.len()];
    let keeps_tests =
        bug.is_draft() && bug.outcome == BugOutcome::AwaitingConfirmation && sizes(&triad) == sizes(&bug.triad);
    if triad != bug.triad && !keeps_tests {
        bug.is_running = false;
        drop_tests(bug);
    }
    if bug.authorship == Authorship::Undrafted {
        bug.authorship = Authorship::Draft;
    }
    bug.triad = triad;
    bug.is_filed = false;
    Ok(())
}

/// Keeps tests that all passed on the untouched code, as a guard. Doing so a second time changes nothing.
fn keep(bug: &mut BugRecord, reason: String) -> Result<()> {
    if bug.outcome == BugOutcome::Fixed && bug.attempt().is_none() {
        return Ok(());
    }
    let green = bug.tries[bug.spent_tries..].iter().rfind(|tried| tried.is_all_green(&bug.triad));
    let suite = green.and_then(|tried| Some(Suite::of(tried.work.clone()?, tried.tests.clone())));
    let can_keep = bug.outcome == BugOutcome::AlreadySatisfied && suite.is_some();
    bug.require(can_keep, "has no set of tests that all pass")?;
    bug.suite = suite;
    bug.ruling = Some(reason);
    bug.outcome = BugOutcome::Fixed;
    bug.acceptance = bug.digest().map(Acceptance::BugConfirmation);
    adopt_draft(bug);
    Ok(())
}

/// Records that a person vouches for the tests, which makes the fix `attested`. A second ruling changes nothing.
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

/// Applies `bug run`, and decides how much of the bug's work is kept: all of it, only the tests, or nothing.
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

/// Adds the rebased fix as a new attempt, which must be judged. The results of the sham fixes are still valid.
fn rebase(bug: &mut BugRecord, fix: Option<String>) {
    if let Some((FixAttempt { source, summary, evidence, .. }, fix)) = bug.attempt().cloned().zip(fix) {
        let known_shams = evidence.and_then(|evidence| evidence.special_case);
        bug.attempts.push(FixAttempt { summary, is_rebased: true, known_shams, ..FixAttempt::of(source, fix) });
        bug.outcome = BugOutcome::Recorded;
    }
    bug.commit = None;
    bug.conflict = None;
}

/// Drops the tests, their confirmation and any fix that they judged. The history of tries is kept.
fn drop_tests(bug: &mut BugRecord) {
    bug.suite = None;
    bug.acceptance = None;
    bug.base = None;
    bug.spent_tries = bug.tries.len();
    drop_fix(bug);
}

/// Drops the fix and its verdict. The history of attempts stays.
fn drop_fix(bug: &mut BugRecord) {
    bug.conflict = None;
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
    match classes(tries, EXPECTED_LETTER) {
        _ if classes(last, UNCHANGED_LETTER).contains(&TestClass::Assertion) => BugOutcome::UnchangedNotHolding,
        expected if !expected.is_empty() && expected.iter().all(|class| *class == TestClass::Passed) => {
            BugOutcome::AlreadySatisfied
        }
        _ => BugOutcome::CannotReproduce,
    }
}

#[cfg(test)]
mod tests {
    use bugjury_core::config::BugSettings;
    use bugjury_testrun::{TestId, TestRun};
    use proptest::prelude::*;

    use super::*;
    use crate::bug::record::HomeKind;
    use crate::reproduce::Reproduction;

    fn recorded() -> Bug {
        let triad = Triad::new("total subtracts", &["total adds".into()], &[]).unwrap();
        let home = Home { kind: HomeKind::Plain, path: String::new(), reason: String::new() };
        Bug::new("bugs/total".into(), "total".into(), home, triad, BugOrigin::default())
    }

    /// Returns the event for a try whose one test ended with `class` on the untouched code.
    fn tried(class: TestClass) -> BugEvent {
        let trial = TestRun::of(String::new(), bugjury_testrun::TestResult::new(class, ""));
        let test = TestId::new("test_total.py", "test_adds");
        let test = Reproduction {
            statement: "E1".into(),
            file: test.file.clone(),
            line: None,
            test,
            code: None,
            trial,
            crash_is_the_bug: false,
        };
        let status = if test.is_red() { TryStatus::Demonstrated } else { TryStatus::NotDemonstrated };
        BugEvent::Tried(ReproductionTry {
            call: String::new(),
            status,
            reason: None,
            tests: vec![test],
            work: Some("w".into()),
        })
    }

    /// Returns the events for one action of a person or a stage. None of them brings evidence for a fix.
    fn events(kind: u8, bug: &Bug) -> Vec<BugEvent> {
        let reason = "Because.".to_owned();
        let continued = |again: bool| {
            let again_with = again.then(BugSettings::default);
            BugEvent::Continued(Continuation { again_with, has_tests: false, has_patch: false, can_seal: true })
        };
        let can_reproduce = bug.outcome == BugOutcome::Recorded && bug.suite.is_none();
        match kind {
            0 if can_reproduce => vec![tried(TestClass::Assertion), BugEvent::ReproducingEnded],
            1 if can_reproduce => vec![tried(TestClass::Passed), BugEvent::ReproducingEnded],
            2 if bug.outcome == BugOutcome::Recorded && bug.acceptance.is_some() => {
                vec![BugEvent::FixProposed(FixAttempt::of("fix-1".into(), "w".into())), BugEvent::FixingEnded]
            }
            3 => vec![BugEvent::Confirmed { digest: bug.digest().unwrap_or_default() }],
            4 => vec![BugEvent::Confirmed { digest: "another".into() }],
            5 => vec![BugEvent::Rejected { reason, max_tries: 3 }],
            6 => vec![BugEvent::Kept { reason }],
            7 => vec![BugEvent::Ruled { reason }],
            8 => {
                vec![BugEvent::Reworded(Triad { current: format!("{} more", bug.triad.current), ..bug.triad.clone() })]
            }
            9 => vec![BugEvent::Skipped],
            _ => vec![continued(kind == 10)],
        }
    }

    #[test]
    fn a_yes_holds_for_the_tests_that_were_shown_and_may_be_given_twice() {
        let after = |bug: Bug, kind| events(kind, &bug).into_iter().try_fold(bug, |bug, event| bug.after(event));
        let asking = after(recorded(), 0).unwrap();
        assert_eq!(asking.outcome, BugOutcome::AwaitingConfirmation);
        assert_eq!(after(asking.clone(), 4).unwrap_err().code, Code::BugDigest);
        let confirmed = after(after(asking, 3).unwrap(), 3).unwrap();
        assert!(confirmed.outcome == BugOutcome::Recorded && confirmed.acceptance.is_some());
        assert_eq!(after(confirmed, 8).unwrap().acceptance, None);
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]

        #[test]
        fn no_decisions_make_a_fix_count_without_evidence(kinds in prop::collection::vec(0..12u8, 0..16), is_drafted: bool) {
            let mut bug = if is_drafted { recorded().after(BugEvent::DraftWanted).unwrap() } else { recorded() };
            for kind in kinds {
                for event in events(kind, &bug) {
                    bug = bug.after(event).unwrap_or(bug);
                }
                if let Some(Acceptance::BugConfirmation(digest)) = &bug.acceptance {
                    prop_assert_eq!(bug.digest(), Some(digest.clone()));
                }
                prop_assert!(!bug.is_draft() || (bug.acceptance.is_none() && bug.attempts.is_empty()));
                let is_guard = bug.attempt().is_none() && bug.ruling.is_some();
                prop_assert_eq!(bug.outcome == BugOutcome::Fixed, is_guard);
                prop_assert_eq!(bug.verdict().map(|verdict| verdict.to_string()), is_guard.then(|| "attested".to_owned()));
            }
        }
    }
}
