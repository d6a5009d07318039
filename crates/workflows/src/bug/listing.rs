//! Reads bugs for a listing or a page: those with a record, those that only their homes hold, and whether one was
//! stopped. It takes no lock, and writes nothing.

use bugjury_core::error::Result;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::RunState;
use serde::Serialize;

use super::audit::shipped_on;
use super::event::BugEvent;
use super::home::{FiledBug, Homes};
use super::record::{BugOrigin, Home};
use super::store::BugStore;
use super::transitions::Bug;
use super::triad::Triad;

/// Returns the recorded bugs, and then those that have no record here, as in a fresh clone.
pub fn all_bugs(context: &CommandContext) -> Result<Vec<Bug>> {
    let mut bugs = BugStore::of(&context.repo.common_dir).all()?;
    if context.repo.commit("HEAD")?.is_none() {
        return Ok(bugs);
    }
    let mut unrecorded = Homes::read(&context.repo)?.filed();
    unrecorded.retain(|filed| bugs.iter().all(|bug| bug.slug != filed.slug));
    let fixes = if unrecorded.is_empty() { Vec::new() } else { shipped_on(context, "HEAD")? };
    for FiledBug { id, slug, kind, path, triad } in unrecorded {
        let landed_as = fixes.iter().find(|fix| fix.info.trailer("Bug") == Some(&slug)).map(|fix| fix.commit.clone());
        // A bug whose statements cannot be read is listed under its slug. Opening it says what is wrong.
        let triad = triad.unwrap_or(Triad { current: slug.clone(), expected: Vec::new(), unchanged: Vec::new() });
        let bug = Bug::new(id, slug, Home { kind, path, reason: String::new() }, triad, BugOrigin::default());
        bugs.push(bug.after(BugEvent::Adopted { assessment: None, is_filed: true, landed_as })?);
    }
    Ok(bugs)
}

/// Returns the id of the bug's run if that has not finished, and neither a process nor a host agent is working on it.
pub fn stopped_run(context: &CommandContext, bug: &Bug) -> Result<Option<String>> {
    let is_held = || BugStore::of(&context.repo.common_dir).is_locked(&bug.slug);
    let Some(run) = bug.run.as_ref().filter(|_| bug.is_running && !is_held()) else { return Ok(None) };
    let is_stopped = context.journal()?.log(run).row().is_ok_and(|row| row.state != RunState::Waiting);
    Ok(is_stopped.then(|| run.clone()))
}

/// How a person has changed the statements in a bug's home.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HomeEdit {
    Reworded(Triad),
    Unreadable,
}

/// Returns how the statements in an open bug's home differ from the recorded ones, if they do.
pub fn home_edit(context: &CommandContext, bug: &Bug) -> Result<Option<HomeEdit>> {
    let filed = Homes::read(&context.repo)?.filed().into_iter().find(|filed| filed.slug == bug.slug);
    let edited = filed.filter(|filed| filed.triad.as_ref() != Some(&bug.triad) && bug.is_filed && bug.is_open());
    Ok(edited.map(|filed| filed.triad.map_or(HomeEdit::Unreadable, HomeEdit::Reworded)))
}
