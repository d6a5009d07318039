//! A bug in hand, under its lock. Every step here can be repeated after a crash.

use super::Options;
use super::brought::PATCH;
use crate::agent::models::Models;
use crate::app::App;
use crate::app::runs::Conclusion;
use crate::bug::candidate::Frozen;
use crate::bug::home::{self, Homes, Kind};
use crate::bug::report::Report;
use crate::bug::{Attempt, Bug, Outcome, Phase, Store, Triad, ship};
use crate::config::{BugSettings, Config};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::journal::Vault;
use crate::lock::Lock;
use crate::repo::{Edits, Revisions, Tree};
use crate::testrun::Lab;

pub(super) struct Case<'a> {
    pub app: &'a App<'a>,
    pub bug: Bug,
    pub options: Options<'a>,
    pub config: Config,
    pub store: Store,
    pub vault: Vault,
    /// Set if the working tree has the bug's home: the triad there, if it can be read.
    pub written: Option<Option<Triad>>,
    pub _lock: Lock,
}

impl<'a> Case<'a> {
    pub fn new(app: &'a App<'a>, mut bug: Bug, _lock: Lock, options: &Options<'a>) -> Result<Self> {
        let named = options.model.as_ref().map(|choice| choice.spec.clone());
        bug.model = named.filter(|spec| spec != super::NO_MODEL).or(bug.model);
        let (store, vault) = (Store::of(&app.repo.common_dir), Vault::of(&app.repo.common_dir));
        Ok(Self {
            app,
            bug,
            config: app.bug_config(options)?,
            options: options.clone(),
            store,
            vault,
            written: None,
            _lock,
        })
    }

    pub fn save(&self) -> Result<()> {
        if let Some(head) = self.bug.base.clone() {
            self.app.repo.pin(&format!("bug-{}", self.bug.slug), &Revisions { base: None, head })?;
        }
        self.store.save(&self.bug)
    }

    pub fn tell(&self, event: Event) {
        (self.app.sink)(&event);
    }

    /// A yes holds for the words that it was given to.
    pub fn require_same_words(self) -> Result<Self> {
        match &self.written {
            Some(triad) if triad.as_ref() != Some(&self.bug.triad) && self.bug.is_filed && self.bug.is_open() => {
                let (path, id) = (&self.bug.home.path, &self.bug.id);
                let message = format!(
                    "The statements in {path} are not the ones that were recorded. Restore them, or take them up with: bugjury bug reword {id}"
                );
                Err(Error::new(Code::BugAssessmentDrift, message))
            }
            _ => Ok(self),
        }
    }

    pub fn models(&self) -> Result<Option<(Models, String)>> {
        self.options.models(self.bug.model.as_ref(), |choice| self.app.backends.choose(choice, &self.config.models))
    }

    /// As `models`, but nobody is asked for a download.
    pub fn models_at_hand(&self) -> Result<Option<(Models, String)>> {
        self.options.models(self.bug.model.as_ref(), |choice| self.app.backends.at_hand(choice, &self.config.models))
    }

    /// For work that can do without one.
    pub fn has_model(&self) -> Result<bool> {
        match self.models_at_hand() {
            Err(error) if error.code == Code::NoModel => Ok(false),
            chosen => chosen.map(|models| models.is_some()),
        }
    }

    pub fn base(&self) -> Result<Tree> {
        Tree::open(&self.app.repo, &self.bug.base.clone().map_or_else(|| self.app.repo.head(), Ok)?)
    }

    /// Once the bug has tests, they are run as they were then, so that no edit to the settings can leave one out.
    pub fn test_settings(&self) -> BugSettings {
        let pinned = self.bug.settings.as_ref().filter(|_| self.bug.suite.is_some());
        pinned.map_or_else(|| self.config.bug.clone(), |pinned| self.config.bug.keeping(pinned))
    }

    /// Tells the user if their settings are no longer the ones that count.
    pub fn mention_pinned(&self, pinned: &BugSettings) {
        let used = self.config.bug.keeping(pinned);
        if used.keeping(&self.config.bug) != used {
            self.app.notice(format!(
                "How tests are run has changed, and this bug keeps the settings that it began with. To take up the new \
                 ones, type: bugjury bug run --task {} --again",
                self.bug.id
            ));
        }
    }

    pub fn lab(&self) -> Result<Lab> {
        self.app.bug_lab(&self.base()?.commit, &self.test_settings(), self.options.no_sandbox)
    }

    pub fn frozen(&self) -> Result<Frozen> {
        self.bug.suite.as_ref().map_or(Ok(Frozen::default()), |suite| Frozen::of(suite, &self.vault))
    }

    pub fn report(&self) -> Result<Conclusion> {
        Ok(Conclusion::Bug(Report::of(&self.bug, &self.vault)?.into()))
    }

    /// Goes on until a person or a host agent is needed, or there is nothing left to do.
    pub async fn advance(&mut self) -> Result<Conclusion> {
        loop {
            if self.bug.is_running {
                if let Some(waiting) = self.sit().await? {
                    return Ok(Conclusion::Waiting(waiting));
                }
            } else if !self.bug.is_filed && self.needs_assessing()? && self.bug.run.is_none() {
                self.start(Phase::Assess).await?;
            } else if !self.bug.is_filed {
                self.file()?;
            } else if self.bug.outcome == Outcome::Fixed && self.bug.commit.is_none() {
                self.ship()?;
            } else if let Some(phase) = self.next_phase()? {
                self.start(phase).await?;
            } else {
                return self.report();
            }
            self.save()?;
        }
    }

