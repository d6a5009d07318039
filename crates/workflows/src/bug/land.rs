//! Brings a shipped fix onto the current branch. If that branch has moved, the fix is rebased and judged again first.

use bugjury_backlog::store::{BacklogCommands, ItemStatus};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::git::Repo;
use bugjury_engine::run::RunEnd;
use bugjury_testrun::{TestClass, Visibility};

use super::advance::advance;
use super::already_fixed::settle_if_fixed;
use super::event::BugEvent;
use super::locked::LockedBug;
use super::report::BugReport;
use super::ship;

/// Returns the branch that a landing would move. `shown` is the one that the person was told, if they were told one.
pub fn branch_to_land_on(repo: &Repo, shown: Option<&str>) -> Result<String> {
    repo.require_no_merge()?;
    let message = match (repo.symbolic("HEAD")?, shown) {
        (None, _) => "HEAD is detached, so the fix would be on no branch. Check out a branch, and land again.".into(),
        (Some(branch), Some(shown)) if branch != shown => {
            format!("The branch that is checked out is now {branch}, and not {shown}. Nothing has landed.")
        }
        (Some(branch), _) => return Ok(branch),
    };
    Err(Error::new(Code::BugLand, message))
}

pub async fn land(locked: &mut LockedBug<'_>, shown_branch: Option<&str>) -> Result<RunEnd<BugReport>> {
    let repo = &locked.context.repo;
    if locked.bug.is_landed {
        return locked.report();
    }
    locked.bug.require(locked.bug.awaits_landing(), "has no verdict to land")?;
    let branch = branch_to_land_on(repo, shown_branch)?;
    locked.context.notice(format!("Landing the fix of {} on the branch {branch}.", locked.bug.name()));
    while !locked.bug.is_landed {
        let end = advance(locked).await?;
        let Some(commit) = locked.bug.commit.clone() else { return Ok(end) };
        let _homes_lock = locked.store.lock_homes()?;
        // Judging again takes a while, in which another branch may have been checked out.
        branch_to_land_on(repo, Some(&branch))?;
        let head = repo.head()?;
        if locked.bug.base.as_ref() == Some(&head) {
            ship::fast_forward(repo, &commit, &locked.frozen()?.edits)?;
            mark_landed(locked, commit, &branch)?;
        } else if repo.is_ancestor(&commit, &head)? || !rebase_or_note_conflict(locked, &branch)? {
            mark_landed(locked, commit, &branch)?;
        }
    }
    locked.report()
}

/// Does what `rebase` does. After a conflict the bug is as it was, and its next step is to make the fix again.
fn rebase_or_note_conflict(locked: &mut LockedBug, branch: &str) -> Result<bool> {
    let before = locked.bug.clone();
    match rebase(locked) {
        Err(error) if error.code == Code::BugLand => {
            locked.replace(before.after(BugEvent::Conflicted(error.message.clone()))?)?;
            locked.save()?;
            let name = locked.bug.name();
            Err(error.with_advice(format_args!(
                "To make the fix again on {branch}, against the same tests, type: bugjury bug run --task {name} --again"
            )))
        }
        rebased => rebased,
    }
}

/// Rebases the fix onto HEAD, ready to be judged again, or drops it if the bug is gone there. Returns false if HEAD
/// already contains the whole fix.
fn rebase(locked: &mut LockedBug) -> Result<bool> {
    let before = locked.base()?.with(&locked.frozen()?.edits);
    locked.move_to_head()?;
    if locked.bug.attempt().is_some() && settle_if_fixed(locked)? {
        return locked.save().map(|()| true);
    }
    let frozen = locked.frozen()?;
    let fix = match locked.bug.attempt().and_then(|attempt| attempt.work.as_ref()) {
        Some(work) => {
            let after = locked.base()?.with(&frozen.edits);
            let fix = ship::rebase(&locked.vault.edits(work)?, &before, &after)?;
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
                    return Err(Error::new(Code::BugLand, message));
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
fn mark_landed(locked: &mut LockedBug, commit: String, branch: &str) -> Result<()> {
    let context = locked.context;
    if let Some(item) = &locked.bug.origin.item {
        let reason = format!("Fixed by {commit:.10}.");
        let closed = BacklogCommands::open(&context.repo.root)
            .and_then(|backlog| backlog.close(item, ItemStatus::Done, Some(&reason)));
        context.notice(match closed {
            Ok(closed) => format!("Closed the backlog item {}.", closed.item.name()),
            Err(error) => format!("The backlog item {item} was not closed. {error}"),
        });
    }
    locked.apply(BugEvent::Landed { branch: branch.to_owned() })?;
    let advice =
        format!("The fix has landed, but that could not be noted. Land it again: bugjury bug land {}", locked.bug.id);
    locked.save().map_err(|error| error.with_advice(advice).after_changes())?;
    context.emit(&Event::BugLanded { commit });
    Ok(())
}
