//! The part of `doctor` that runs a few of the project's own tests in the sandbox.

use std::path::Path;

use bugjury_core::config::Config;
use bugjury_core::error::{Code, Result};
use bugjury_engine::context::{Caller, CommandContext, OutsideGit};
use bugjury_testrun::{TrialRun, pinned_settings};

/// Returns `None` if there is no repository, no commit or no test.
pub fn try_tests(folder: &Path, config: &Config, caller: Caller<'_>) -> Result<Option<TrialRun>> {
    let context = match CommandContext::open(folder, OutsideGit::Refuse, caller) {
        Err(error) if error.code == Code::NotARepository => return Ok(None),
        context => context?,
    };
    let Some(head) = context.repo.commit("HEAD")? else { return Ok(None) };
    let settings = pinned_settings::with_pinned_variables(config.bug.clone());
    settings.check()?;
    let executor = context.test_executor(&head, Some(&head), &settings, false)?;
    context.with_test_progress(|| executor.trial_run())
}
