//! A bug in hand, under its lock. Every step here can be repeated after a crash.

use super::user_input::PATCH;
use super::{BugOptions, NO_MODEL};
use crate::app::App;
use crate::app::runs::CommandResult;
use crate::bug::frozen_tests::FrozenTests;
use crate::bug::home::{self, Homes};
use crate::bug::report::BugReport;
use crate::bug::{Bug, BugOutcome, BugStore, FixAttempt, HomeKind, Phase, Triad, ship};
use crate::config::{BugSettings, Config};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::git::{Edits, Revisions, Tree};
use crate::journal::Vault;
use crate::lock::Lock;
use crate::model::selection::Models;
use crate::testrun::TestExecutor;

pub(super) struct LockedBug<'a> {
    pub app: &'a App<'a>,
    pub bug: Bug,
    pub options: BugOptions<'a>,
    pub config: Config,
    pub store: BugStore,
    pub vault: Vault,
    /// Set if the working tree has the bug's home: the triad there, if it can be read.
    pub written: Option<Option<Triad>>,
    pub _lock: Lock,
}

impl<'a> LockedBug<'a> {
    pub fn new(app: &'a App<'a>, mut bug: Bug, _lock: Lock, options: &BugOptions<'a>) -> Result<Self> {
        let named = options.model.as_ref().map(|choice| choice.spec.clone());
        bug.model = named.filter(|spec| spec != NO_MODEL).or(bug.model);
        let store = BugStore::of(&app.repo.common_dir);
        let vault = Vault::of(&app.repo.common_dir);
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
                let path = &self.bug.home.path;
                let id = &self.bug.id;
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
    pub fn models_without_download(&self) -> Result<Option<(Models, String)>> {
        self.options.models(self.bug.model.as_ref(), |choice| {
            self.app.backends.choose_without_download(choice, &self.config.models)
        })
    }

    /// For work that can do without one.
    pub fn has_model(&self) -> Result<bool> {
        match self.models_without_download() {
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
        pinned.map_or_else(|| self.config.bug.clone(), |pinned| self.config.bug.with_pinned(pinned))
    }

    /// Tells the user if their settings are no longer the ones that count.
    pub fn mention_pinned(&self, pinned: &BugSettings) {
        let used = self.config.bug.with_pinned(pinned);
        if used.with_pinned(&self.config.bug) != used {
            self.app.notice(format!(
                "How tests are run has changed, and this bug keeps the settings that it began with. To take up the new \
                 ones, type: bugjury bug run --task {} --again",
                self.bug.id
            ));
        }
    }

    pub fn executor(&self) -> Result<TestExecutor> {
        self.app.bug_lab(&self.base()?.commit, &self.test_settings(), self.options.no_sandbox)
    }

    pub fn frozen(&self) -> Result<FrozenTests> {
        self.bug.suite.as_ref().map_or(Ok(FrozenTests::default()), |suite| FrozenTests::of(suite, &self.vault))
    }

    pub fn report(&self) -> Result<CommandResult> {
        Ok(CommandResult::Bug(BugReport::of(&self.bug, &self.vault)?.into()))
    }

    /// Goes on until a person or a host agent is needed, or there is nothing left to do.
    pub async fn advance(&mut self) -> Result<CommandResult> {
        loop {
            if self.bug.is_running {
                if let Some(waiting) = self.sit().await? {
                    return Ok(CommandResult::Waiting(waiting));
                }
            } else if !self.bug.is_filed && self.needs_assessing()? && self.bug.run.is_none() {
                self.start(Phase::Assess).await?;
            } else if !self.bug.is_filed {
                self.file()?;
            } else if self.bug.outcome == BugOutcome::Fixed && self.bug.commit.is_none() {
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
        let is_new = self.bug.home.kind == HomeKind::SpeckitBug
            && !self.app.repo.root.join(&self.bug.home.path).join("assessment.md").exists();
        Ok(is_new && self.bug.assessment.is_none() && (self.bug.run.is_some() || self.has_model()?))
    }

    fn file(&mut self) -> Result<()> {
        let repo = &self.app.repo;
        let _turn = self.store.lock_homes()?;
        let homes = Homes::read(repo)?;
        let mut assessed = Ok(Edits::new());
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
        self.bug.is_filed = true;
        self.bug.assessment = None;
        self.tell(Event::BugRecorded { bug: self.bug.id.clone(), path: self.bug.home.path.clone() });
        // The shipped commit must follow the one that has the triad.
        if self.bug.suite.is_some() { self.move_to_head() } else { Ok(()) }
    }

    /// Makes HEAD the untouched code, and carries the tests over.
    pub fn move_to_head(&mut self) -> Result<()> {
        let old = self.base()?;
        let new = Tree::open(&self.app.repo, &self.app.repo.head()?)?;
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
        if self.bug.outcome != BugOutcome::Recorded || self.options.no_run {
            return Ok(None);
        }
        let Some(suite) = &self.bug.suite else {
            self.models()?.ok_or_else(|| {
                Error::new(Code::NoModel, "With no model, nobody writes the test. Name one with --test.")
            })?;
            self.bug.base = Some(self.app.repo.head()?);
            self.bug.left_out = self.app.left_out(&Edits::new())?;
            return Ok(Some(Phase::Reproduce));
        };
        let is_rebased = self.bug.attempt().is_some_and(|attempt| attempt.awaits_judging() && attempt.is_rebased);
        if suite.variants.is_none() && !is_rebased && self.has_model()? {
            return Ok(Some(Phase::Reproduce));
        }
        self.take_patch()?;
        Ok((self.bug.attempt().is_some_and(FixAttempt::awaits_judging) || self.models()?.is_some())
            .then_some(Phase::Fix))
    }

    /// A patch that was brought, or the edits that Spec Kit's own fix step left, becomes the attempt.
    fn take_patch(&mut self) -> Result<()> {
        let repo = &self.app.repo;
        let frozen = self.frozen()?;
        let was_fixed =
            self.bug.home.kind == HomeKind::SpeckitBug && repo.root.join(&self.bug.home.path).join("fix.md").is_file();
        let (source, patch) = match self.bug.patch.take() {
            Some(patch) => {
                (patch.source, self.vault.edits(&patch.work)?.remove(PATCH).flatten().unwrap_or_default().bytes)
            }
            None if was_fixed && !self.bug.attempt().is_some_and(FixAttempt::awaits_judging) => {
                let is_theirs =
                    |path: &str| !path.starts_with('.') && !home::is_ours(path) && !frozen.edits.contains_key(path);
                ("the working tree".to_owned(), repo.patch_of(&repo.freeze_working_tree()?.commit, is_theirs)?)
            }
            None => return Ok(()),
        };
        if !patch.is_empty() {
            // A patch that is refused must not wait to be refused again.
            let fix = frozen.admit(&self.executor()?, &patch).or_else(|refusal| self.save().and(Err(refusal)))?;
            self.bug.attempts.push(FixAttempt::of(source, self.vault.put_edits(fix)?));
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
        let commit = ship::ship(&self.base()?, &self.bug, verdict, &self.vault).map_err(Error::after_changes)?;
        self.tell(Event::BugShipped {
            branch: self.bug.branch(),
            commit: commit.clone(),
            verdict: verdict.to_string(),
        });
        self.bug.commit = Some(commit);
        Ok(())
    }
}