    fn needs_assessing(&self) -> Result<bool> {
        let is_new = self.bug.home.kind == Kind::SpeckitBug
            && !self.app.repo.root.join(&self.bug.home.path).join("assessment.md").exists();
        Ok(is_new && self.bug.assessment.is_none() && (self.bug.run.is_some() || self.has_model()?))
    }

    fn file(&mut self) -> Result<()> {
        let (repo, _turn) = (&self.app.repo, self.store.lock_homes()?);
        let (homes, mut assessed) = (Homes::read(repo)?, Ok(Edits::new()));
        if self.bug.assessment.is_some() || self.needs_assessing()? {
            let written = self.bug.assessment.as_ref().map_or(Ok(Edits::new()), |work| self.vault.edits(work))?;
            assessed = home::check_assessment(&self.bug, written);
        }
        if let Err(error) = assessed.and_then(|assessed| homes.file(repo, &self.bug, assessed)) {
            let is_refusal = matches!(error.code, Code::BugAssessmentDrift | Code::BugAssessmentUnreadable);
            if is_refusal && homes.filed().iter().all(|filed| filed.slug != self.bug.slug) {
                self.store.forget(&self.bug.slug)?;
            }
            return Err(error);
        }
        (self.bug.is_filed, self.bug.assessment) = (true, None);
        self.tell(Event::BugRecorded { bug: self.bug.id.clone(), path: self.bug.home.path.clone() });
        // The shipped commit must follow the one that has the triad.
        if self.bug.suite.is_some() { self.move_to_head() } else { Ok(()) }
    }

    /// Makes HEAD the untouched code, and carries the tests over.
    pub fn move_to_head(&mut self) -> Result<()> {
        let (old, new) = (self.base()?, Tree::open(&self.app.repo, &self.app.repo.head()?)?);
        if let Some(suite) = &mut self.bug.suite {
            let tests = self.vault.edits(&suite.work)?;
            let moved = ship::rebase(&tests, &old, &new)?;
            if moved != tests {
                suite.work = self.vault.put_edits(moved)?;
            }
        }
        self.bug.base = Some(new.commit);
        Ok(())
    }

    fn next_phase(&mut self) -> Result<Option<Phase>> {
        if self.bug.outcome != Outcome::Recorded || self.options.no_run {
            return Ok(None);
        }
        let Some(suite) = &self.bug.suite else {
            self.models()?.ok_or_else(|| {
                Error::new(Code::NoModel, "With no model, nobody writes the test. Name one with --test.")
            })?;
            (self.bug.base, self.bug.left_out) = (Some(self.app.repo.head()?), self.app.left_out(&Edits::new())?);
            return Ok(Some(Phase::Reproduce));
        };
        let is_rebased = self.bug.attempt().is_some_and(|attempt| attempt.awaits_judging() && attempt.is_rebased);
        if suite.variants.is_none() && !is_rebased && self.has_model()? {
            return Ok(Some(Phase::Reproduce));
        }
        self.take_patch()?;
        Ok((self.bug.attempt().is_some_and(Attempt::awaits_judging) || self.models()?.is_some()).then_some(Phase::Fix))
    }

    /// A patch that was brought, or the edits that Spec Kit's own fix step left, becomes the attempt.
    fn take_patch(&mut self) -> Result<()> {
        let (repo, frozen) = (&self.app.repo, self.frozen()?);
        let was_fixed =
            self.bug.home.kind == Kind::SpeckitBug && repo.root.join(&self.bug.home.path).join("fix.md").is_file();
        let (source, patch) = match self.bug.patch.take() {
            Some(patch) => {
                (patch.source, self.vault.edits(&patch.work)?.remove(PATCH).flatten().unwrap_or_default().bytes)
            }
            None if was_fixed && !self.bug.attempt().is_some_and(Attempt::awaits_judging) => {
                let is_theirs =
                    |path: &str| !path.starts_with('.') && !home::is_ours(path) && !frozen.edits.contains_key(path);
                ("the working tree".to_owned(), repo.patch_of(&repo.freeze_working_tree()?.commit, is_theirs)?)
            }
            None => return Ok(()),
        };
        if !patch.is_empty() {
            // A patch that is refused must not wait to be refused again.
            let fix = frozen.admit(&self.lab()?, &patch).or_else(|refusal| self.save().and(Err(refusal)))?;
            self.bug.attempts.push(Attempt::of(source, self.vault.put_edits(fix)?));
        }
        Ok(())
    }

    fn ship(&mut self) -> Result<()> {
        let unearned = || {
            Error::new(
                Code::BugState,
                format!("The record of {} has no evidence for a verdict. Start over with --again.", self.bug.id),
            )
        };
        let verdict = self.bug.verdict().ok_or_else(unearned)?;
        let commit = ship::ship(&self.base()?, &self.bug, verdict, &self.vault).map_err(Error::midway)?;
        self.tell(Event::BugShipped {
            branch: self.bug.branch(),
            commit: commit.clone(),
            verdict: verdict.to_string(),
        });
        self.bug.commit = Some(commit);
        Ok(())
    }
}
