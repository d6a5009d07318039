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
    /// Whether `--home plain` was given.
    pub is_plain: bool,
    pub input: UserInput,
}

/// Records a new bug and advances it. If a bug with the same statements exists, that one is continued instead. `origin`
/// is called only if the bug is new.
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
    let home = choose_home(context, new.is_plain)?;
    if let (slug, true) = slug_for(context, new.slug.as_deref(), &new.triad)? {
        return decide(context, &slug, BugDecision::Run { input: new.input, again: false }, options).await;
    }
    let has_tests_and_fix = !new.input.tests.is_empty() && new.input.candidate.is_some();
    let is_model_optional = options.no_run || has_tests_and_fix;
    let choose = if is_model_optional { Backends::choose_without_download } else { Backends::choose };
    match options.models(None, |choice| choose(&context.backends, choice, &config.models)) {
        Err(error) if error.code == Code::NoModel && is_model_optional => {}
        Ok(None) if new.input.tests.is_empty() && !options.no_run => {
            return Err(Error::new(
                Code::NoModel,
                "With no model, nobody writes the test. Name one with --test, or pass --no-run.",
            ));
        }
        chosen => {
            chosen?;
        }
    }
    let origin = origin().await?;
    let input = check_input(context, &new.triad, &new.input, None, &config.bug, options).await?;

    let store = BugStore::of(&context.repo.common_dir);
    let homes_lock = store.lock_homes()?;
    let (slug, is_known) = slug_for(context, new.slug.as_deref(), &new.triad)?;
    let lock = store.lock(&slug)?;
    if is_known {
        drop((homes_lock, lock));
        return decide(context, &slug, BugDecision::Run { input: new.input, again: false }, options).await;
    }
    let bug = with_free_id(context, slug, home, new.triad, origin)?;
    let mut locked = LockedBug::new(context, input.add_to(bug, &context.vault())?, lock, options)?;
    locked.save()?;
    drop(homes_lock);
    advance(&mut locked).await
}

/// Returns the kind of home for a new bug, and the reason for it.
pub fn choose_home(context: &CommandContext, is_plain: bool) -> Result<(HomeKind, String)> {
    if is_plain { Ok((HomeKind::Plain, "--home plain was given.".into())) } else { home::detect(&context.repo.root) }
}

/// Makes a bug with the next id of its home. The caller must hold the lock of the homes until it has saved the bug.
pub fn with_free_id(
    context: &CommandContext,
    slug: String,
    (kind, reason): (HomeKind, String),
    triad: Triad,
    origin: BugOrigin,
) -> Result<Bug> {
    let taken: Vec<_> = BugStore::of(&context.repo.common_dir).all()?.into_iter().map(|bug| bug.id.clone()).collect();
    let (id, path) = Homes::read(&context.repo)?.allocate_id(kind, &slug, &taken);
    Ok(Bug::new(id, slug, Home { kind, path, reason }, triad, origin))
}

/// Chooses the bug's slug. The flag is true if a bug with the same statements already has that slug.
pub fn slug_for(context: &CommandContext, given: Option<&str>, triad: &Triad) -> Result<(String, bool)> {
    let recorded = BugStore::of(&context.repo.common_dir)
        .all()?
        .into_iter()
        .map(|bug| (bug.slug.clone(), Some(bug.triad.clone())));
    let known: Vec<_> = recorded
        .chain(Homes::read(&context.repo)?.filed().into_iter().map(|filed| (filed.slug, filed.triad)))
        .collect();
    let stem = given.map_or_else(|| triad.slug(), str::to_owned);
    for slug in [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}"))) {
        match known.iter().find(|(known_slug, _)| *known_slug == slug) {
            Some((_, known)) if known.as_ref() == Some(triad) => return Ok((slug, true)),
            None if given.is_some() || context.repo.commit(&format!("refs/heads/bugjury/{slug}"))?.is_none() => {
                return Ok((slug, false));
            }
            Some(_) if given.is_some() => break,
            _ => {}
        }
    }
    Err(Error::new(
        Code::BugSlug,
        format!("Another bug has the slug {stem}. Choose another, or change that bug with `bugjury bug reword`."),
    ))
}
