//! Bringing a shipped fix onto the current branch.

use super::BugOptions;
use super::locked::LockedBug;
use crate::app::App;
use crate::app::backlog::BacklogCommands;
use crate::app::runs::CommandResult;
use crate::bug::{BugOutcome, FixAttempt, ship};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::store::ItemStatus;
use crate::testrun::{TestClass, Visibility};

impl App<'_> {
    pub async fn land(&self, name: &str, options: &BugOptions<'_>) -> Result<CommandResult> {
        let mut case = self.case(name, &options.without_model())?.require_same_words()?;
        let is_under_way = case.bug.attempt().is_some_and(|attempt| attempt.is_rebased && attempt.awaits_judging());
        case.bug.require(case.bug.outcome == BugOutcome::Fixed || is_under_way, "has no verdict to land")?;
        self.repo.require_no_merge()?;
        while !case.bug.is_landed {
            let concluded = case.advance().await?;
            let Some(commit) = case.bug.commit.clone() else { return Ok(concluded) };
            let _turn = case.store.lock_homes()?;
            let head = self.repo.head()?;
            if case.bug.base.as_ref() == Some(&head) {
                ship::fast_forward(&self.repo, &commit, &case.frozen()?.edits)?;
                case.close(commit)?;
            } else if self.repo.is_ancestor(&commit, &head)? || !case.rebase()? {
                case.close(commit)?;
            }
        }
        case.report()
    }
}

impl LockedBug<'_> {
    /// Sets the fix up to be judged on HEAD. False if HEAD has all of it already.
    fn rebase(&mut self) -> Result<bool> {
        let before = self.base()?.with(&self.frozen()?.edits);
        let id = self.bug.id.clone();
        let again = |error: Error| {
            error.with_advice(format_args!("To fix it anew on HEAD, type: bugjury bug run --task {id} --again"))
        };
        self.move_to_head().map_err(again)?;
        let frozen = self.frozen()?;
        match self.bug.attempt().cloned() {
            Some(FixAttempt { source, summary, work: Some(work), evidence, .. }) => {
                let fix = ship::rebase(&self.vault.edits(&work)?, &before, &self.base()?.with(&frozen.edits))
                    .map_err(again)?;
                if fix.is_empty() && frozen.edits.is_empty() {
                    return Ok(false);
                }
                let known_shams = evidence.and_then(|evidence| evidence.special_case);
                self.bug.attempts.push(FixAttempt {
                    summary,
                    is_rebased: true,
                    known_shams,
                    ..FixAttempt::of(source, self.vault.put_edits(fix)?)
                });
                self.bug.outcome = BugOutcome::Recorded;
            }
            _ if frozen.edits.is_empty() => return Ok(false),
            _ => {
                let executor = self.executor()?;
                for test in &frozen.tests {
                    if executor.run_test(&frozen.edits, test, Visibility::Open)?.class != TestClass::Passed {
                        return Err(again(Error::new(
                            Code::BugLand,
                            format!("{test} was kept as green, and is not green on HEAD."),
                        )));
                    }
                }
            }
        }
        self.app.notice("The branch has moved, so the fix is rebased and judged again.".into());
        self.bug.commit = None;
        self.save().map(|()| true)
    }

    fn close(&mut self, commit: String) -> Result<()> {
        if let Some(item) = &self.bug.origin.item {
            let closed = BacklogCommands::open(&self.app.repo.root)
                .and_then(|desk| desk.close(item, ItemStatus::Done, Some(&format!("Fixed by {commit:.10}."))));
            self.app.notice(closed.map_or_else(
                |error| format!("The backlog item {item} was not closed. {error}"),
                |_| format!("Closed the backlog item {item}."),
            ));
        }
        self.bug.is_landed = true;
        let unnoted =
            format!("The fix has landed, but that could not be noted. Land it again: bugjury bug land {}", self.bug.id);
        self.save().map_err(|error| error.with_advice(unnoted).after_changes())?;
        self.tell(Event::BugLanded { commit });
        Ok(())
    }
}
