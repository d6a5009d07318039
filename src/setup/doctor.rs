//! Works out which models and tools would be used on this machine, and checks that they work. It needs no repository.

use std::path::Path;
use std::sync::Arc;

use bugjury_core::config::{Config, Limits, Overrides};
use bugjury_core::error::{Code, Error, Exit, Result};
use bugjury_core::event::{Event, EventSink, RunKind, Spend};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::{dirs, files, git};
use bugjury_engine::call::CallResult;
use bugjury_engine::context::Caller;
use bugjury_engine::journal::{Journal, NewRun};
use bugjury_engine::model::models::{self, Model, Models};
use bugjury_engine::model::{Backends, CalibrationScore, ModelChoice, Price};
use bugjury_engine::run::{Driver, Halt, JournaledWorkflow, ProcedureWorkflow};
use bugjury_engine::tools::CallEnvironment;
use bugjury_testrun::TrialRun;
use bugjury_workflows::hunt::Calibration;
use schemars::JsonSchema;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::test_check::try_tests;

pub struct DoctorRequest<'a> {
    pub model: Option<ModelChoice>,
    pub calibrate: bool,
    pub runs_tests: bool,
    pub limits: Overrides<'a, Limits>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diagnosis {
    /// Whether a hunt would work, with a jury that has not failed its calibration, and the project's tests can run.
    pub ok: bool,
    /// The version of git, or null if it could not be run.
    pub git: Option<String>,
    /// The sandbox that would be used, or null if there is none. Only running tests needs it.
    pub sandbox: Option<Sandbox>,
    /// A test of the project that ran in the sandbox. Null if it has none, or none was tried or could be run.
    pub tests: Option<TrialRun>,
    /// Why these models were chosen.
    pub reason: Option<String>,
    pub models: Vec<ModelDiagnosis>,
    pub problems: Vec<Error>,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ModelDiagnosis {
    pub model: String,
    /// Which of the roles `fast`, `deep` and `jury` the model has.
    pub roles: Vec<&'static str>,
    /// The size of the model's context, in tokens.
    pub context: usize,
    pub tools: bool,
    pub price: Option<Price>,
    /// Whether the model gave a usable vote. It is null for a host agent, which cannot be tried from here.
    pub answers: Option<bool>,
    pub failure: Option<String>,
    pub calibration: Option<CalibrationScore>,
}

impl Diagnosis {
    pub fn exit(&self) -> Exit {
        if self.ok { Exit::Done } else { Exit::Negative }
    }
}

struct Doctor<'a> {
    backends: Backends<'a>,
    sink: EventSink<'a>,
    interrupt: CancellationToken,
    config: Config,
}

pub async fn diagnose(
    folder: &Path,
    request: &DoctorRequest<'_>,
    Caller { consent, sink, interrupt }: Caller<'_>,
) -> Result<Diagnosis> {
    let mut config = Config::of_project(&dirs::project(folder)?)?;
    config.warnings.iter().for_each(|warning| sink(&Event::notice(warning)));
    (request.limits)(&mut config.limits);
    config.limits.check()?;
    let doctor = Doctor { backends: Backends::new(folder.to_owned(), consent, sink), sink, interrupt, config };
    let git = git::git_version();
    let sandbox = Sandbox::choose(false).ok();
    let mut diagnosis = Diagnosis {
        ok: false,
        git: git.clone().ok(),
        sandbox,
        tests: None,
        reason: None,
        models: Vec::new(),
        problems: Vec::from_iter(git.err()),
        spend: Spend::default(),
    };
    if diagnosis.problems.is_empty() {
        let problem = doctor.examine_all(request, &mut diagnosis).await.err();
        diagnosis.problems.extend(problem);
    }
    if request.runs_tests && diagnosis.git.is_some() && diagnosis.sandbox.is_some() {
        match try_tests(folder, &doctor.config, Caller { consent, sink, interrupt: doctor.interrupt.clone() }) {
            Ok(tests) => diagnosis.tests = tests,
            Err(problem) => diagnosis.problems.push(problem),
        }
    }
    let is_usable = |model: &ModelDiagnosis| {
        let has_failed = model.roles.contains(&"jury") && model.calibration.as_ref().is_some_and(|score| !score.passed);
        model.answers != Some(false) && !has_failed
    };
    Ok(Diagnosis { ok: diagnosis.problems.is_empty() && diagnosis.models.iter().all(is_usable), ..diagnosis })
}

