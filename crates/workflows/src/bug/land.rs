//! Brings a shipped fix onto the current branch. If that branch has moved, the fix is rebased and judged again first.

use bugjury_backlog::store::{BacklogCommands, ItemStatus};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_engine::run::RunEnd;
use bugjury_testrun::{TestClass, Visibility};

use super::advance::advance;
use super::event::BugEvent;
use super::locked::LockedBug;
use super::record::BugOutcome;
use super::report::BugReport;
use super::ship;

pub async fn land(mut locked: LockedBug<'_>) -> Result<RunEnd<BugReport>> {
    let repo = &locked.context.repo;
    let has_verdict = locked.bug.outcome == BugOutcome::Fixed || locked.bug.awaits_judging_after_rebase();
    locked.bug.require(has_verdict, "has no verdict to land")?;
    repo.require_no_merge()?;
    while !locked.bug.is_landed {
        let end = advance(&mut locked).await?;
        let Some(commit) = locked.bug.commit.clone() else { return Ok(end) };
        let _homes_lock = locked.store.lock_homes()?;
        let head = repo.head()?;
        if locked.bug.base.as_ref() == Some(&head) {
            ship::fast_forward(repo, &commit, &locked.frozen()?.edits)?;
            mark_landed(&mut locked, commit)?;
        } else if repo.is_ancestor(&commit, &head)? || !rebase(&mut locked)? {
            mark_landed(&mut locked, commit)?;
        }
    }
    locked.report()
}

/// Rebases the fix onto HEAD, ready to be judged again. Returns false if HEAD already contains the whole fix.
fn rebase(locked: &mut LockedBug) -> Result<bool> {
    let before = locked.base()?.with(&locked.frozen()?.edits);
    let advice = format!("To fix it anew on HEAD, type: bugjury bug run --task {} --again", locked.bug.id);
    let advise = |error: Error| error.with_advice(&advice);
    locked.move_to_head().map_err(advise)?;
    let frozen = locked.frozen()?;
    let fix = match locked.bug.attempt().and_then(|attempt| attempt.work.as_ref()) {
        Some(work) => {
            let after = locked.base()?.with(&frozen.edits);
            let fix = ship::rebase(&locked.vault.edits(work)?, &before, &after).map_err(advise)?;
            if fix.is_empty() && frozen.edits.is_empty() {
                return Ok(false);
            }
            Some(locked.vault.put_edits(fix)?)
        }
        None if frozen.edits.is_empty() => return Ok(false),
        None => {
            let executor = locked.executor()?;
            for test in &frozen.tests {
                if executor.run_test(&frozen.edits, test, Visibility::Open)?.class != TestClass::Passed {
                    let message = format!("{test} was kept as green, and is not green on HEAD.");
                    return Err(advise(Error::new(Code::BugLand, message)));
                }
            }
            None
        }
    };
    locked.context.notice("The branch has moved, so the fix is rebased and judged again.");
    locked.apply(BugEvent::Rebased { fix })?;
    locked.save().map(|()| true)
}

/// Records the landing, and closes the backlog item that the bug came from.
fn mark_landed(locked: &mut LockedBug, commit: String) -> Result<()> {
    let context = locked.context;
    if let Some(item) = &locked.bug.origin.item {
        let reason = format!("Fixed by {commit:.10}.");
        let closed = BacklogCommands::open(&context.repo.root)
            .and_then(|backlog| backlog.close(item, ItemStatus::Done, Some(&reason)));
        context.notice(match closed {
            Ok(_) => format!("Closed the backlog item {item}."),
            Err(error) => format!("The backlog item {item} was not closed. {error}"),
        });
    }
    locked.apply(BugEvent::Landed)?;
    let advice =
        format!("The fix has landed, but that could not be noted. Land it again: bugjury bug land {}", locked.bug.id);
    locked.save().map_err(|error| error.with_advice(advice).after_changes())?;
    context.emit(&Event::BugLanded { commit });
    Ok(())
}
