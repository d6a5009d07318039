//! What a person can ask of a bug. Each request changes the record, then takes the bug as far as it can go.

mod audit;
pub mod bug_detail;
mod decide;
mod land;
mod locked;
mod open;
mod runs;
pub mod status;
mod user_input;

use super::App;
use super::runs::Overrides;
use crate::config::{self, BugSettings, Config, Limits};
use crate::error::Result;
use crate::git::Tree;
use crate::model::selection::ModelChoice;
use crate::process::sandbox::Sandbox;
use crate::testrun::{self, TestExecutor};

pub use decide::Rewording;
pub use open::NewBug;
pub use runs::stored_report;
pub use user_input::{UserInput, UserPatch};

const NO_MODEL: &str = "none";

/// How a command is to run what it runs.
#[derive(Clone)]
pub struct BugOptions<'a> {
    pub model: Option<ModelChoice>,
    pub no_sandbox: bool,
    /// Stop once the request is recorded.
    pub no_run: bool,
    pub settings: Overrides<'a, BugSettings>,
    pub limits: Overrides<'a, Limits>,
}

impl BugOptions<'_> {
    fn without_model(&self) -> Self {
        Self { model: Some(ModelChoice { spec: NO_MODEL.into(), setting: "--model".into() }), ..self.clone() }
    }

    /// The models and why these; `None` if the user asked for none. `remembered` is the one last named for the bug.
    fn models<T>(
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
}

impl App<'_> {
    fn bug_config(&self, options: &BugOptions) -> Result<Config> {
        let mut config = Config::load(config::read_if_present(&self.repo.root.join(config::PROJECT_FILE))?.as_deref())?;
        (options.settings)(&mut config.bug);
        (options.limits)(&mut config.limits);
        config.bug = testrun::with_deciding_variables(config.bug);
        config.bug.check()?;
        config.limits.check()?;
        Ok(config)
    }

    /// A bug's untouched code is the user's own, so it is trusted.
    fn bug_lab(&self, base: &str, settings: &BugSettings, no_sandbox: bool) -> Result<TestExecutor> {
        let executor = self.executor(base, Some(base), settings, no_sandbox)?;
        if executor.settings.setup != settings.setup {
            self.notice("[bug] setup is used as it stands in the untouched code. Commit your change to it.".into());
        }
        Ok(executor)
    }

    /// Only the `trusted` commit's code runs beside the user's registry credentials.
    pub(super) fn executor(
        &self,
        commit: &str,
        trusted: Option<&str>,
        settings: &BugSettings,
        no_sandbox: bool,
    ) -> Result<TestExecutor> {
        let tree = Tree::open(&self.repo, commit)?;
        let open = |other| if other == commit { Ok(tree.clone()) } else { Tree::open(&self.repo, other) };
        let trusted = trusted.map(open).transpose()?;
        TestExecutor::open(tree, trusted, settings.clone(), Sandbox::choose(no_sandbox)?, self.interrupt.clone())
    }
}