impl Doctor<'_> {
    async fn examine_all(&self, request: &DoctorRequest<'_>, diagnosis: &mut Diagnosis) -> Result<()> {
        let (mut models, reason) = self.backends.choose(request.model.as_ref(), &self.config.models)?;
        diagnosis.reason = Some(reason);
        if request.calibrate && models.jurors().iter().any(|model| model.is_host()) {
            return Err(Error::new(
                Code::ModelInvalid,
                "A host agent cannot be calibrated. Name a model with --model.",
            ));
        }
        self.backends.inspect(&mut models, &self.config).await?;
        for model in models::distinct(models.all()) {
            let is_same = |other: &Model| other.to_string() == model.to_string();
            let roles = [
                ("fast", is_same(&models.fast)),
                ("deep", is_same(&models.deep)),
                ("jury", models.jurors().into_iter().any(is_same)),
            ];
            let mut examined = ModelDiagnosis {
                model: model.to_string(),
                roles: roles.iter().filter(|(_, has_role)| *has_role).map(|(role, _)| *role).collect(),
                context: model.context,
                tools: model.has_tools,
                price: model.price,
                answers: None,
                failure: None,
                calibration: model.score()?,
            };
            if !model.is_host() {
                let full_calibration = request.calibrate && examined.roles.contains(&"jury");
                let problem = self.examine(model, full_calibration, &mut examined, &mut diagnosis.spend).await.err();
                diagnosis.problems.extend(problem);
            }
            diagnosis.models.push(examined);
        }
        Ok(())
    }

    /// Checks that a model can vote. With `full_calibration`, it votes on every claim and its score is stored.
    async fn examine(
        &self,
        model: &Model,
        full_calibration: bool,
        examined: &mut ModelDiagnosis,
        spend: &mut Spend,
    ) -> Result<()> {
        examined.answers = Some(false);
        (self.sink)(&Event::notice(format!("{} {model}.", if full_calibration { "Calibrating" } else { "Trying" })));
        let votes = self.collect_votes(model, full_calibration, spend).await?;
        let mut failures = votes.iter().filter_map(|vote| vote.parse::<serde_json::Value>().err());
        examined.failure = failures.next();
        examined.answers = Some(votes.iter().any(|vote| matches!(vote, CallResult::Answered(_))));
        if full_calibration {
            model.store_score(examined.calibration.insert(Calibration::score(&votes)))?;
        }
        Ok(())
    }

    /// Puts the claims to the model, in a repository and a journal that are then thrown away.
    async fn collect_votes(&self, model: &Model, full_calibration: bool, spend: &mut Spend) -> Result<Vec<CallResult>> {
        let scratch = files::scratch()?;
        let limits = &self.config.limits;
        let models = Models { fast: model.clone(), deep: model.clone(), jury: Vec::new() };
        let clients = self.backends.connect(&models, &self.config, limits).await?;
        let change = Calibration::stage(scratch.path())?;
        let journal = Journal::open(&change.repo.common_dir)?;
        let log = journal.log("doctor");
        log.create(&NewRun { kind: RunKind::Hunt, title: "", branch: None, worktree: scratch.path() })?;
        let mut journaled = JournaledWorkflow::rebuild(
            ProcedureWorkflow::new(Calibration::new(&change, model.context, full_calibration)?),
            log,
        )?;
        let driver = Driver { log, models: &models, limits, sink: self.sink, worker: None, interrupt: &self.interrupt };
        let halt = driver
            .drive(
                &mut journaled,
                clients,
                CallEnvironment { change: Arc::new(change), edit_tools: None, experiments: None },
            )
            .await?;
        *spend += log.spend()?;
        match halt {
            Halt::Stopped(cause) => Err(cause),
            Halt::Finished | Halt::Waiting => Ok(journaled.workflow.end.unwrap_or_default()),
        }
    }
}
