//! Records a new bug.

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::Backends;
use bugjury_engine::run::RunEnd;

use super::advance::advance;
use super::decisions::{BugDecision, decide};
use super::home::{self, Homes};
use super::locked::LockedBug;
use super::options::BugOptions;
use super::record::{BugOrigin, Home, HomeKind};
use super::report::BugReport;
use super::store::BugStore;
use super::transitions::Bug;
use super::triad::{Triad, check_slug};
use super::user_input::{UserInput, check_input};

pub struct NewBug {
    pub triad: Triad,
    pub slug: Option<String>,
    pub is_plain: bool,
    pub input: UserInput,
}

/// The same words a second time continue the same bug. `origin` is asked for only if the bug is new.
pub async fn record_new(
    context: &CommandContext<'_>,
    new: NewBug,
    origin: impl AsyncFnOnce() -> Result<BugOrigin>,
    options: &BugOptions<'_>,
) -> Result<RunEnd<BugReport>> {
    new.slug.as_deref().map_or(Ok(()), check_slug)?;
    context.repo.head()?;
    context.repo.require_no_merge()?;
    let config = options.config(&context.repo)?;
    config.warnings.iter().for_each(|warning| context.notice(warning.clone()));
    let (kind, reason) = if new.is_plain {
        (HomeKind::Plain, "--home plain was given.".into())
    } else {
        home::detect(&context.repo.root)?
    };
    if let (slug, true) = slug_for(context, &new)? {
        return decide(context, &slug, BugDecision::Run { input: new.input, again: false }, options).await;
    }
    let is_whole = !new.input.tests.is_empty() && new.input.candidate.is_some();
    let can_do_without = options.no_run || is_whole;
    let choose = if can_do_without { Backends::choose_without_download } else { Backends::choose };
    match options.models(None, |choice| choose(&context.backends, choice, &config.models)) {
        Err(error) if error.code == Code::NoModel && can_do_without => {}
        Ok(None) if new.input.tests.is_empty() && !options.no_run => {
            return Err(Error::new(
                Code::NoModel,
                "With no model, nobody writes the test. Name one with --test, or pass --no-run.",
            ));
        }
        chosen => drop(chosen?),
    }
    let origin = origin().await?;
    let input = check_input(context, &new.triad, &new.input, None, &config.bug, options).await?;

    let store = BugStore::of(&context.repo.common_dir);
    let homes_lock = store.lock_homes()?;
    let (slug, is_known) = slug_for(context, &new)?;
    let lock = store.lock(&slug)?;
    if is_known {
        drop((homes_lock, lock));
        return decide(context, &slug, BugDecision::Run { input: new.input, again: false }, options).await;
    }
    let taken: Vec<_> = store.all()?.into_iter().map(|bug| bug.id.clone()).collect();
    let (id, path) = Homes::read(&context.repo)?.place(kind, &slug, &taken);
    let bug = Bug::new(id, slug, Home { kind, path, reason }, new.triad, origin);
    let mut locked = LockedBug::new(context, input.give_to(bug, &context.vault())?, lock, options)?;
    locked.save()?;
    drop(homes_lock);
    advance(&mut locked).await
}

/// The slug, and whether a bug with these words has it already.
fn slug_for(context: &CommandContext, new: &NewBug) -> Result<(String, bool)> {
    let recorded = BugStore::of(&context.repo.common_dir)
        .all()?
        .into_iter()
        .map(|bug| (bug.slug.clone(), Some(bug.triad.clone())));
    let known: Vec<_> = recorded
        .chain(Homes::read(&context.repo)?.filed().into_iter().map(|filed| (filed.slug, filed.triad)))
        .collect();
    let stem = new.slug.clone().unwrap_or_else(|| new.triad.slug());
    for slug in [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}"))) {
        match known.iter().find(|(its, _)| *its == slug) {
            Some((_, triad)) if triad.as_ref() == Some(&new.triad) => return Ok((slug, true)),
            None if new.slug.is_some() || context.repo.commit(&format!("refs/heads/bugjury/{slug}"))?.is_none() => {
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
