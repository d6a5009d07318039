//! Tests and fixes that a person brings. They are checked before anything is recorded.

use std::path::Path;
use std::sync::Arc;

use super::Options;
use crate::agent::Workshop;
use crate::app::App;
use crate::bug::candidate::Frozen;
use crate::bug::home::{Home, Kind};
use crate::bug::report::Report;
use crate::bug::{Acceptance, Attempt, Bug, Outcome, Patch, Phase, Pinned, Stage, Suite, Tasks, Triad, own};
use crate::config::BugSettings;
use crate::error::{Code, Error, Result};
use crate::github::GitHub;
use crate::journal::Vault;
use crate::repo::{Edits, File, joined};
use crate::reproduce::Reproduction;
use crate::run::{self, Scripted};
use crate::testrun::{Lab, TestId};
use crate::{places, text};

/// A patch's name in the work that holds it.
pub(super) const PATCH: &str = "patch";

#[derive(Default)]
pub struct Brought {
    /// `PATH::NAME`, one for each Expected statement.
    pub tests: Vec<String>,
    pub candidate: Option<Candidate>,
}

pub enum Candidate {
    Patch { name: String, bytes: Vec<u8> },
    Pull(u64),
}

/// What was brought, once it has passed.
#[derive(Default)]
pub(super) struct Admitted {
    tests: Option<(Edits, Vec<Reproduction>)>,
    /// Where it came from, the patch, and what it changes.
    fix: Option<(String, Vec<u8>, Edits)>,
    lab: Option<Lab>,
    left_out: Vec<String>,
}

impl Brought {
    pub(super) fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.candidate.is_none()
    }
}

impl Admitted {
    pub fn give_to(&self, bug: &mut Bug, vault: &Vault) -> Result<()> {
        if let (Some((edits, reproductions)), Some(lab)) = (&self.tests, &self.lab) {
            bug.start_over();
            bug.suite = Some(Suite::of(vault.put_edits(edits.clone())?, reproductions.clone()));
            (bug.acceptance, bug.base) = (Some(Acceptance::PersonTest), Some(lab.base.commit.clone()));
            (bug.left_out, bug.sandbox) = (self.left_out.clone(), Some(lab.sandbox.clone()));
            bug.settings = Some(lab.settings.clone());
        }
        if let Some((source, patch, _)) = &self.fix {
            let work = vault.put_edits(Edits::from([(PATCH.to_owned(), Some(File::of(patch.clone())))]))?;
            bug.patch = Some(Patch { work, source: source.clone() });
        }
        Ok(())
    }
}

impl App<'_> {
    /// `earlier` is the untouched code and the tests that the bug has already, if it has any.
    pub(super) async fn admit(
        &self,
        triad: &Triad,
        brought: &Brought,
        earlier: Option<(String, Frozen)>,
        settings: &BugSettings,
        options: &Options<'_>,
    ) -> Result<Admitted> {
        if brought.is_empty() {
            return Ok(Admitted::default());
        }
        let tests = brought.tests.iter().map(|test| self.test_named(test)).collect::<Result<Vec<_>>>()?;
        let (base, mut frozen) = earlier
            .filter(|_| tests.is_empty())
            .map_or_else(|| self.repo.head().map(|head| (head, Frozen::default())), Ok)?;
        let lab = self.bug_lab(&base, settings, options.no_sandbox)?;
        if !tests.is_empty() {
            frozen = Frozen::new(own::gather(&lab, triad, &tests)?, tests.clone());
        }
        let patch = match &brought.candidate {
            Some(Candidate::Patch { name, bytes }) => Some((name.clone(), bytes.clone())),
            Some(Candidate::Pull(number)) => {
                let pull = GitHub::of(&self.repo)?.pull(*number).await?;
                Some((format!("pr:{number} at {}", text::clip(&pull.head, 64)), pull.diff))
            }
            None => None,
        };
        let fix =
            patch.map(|(source, patch)| frozen.admit(&lab, &patch).map(|edits| (source, patch, edits))).transpose()?;
        let mut admitted = Admitted { fix, ..Admitted::default() };
        if !tests.is_empty() {
            admitted.left_out = self.left_out(&frozen.edits)?;
            admitted
                .left_out
                .retain(|path| admitted.fix.as_ref().is_none_or(|(source, ..)| crate::repo::name_of(path) != source));
            self.notice(format!("Running {} on the untouched code.", text::count(tests.len(), "test")));
            let reproductions = own::demonstrate(&lab, triad, &tests, &frozen.edits)?;
            reproductions.iter().for_each(|it| (self.sink)(&it.event()));
            admitted.tests = Some((frozen.edits, reproductions));
        }
        Ok(Admitted { lab: Some(lab), ..admitted })
    }

    /// The files whose uncommitted changes are not all in `taken`.
    pub(super) fn left_out(&self, taken: &Edits) -> Result<Vec<String>> {
        let is_taken = |path: &String| {
            taken.get(path).is_some_and(|file| File::read(&self.repo.root.join(path)).is_ok_and(|now| now == *file))
        };
        Ok(self
            .repo
            .dirty_paths(false)?
            .into_iter()
            .filter(|path| !is_taken(path) && !crate::bug::home::is_ours(path))
            .collect())
    }

    /// Its path is taken from the current folder or, if nothing is there, from the top of the repository.
    fn test_named(&self, written: &str) -> Result<TestId> {
        let unnamed = |why| Error::new(Code::BugTestNotFound, format!("{why}, as in tests/test_cart.py::test_total."));
        let TestId { file, name } = TestId::try_from(written.to_owned()).map_err(unnamed)?;
        let here = self.folder.join(&file);
        let inner = here.strip_prefix(&self.repo.root).ok().filter(|_| here.exists()).unwrap_or(Path::new(&file));
        Ok(TestId::new(if inner.is_absolute() { file.clone() } else { joined("", &inner.to_string_lossy()) }, name))
    }

    /// The three checks that need no model, with nothing recorded.
    pub async fn check(&self, triad: Triad, brought: &Brought, options: &Options<'_>) -> Result<Report> {
        let config = self.bug_config(options)?;
        config.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        let admitted = self.admit(&triad, brought, None, &config.bug, options).await?;
        let scratch = places::scratch()?;
        let (vault, slug) = (Vault::of(scratch.path()), triad.slug());
        let home = Home { kind: Kind::Plain, path: String::new(), reason: String::new() };
        let mut bug = Bug::new(crate::bug::home::own_task(&slug), slug, home, triad);
        admitted.give_to(&mut bug, &vault)?;
        let Admitted { fix: Some((source, _, edits)), tests: Some(_), lab: Some(lab), .. } = admitted else {
            return Err(Error::new(Code::Usage, "--check needs --test and --candidate."));
        };
        bug.attempts.push(Attempt::of(source, vault.put_edits(edits)?));
        let mut stage = Scripted::new(Stage { phase: Phase::Fix, bug: bug.clone(), pinned: Pinned::default() });
        run::unrecorded(
            &mut stage,
            &Tasks(Arc::new(Workshop { lab: Arc::new(lab), vault: vault.clone() })),
            self.sink,
        )?;
        let mut bug = stage.end.unwrap_or(bug);
        bug.outcome = match bug.checks() {
            checks if !checks.hold() => Outcome::Failed,
            checks if checks.has_enough_neighbours() => Outcome::Checked,
            _ => Outcome::Inconclusive,
        };
        Ok(Report { home: None, next: None, alternatives: Vec::new(), ..Report::of(&bug, &vault)? })
    }
}
