//! A bug's runs: starting one, carrying it on, and giving it up.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::BugOptions;
use super::locked::LockedBug;
use crate::app::App;
use crate::app::relay::WaitingRun;
use crate::app::runs::{CommandResult, INPUTS, LIMITS, Overrides, resumable};
use crate::bug::report::BugReport;
use crate::bug::{BugWorker, Phase, Stage, StageSettings, home};
use crate::config::{self, BugSettings, Limits, Seconds};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::git::{Change, Revisions};
use crate::journal::{Journal, NewRun, RunLog, RunState, Vault};
use crate::model::relay::RelayFolder;
use crate::model::selection::{Model, Models};
use crate::model::{CallEnvironment, EditTools, Outcome};
use crate::process::sandbox::Sandbox;
use crate::run::{Driver, Halt, JournaledWorkflow, ProcedureWorkflow};
use crate::{reproduce, secret, text};

const REPORT: &str = "bug_report";

/// What a bug's run pins at its start.
#[derive(Serialize, Deserialize)]
struct BugInputs {
    revisions: Revisions,
    models: Option<Models>,
    stage: Stage,
    no_sandbox: bool,
    no_run: bool,
    test_timeout: Seconds,
}

pub fn stored_report(record: RunLog) -> Result<Option<BugReport>> {
    record.get(REPORT)
}

impl LockedBug<'_> {
    pub async fn start(&mut self, phase: Phase) -> Result<()> {
        let App { repo, backends, .. } = self.app;
        let base = self.base()?;
        let is_rebased = self.bug.attempt().is_some_and(|attempt| attempt.awaits_judging() && attempt.is_rebased);
        let mut models = None;
        if let Some((mut chosen, reason)) = self.models_without_download().ok().flatten().filter(|_| !is_rebased) {
            self.app.notice(format!("Using {}, since {reason}.", chosen.deep));
            // Only the deep model is ever asked.
            chosen.fast = chosen.deep.clone();
            chosen.jury = Vec::new();
            backends.inspect(&mut chosen, &self.config).await?;
            backends.connect(&chosen, &self.config, &self.config.limits).await?;
            models = Some(chosen);
        }
        self.bug.sandbox = Some(Sandbox::choose(self.options.no_sandbox)?);
        self.bug.was_relayed |= models.iter().flat_map(Models::all).any(Model::is_host);
        let journal = self.app.journal()?;
        let run = Journal::new_run_id();
        self.bug.run = Some(run.clone());
        let assess_command =
            config::read_if_present(&repo.root.join(home::ASSESS_COMMAND))?.filter(|_| phase == Phase::Assess);
        self.bug.settings = Some(self.test_settings());
        let BugSettings { reproduce_tries, fix_tries, test_timeout, test: command, .. } = self.test_settings();
        let pinned = StageSettings {
            has_model: models.is_some(),
            held_out: self.config.acceptance.held_out,
            reproduce_tries,
            fix_tries,
            layout: reproduce::layout(&base),
            command,
            token: format!("v{:05x}", fastrand::u32(..1 << 20)),
            assess_command: assess_command.map(|bytes| secret::mask(&text::decode(&bytes))),
        };
        let stage = Stage { phase, bug: self.bug.clone(), pinned };
        let BugOptions { no_sandbox, no_run, .. } = self.options.clone();
        let revisions = Revisions { base: Some(base.commit.clone()), head: base.commit };
        let record = journal.record(&run);
        let branch = repo.symbolic("HEAD")?;
        repo.pin(&run, &revisions)?;
        record.atomically(|| {
            record.create(&NewRun {
                kind: "bug",
                title: &format!("{phase} {}", self.bug.id),
                branch: branch.as_deref(),
                worktree: &repo.root,
            })?;
            record.put(INPUTS, &BugInputs { revisions, models, stage, no_sandbox, no_run, test_timeout })?;
            record.put(LIMITS, &self.config.limits)
        })?;
        self.bug.is_running = true;
        Ok(())
    }

    /// `None` once the run has finished, and the bug has its result.
    pub async fn sit(&mut self) -> Result<Option<WaitingRun>> {
        let journal = self.app.journal()?;
        let run = self.bug.run.clone().unwrap_or_default();
        let record = journal.record(&run);
        let _lock = record.lock()?;
        let again = |error: Error| {
            error.with_advice(format_args!("`bugjury bug run --task {} --again` starts this stage over.", self.bug.id))
        };
        let mut inputs: BugInputs = record.require(INPUTS).map_err(again)?;
        let mut limits: Limits = record.require(LIMITS)?;
        (self.options.limits)(&mut limits);
        inputs.no_sandbox = self.options.no_sandbox;
        inputs.test_timeout = self.config.bug.test_timeout;
        // Until a test has been run, the settings can still be corrected, as after `BUG-SETUP`.
        let has_run_tests = record.history::<Outcome>()?.iter().any(|(_, outcome)| outcome.call.starts_with("examine"));
        match &inputs.stage.bug.settings {
            Some(pinned) if has_run_tests || inputs.stage.bug.suite.is_some() => self.mention_pinned(pinned),
            _ => inputs.stage.bug.settings = Some(self.config.bug.clone()),
        }
        record.put(LIMITS, &limits)?;
        record.put(INPUTS, &inputs)?;
        let environment = self.app.checker_for(&inputs)?;
        let models = inputs.models.unwrap_or_else(Models::host);
        let clients = self.app.backends.connect(&models, &self.config, &limits).await?;
        let has_model = inputs.stage.pinned.has_model;
        let mut journaled = JournaledWorkflow::rebuild(ProcedureWorkflow::new(inputs.stage), record).map_err(again)?;
        let worker = environment.edit_tools.clone().map(|edit_tools| Arc::new(BugWorker(edit_tools)) as _);
        let driver = Driver {
            record,
            models: &models,
            limits: &limits,
            sink: self.app.sink,
            worker,
            interrupt: &self.app.interrupt,
        };
        record.set_state(RunState::Running)?;
        driver.emit(&Event::RunStarted {
            run: run.clone(),
            resumed: record.row()?.steps > 0,
            relayed: has_model && models.deep.is_host(),
            kind: Some("bug".into()),
        })?;
        match driver
            .drive(&mut journaled, clients, environment.clone())
            .await
            .map_err(|error| resumable(error, &run).after_changes())?
        {
            Halt::Finished => {}
            Halt::Waiting => {
                return record
                    .set_state(RunState::Waiting)
                    .and_then(|()| WaitingRun::of(record, &environment))
                    .map(Some);
            }
            Halt::Stopped(cause) => {
                record.set_state(RunState::Suspended)?;
                let could_not_start = matches!(
                    cause.code,
                    Code::BugSetup | Code::KeyRefused | Code::CreditExhausted | Code::ModelUnknown
                );
                return Err(if could_not_start {
                    resumable(cause, &run)
                } else {
                    resumable(cause, &run).after_changes()
                });
            }
        }
        let mut bug = journaled.workflow.end.take().ok_or_else(|| again(journaled.stale()))?;
        bug.model = self.bug.model.clone();
        bug.sandbox = environment.edit_tools.as_ref().map(|edit_tools| edit_tools.executor.sandbox.clone());
        // It may have been brought while the run was under way.
        bug.patch = self.bug.patch.clone();
        record.atomically(|| {
            record.put(REPORT, &BugReport::of(&bug, &self.vault)?)?;
            record.set_state(RunState::Finished)
        })?;
        RelayFolder::of(&run).iter().for_each(RelayFolder::clear);
        self.bug = bug;
        Ok(None)
    }

    /// The person has decided something that the run's result would undo.
    pub fn give_up_run(&mut self) -> Result<()> {
        if let Some(run) = self.bug.run.as_deref().filter(|_| self.bug.is_running) {
            self.app.journal()?.record(run).set_state(RunState::Finished)?;
            RelayFolder::of(run).iter().for_each(RelayFolder::clear);
        }
        self.bug.is_running = false;
        Ok(())
    }
}

