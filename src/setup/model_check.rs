//! The part of `doctor` that tries each model, with a call like a juror's in a hunt.

use std::sync::Arc;

use bugjury_core::config::{Config, ReasoningEffort};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink, RunKind, Spend};
use bugjury_core::files;
use bugjury_engine::call::{CallResult, Turn};
use bugjury_engine::journal::{Journal, NewRun};
use bugjury_engine::model::models::{self, Model, Models};
use bugjury_engine::model::{Backends, CalibrationScore, ModelChoice, Price};
use bugjury_engine::run::{Driver, Halt, JournaledWorkflow, ProcedureWorkflow};
use bugjury_engine::tools::{CallEnvironment, SUBMIT};
use bugjury_workflows::hunt::Calibration;
use schemars::JsonSchema;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelDiagnosis {
    pub model: String,
    /// Which of the roles `fast`, `deep` and `jury` the model has.
    pub roles: Vec<&'static str>,
    /// The size of the model's context, in tokens.
    pub context: usize,
    pub tools: bool,
    /// Whether the model called a tool, and its server then took the result. It is null unless the model was told to
    /// and gave a usable vote.
    pub used_tool: Option<bool>,
    /// The reasoning effort that it was tried with, or null if its server decides.
    pub reasoning: Option<ReasoningEffort>,
    pub price: Option<Price>,
    /// Whether the model gave a usable vote. It is null for a host agent, which cannot be tried from here.
    pub answers: Option<bool>,
    pub failure: Option<String>,
    pub calibration: Option<CalibrationScore>,
}

impl ModelDiagnosis {
    /// Returns whether a hunt could use the model, and trust it if it is a juror.
    pub fn is_usable(&self) -> bool {
        let has_failed = self.roles.contains(&"jury") && self.calibration.as_ref().is_some_and(|score| !score.passed);
        self.answers != Some(false) && !has_failed
    }
}

/// What trying the models found.
#[derive(Default)]
pub struct ModelFindings {
    /// Why these models were chosen.
    pub reason: Option<String>,
    pub models: Vec<ModelDiagnosis>,
    pub problems: Vec<Error>,
    pub spend: Spend,
}

pub struct ModelCheck<'a> {
    pub backends: Backends<'a>,
    pub sink: EventSink<'a>,
    pub interrupt: &'a CancellationToken,
    pub config: &'a Config,
    /// Whether each juror votes on every claim, and has its score stored.
    pub calibrate: bool,
}

/// What a model did with the claims.
struct ModelTrial {
    votes: Vec<CallResult>,
    used_tool: bool,
}

impl ModelCheck<'_> {
    /// Tries every model that would be used. A problem with one does not keep the others from being tried.
    pub async fn run(&self, explicit: Option<&ModelChoice>) -> ModelFindings {
        let (models, reason) = match self.backends.choose(explicit, &self.config.models) {
            Ok(chosen) => chosen,
            Err(problem) => return ModelFindings { problems: vec![problem], ..ModelFindings::default() },
        };
        let mut findings = ModelFindings { reason: Some(reason), ..ModelFindings::default() };
        if self.calibrate && models.jurors().iter().any(|model| model.is_host()) {
            let message = "A host agent cannot be calibrated. Name a model with --model.";
            findings.problems.push(Error::new(Code::ModelInvalid, message));
            return findings;
        }
        let jurors = models.jurors();
        for named in models::distinct(models.all()) {
            let is_same = |other: &Model| other.to_string() == named.to_string();
            // A juror is tried with a juror's settings, since its score depends on them.
            let juror = jurors.iter().copied().find(|juror| is_same(juror));
            let roles = [("fast", is_same(&models.fast)), ("deep", is_same(&models.deep)), ("jury", juror.is_some())];
            let roles = roles.iter().filter(|(_, has_role)| *has_role).map(|(role, _)| *role).collect();
            let problem = self.examine(juror.unwrap_or(named), roles, &mut findings).await.err();
            findings.problems.extend(problem.filter(|problem| !findings.problems.contains(problem)));
        }
        findings
    }

    async fn examine(&self, model: &Model, roles: Vec<&'static str>, findings: &mut ModelFindings) -> Result<()> {
        let mut alone = Models { fast: model.clone(), deep: model.clone(), jury: Vec::new() };
        self.backends.inspect(&mut alone, self.config).await?;
        let model = &alone.deep;
        let is_calibration = self.calibrate && roles.contains(&"jury");
        let examined = findings.models.push_mut(ModelDiagnosis {
            model: model.to_string(),
            roles,
            context: model.context,
            tools: model.has_tools,
            used_tool: None,
            reasoning: model.reasoning,
            price: model.price,
            answers: (!model.is_host()).then_some(false),
            failure: None,
            calibration: model.score()?,
        });
        if model.is_host() {
            return Ok(());
        }
        (self.sink)(&Event::notice(format!("{} {model}.", if is_calibration { "Calibrating" } else { "Trying" })));
        let ModelTrial { votes, used_tool } = self.put_claims(&alone, is_calibration, &mut findings.spend).await?;
        let has_answered = votes.iter().any(|vote| matches!(vote, CallResult::Answered(_)));
        examined.failure = votes.iter().find_map(|vote| vote.parse::<serde_json::Value>().err());
        examined.answers = Some(has_answered);
        examined.used_tool = (has_answered && model.has_tools && !is_calibration).then_some(used_tool);
        if is_calibration {
            model.store_score(examined.calibration.insert(Calibration::score(&votes)))?;
        }
        Ok(())
    }

    /// Puts the claims to the model, in a repository and a journal that are then thrown away.
    async fn put_claims(&self, models: &Models, is_calibration: bool, spend: &mut Spend) -> Result<ModelTrial> {
        let scratch = files::scratch()?;
        let limits = &self.config.limits;
        let clients = self.backends.connect(models, self.config, limits).await?;
        let change = Calibration::stage(scratch.path())?;
        let journal = Journal::open(&change.repo.common_dir)?;
        let log = journal.log("doctor");
        log.create(&NewRun { kind: RunKind::Hunt, title: "", branch: None, worktree: scratch.path() })?;
        let calibration = Calibration::new(&change, &models.deep, is_calibration)?;
        let mut journaled = JournaledWorkflow::rebuild(ProcedureWorkflow::new(calibration), log)?;
        let driver = Driver { log, models, limits, sink: self.sink, worker: None, interrupt: self.interrupt };
        let environment = CallEnvironment { change: Arc::new(change), edit_tools: None, experiments: None };
        let halt = driver.drive(&mut journaled, clients, environment).await?;
        *spend += log.spend()?;
        if let Halt::Stopped(cause) = halt {
            return Err(cause);
        }
        let mut used_tool = false;
        for call in log.calls()? {
            let turns = log.turns::<Turn>(&call.id)?;
            used_tool |= turns.iter().flat_map(|turn| &turn.tools).any(|tool| tool.name != SUBMIT);
        }
        Ok(ModelTrial { votes: journaled.workflow.end.unwrap_or_default(), used_tool })
    }
}
