//! `attest verify`.

use super::BugOptions;
use crate::app::App;
use crate::bug::attest::{Audit, ShippedFix};
use crate::config::{self, BugSettings, Config};
use crate::error::{Code, Error, Result};
use crate::git::Tree;

impl App<'_> {
    /// Newest first. A bug that was fixed twice counts once, by its later fix.
    pub(super) fn shipped_on(&self, tip: &str) -> Result<Vec<ShippedFix>> {
        let mut found = Vec::<ShippedFix>::new();
        for commit in self.repo.commits_saying(tip, "Verdict:")? {
            let about = self.repo.describe(&commit)?;
            let is_first = about
                .trailer("Bug")
                .is_some_and(|bug| found.iter().all(|later| later.about.trailer("Bug") != Some(bug)));
            if is_first && about.trailer("Verdict").is_some() {
                found.push(ShippedFix { commit, about });
            }
        }
        Ok(found)
    }

    pub fn audit(&self, branch: &str, rerun: bool, options: &BugOptions) -> Result<Audit> {
        let unknown = || {
            Error::new(
                Code::UnknownRevision,
                format!("`{branch}` names no branch or commit here. In CI, fetch it first."),
            )
        };
        let tip = self.repo.commit(branch)?.or(self.repo.commit(&format!("origin/{branch}"))?).ok_or_else(unknown)?;
        if self.repo.is_shallow()? {
            return Err(Error::new(
                Code::ShallowClone,
                "This clone is shallow, so fixes could be missed. Run `git fetch --unshallow`.",
            ));
        }
        let tree = Tree::open(&self.repo, &tip)?;
        let settings = self.bug_config(options)?.bug;
        let audit = |shipped: ShippedFix| {
            let parent = shipped.about.parent.as_ref().unwrap_or(&shipped.commit);
            let executor = rerun.then(|| {
                self.notice(format!("Running the tests of {:.10}.", shipped.commit));
                // As the project was set up then, but with the time that the user allows now.
                let then = Config::load(self.repo.file_at(parent, config::PROJECT_FILE)?.as_deref())?.bug;
                let test = then.test.clone().or(settings.test.clone());
                // A commit that the user's own branch does not have is somebody else's code.
                let own =
                    self.repo.commit("HEAD")?.map(|head| self.repo.merge_base(parent, &head)).transpose()?.flatten();
                self.executor(
                    parent,
                    own.as_deref(),
                    &BugSettings { test, test_timeout: settings.test_timeout, ..then },
                    options.no_sandbox,
                )
            });
            shipped.audit(&tree, executor.transpose()?.as_ref())
        };
        Ok(Audit {
            branch: branch.to_owned(),
            rerun,
            fixes: self.shipped_on(&tip)?.into_iter().map(audit).collect::<Result<_>>()?,
        })
    }
}
