//! Starting a recon, carrying it on and replaying it.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::App;
use super::relay::WaitingRun;
use super::runs::{self, CommandResult, INPUTS, LIMITS, Overrides, resumable};
use crate::config::{self, Config, Limits};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::git::{Change, Revisions};
use crate::journal::{Journal, NewRun, RunLog, RunState};
use crate::model::relay::RelayFolder;
use crate::model::selection::{Model, ModelChoice, Models};
use crate::model::{CallEnvironment, Clients};
use crate::recon::report::{ReconDryRun, ReconReport};
use crate::recon::{Artifacts, CitationChecker, IndexedProject, Question, ReconPlan, ReconResults};
use crate::run::{Driver, JournaledWorkflow, ProcedureWorkflow};
use crate::text::{self, count};

pub(super) const KIND: &str = "recon";
const REPORT: &str = "recon_report";
/// With fewer files, indexing is over before a notice could be read.
const MANY_FILES: usize = 1000;

pub struct ReconRequest<'a> {
    pub question: Question,
    pub paths: &'a [String],
    /// Where the folder of artifacts is made.
    pub out: Option<PathBuf>,
    pub model: Option<ModelChoice>,
    pub limits: Overrides<'a, Limits>,
}

/// What a recon pins at its start.
#[derive(Serialize, Deserialize)]
struct ReconInputs {
    revisions: Revisions,
    models: Models,
    artifacts: String,
    plan: ReconPlan,
}

pub(super) fn stored_report(record: RunLog) -> Result<Option<ReconReport>> {
    Ok(record.get(REPORT)?.flatten())
}

