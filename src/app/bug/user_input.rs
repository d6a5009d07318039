//! Tests and fixes that a person brings. They are checked before anything is recorded.

use std::path::Path;
use std::sync::Arc;

use super::BugOptions;
use crate::app::App;
use crate::bug::frozen_tests::FrozenTests;
use crate::bug::report::BugReport;
use crate::bug::{
    Acceptance, Bug, BugOutcome, BugWorker, FixAttempt, Home, HomeKind, PendingPatch, Phase, Stage, StageSettings,
    Suite, Triad, home, user_tests,
};
use crate::config::BugSettings;
use crate::error::{Code, Error, Result};
use crate::git::{Edits, FileContents};
use crate::github::GitHub;
use crate::journal::Vault;
use crate::model::EditTools;
use crate::paths::{self, join_path};
use crate::reproduce::Reproduction;
use crate::run::{self, ProcedureWorkflow};
use crate::testrun::{TestExecutor, TestId};
use crate::{files, text};

/// A patch's name in the work that holds it.
pub(super) const PATCH: &str = "patch";

#[derive(Default)]
pub struct UserInput {
    /// `PATH::NAME`, one for each Expected statement.
    pub tests: Vec<String>,
    pub candidate: Option<UserPatch>,
}

pub enum UserPatch {
    Patch { name: String, bytes: Vec<u8> },
    Pull(u64),
}

/// What was brought, once it has passed.
#[derive(Default)]
pub(super) struct CheckedInput {
    tests: Option<(Edits, Vec<Reproduction>)>,
    /// Where it came from, the patch, and what it changes.
    fix: Option<(String, Vec<u8>, Edits)>,
    executor: Option<TestExecutor>,
    left_out: Vec<String>,
}

impl UserInput {
    pub(super) fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.candidate.is_none()
    }
}

impl CheckedInput {
    pub fn give_to(&self, bug: &mut Bug, vault: &Vault) -> Result<()> {
        if let (Some((edits, reproductions)), Some(executor)) = (&self.tests, &self.executor) {
            bug.start_over();
            bug.suite = Some(Suite::of(vault.put_edits(edits.clone())?, reproductions.clone()));
            bug.acceptance = Some(Acceptance::PersonTest);
            bug.base = Some(executor.base.commit.clone());
            bug.left_out = self.left_out.clone();
            bug.sandbox = Some(executor.sandbox.clone());
            bug.settings = Some(executor.settings.clone());
        }
        if let Some((source, patch, _)) = &self.fix {
            let work = vault.put_edits(Edits::from([(PATCH.to_owned(), Some(FileContents::of(patch.clone())))]))?;
            bug.patch = Some(PendingPatch { work, source: source.clone() });
        }
        Ok(())
    }
}

