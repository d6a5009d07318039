//! A person's decisions about a bug.

use super::BugOptions;
use super::locked::LockedBug;
use super::user_input::UserInput;
use crate::app::App;
use crate::app::runs::CommandResult;
use crate::bug::{Acceptance, BugOutcome, FixAttempt, HomeKind, Suite, Triad, TryStatus};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::text::{clip, collapse_whitespace};

/// What is `None` stays as it is.
pub struct Rewording {
    pub current: Option<String>,
    pub expected: Option<Vec<String>>,
    pub unchanged: Option<Vec<String>>,
}

fn reason(given: &str) -> Result<String> {
    let reason = clip(&collapse_whitespace(given), 4000).into_owned();
    if reason.is_empty() {
        Err(Error::new(Code::BugEmpty, "The reason is blank. Say why, in words."))
    } else {
        Ok(reason)
    }
}

impl App<'_> {
    /// Does the next thing. With `again`, it drops the fix or the run that is under way, and goes on from HEAD.
    pub async fn run_bug(
        &self,
        name: &str,
        brought: &UserInput,
        again: bool,
        options: &BugOptions<'_>,
    ) -> Result<CommandResult> {
        let mut case = self.case(name, options)?.require_same_words()?;
        let is_fresh_start = again || !brought.is_empty();
        case.bug.require(!is_fresh_start || !case.bug.is_landed, "cannot be fixed again; record a new bug")?;
        let earlier = case.bug.base.clone().filter(|_| case.bug.suite.is_some() && !again).zip(Some(case.frozen()?));
        if again {
            case.bug.settings = Some(case.config.bug.clone());
        }
        let admitted = self.admit(&case.bug.triad, brought, earlier, &case.test_settings(), options).await?;
        if again || !brought.tests.is_empty() || (is_fresh_start && case.bug.acceptance.is_some()) {
            case.give_up_run()?;
        }
        let wants_variants = options.model.is_some()
            && case.has_model()?
            && case.bug.suite.as_ref().is_some_and(|suite| suite.variants.is_none());
        let bug = &mut case.bug;
        match (bug.outcome, bug.attempt().cloned()) {
            _ if bug.is_running => {}
            (BugOutcome::AwaitingConfirmation, _) if !again => {}
            (BugOutcome::Recorded, _) if !is_fresh_start => {}
            (BugOutcome::AwaitingRuling, Some(FixAttempt { source, summary, work: Some(work), .. }))
                if wants_variants && !is_fresh_start =>
            {
                bug.fix_again();
                bug.attempts.push(FixAttempt { summary, ..FixAttempt::of(source, work) });
            }
            (BugOutcome::AwaitingRuling | BugOutcome::Fixed, _) if !is_fresh_start => {}
            _ if bug.acceptance.is_some() && bug.suite.iter().flat_map(Suite::expected).all(|it| it.is_red()) => {
                bug.fix_again()
            }
            _ => bug.start_over(),
        }
        if again && case.bug.suite.is_some() {
            case.move_to_head()?;
        }
        admitted.give_to(&mut case.bug, &case.vault)?;
        // Where a model is needed and there is none, the bug stays as it was.
        let bug = &case.bug;
        let has_a_fix = bug.patch.is_some()
            || bug.attempt().is_some_and(FixAttempt::awaits_judging)
            || bug.home.kind == HomeKind::SpeckitBug;
        let is_to_start = bug.outcome == BugOutcome::Recorded && !bug.is_running && !options.no_run;
        if is_to_start && brought.tests.is_empty() && !(has_a_fix && bug.acceptance.is_some()) {
            case.models()?.ok_or_else(|| {
                Error::new(
                    Code::NoModel,
                    "With no model, nobody writes tests or a fix. Bring them with --test and --candidate.",
                )
            })?;
        }
        case.save()?;
        case.advance().await
    }

    /// The same yes a second time changes nothing, and carries the bug on.
    pub async fn confirm(&self, name: &str, digest: &str, options: &BugOptions<'_>) -> Result<CommandResult> {
        let mut case = self.case(name, options)?.require_same_words()?;
        let digest = digest.trim().to_owned();
        let is_asking = case.bug.outcome == BugOutcome::AwaitingConfirmation;
        let yes = Some(Acceptance::BugConfirmation(digest.clone()));
        let is_right = if is_asking { case.bug.digest().as_ref() == Some(&digest) } else { case.bug.acceptance == yes };
        if !is_right {
            let message = format!(
                "That is not the digest of tests that wait for a yes. Read them with: bugjury bug show {}",
                case.bug.id
            );
            return Err(Error::new(Code::BugDigest, message));
        }
        if is_asking {
            case.bug.acceptance = yes;
            case.bug.outcome = BugOutcome::Recorded;
            case.save()?;
            case.tell(Event::BugConfirmed { digest });
        }
        case.advance_if_able().await
    }

    pub async fn reject(&self, name: &str, why: &str, options: &BugOptions<'_>) -> Result<CommandResult> {
        let why = reason(why)?;
        let mut case = self.case(name, options)?.require_same_words()?;
        case.bug.require(
            case.bug.outcome == BugOutcome::AwaitingConfirmation,
            "has no tests that wait for a yes or a no",
        )?;
        let digest = case.bug.digest().unwrap_or_default();
        let bug = &mut case.bug;
        if let Some(last) = bug.tries.last_mut() {
            last.status = TryStatus::Rejected;
            last.reason = Some(why);
        }
        let has_tries = bug.tries.len() - bug.spent_tries < case.config.bug.reproduce_tries;
        bug.suite = None;
        bug.outcome = if has_tries { BugOutcome::Recorded } else { BugOutcome::CannotReproduce };
        case.save()?;
        case.tell(Event::BugRejected { digest });
        case.advance_if_able().await
    }

    /// With nothing given, it takes up the words that are in the bug's home.
    pub async fn reword(&self, name: &str, words: Rewording, options: &BugOptions<'_>) -> Result<CommandResult> {
        let mut case = self.case(name, options)?;
        case.bug.require(!case.bug.is_landed, "its words are part of a verdict; record a new bug")?;
        self.repo.require_no_merge()?;
        let old = case.written.clone().flatten().unwrap_or(case.bug.triad.clone());
        let new = Triad::new(
            &words.current.unwrap_or(old.current),
            &words.expected.unwrap_or(old.expected),
            &words.unchanged.unwrap_or(old.unchanged),
        )?;
        if new == case.bug.triad && case.written.as_ref().is_none_or(|written| written.as_ref() == Some(&new)) {
            return case.report();
        }
        if new != case.bug.triad {
            case.give_up_run()?;
            case.bug.start_over();
        }
        case.bug.triad = new;
        case.bug.is_filed = false;
        case.save()?;
        case.advance_if_able().await
    }

    pub async fn keep(&self, name: &str, why: &str, options: &BugOptions<'_>) -> Result<CommandResult> {
        let why = reason(why)?;
        let mut case = self.case(name, options)?.require_same_words()?;
        let bug = &mut case.bug;
        let green = bug.tries[bug.spent_tries..]
            .iter()
            .rfind(|it| it.is_all_green(&bug.triad))
            .filter(|_| bug.outcome == BugOutcome::AlreadySatisfied);
        let suite = green.and_then(|it| Some(Suite::of(it.work.clone()?, it.tests.clone())));
        let is_kept = bug.outcome == BugOutcome::Fixed && bug.attempt().is_none();
        bug.require(suite.is_some() || is_kept, "has no tests that are green throughout")?;
        if suite.is_some() {
            bug.suite = suite;
            bug.ruling = Some(why);
            bug.outcome = BugOutcome::Fixed;
            bug.acceptance = bug.digest().map(Acceptance::BugConfirmation);
            case.save()?;
        }
        case.advance().await
    }

    pub async fn rule(&self, name: &str, why: &str, options: &BugOptions<'_>) -> Result<CommandResult> {
        let why = reason(why)?;
        let mut case = self.case(name, options)?.require_same_words()?;
        let is_ruled = case.bug.outcome == BugOutcome::Fixed && case.bug.ruling.is_some();
        case.bug.require(
            case.bug.outcome == BugOutcome::AwaitingRuling || is_ruled,
            "a ruling can only settle a fix that failed no check",
        )?;
        if !is_ruled {
            case.bug.ruling = Some(why);
            case.bug.outcome = BugOutcome::Fixed;
            case.save()?;
        }
        case.advance().await
    }

    pub fn skip(&self, name: &str, options: &BugOptions<'_>) -> Result<CommandResult> {
        let mut case = self.case(name, options)?;
        case.bug.require(!case.bug.is_landed, "cannot be given up")?;
        case.give_up_run()?;
        case.bug.fix_again();
        case.bug.outcome = BugOutcome::Skipped;
        case.save()?;
        case.report()
    }
}

impl LockedBug<'_> {
    /// The person's decision is stored. With no model to go on with, that is all, and no error.
    async fn advance_if_able(&mut self) -> Result<CommandResult> {
        match self.advance().await {
            Err(error) if error.code == Code::NoModel => {
                self.app.notice(format!("That is recorded, but the bug cannot go on. {error}"));
                self.report()
            }
            concluded => concluded,
        }
    }
}
