//! The refs under `refs/bugjury/`, which keep a run's commits from garbage collection.

use super::change::Revisions;
use super::repo::Repo;
use crate::error::Result;

impl Repo {
    /// Keeps a run's commits from garbage collection.
    pub fn pin(&self, run: &str, revisions: &Revisions) -> Result<()> {
        let mut script = format!("update refs/bugjury/{run}/head {}\n", revisions.head);
        if let Some(base) = &revisions.base {
            script += &format!("update refs/bugjury/{run}/base {base}\n");
        }
        self.git(["update-ref", "--stdin"]).input(script).run().map(drop)
    }

    pub fn unpin(&self, run: &str) -> Result<()> {
        let script = format!("delete refs/bugjury/{run}/head\ndelete refs/bugjury/{run}/base\n");
        self.git(["update-ref", "--stdin"]).input(script).run().map(drop)
    }
}
