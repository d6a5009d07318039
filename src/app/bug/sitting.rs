//! A bug's runs: starting one, carrying it on, and giving it up.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Options;
use super::case::Case;
use crate::agent::models::{Model, Models};
use crate::agent::relay::Relay;
use crate::agent::{Checker, Outcome, Workshop};
use crate::app::App;
use crate::app::relay::Waiting;
use crate::app::runs::{Conclusion, INPUTS, LIMITS, Tune, resumable};
use crate::bug::report::Report;
use crate::bug::{Phase, Pinned, Stage, Tasks, home};
use crate::config::{self, BugSettings, Limits, Seconds};
use crate::error::{Code, Error, Result};
use crate::event::Event;
use crate::journal::{Journal, NewRun, Record, State, Vault};
use crate::repo::{Change, Revisions};
use crate::run::{Course, Driver, Halt, Scripted};
use crate::{reproduce, secret, text};

const REPORT: &str = "bug_report";

/// What a bug's run pins at its start.
#[derive(Serialize, Deserialize)]
struct Inputs {
    revisions: Revisions,
    models: Option<Models>,
    stage: Stage,
    no_sandbox: bool,
    no_run: bool,
    test_timeout: Seconds,
}

pub fn stored_report(record: Record) -> Result<Option<Report>> {
    record.get(REPORT)
}

impl Case<'_> {
    pub async fn start(&mut self, phase: Phase) -> Result<()> {
        let (App { repo, backends, .. }, base) = (self.app, self.base()?);
        let is_rebased = self.bug.attempt().is_some_and(|attempt| attempt.awaits_judging() && attempt.is_rebased);
        let mut models = None;
        if let Some((mut chosen, reason)) = self.models_at_hand().ok().flatten().filter(|_| !is_rebased) {
            self.app.notice(format!("Using {}, since {reason}.", chosen.deep));
            // Only the deep model is ever asked.
            (chosen.fast, chosen.jury) = (chosen.deep.clone(), Vec::new());
            backends.survey(&mut chosen, &self.config).await?;
            backends.connect(&chosen, &self.config, &self.config.limits).await?;
            models = Some(chosen);
        }
        self.bug.sandbox = Some(crate::process::sandbox::Sandbox::choose(self.options.no_sandbox)?);
        self.bug.was_relayed |= models.iter().flat_map(Models::all).any(Model::is_host);
        let (journal, run) = (self.app.journal()?, Journal::new_run_id());
        self.bug.run = Some(run.clone());
        let assess_command =
            config::read_if_present(&repo.root.join(home::ASSESS_COMMAND))?.filter(|_| phase == Phase::Assess);
        self.bug.settings = Some(self.test_settings());
        let BugSettings { reproduce_tries, fix_tries, test_timeout, test: command, .. } = self.test_settings();
        let pinned = Pinned {
            has_model: models.is_some(),
            held_out: self.config.acceptance.held_out,
            reproduce_tries,
            fix_tries,
            layout: reproduce::layout(&base),
            command,
            token: format!("v{:05x}", fastrand::u32(..1 << 20)),
            assess_command: assess_command.map(|bytes| secret::mask(&text::decode(&bytes))),
        };
        let (stage, Options { no_sandbox, no_run, .. }) =
            (Stage { phase, bug: self.bug.clone(), pinned }, self.options.clone());
        let revisions = Revisions { base: Some(base.commit.clone()), head: base.commit };
        let (record, branch) = (journal.record(&run), repo.symbolic("HEAD")?);
        repo.pin(&run, &revisions)?;
        record.atomically(|| {
            record.create(&NewRun {
                kind: "bug",
                title: &format!("{phase} {}", self.bug.id),
                branch: branch.as_deref(),
                worktree: &repo.root,
            })?;
            record.put(INPUTS, &Inputs { revisions, models, stage, no_sandbox, no_run, test_timeout })?;
            record.put(LIMITS, &self.config.limits)
        })?;
        self.bug.is_running = true;
        Ok(())
    }

    /// `None` once the run has finished, and the bug has its result.
    pub async fn sit(&mut self) -> Result<Option<Waiting>> {
        let (journal, run) = (self.app.journal()?, self.bug.run.clone().unwrap_or_default());
        let record = journal.record(&run);
        let _lock = record.lock()?;
        let again = |error: Error| {
            error.then(format_args!("`bugjury bug run --task {} --again` starts this stage over.", self.bug.id))
        };
        let (mut inputs, mut limits): (Inputs, Limits) =
            (record.require(INPUTS).map_err(again)?, record.require(LIMITS)?);
        (self.options.limits)(&mut limits);
        (inputs.no_sandbox, inputs.test_timeout) = (self.options.no_sandbox, self.config.bug.test_timeout);
        // Until a test has been run, the settings can still be corrected, as after `BUG-SETUP`.
        let has_run_tests = record.history::<Outcome>()?.iter().any(|(_, outcome)| outcome.call.starts_with("examine"));
        match &inputs.stage.bug.settings {
            Some(pinned) if has_run_tests || inputs.stage.bug.suite.is_some() => self.mention_pinned(pinned),
            _ => inputs.stage.bug.settings = Some(self.config.bug.clone()),
        }
        record.put(LIMITS, &limits)?;
        record.put(INPUTS, &inputs)?;
        let (checker, models) = (self.app.checker_for(&inputs)?, inputs.models.unwrap_or_else(Models::host));
        let clients = self.app.backends.connect(&models, &self.config, &limits).await?;
        let has_model = inputs.stage.pinned.has_model;
        let mut course = Course::rebuild(Scripted::new(inputs.stage), record).map_err(again)?;
        let worker = checker.workshop.clone().map(|workshop| Arc::new(Tasks(workshop)) as _);
        let driver = Driver {
            record,
            models: &models,
            limits: &limits,
            sink: self.app.sink,
            worker,
            interrupt: &self.app.interrupt,
        };
        record.set_state(State::Running)?;
        driver.emit(&Event::RunStarted {
            run: run.clone(),
            resumed: record.row()?.steps > 0,
            relayed: has_model && models.deep.is_host(),
            kind: Some("bug".into()),
        })?;
        match driver
            .drive(&mut course, clients, checker.clone())
            .await
            .map_err(|error| resumable(error, &run).midway())?
        {
            Halt::Finished => {}
            Halt::Waiting => {
                return record.set_state(State::Waiting).and_then(|()| Waiting::of(record, &checker)).map(Some);
            }
            Halt::Stopped(cause) => {
                record.set_state(State::Suspended)?;
                let could_not_start = matches!(
                    cause.code,
                    Code::BugSetup | Code::KeyRefused | Code::CreditExhausted | Code::ModelUnknown
                );
                return Err(if could_not_start { resumable(cause, &run) } else { resumable(cause, &run).midway() });
            }
        }
        let mut bug = course.workflow.end.take().ok_or_else(|| again(course.stale()))?;
        (bug.model, bug.sandbox) =
            (self.bug.model.clone(), checker.workshop.as_ref().map(|workshop| workshop.lab.sandbox.clone()));
        // It may have been brought while the run was under way.
        bug.patch = self.bug.patch.clone();
        record.atomically(|| {
            record.put(REPORT, &Report::of(&bug, &self.vault)?)?;
            record.set_state(State::Finished)
        })?;
        Relay::of(&run).iter().for_each(Relay::clear);
        self.bug = bug;
        Ok(None)
    }

    /// The person has decided something that the run's result would undo.
    pub fn give_up_run(&mut self) -> Result<()> {
        if let Some(run) = self.bug.run.as_deref().filter(|_| self.bug.is_running) {
            self.app.journal()?.record(run).set_state(State::Finished)?;
            Relay::of(run).iter().for_each(Relay::clear);
        }
        self.bug.is_running = false;
        Ok(())
    }
}

