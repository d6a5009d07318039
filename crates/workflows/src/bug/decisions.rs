//! Applies a person's decisions about a bug. Each changes the record, and then advances the bug as far as it can go.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_engine::run::RunEnd;

use super::advance::advance;
use super::event::{BugEvent, Continuation};
use super::land::land;
use super::locked::LockedBug;
use super::options::BugOptions;
use super::record::{BugOutcome, HomeKind};
use super::report::BugReport;
use super::triad::Triad;
use super::user_input::{UserInput, check_input};

pub enum BugDecision {
    Confirm {
        digest: String,
    },
    Reject {
        reason: String,
    },
    Keep {
        reason: String,
    },
    Rule {
        reason: String,
    },
    Reword(Rewording),
    /// Continues the bug. With `again`, the fix or the run in progress is dropped, and work restarts from HEAD.
    Run {
        input: UserInput,
        again: bool,
    },
    Skip,
    /// `onto` is the branch that the person was shown, if any. The landing is refused if another is checked out by now.
    Land {
        onto: Option<String>,
    },
}

/// New statements for a bug. A field that is `None` keeps the text that is in the bug's home.
pub struct Rewording {
    pub current: Option<String>,
    pub expected: Option<Vec<String>>,
    pub unchanged: Option<Vec<String>>,
}

/// Locks the bug called `name`, and applies a decision to it.
pub async fn decide(
    context: &CommandContext<'_>,
    name: &str,
    decision: BugDecision,
    options: &BugOptions<'_>,
) -> Result<RunEnd<BugReport>> {
    let open = || LockedBug::open(context, name, options);
    let open_unchanged = || open()?.require_same_words();
    match decision {
        BugDecision::Confirm { digest } => confirm(open_unchanged()?, digest.trim()).await,
        BugDecision::Reject { reason } => reject(checked_reason(&reason)?, open_unchanged()?).await,
        BugDecision::Keep { reason } => {
            vouch(BugEvent::Kept { reason: checked_reason(&reason)? }, open_unchanged()?).await
        }
        BugDecision::Rule { reason } => {
            vouch(BugEvent::Ruled { reason: checked_reason(&reason)? }, open_unchanged()?).await
        }
        BugDecision::Reword(words) => reword(open()?, words).await,
        BugDecision::Run { input, again } => continue_bug(open_unchanged()?, &input, again).await,
        BugDecision::Skip => skip(open()?),
        BugDecision::Land { onto } => {
            let mut locked = LockedBug::open(context, name, &options.without_model())?.require_same_words()?;
            land(&mut locked, onto.as_deref()).await
        }
    }
}

async fn continue_bug(mut locked: LockedBug<'_>, input: &UserInput, again: bool) -> Result<RunEnd<BugReport>> {
    let next = locked.bug.after(BugEvent::Continued(Continuation {
        again_with: again.then(|| locked.config.bug.clone()),
        has_tests: !input.tests.is_empty(),
        has_patch: input.candidate.is_some(),
        can_seal: locked.options.model.is_some() && locked.has_model()?,
    }))?;
    // Input that is refused leaves the bug, and any run that it has, as they were.
    let earlier = locked.bug.base.clone().filter(|_| locked.bug.suite.is_some() && !again).zip(Some(locked.frozen()?));
    let settings = if again { locked.config.bug.clone() } else { locked.test_settings() };
    let checked = check_input(locked.context, &locked.bug.triad, input, earlier, &settings, &locked.options).await?;

    locked.replace(next)?;
    if again && locked.bug.suite.is_some() {
        start_over_from_head(&mut locked)?;
    }
    locked.replace(checked.add_to(locked.bug.clone(), &locked.vault)?)?;

    // Where a model is needed and there is none, the stored bug stays as it was.
    let bug = &locked.bug;
    let has_fix = bug.patch.is_some() || bug.has_fix_to_judge() || bug.home.kind == HomeKind::SpeckitBug;
    let is_to_start = bug.outcome == BugOutcome::Recorded && !bug.is_running && !locked.options.no_run;
    if is_to_start && input.tests.is_empty() && !(has_fix && bug.acceptance.is_some()) {
        let message = "With no model, nobody writes tests or a fix. Bring them with --test and --candidate.";
        locked.models()?.ok_or_else(|| Error::new(Code::NoModel, message))?;
    }
    locked.save()?;
    advance(&mut locked).await
}

/// Moves the bug's tests to HEAD. If they conflict with it, they are dropped, since no fix could be judged by them.
fn start_over_from_head(locked: &mut LockedBug) -> Result<()> {
    match locked.move_to_head() {
        Err(error) if error.code == Code::BugLand => {
            locked.context.notice(format!("{error} So the bug needs new tests, and a new yes."));
            locked.apply(BugEvent::TestsOutdated)
        }
        moved => moved,
    }
}

async fn confirm(mut locked: LockedBug<'_>, digest: &str) -> Result<RunEnd<BugReport>> {
    let was_asking = locked.bug.outcome == BugOutcome::AwaitingConfirmation;
    locked.apply(BugEvent::Confirmed { digest: digest.to_owned() })?;
    if was_asking {
        locked.save()?;
        locked.context.emit(&Event::BugConfirmed { digest: digest.to_owned() });
    }
    advance_if_able(locked).await
}

async fn reject(reason: String, mut locked: LockedBug<'_>) -> Result<RunEnd<BugReport>> {
    let digest = locked.bug.digest().unwrap_or_default();
    locked.apply(BugEvent::Rejected { reason, max_tries: locked.config.bug.reproduce_tries })?;
    locked.save()?;
    locked.context.emit(&Event::BugRejected { digest });
    advance_if_able(locked).await
}

async fn reword(mut locked: LockedBug<'_>, words: Rewording) -> Result<RunEnd<BugReport>> {
    locked.bug.require_rewordable()?;
    locked.context.repo.require_no_merge()?;
    let old = locked.written.clone().flatten().unwrap_or(locked.bug.triad.clone());
    let new = Triad::new(
        &words.current.unwrap_or(old.current),
        &words.expected.unwrap_or(old.expected),
        &words.unchanged.unwrap_or(old.unchanged),
    )?;
    if new == locked.bug.triad && locked.written.as_ref().is_none_or(|written| written.as_ref() == Some(&new)) {
        return locked.report();
    }
    locked.apply(BugEvent::Reworded(new))?;
    locked.save()?;
    advance_if_able(locked).await
}

/// Records that a person vouches for the tests, and ships them.
async fn vouch(event: BugEvent, mut locked: LockedBug<'_>) -> Result<RunEnd<BugReport>> {
    locked.apply(event)?;
    locked.save()?;
    advance(&mut locked).await
}

fn skip(mut locked: LockedBug) -> Result<RunEnd<BugReport>> {
    locked.apply(BugEvent::Skipped)?;
    locked.save()?;
    locked.report()
}

/// Advances the bug. The person's decision is already stored, so a missing model gives a notice and not an error.
async fn advance_if_able(mut locked: LockedBug<'_>) -> Result<RunEnd<BugReport>> {
    match advance(&mut locked).await {
        Err(error) if error.code == Code::NoModel => {
            locked.context.notice(format!("That is recorded, but the bug cannot go on. {error}"));
            locked.report()
        }
        result => result,
    }
}

fn checked_reason(given: &str) -> Result<String> {
    let reason = text::clip(&text::collapse_whitespace(given), 4000).into_owned();
    if reason.is_empty() {
        Err(Error::new(Code::BugEmpty, "The reason is blank. Say why, in words."))
    } else {
        Ok(reason)
    }
}