impl App<'_> {
    fn checker_for(&self, inputs: &BugInputs) -> Result<CallEnvironment> {
        let settings = |settings: &mut BugSettings| settings.test_timeout = inputs.test_timeout;
        let config = self.bug_config(&BugOptions {
            model: None,
            no_sandbox: false,
            no_run: false,
            settings: &settings,
            limits: &|_| {},
        })?;
        let settings =
            inputs.stage.bug.settings.as_ref().map_or(config.bug.clone(), |pinned| config.bug.with_pinned(pinned));
        let executor = Arc::new(self.bug_lab(&inputs.revisions.head, &settings, inputs.no_sandbox)?);
        let edit_tools = Some(Arc::new(EditTools { executor, vault: Vault::of(&self.repo.common_dir) }));
        Ok(CallEnvironment { change: Arc::new(Change::open(&self.repo, &inputs.revisions)?), edit_tools })
    }

    pub fn bug_checker(&self, record: RunLog) -> Result<CallEnvironment> {
        self.checker_for(&record.require(INPUTS)?)
    }

    /// It carries on the run's bug, which may be at a later run by now.
    pub async fn resume_bug(&self, record: RunLog<'_>, limits: Overrides<'_, Limits>) -> Result<CommandResult> {
        let BugInputs { models, stage, no_sandbox, no_run, test_timeout, .. } = record.require(INPUTS)?;
        let options = BugOptions {
            model: None,
            no_sandbox,
            no_run,
            settings: &|settings| settings.test_timeout = test_timeout,
            limits,
        };
        let options = if models.is_some() { options } else { options.without_model() };
        let mut case = self.case(&stage.bug.slug, &options)?.require_same_words()?;
        case.advance().await
    }

    pub fn replay_bug(&self, record: RunLog) -> Result<CommandResult> {
        let BugInputs { stage, .. } = record.require(INPUTS)?;
        let unfinished =
            || resumable(Error::new(Code::Interrupted, "The run has not finished."), record.run).after_changes();
        let bug =
            JournaledWorkflow::rebuild(ProcedureWorkflow::new(stage), record)?.workflow.end.ok_or_else(unfinished)?;
        Ok(CommandResult::Bug(BugReport::of(&bug, &Vault::of(&self.repo.common_dir))?.into()))
    }
}
