//! Recording a new bug, and finding one that is known.

use super::BugOptions;
use super::locked::LockedBug;
use super::user_input::UserInput;
use crate::app::App;
use crate::app::runs::{CommandResult, stored_report};
use crate::bug::home::{self, FiledBug, Homes};
use crate::bug::{Bug, BugOrigin, BugOutcome, BugStore, Home, HomeKind, Triad, check_slug};
use crate::error::{Code, Error, Result};
use crate::finding::place;
use crate::git::{Edits, FileContents, Tree};
use crate::github::GitHub;
use crate::journal::{AuthoredFiles, Vault};
use crate::model::Backends;
use crate::paths::file_name;
use crate::store::{Backlog, hunt_reference};
use crate::{secret, text};

const MAX_BACKGROUND_BYTES: usize = 40_000;

pub struct NewBug {
    pub triad: Triad,
    pub slug: Option<String>,
    pub is_plain: bool,
    pub issue: Option<u64>,
    /// A finding's id, or a backlog item's.
    pub from: Option<String>,
    pub brought: UserInput,
}

impl App<'_> {
    /// The same words a second time continue the same bug.
    pub async fn record_bug(&self, new: NewBug, options: &BugOptions<'_>) -> Result<CommandResult> {
        new.slug.as_deref().map_or(Ok(()), check_slug)?;
        self.repo.head()?;
        self.repo.require_no_merge()?;
        let config = self.bug_config(options)?;
        config.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        let (kind, reason) = if new.is_plain {
            (HomeKind::Plain, "--home plain was given.".into())
        } else {
            home::detect(&self.repo.root)?
        };
        if let (slug, true) = self.slug_for(&new)? {
            return self.run_bug(&slug, &new.brought, false, options).await;
        }
        let is_whole = !new.brought.tests.is_empty() && new.brought.candidate.is_some();
        let can_do_without = options.no_run || is_whole;
        let choose = if can_do_without { Backends::choose_without_download } else { Backends::choose };
        match options.models(None, |choice| choose(&self.backends, choice, &config.models)) {
            Err(error) if error.code == Code::NoModel && can_do_without => {}
            Ok(None) if new.brought.tests.is_empty() && !options.no_run => {
                return Err(Error::new(
                    Code::NoModel,
                    "With no model, nobody writes the test. Name one with --test, or pass --no-run.",
                ));
            }
            chosen => drop(chosen?),
        }
        let origin = self.origin(new.issue, new.from.as_deref()).await?;
        let admitted = self.admit(&new.triad, &new.brought, None, &config.bug, options).await?;

        let store = BugStore::of(&self.repo.common_dir);
        let turn = store.lock_homes()?;
        let (slug, is_known) = self.slug_for(&new)?;
        let lock = store.lock(&slug)?;
        if is_known {
            drop((turn, lock));
            return self.run_bug(&slug, &new.brought, false, options).await;
        }
        let taken: Vec<_> = store.all()?.into_iter().map(|bug| bug.id).collect();
        let (id, path) = Homes::read(&self.repo)?.place(kind, &slug, &taken);
        let mut bug = Bug { origin, ..Bug::new(id, slug, Home { kind, path, reason }, new.triad) };
        admitted.give_to(&mut bug, &Vault::of(&self.repo.common_dir))?;
        let mut case = LockedBug::new(self, bug, lock, options)?;
        case.save()?;
        drop(turn);
        case.advance().await
    }

    /// The slug, and whether a bug with these words has it already.
    fn slug_for(&self, new: &NewBug) -> Result<(String, bool)> {
        let recorded = BugStore::of(&self.repo.common_dir).all()?.into_iter().map(|bug| (bug.slug, Some(bug.triad)));
        let known: Vec<_> = recorded
            .chain(Homes::read(&self.repo)?.filed().into_iter().map(|filed| (filed.slug, filed.triad)))
            .collect();
        let stem = new.slug.clone().unwrap_or_else(|| new.triad.slug());
        for slug in [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}"))) {
            match known.iter().find(|(its, _)| *its == slug) {
                Some((_, triad)) if triad.as_ref() == Some(&new.triad) => return Ok((slug, true)),
                None if new.slug.is_some() || self.repo.commit(&format!("refs/heads/bugjury/{slug}"))?.is_none() => {
                    return Ok((slug, false));
                }
                Some(_) if new.slug.is_some() => break,
                _ => {}
            }
        }
        Err(Error::new(
            Code::BugSlug,
            format!("Another bug has the slug {stem}. Choose another, or change that bug with `bugjury bug reword`."),
        ))
    }

    async fn origin(&self, issue: Option<u64>, from: Option<&str>) -> Result<BugOrigin> {
        let (item, finding) = from.map(|id| self.finding(id)).transpose()?.unzip();
        let posted = match issue {
            Some(number) => Some(GitHub::of(&self.repo)?.issue(number).await?),
            None => None,
        };
        let background = [finding, posted].into_iter().flatten().reduce(|one, other| format!("{one}\n\n{other}"));
        let item = item.flatten();
        let vault = Vault::of(&self.repo.common_dir);
        let proof = from.map(|id| self.proof_of(id, item.as_deref())).transpose()?.flatten();
        Ok(BugOrigin {
            issue,
            item,
            proof: proof.map(|work| vault.put(&work)).transpose()?,
            background: background.map(|text| text::clip(&secret::mask(&text), MAX_BACKGROUND_BYTES).into_owned()),
        })
    }

    /// The newest test that a hunt has shown to be red for this finding, or for the one that this item holds.
    fn proof_of(&self, id: &str, item: Option<&str>) -> Result<Option<AuthoredFiles>> {
        let items = Backlog { root: self.repo.root.clone() }.read()?.items;
        let reference =
            items.iter().find(|its| Some(&*its.id) == item).and_then(|its| its.provenance.reference.clone());
        let journal = self.journal()?;
        for row in journal.runs()? {
            let mut bugs = stored_report(journal.record(&row.id))?
                .into_iter()
                .flat_map(|report| [report.bugs, report.pre_existing].concat());
            let bug = bugs.find(|bug| bug.id == id || Some(hunt_reference(&bug.id)) == reference);
            if let Some(work) = bug.and_then(|bug| bug.proof?.work()) {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }

    /// The backlog item that holds it, if one does, and its text.
    pub fn finding(&self, id: &str) -> Result<(Option<String>, String)> {
        let contents = Backlog { root: self.repo.root.clone() }.read()?;
        let reference = hunt_reference(id);
        let filed = contents.items.iter().position(|item| {
            item.provenance.reference.as_ref() == Some(&reference) || item.aliases.contains(&reference)
        });
        let unknown = match filed.map_or_else(|| contents.find(id), Ok) {
            Ok(at) => {
                let item = &contents.items[at];
                let at = item.file.as_ref().map(|file| format!(" ({})", place(file, item.line))).unwrap_or_default();
                return Ok((Some(item.id.clone()), format!("{}{at}\n\n{}", item.title, item.body()?)));
            }
            Err(error) => error,
        };
        let journal = self.journal()?;
        for row in journal.runs()? {
            let bugs = stored_report(journal.record(&row.id))?
                .map(|report| [report.bugs, report.pre_existing].concat())
                .unwrap_or_default();
            if let Some(bug) = bugs.iter().find(|bug| bug.id == id) {
                return Ok((
                    None,
                    format!(
                        "{} ({})\n\n{}\n\n{}",
                        bug.title,
                        place(&bug.file, bug.line),
                        bug.description,
                        bug.evidence
                    ),
                ));
            }
        }
        Err(unknown)
    }

    pub(super) fn case<'a>(&'a self, name: &str, options: &BugOptions<'a>) -> Result<LockedBug<'a>> {
        let (slug, filed) = self.resolve(name)?;
        let lock = BugStore::of(&self.repo.common_dir).lock(&slug)?;
        let written = filed.as_ref().map(|filed| filed.triad.clone());
        Ok(LockedBug { written, ..LockedBug::new(self, self.load(&slug, filed)?, lock, options)? })
    }

    /// The slug of the bug that a `UNIT/TASK`, a slug or a task names, and what its home says of it.
    pub(super) fn resolve(&self, name: &str) -> Result<(String, Option<FiledBug>)> {
        let store = BugStore::of(&self.repo.common_dir);
        let filed = Homes::read(&self.repo)?.filed();
        let mut known: Vec<_> = store.all()?.into_iter().map(|bug| (bug.id, bug.slug)).collect();
        known.extend(
            filed
                .iter()
                .filter(|filed| known.iter().all(|(_, slug)| *slug != filed.slug))
                .map(|it| (it.id.clone(), it.slug.clone()))
                .collect::<Vec<_>>(),
        );
        let found: Vec<_> = known
            .iter()
            .filter(|(id, slug)| id == name || slug == name || file_name(id).eq_ignore_ascii_case(name))
            .collect();
        let slug = match found[..] {
            [(_, slug)] => slug,
            [] => {
                return Err(Error::new(
                    Code::BugUnknown,
                    format!("This repository has no bug `{}`. See `bugjury status`.", text::clip(name, 100)),
                ));
            }
            [(one, _), (other, _), ..] => {
                return Err(Error::new(
                    Code::BugAmbiguous,
                    format!("`{name}` fits both {one} and {other}. Give the slug."),
                ));
            }
        };
        Ok((slug.clone(), filed.into_iter().find(|filed| filed.slug == *slug)))
    }

    /// A bug that only its home knows, as in a fresh clone, is adopted.
    pub(super) fn load(&self, slug: &str, filed: Option<FiledBug>) -> Result<Bug> {
        match (BugStore::of(&self.repo.common_dir).load(slug)?, filed) {
            (Some(bug), _) => Ok(bug),
            (None, Some(filed)) => self.adopt(filed),
            (None, None) => Err(Error::new(Code::BugUnknown, format!("The bug {slug} has just been withdrawn."))),
        }
    }

    fn adopt(&self, FiledBug { id, slug, kind, path, triad }: FiledBug) -> Result<Bug> {
        let triad = triad.ok_or_else(|| {
            let message = format!("{path} has no `Current:` and `Expected:` lines, or they hold a control character. Correct them; in an assessment, they go under Report.");
            Error::new(Code::BugAssessmentUnreadable, message)
        })?;
        let file = format!("{path}/assessment.md");
        let assessed = FileContents::read(&self.repo.root.join(&file))?.filter(|_| kind == HomeKind::SpeckitBug);
        let assessment = assessed
            .map(|text| Vault::of(&self.repo.common_dir).put_edits(Edits::from([(file, Some(text))])))
            .transpose()?;
        let committed = home::filed_in(&Tree::open(&self.repo, &self.repo.head()?)?)?;
        let is_filed = committed.iter().any(|it| it.slug == slug && it.triad.as_ref() == Some(&triad));
        let mut bug = Bug {
            assessment,
            is_filed,
            ..Bug::new(id, slug, Home { kind, path, reason: "The bug was found there.".into() }, triad)
        };
        if let Some(commit) = self.shipped_on("HEAD")?.into_iter().find(|it| it.about.trailer("Bug") == Some(&bug.slug))
        {
            bug.commit = Some(commit.commit);
            bug.is_landed = true;
            bug.outcome = BugOutcome::Fixed;
        }
        Ok(bug)
    }
}
