//! Starts the run for one of a bug's stages, and drives it.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Revisions;
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::{config, secret, text};
use bugjury_engine::call::Outcome;
use bugjury_engine::journal::Journal;
use bugjury_engine::model::models::{Model, Models};
use bugjury_engine::run::{Reported, Run, RunEnd, RunLabel, WaitingRun};

use super::event::BugEvent;
use super::home;
use super::inputs::BugInputs;
use super::locked::LockedBug;
use super::record::{BugRecord, Phase};
use super::stage::Stage;
use super::stage_settings::StageSettings;
use crate::reproduce;

/// Records a run for the stage. The run is driven only after the bug, which holds its id, has been saved.
pub async fn start_stage(locked: &mut LockedBug<'_>, phase: Phase) -> Result<()> {
    let context = locked.context;
    let base = locked.base()?;
    let models = models_for_stage(locked).await?;
    let settings = locked.test_settings();
    let assess_command = config::read_if_present(&context.repo.root.join(home::ASSESS_COMMAND))?;
    let pinned = StageSettings {
        has_model: models.is_some(),
        held_out: locked.config.acceptance.held_out,
        reproduce_tries: settings.reproduce_tries,
        fix_tries: settings.fix_tries,
        layout: reproduce::layout(&base),
        command: settings.test.clone(),
        token: format!("v{:05x}", fastrand::u32(..1 << 20)),
        assess_command: assess_command
            .filter(|_| phase == Phase::Assess)
            .map(|bytes| secret::mask(&text::decode(&bytes))),
    };
    let label = RunLabel {
        id: Journal::new_run_id(),
        title: format!("{phase} {}", locked.bug.id),
        branch: context.repo.symbolic("HEAD")?,
    };
    let test_timeout = settings.test_timeout;
    locked.apply(BugEvent::RunStarted {
        run: label.id.clone(),
        sandbox: Sandbox::choose(locked.options.no_sandbox)?,
        settings,
        is_relayed: models.iter().flat_map(Models::all).any(Model::is_host),
    })?;
    let inputs = BugInputs {
        revisions: Revisions { base: Some(base.commit.clone()), head: base.commit },
        models,
        stage: Stage { phase, bug: locked.bug.clone(), pinned },
        no_sandbox: locked.options.no_sandbox,
        no_run: locked.options.no_run,
        test_timeout,
    };
    Run::create(context, label, inputs, locked.config.limits.clone()).map(drop)
}

/// Chooses the stage's models. Returns `None` if there is no model, or if the stage only judges a rebased fix.
async fn models_for_stage(locked: &LockedBug<'_>) -> Result<Option<Models>> {
    let chosen = locked.models_without_download().ok().flatten();
    let Some((mut models, reason)) = chosen.filter(|_| !locked.bug.awaits_judging_after_rebase()) else {
        return Ok(None);
    };
    locked.context.notice(format!("Using {}, since {reason}.", models.deep));
    models.keep_only_deep();
    locked.context.backends.inspect(&mut models, &locked.config).await?;
    locked.context.backends.connect(&models, &locked.config, &locked.config.limits).await?;
    Ok(Some(models))
}

/// Drives the bug's run. Returns `None` once that has finished, and the bug has its result.
pub async fn drive_stage(locked: &mut LockedBug<'_>) -> Result<Option<WaitingRun>> {
    let advice = format!("`bugjury bug run --task {} --again` starts this stage over.", locked.bug.id);
    let advise_on = |code, error: Error| if error.code == code { error.with_advice(&advice) } else { error };
    let id = locked.bug.run.clone().unwrap_or_default();
    let mut run = Run::<BugInputs>::open(locked.context, &id).map_err(|error| advise_on(Code::Journal, error))?;

    // Until a test has been run, the settings can still be corrected, as after `BUG-SETUP`.
    let has_run_tests = run.log().history::<Outcome>()?.iter().any(|(_, outcome)| outcome.call.starts_with("examine"));
    let bug = &run.inputs.stage.bug;
    let settings = match &bug.settings {
        Some(pinned) if has_run_tests || bug.suite.is_some() => {
            locked.mention_pinned(pinned);
            None
        }
        _ => Some(locked.config.bug.clone()),
    };
    let sandbox = Sandbox::choose(locked.options.no_sandbox)?;
    run.inputs.stage.bug = bug.after(BugEvent::RunResumed { sandbox, settings })?;
    run.inputs.no_sandbox = locked.options.no_sandbox;
    run.inputs.test_timeout = locked.config.bug.test_timeout;
    run.save_inputs()?;

    match run.reconnect_and_drive(locked.options.limits).await.map_err(|error| advise_on(Code::RunStale, error))? {
        RunEnd::Waiting(waiting) => Ok(Some(waiting)),
        RunEnd::Reported(Reported { workflow, .. }) => {
            let result = workflow.end.expect("a stage has a report only once it has an end");
            locked.apply(BugEvent::RunFinished(Box::new(BugRecord::clone(&result)))).map(|()| None)
        }
    }
}