impl App<'_> {
    pub fn recon_dry_run(&self, request: &ReconRequest) -> Result<ReconDryRun> {
        Ok(ReconPlan::bare(request.question.clone(), &self.project(request)?).dry_run())
    }

    pub async fn recon(&self, request: &ReconRequest<'_>) -> Result<CommandResult> {
        let mut config = Config::load(config::read_if_present(&self.repo.root.join(config::PROJECT_FILE))?.as_deref())?;
        config.warnings.iter().for_each(|warning| self.notice(warning.clone()));
        (request.limits)(&mut config.limits);
        config.limits.check()?;
        let project = self.project(request)?;
        let plan = ReconPlan::bare(request.question.clone(), &project);
        let parent =
            request.out.as_ref().map_or(self.repo.common_dir.join("bugjury/recon"), |out| self.folder.join(out));
        if request
            .model
            .as_ref()
            .map(|choice| &choice.spec)
            .or(config.models.deep.as_ref())
            .is_some_and(|spec| spec == "none")
        {
            let artifacts = Artifacts::claim(&parent, &plan.question)?;
            let report = plan.report_from_index(&project, artifacts.name())?;
            return artifacts.write(&report, &ReconResults::default()).map(|()| CommandResult::Recon(report.into()));
        }
        let (mut models, reason) = self
            .backends
            .choose(request.model.as_ref(), &config.models)
            .map_err(|error| error.with_advice("--model none answers from the index alone."))?;
        plan.dry_run().lines().into_iter().for_each(|line| self.notice(line));
        models.jury.clear();
        self.notice(format!("Using {models}, since {reason}."));
        self.backends.inspect(&mut models, &config).await?;
        let clients = self.backends.connect(&models, &config, &config.limits).await?;
        let plan = plan.for_models(&project, [models.fast.context, models.deep.context], !models.fast.is_host())?;

        let revisions = Revisions { base: Some(project.commit.clone()), head: project.commit.clone() };
        // Freeing a large index takes as long as recording the run.
        std::thread::spawn(|| drop(project.files));
        let change = Change::none(&self.repo, &revisions, project.snapshot);
        let journal = self.journal()?;
        let run = Journal::new_run_id();
        let branch = self.repo.symbolic("HEAD")?;
        let record = journal.record(&run);
        let _lock = record.lock()?;
        let inputs =
            ReconInputs { revisions, models, artifacts: Artifacts::claim(&parent, &plan.question)?.name(), plan };
        self.repo.pin(&run, &inputs.revisions)?;
        record.atomically(|| {
            let title = &text::clip(&inputs.plan.question.text, 120);
            record.create(&NewRun { kind: KIND, title, branch: branch.as_deref(), worktree: &self.repo.root })?;
            record.put(INPUTS, &inputs)?;
            record.put(LIMITS, &config.limits)
        })?;
        self.carry_out_recon(record, inputs, change, clients, &config.limits).await
    }

    pub(super) async fn resume_recon(&self, record: RunLog<'_>, tune: Overrides<'_, Limits>) -> Result<CommandResult> {
        let _lock = record.lock()?;
        if let (RunState::Finished, Some(report)) = (record.row()?.state, stored_report(record)?) {
            return Ok(CommandResult::Recon(report.into()));
        }
        let inputs: ReconInputs = record.require(INPUTS)?;
        let limits = runs::retune(record, tune)?;
        let clients = self.backends.connect(&inputs.models, &Config::load(None)?, &limits).await?;
        let change = Change::open(&self.repo, &inputs.revisions)?;
        self.carry_out_recon(record, inputs, change, clients, &limits).await
    }

    pub(super) fn replay_recon(&self, record: RunLog) -> Result<CommandResult> {
        let ReconInputs { plan, artifacts, .. } = record.require(INPUTS)?;
        let journaled = JournaledWorkflow::rebuild(ProcedureWorkflow::new(plan.clone()), record)?;
        let totals = runs::totals_so_far(record, &journaled)?;
        Ok(CommandResult::Recon(plan.report(&journaled.workflow.end.unwrap_or_default(), artifacts, totals).into()))
    }

    fn project(&self, request: &ReconRequest) -> Result<IndexedProject> {
        let hint = "Put the whole question in quotes, and any paths after it.";
        let paths = request.paths.iter().map(|word| self.repo.path_of(&self.folder, word, hint));
        IndexedProject::draw(&self.repo, paths.collect::<Result<_>>()?, |files| {
            if files >= MANY_FILES {
                self.notice(format!("Indexing {}.", count(files, "file")));
            }
        })
    }

    /// The caller holds the run's lock.
    async fn carry_out_recon(
        &self,
        record: RunLog<'_>,
        inputs: ReconInputs,
        change: Change,
        clients: Clients,
        limits: &Limits,
    ) -> Result<CommandResult> {
        let ReconInputs { models, artifacts, plan, .. } = inputs;
        let mut journaled = JournaledWorkflow::rebuild(ProcedureWorkflow::new(plan.clone()), record)?;
        let environment = CallEnvironment { change: Arc::new(change), edit_tools: None };
        let worker = Some(Arc::new(CitationChecker(environment.change.clone())) as _);
        let driver = Driver { record, models: &models, limits, sink: self.sink, worker, interrupt: &self.interrupt };
        let driving = async {
            runs::settle(record, RunState::Running, None, REPORT, |_| Ok(None::<ReconReport>))?;
            let resumed = record.row()?.steps > 0;
            let relayed = models.all().any(Model::is_host);
            driver.emit(&Event::RunStarted {
                run: record.run.to_owned(),
                resumed,
                relayed,
                kind: Some(KIND.into()),
            })?;
            let (state, stopped) =
                runs::standing(driver.drive(&mut journaled, clients, environment.clone()).await?, record);
            let gathered = journaled.workflow.end.take().unwrap_or_default();
            let write_up = |totals| {
                let report = (state != RunState::Waiting).then(|| plan.report(&gathered, artifacts.clone(), totals));
                // A run counts as finished only once its files are there.
                report.iter().try_for_each(|report| Artifacts(artifacts.clone().into()).write(report, &gathered))?;
                Ok(report)
            };
            match runs::settle(record, state, stopped, REPORT, write_up)? {
                Some(report) => Ok(CommandResult::Recon(report.into())),
                None => Ok(CommandResult::Waiting(WaitingRun::of(record, &environment)?)),
            }
        };
        let result = driving.await.map_err(|error: Error| resumable(error, record.run).after_changes())?;
        if let CommandResult::Recon(report) = &result {
            match &report.stopped {
                Some(cause) if runs::never_started(&report.spend, cause) => return Err(cause.clone()),
                Some(_) => {}
                None => RelayFolder::of(record.run).iter().for_each(RelayFolder::clear),
            }
        }
        Ok(result)
    }
}