impl App<'_> {
    /// `earlier` is the untouched code and the tests that the bug has already, if it has any.
    pub(super) async fn admit(
        &self,
        triad: &Triad,
        brought: &UserInput,
        earlier: Option<(String, FrozenTests)>,
        settings: &BugSettings,
        options: &BugOptions<'_>,
    ) -> Result<CheckedInput> {
        if brought.is_empty() {
            return Ok(CheckedInput::default());
        }
        let tests = brought.tests.iter().map(|test| self.test_named(test)).collect::<Result<Vec<_>>>()?;
        let (base, mut frozen) = earlier
            .filter(|_| tests.is_empty())
            .map_or_else(|| self.repo.head().map(|head| (head, FrozenTests::default())), Ok)?;
        let executor = self.bug_lab(&base, settings, options.no_sandbox)?;
        if !tests.is_empty() {
            frozen = FrozenTests::new(user_tests::gather(&executor, triad, &tests)?, tests.clone());
        }
        let patch = match &brought.candidate {
            Some(UserPatch::Patch { name, bytes }) => Some((name.clone(), bytes.clone())),
            Some(UserPatch::Pull(number)) => {
                let pull = GitHub::of(&self.repo)?.pull(*number).await?;
                Some((format!("pr:{number} at {}", text::clip(&pull.head, 64)), pull.diff))
            }
            None => None,
        };
        let fix = patch
            .map(|(source, patch)| frozen.admit(&executor, &patch).map(|edits| (source, patch, edits)))
            .transpose()?;
        let mut admitted = CheckedInput { fix, ..CheckedInput::default() };
        if !tests.is_empty() {
            admitted.left_out = self.left_out(&frozen.edits)?;
            admitted
                .left_out
                .retain(|path| admitted.fix.as_ref().is_none_or(|(source, ..)| paths::file_name(path) != source));
            self.notice(format!("Running {} on the untouched code.", text::count(tests.len(), "test")));
            let reproductions = user_tests::demonstrate(&executor, triad, &tests, &frozen.edits)?;
            reproductions.iter().for_each(|it| (self.sink)(&it.event()));
            admitted.tests = Some((frozen.edits, reproductions));
        }
        Ok(CheckedInput { executor: Some(executor), ..admitted })
    }

    /// The files whose uncommitted changes are not all in `taken`.
    pub(super) fn left_out(&self, taken: &Edits) -> Result<Vec<String>> {
        let is_taken = |path: &String| {
            taken
                .get(path)
                .is_some_and(|file| FileContents::read(&self.repo.root.join(path)).is_ok_and(|now| now == *file))
        };
        Ok(self.repo.dirty_paths(false)?.into_iter().filter(|path| !is_taken(path) && !home::is_ours(path)).collect())
    }

    /// Its path is taken from the current folder or, if nothing is there, from the top of the repository.
    fn test_named(&self, written: &str) -> Result<TestId> {
        let unnamed = |why| Error::new(Code::BugTestNotFound, format!("{why}, as in tests/test_cart.py::test_total."));
        let TestId { file, name } = TestId::try_from(written.to_owned()).map_err(unnamed)?;
        let here = self.folder.join(&file);
        let inner = here.strip_prefix(&self.repo.root).ok().filter(|_| here.exists()).unwrap_or(Path::new(&file));
        Ok(TestId::new(if inner.is_absolute() { file.clone() } else { join_path("", &inner.to_string_lossy()) }, name))
    }

    /// The three checks that need no model, with nothing recorded.
    pub async fn check(&self, triad: Triad, brought: &UserInput, options: &BugOptions<'_>) -> Result<BugReport> {
        let config = self.bug_config(options)?;
        config.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        let admitted = self.admit(&triad, brought, None, &config.bug, options).await?;
        let scratch = files::scratch()?;
        let vault = Vault::of(scratch.path());
        let slug = triad.slug();
        let home = Home { kind: HomeKind::Plain, path: String::new(), reason: String::new() };
        let mut bug = Bug::new(home::own_task(&slug), slug, home, triad);
        admitted.give_to(&mut bug, &vault)?;
        let CheckedInput { fix: Some((source, _, edits)), tests: Some(_), executor: Some(executor), .. } = admitted
        else {
            return Err(Error::new(Code::Usage, "--check needs --test and --candidate."));
        };
        bug.attempts.push(FixAttempt::of(source, vault.put_edits(edits)?));
        let mut stage =
            ProcedureWorkflow::new(Stage { phase: Phase::Fix, bug: bug.clone(), pinned: StageSettings::default() });
        run::unrecorded(
            &mut stage,
            &BugWorker(Arc::new(EditTools { executor: Arc::new(executor), vault: vault.clone() })),
            self.sink,
        )?;
        let mut bug = stage.end.unwrap_or(bug);
        bug.outcome = match bug.checks() {
            checks if !checks.hold() => BugOutcome::Failed,
            checks if checks.has_enough_neighbours() => BugOutcome::Checked,
            _ => BugOutcome::Inconclusive,
        };
        Ok(BugReport { home: None, next: None, alternatives: Vec::new(), ..BugReport::of(&bug, &vault)? })
    }
}