impl App<'_> {
    fn checker_for(&self, inputs: &Inputs) -> Result<Checker> {
        let settings = |settings: &mut BugSettings| settings.test_timeout = inputs.test_timeout;
        let config = self.bug_config(&Options {
            model: None,
            no_sandbox: false,
            no_run: false,
            settings: &settings,
            limits: &|_| {},
        })?;
        let settings =
            inputs.stage.bug.settings.as_ref().map_or(config.bug.clone(), |pinned| config.bug.keeping(pinned));
        let lab = Arc::new(self.bug_lab(&inputs.revisions.head, &settings, inputs.no_sandbox)?);
        let workshop = Some(Arc::new(Workshop { lab, vault: Vault::of(&self.repo.common_dir) }));
        Ok(Checker { change: Arc::new(Change::open(&self.repo, &inputs.revisions)?), workshop })
    }

    pub(in crate::app) fn bug_checker(&self, record: Record) -> Result<Checker> {
        self.checker_for(&record.require(INPUTS)?)
    }

    /// It carries on the run's bug, which may be at a later run by now.
    pub(in crate::app) async fn resume_bug(&self, record: Record<'_>, limits: Tune<'_, Limits>) -> Result<Conclusion> {
        let Inputs { models, stage, no_sandbox, no_run, test_timeout, .. } = record.require(INPUTS)?;
        let options = Options {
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

    pub(in crate::app) fn replay_bug(&self, record: Record) -> Result<Conclusion> {
        let Inputs { stage, .. } = record.require(INPUTS)?;
        let unfinished = || resumable(Error::new(Code::Interrupted, "The run has not finished."), record.run).midway();
        let bug = Course::rebuild(Scripted::new(stage), record)?.workflow.end.ok_or_else(unfinished)?;
        Ok(Conclusion::Bug(Report::of(&bug, &Vault::of(&self.repo.common_dir))?.into()))
    }
}
