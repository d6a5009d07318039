//! Decides whether a hunt may run the code of the change.

use bugjury_core::config::{Config, env_var};
use bugjury_engine::forge::{self, PullRequest};
use bugjury_testrun::experiment::ExperimentSettings;
use bugjury_testrun::{FetchPolicy, pinned_settings};

use crate::hunt::request::HuntRequest;
use crate::hunt::scope::ScopeKind;

/// Returns how code is to be run, or else why it may not be, with the remedy.
pub fn to_run_code(
    request: &HuntRequest,
    config: &Config,
    kind: ScopeKind,
    pull: Option<&PullRequest>,
) -> Result<ExperimentSettings, String> {
    let refusal = if env_var("GITHUB_EVENT_NAME").as_deref() == Some("pull_request_target") {
        Some("A pull_request_target job holds the repository's secrets. Hunt in a pull_request job to run code.")
    } else if request.run_code {
        None
    } else if config.hunt.read_only {
        Some("The hunt is read-only. --run-code turns experiments on.")
    } else if pull.map_or_else(forge::is_job_for_fork, |pull| pull.is_from_fork) {
        Some("The pull request is from a fork. Pass --run-code if you trust it.")
    } else {
        (kind == ScopeKind::Staged).then_some("A commit waits for a hunt of --staged. --run-code turns experiments on.")
    };
    if let Some(refusal) = refusal {
        return Err(refusal.into());
    }
    let settings = ExperimentSettings {
        tests: pinned_settings::with_pinned_variables(config.bug.clone()),
        budget: config.hunt.experiment_budget,
        accepts_any_sandbox: request.run_code,
        fetch_policy: if request.run_code || request.prove {
            FetchPolicy::Everything
        } else {
            FetchPolicy::TrustedOnly
        },
    };
    settings.tests.check().and_then(|()| settings.sandbox()).map(|_| settings).map_err(|error| error.message)
}
