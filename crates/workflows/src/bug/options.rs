//! The options that the commands on a bug share: the model, the sandbox, the settings and the limits.

use bugjury_core::config::{BugSettings, Config, Limits, Overrides};
use bugjury_core::error::Result;
use bugjury_core::git::Repo;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::ModelChoice;
use bugjury_testrun::{TestExecutor, pinned_settings};

pub const NO_MODEL: &str = "none";

#[derive(Clone)]
pub struct BugOptions<'a> {
    pub model: Option<ModelChoice>,
    pub no_sandbox: bool,
    /// Whether to stop once the request is recorded.
    pub no_run: bool,
    pub settings: Overrides<'a, BugSettings>,
    pub limits: Overrides<'a, Limits>,
}

impl BugOptions<'_> {
    pub fn without_model(&self) -> Self {
        Self { model: Some(ModelChoice { spec: NO_MODEL.into(), setting: "--model".into() }), ..self.clone() }
    }

    /// Calls `choose` with the model that the user named, or else with `remembered`, the one last named for the bug.
    /// Returns `None` for `--model none`.
    pub fn models<T>(
        &self,
        remembered: Option<&String>,
        choose: impl FnOnce(Option<&ModelChoice>) -> Result<T>,
    ) -> Result<Option<T>> {
        let remembered = remembered.map(|spec| ModelChoice { spec: spec.clone(), setting: "the bug's --model".into() });
        match self.model.clone().or(remembered) {
            Some(choice) if choice.spec.trim() == NO_MODEL => Ok(None),
            choice => choose(choice.as_ref()).map(Some),
        }
    }

    /// Reads the project's settings, and applies these options' overrides to them.
    pub fn config(&self, repo: &Repo) -> Result<Config> {
        let mut config = Config::of_project(&repo.root)?;
        (self.settings)(&mut config.bug);
        (self.limits)(&mut config.limits);
        config.bug = pinned_settings::with_pinned_variables(config.bug);
        config.bug.check()?;
        config.limits.check()?;
        Ok(config)
    }
}

/// Opens a bug's untouched code for running tests. That code is the user's own, so it is trusted.
pub fn executor_for(
    context: &CommandContext,
    base: &str,
    settings: &BugSettings,
    no_sandbox: bool,
) -> Result<TestExecutor> {
    let executor = context.test_executor(base, Some(base), settings, no_sandbox)?;
    if executor.settings.setup != settings.setup {
        context.notice("[bug] setup is used as it stands in the untouched code. Commit your change to it.");
    }
    Ok(executor)
}
