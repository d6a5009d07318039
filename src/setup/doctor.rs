//! Works out which models and tools would be used on this machine, and checks that they work. It needs no repository.

use std::path::Path;

use bugjury_core::config::{Config, Limits, Overrides};
use bugjury_core::error::{Error, Exit, Result};
use bugjury_core::event::{Event, Spend};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::{dirs, git};
use bugjury_engine::context::Caller;
use bugjury_engine::model::{Backends, ModelChoice};
use bugjury_testrun::TrialRun;
use schemars::JsonSchema;
use serde::Serialize;

use super::model_check::{ModelCheck, ModelDiagnosis, ModelFindings};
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

impl Diagnosis {
    pub fn exit(&self) -> Exit {
        if self.ok { Exit::Done } else { Exit::Negative }
    }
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
        let backends = Backends::new(folder.to_owned(), consent, sink);
        let check = ModelCheck { backends, sink, interrupt: &interrupt, config: &config, calibrate: request.calibrate };
        let ModelFindings { reason, models, problems, spend } = check.run(request.model.as_ref()).await;
        diagnosis = Diagnosis { reason, models, problems, spend, ..diagnosis };
    }
    if request.runs_tests && diagnosis.git.is_some() && diagnosis.sandbox.is_some() {
        match try_tests(folder, &config, Caller { consent, sink, interrupt }) {
            Ok(tests) => diagnosis.tests = tests,
            Err(problem) => diagnosis.problems.push(problem),
        }
    }
    let are_models_usable = diagnosis.models.iter().all(ModelDiagnosis::is_usable);
    Ok(Diagnosis { ok: diagnosis.problems.is_empty() && are_models_usable, ..diagnosis })
}
