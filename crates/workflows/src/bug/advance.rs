//! Takes a bug as far as it can go without a person: file it, reproduce it, fix it, ship it.
//!
//! The bug is saved after each step, and each step can be repeated after a crash.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::git::Edits;
use bugjury_engine::run::RunEnd;

use super::event::BugEvent;
use super::home::{self, Homes};
use super::locked::LockedBug;
use super::record::{Authorship, BugOutcome, FixAttempt, HomeKind, Phase};
use super::report::BugReport;
use super::ship;
use super::stage_runs::{drive_stage, start_stage};
use super::user_input::{PATCH, uncommitted_files};

/// Advances the bug until it needs a person or a host agent, or there is nothing left to do.
pub async fn advance(locked: &mut LockedBug<'_>) -> Result<RunEnd<BugReport>> {
    loop {
        let bug = &locked.bug;
        let is_to_file = !bug.is_filed && !bug.is_draft();
        if bug.is_running {
            if let Some(waiting) = drive_stage(locked).await? {
                return Ok(RunEnd::Waiting(waiting));
            }
        } else if is_to_file && needs_assessing(locked)? && bug.run.is_none() {
            start_stage(locked, Phase::Assess).await?;
        } else if is_to_file {
            file_in_home(locked)?;
        } else if bug.outcome == BugOutcome::Fixed && bug.commit.is_none() {
            ship_fix(locked)?;
        } else if let Some(phase) = next_phase(locked)? {
            start_stage(locked, phase).await?;
        } else {
            return locked.report();
        }
        locked.save()?;
    }
}

/// Returns whether a model is to write the `assessment.md` that Spec Kit's bug extension expects. A drafted bug has
/// its tests by the time that it is filed, so its assessment holds only the triad.
fn needs_assessing(locked: &LockedBug) -> Result<bool> {
    let bug = &locked.bug;
    let assessment = locked.context.repo.root.join(&bug.home.path).join("assessment.md");
    let is_new = bug.home.kind == HomeKind::SpeckitBug && !assessment.exists() && bug.authorship == Authorship::Person;
    Ok(is_new && bug.assessment.is_none() && (bug.run.is_some() || locked.has_model()?))
}

/// Commits the triad to the bug's home. If the home cannot hold a new bug's exact words, its record is deleted.
pub fn file_in_home(locked: &mut LockedBug) -> Result<()> {
    let repo = &locked.context.repo;
    let _homes_lock = locked.store.lock_homes()?;
    let homes = Homes::read(repo)?;
    let bug = &locked.bug;
    let mut assessed = Ok(Edits::new());
    if bug.assessment.is_some() || needs_assessing(locked)? {
        let written = bug.assessment.as_ref().map_or(Ok(Edits::new()), |work| locked.vault.edits(work))?;
        assessed = home::check_assessment(bug, written);
    }
    let file = |assessed| {
        let branch = repo.symbolic("HEAD")?.map_or("the detached HEAD".into(), |branch| format!("the branch {branch}"));
        locked.context.notice(format!("Committing the statements of {} to {branch}, and nothing else.", bug.id));
        homes.file(repo, bug, assessed)
    };
    if let Err(error) = assessed.and_then(file) {
        let is_refusal = matches!(error.code, Code::BugAssessmentDrift | Code::BugAssessmentUnreadable);
        if is_refusal && homes.filed().iter().all(|filed| filed.slug != bug.slug) {
            locked.store.forget(&bug.slug)?;
        }
        return Err(error);
    }
    locked.context.emit(&Event::BugRecorded { bug: bug.id.clone(), path: bug.home.path.clone() });
    locked.apply(BugEvent::Filed)?;
    // The fix's commit must come after the commit that has the triad.
    if locked.bug.suite.is_some() { locked.move_to_head() } else { Ok(()) }
}

/// Chooses the stage to run next, if there is one, and gives the bug what that stage starts from.
fn next_phase(locked: &mut LockedBug) -> Result<Option<Phase>> {
    if locked.bug.outcome != BugOutcome::Recorded || locked.options.no_run {
        return Ok(None);
    }
    let Some(suite) = &locked.bug.suite else {
        let message = "With no model, nobody writes the test. Name one with --test.";
        locked.models()?.ok_or_else(|| Error::new(Code::NoModel, message))?;
        let base = locked.context.repo.head()?;
        let left_out = uncommitted_files(locked.context, &Edits::new())?;
        locked.apply(BugEvent::BaseChosen { base, left_out })?;
        return Ok(Some(Phase::Reproduce));
    };
    if suite.variants.is_none() && !locked.bug.awaits_judging_after_rebase() && locked.has_model()? {
        return Ok(Some(Phase::Reproduce));
    }
    take_patch(locked)?;
    Ok((locked.bug.has_fix_to_judge() || locked.models()?.is_some()).then_some(Phase::Fix))
}

/// Turns a person's patch, or the edits that Spec Kit's own fix step left in the working tree, into a fix attempt.
fn take_patch(locked: &mut LockedBug) -> Result<()> {
    let repo = &locked.context.repo;
    let frozen = locked.frozen()?;
    let bug = &locked.bug;
    let was_fixed = bug.home.kind == HomeKind::SpeckitBug && repo.root.join(&bug.home.path).join("fix.md").is_file();
    let (source, patch) = match &bug.patch {
        Some(patch) => {
            let file = locked.vault.edits(&patch.work)?.remove(PATCH).flatten();
            (patch.source.clone(), file.unwrap_or_default().bytes)
        }
        None if was_fixed && !bug.has_fix_to_judge() => {
            let is_part_of_fix =
                |path: &str| !path.starts_with('.') && !home::is_ours(path) && !frozen.edits.contains_key(path);
            ("the working tree".to_owned(), repo.patch_of(&repo.freeze_working_tree()?.commit, is_part_of_fix)?)
        }
        None => return Ok(()),
    };
    locked.apply(BugEvent::PatchTaken)?;
    if patch.is_empty() {
        return Ok(());
    }
    // If the patch is refused, the bug is saved without it. Otherwise every later run would refuse it again.
    let fix = frozen.fix_from_patch(&locked.executor()?, &patch).or_else(|refusal| locked.save().and(Err(refusal)))?;
    locked.apply(BugEvent::FixProposed(FixAttempt::of(source, locked.vault.put_edits(fix)?)))
}

fn ship_fix(locked: &mut LockedBug) -> Result<()> {
    let bug = &locked.bug;
    let verdict = bug.verdict().ok_or_else(|| {
        let message = format!("The record of {} has no evidence for a verdict. Start over with --again.", bug.id);
        Error::new(Code::BugState, message)
    })?;
    let commit = ship::ship(&locked.base()?, bug, verdict, &locked.vault).map_err(Error::after_changes)?;
    locked.context.emit(&Event::BugShipped {
        branch: bug.branch(),
        commit: commit.clone(),
        verdict: verdict.to_string(),
    });
    locked.apply(BugEvent::Shipped { commit })
}
