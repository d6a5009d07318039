//! Puts several bugs' tests and fixes on HEAD at once. A fix that conflicts with the others can be made again on top of
//! them.

use bugjury_core::error::{Code, Result};
use bugjury_core::git::{Edits, Tree};
use bugjury_engine::context::CommandContext;

use super::already_fixed::settle_if_fixed;
use super::event::BugEvent;
use super::locked::LockedBug;
use super::record::FixStack;
use super::ship;

pub struct CombinedFixes {
    pub head: Tree,
    /// The edits to HEAD that add the tests of the included bugs.
    pub tests: Edits,
    pub tests_and_fixes: Edits,
    /// The positions of the bugs whose fixes are in it.
    pub included: Vec<usize>,
    /// The positions of those whose fixes conflict with HEAD or with an included one.
    pub conflicting: Vec<usize>,
}

impl CombinedFixes {
    /// Combines those of the bugs that wait to land, in the order in which they would.
    pub fn of(context: &CommandContext, bugs: &[LockedBug]) -> Result<Self> {
        let head = Tree::open(&context.repo, &context.repo.head()?)?;
        let mut combined = Self {
            head,
            tests: Edits::new(),
            tests_and_fixes: Edits::new(),
            included: Vec::new(),
            conflicting: Vec::new(),
        };
        let mut order: Vec<_> = (0..bugs.len()).filter(|at| bugs[*at].bug.awaits_landing()).collect();
        order.sort_by_key(|at| bugs[*at].bug.fixes_beneath());
        for at in order {
            match combined.add(&bugs[at]) {
                Err(error) if error.code == Code::BugLand => combined.conflicting.push(at),
                added => added.map(|()| combined.included.push(at))?,
            }
        }
        Ok(combined)
    }

    /// Adds a bug's tests and fix. On a conflict it fails with `BUG-LAND`, and adds nothing.
    fn add(&mut self, locked: &LockedBug) -> Result<()> {
        let base = locked.base()?;
        let tests = ship::rebase(&locked.frozen()?.edits, &base, &self.head.with(&self.tests))?;
        let all =
            ship::rebase(&ship::edits(&locked.bug, &locked.vault)?, &base, &self.head.with(&self.tests_and_fixes))?;
        self.tests.extend(tests);
        self.tests_and_fixes.extend(all);
        Ok(())
    }

    /// Moves the first conflicting bug to a new commit that has the included fixes, where it needs a new fix unless they
    /// have fixed it too. Returns its position. No bug is moved twice, nor one whose tests conflict or that has no model.
    pub fn stack_next(&self, bugs: &mut [LockedBug]) -> Result<Option<usize>> {
        let after: Vec<_> = self.included.iter().map(|at| bugs[*at].bug.name().to_owned()).collect();
        for &at in self.conflicting.iter().filter(|_| !after.is_empty()) {
            let locked = &mut bugs[at];
            if locked.bug.stack.is_some() || locked.bug.is_running || !locked.has_model()? {
                continue;
            }
            let others = after.join(", ");
            let message = format!(
                "Combine the fixes of {others}\n\nThe next fix was made on top of these. `bugjury bug land --all` leaves this commit out.\n"
            );
            match locked.move_to(&self.head.with(&self.tests_and_fixes).record(&message)?) {
                Err(error) if error.code == Code::BugLand => continue,
                moved => moved?,
            }
            locked.context.notice(format!(
                "The fix of {} conflicts with that of {others}, so it is tried again on top.",
                locked.bug.name()
            ));
            locked.apply(BugEvent::Stacked(FixStack { on: self.head.commit.clone(), after }))?;
            settle_if_fixed(locked)?;
            return locked.save().map(|()| Some(at));
        }
        Ok(None)
    }
}
