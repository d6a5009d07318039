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
    /// For each included bug that changes a file which an earlier one changes, its place in `included` and the edits
    /// of those before it.
    overlapping: Vec<(usize, Edits)>,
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
            overlapping: Vec::new(),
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
        let own = ship::edits(&locked.bug, &locked.vault)?;
        let all = ship::rebase(&own, &base, &self.head.with(&self.tests_and_fixes))?;
        if own.keys().any(|path| self.tests_and_fixes.contains_key(path)) {
            self.overlapping.push((self.included.len(), self.tests_and_fixes.clone()));
        }
        self.tests.extend(tests);
        self.tests_and_fixes.extend(all);
        Ok(())
    }

    /// Finds a bug that the fixes before it have fixed too, or else one whose fix conflicts with the included ones, and
    /// moves it to a new commit that has those fixes. Returns its position. No bug is moved twice.
    pub fn stack_next(&self, bugs: &mut [LockedBug]) -> Result<Option<usize>> {
        let names: Vec<_> = self.included.iter().map(|at| bugs[*at].bug.name().to_owned()).collect();
        for (place, beneath) in &self.overlapping {
            let locked = &mut bugs[self.included[*place]];
            let before = locked.bug.clone();
            if self.stack(locked, beneath, &names[..*place])? && settle_if_fixed(locked)? {
                return locked.save().map(|()| Some(self.included[*place]));
            }
            locked.replace(before)?;
        }
        for &at in self.conflicting.iter().filter(|_| !names.is_empty()) {
            let locked = &mut bugs[at];
            if locked.has_model()? && self.stack(locked, &self.tests_and_fixes, &names)? {
                if !settle_if_fixed(locked)? {
                    let name = locked.bug.name();
                    locked
                        .context
                        .notice(format!("The fix of {name} conflicts with another, so it is made again on top."));
                }
                return locked.save().map(|()| Some(at));
            }
        }
        Ok(None)
    }

    /// Drops the bug's fix, and moves it to a commit of the edits `beneath`, which are those of the bugs named in `after`.
    /// Returns false, and changes nothing, if the bug cannot be moved.
    fn stack(&self, locked: &mut LockedBug, beneath: &Edits, after: &[String]) -> Result<bool> {
        if locked.bug.stack.is_some() || locked.bug.is_running || locked.bug.attempt().is_none() {
            return Ok(false);
        }
        let explanation = "The next commit was made on top of these. `bugjury bug land --all` leaves this one out.";
        let commit =
            self.head.with(beneath).record(&format!("Combine the fixes of {}\n\n{explanation}\n", after.join(", ")))?;
        match locked.move_to(&commit) {
            Err(error) if error.code == Code::BugLand => return Ok(false),
            moved => moved?,
        }
        locked.apply(BugEvent::Stacked(FixStack { on: self.head.commit.clone(), after: after.to_vec() })).map(|()| true)
    }
}
