//! Finds a bug by the name that a person gives, among the stored records and in the homes.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, FileContents, Tree};
use bugjury_core::paths::file_name;
use bugjury_core::text;
use bugjury_engine::context::CommandContext;

use super::attest::ShippedFix;
use super::audit::shipped_on;
use super::event::BugEvent;
use super::home::{self, FiledBug, Homes};
use super::record::{Authorship, BugOrigin, Home, HomeKind};
use super::store::BugStore;
use super::transitions::Bug;

/// Reads a bug by its `UNIT/TASK`, its slug, its task or its finding's id. It takes no lock.
pub fn find(context: &CommandContext, name: &str) -> Result<Bug> {
    let (slug, filed) = resolve(context, name)?;
    load(context, &slug, filed)
}

/// Resolves a name that `find` takes to the bug's slug, and to its entry in its home if it has one.
pub fn resolve(context: &CommandContext, name: &str) -> Result<(String, Option<FiledBug>)> {
    let store = BugStore::of(&context.repo.common_dir);
    let filed = Homes::read(&context.repo)?.filed();
    let recorded = store.all()?;
    let mut known: Vec<_> = recorded.iter().map(|bug| (bug.id.clone(), bug.slug.clone())).collect();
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
    let slug = match (&found[..], of_finding(&recorded, name)) {
        ([(_, slug)], _) => slug,
        ([], Some(bug)) => &bug.slug,
        ([], None) => {
            return Err(Error::new(
                Code::BugUnknown,
                format!("This repository has no bug `{}`. See `bugjury status`.", text::clip(name, 100)),
            ));
        }
        ([(one, _), (other, _), ..], _) => {
            return Err(Error::new(
                Code::BugAmbiguous,
                format!("`{name}` fits both {one} and {other}. Give the slug."),
            ));
        }
    };
    Ok((slug.clone(), filed.into_iter().find(|filed| filed.slug == *slug)))
}

/// Returns the bug that came from the finding or the backlog item `id`. If several did, it is the one that has not landed
/// and, among those, the one that goes by this id.
pub fn of_finding<'a>(bugs: &'a [Bug], id: &str) -> Option<&'a Bug> {
    let from_it = bugs.iter().filter(|bug| bug.origin.has_id(id));
    from_it.max_by_key(|bug| (!bug.is_landed, bug.authorship != Authorship::Person, &bug.run))
}

/// Loads a bug's record. If there is none, as in a fresh clone, a record is built from the bug's home.
pub fn load(context: &CommandContext, slug: &str, filed: Option<FiledBug>) -> Result<Bug> {
    match (BugStore::of(&context.repo.common_dir).load(slug)?, filed) {
        (Some(bug), _) => Ok(bug),
        (None, Some(filed)) => adopt(context, filed),
        (None, None) => Err(Error::new(Code::BugUnknown, format!("The bug {slug} has just been withdrawn."))),
    }
}

fn adopt(context: &CommandContext, FiledBug { id, slug, kind, path, triad }: FiledBug) -> Result<Bug> {
    let triad = triad.ok_or_else(|| {
            let message = format!("{path} has no `Current:` and `Expected:` lines, or they hold a control character. Correct them; in an assessment, they go under Report.");
            Error::new(Code::BugAssessmentUnreadable, message)
        })?;
    let file = format!("{path}/assessment.md");
    let assessed = FileContents::read(&context.repo.root.join(&file))?.filter(|_| kind == HomeKind::SpeckitBug);
    let assessment = assessed.map(|text| context.vault().put_edits(Edits::from([(file, Some(text))]))).transpose()?;
    let committed = home::filed_in(&Tree::open(&context.repo, &context.repo.head()?)?)?;
    let is_filed = committed.iter().any(|it| it.slug == slug && it.triad.as_ref() == Some(&triad));
    let fixes_this_bug = |fix: &ShippedFix| fix.info.trailer("Bug") == Some(&slug);
    let landed_as = shipped_on(context, "HEAD")?.into_iter().find(fixes_this_bug).map(|fix| fix.commit);
    let home = Home { kind, path, reason: "The bug was found there.".into() };
    Bug::new(id, slug, home, triad, BugOrigin::default()).after(BugEvent::Adopted { assessment, is_filed, landed_as })
}
