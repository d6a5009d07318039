//! `LockedBug`: a bug whose lock this process holds, with the settings and stores that a command needs to work on it.

use bugjury_core::config::{BugSettings, Config};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Revisions, Tree};
use bugjury_core::lock::Lock;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Vault;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{self, RunEnd};
use bugjury_testrun::TestExecutor;

use super::event::BugEvent;
use super::frozen_tests::FrozenTests;
use super::lookup::{load, resolve};
use super::options::{BugOptions, NO_MODEL, executor_for};
use super::report::BugReport;
use super::ship;
use super::store::BugStore;
use super::transitions::Bug;
use super::triad::Triad;

pub struct LockedBug<'a> {
    pub context: &'a CommandContext<'a>,
    pub bug: Bug,
    pub options: BugOptions<'a>,
    pub config: Config,
    pub store: BugStore,
    pub vault: Vault,
    /// The triad as it is written in the bug's home. It is `None` if the bug is not in its home, and `Some(None)` if it
    /// is there but cannot be parsed.
    pub written: Option<Option<Triad>>,
    _lock: Lock,
}

impl<'a> LockedBug<'a> {
    pub fn open(context: &'a CommandContext<'a>, name: &str, options: &BugOptions<'a>) -> Result<Self> {
        let (slug, filed) = resolve(context, name)?;
        let lock = BugStore::of(&context.repo.common_dir).lock(&slug)?;
        let written = filed.as_ref().map(|filed| filed.triad.clone());
        Ok(Self { written, ..Self::new(context, load(context, &slug, filed)?, lock, options)? })
    }

    pub fn new(context: &'a CommandContext<'a>, bug: Bug, lock: Lock, options: &BugOptions<'a>) -> Result<Self> {
        let bug = match options.model.as_ref().filter(|choice| choice.spec != NO_MODEL) {
            Some(choice) => bug.after(BugEvent::ModelNamed(choice.spec.clone()))?,
            None => bug,
        };
        Ok(Self {
            context,
            bug,
            config: options.config(&context.repo)?,
            options: options.clone(),
            store: BugStore::of(&context.repo.common_dir),
            vault: context.vault(),
            written: None,
            _lock: lock,
        })
    }

    /// Changes the bug in memory. Nothing is stored until `save`.
    pub fn apply(&mut self, event: BugEvent) -> Result<()> {
        self.replace(self.bug.after(event)?)
    }

    /// Replaces the bug in memory with `next`. If that no longer waits for the run in progress, the run is abandoned.
    pub fn replace(&mut self, next: Bug) -> Result<()> {
        if let Some(run) = self.bug.run.as_deref().filter(|_| self.bug.is_running && !next.is_running) {
            run::abandon(self.context, run)?;
        }
        if next.outcome != self.bug.outcome {
            tracing::info!(bug = next.id, from = %self.bug.outcome, to = %next.outcome, "the bug's state changed");
        }
        self.bug = next;
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        if let Some(head) = self.bug.base.clone() {
            self.context.repo.pin(&format!("bug-{}", self.bug.slug), &Revisions { base: None, head })?;
        }
        self.store.save(&self.bug)
    }

    /// Fails if the statements in the bug's home differ from the recorded ones. A confirmation applies only to the
    /// statements that it was given for.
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

    /// Chooses the models, and returns them with the reason for the choice. Returns `None` for `--model none`.
    pub fn models(&self) -> Result<Option<(Models, String)>> {
        self.options.models(self.bug.model.as_ref(), |choice| self.context.backends.choose(choice, &self.config.models))
    }

    /// Like `models`, but never offers to download a local model.
    pub fn models_without_download(&self) -> Result<Option<(Models, String)>> {
        self.options.models(self.bug.model.as_ref(), |choice| {
            self.context.backends.choose_without_download(choice, &self.config.models)
        })
    }

    /// Returns whether a model is available without a download. Having none is not an error here.
    pub fn has_model(&self) -> Result<bool> {
        match self.models_without_download() {
            Err(error) if error.code == Code::NoModel => Ok(false),
            chosen => chosen.map(|models| models.is_some()),
        }
    }

    /// Opens the untouched code: the bug's base commit, or HEAD if it has none yet.
    pub fn base(&self) -> Result<Tree> {
        Tree::open(&self.context.repo, &self.bug.base.clone().map_or_else(|| self.context.repo.head(), Ok)?)
    }

    /// Returns the settings for running tests. Once the bug has tests, the settings pinned at that time are used, so
    /// that editing the settings cannot leave a test out.
    pub fn test_settings(&self) -> BugSettings {
        let pinned = self.bug.settings.as_ref().filter(|_| self.bug.suite.is_some());
        pinned.map_or_else(|| self.config.bug.clone(), |pinned| self.config.bug.with_pinned(pinned))
    }

    /// Tells the user if the project's settings differ from the pinned ones that this bug uses.
    pub fn mention_pinned(&self, pinned: &BugSettings) {
        let used = self.config.bug.with_pinned(pinned);
        if used.with_pinned(&self.config.bug) != used {
            self.context.notice(format!(
                "How tests are run has changed, and this bug keeps the settings that it began with. To take up the new \
                 ones, type: bugjury bug run --task {} --again",
                self.bug.id
            ));
        }
    }

    pub fn frozen(&self) -> Result<FrozenTests> {
        self.bug.suite.as_ref().map_or(Ok(FrozenTests::default()), |suite| FrozenTests::of(suite, &self.vault))
    }

    pub fn executor(&self) -> Result<TestExecutor> {
        executor_for(self.context, &self.base()?.commit, &self.test_settings(), self.options.no_sandbox)
    }

    pub fn report(&self) -> Result<RunEnd<BugReport>> {
        BugReport::in_project(&self.bug, self.context).map(RunEnd::Reported)
    }

    /// Makes HEAD the bug's base, and rebases the tests onto it.
    pub fn move_to_head(&mut self) -> Result<()> {
        let head = Tree::open(&self.context.repo, &self.context.repo.head()?)?;
        let mut tests = None;
        if let Some(suite) = &self.bug.suite {
            let old = self.vault.edits(&suite.work)?;
            let moved = ship::rebase(&old, &self.base()?, &head)?;
            if moved != old {
                tests = Some(self.vault.put_edits(moved)?);
            }
        }
        self.apply(BugEvent::BaseMoved { base: head.commit, tests })
    }
}
