//! Resolves a request into all that a hunt needs before it is planned: the change, the settings, the author's intent,
//! the models, and whether code may run.

use bugjury_backlog::store::Item;
use bugjury_core::config::{self, Config, HuntSettings, Seconds, is_ci};
use bugjury_core::error::{Code, Result};
use bugjury_core::git::Change;
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge;
use bugjury_engine::model::models::Models;
use bugjury_testrun::experiment::ExperimentSettings;
use serde_json::json;

use super::backlog_findings::backlog_items;
use super::diffs::ScopeDiffs;
use super::experiment::permission;
use super::guidance::Guidance;
use super::intent::Intent;
use super::method::{HuntMethod, HuntMode};
use super::report::ExperimentsSummary;
use super::request::{HuntPurpose, HuntRequest};
use super::scope::{self, ResolvedScope, ScopeKind};

/// A model needs a context of this many tokens to hold the rules of experiments and their output beside a diff.
const MIN_CONTEXT_FOR_EXPERIMENTS: usize = 12_000;

pub struct PreparedHunt {
    pub config: Config,
    pub change: Change,
    pub diffs: ScopeDiffs,
    pub method: HuntMethod,
    /// How the change's code is run, if it may be.
    pub running: Option<ExperimentSettings>,
    /// The backlog's items. An evaluation has none.
    pub backlog: Vec<Item>,
}

impl PreparedHunt {
    pub async fn of(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<Self> {
        let (target, pull) = match request.scope.pull() {
            Some(number) => {
                let pull = forge::of(&context.repo)?.pull_request(number).await?;
                (scope::pull(&context.repo, number, &pull)?, Some(pull))
            }
            None => (scope::resolve(&context.repo, &context.folder, &request.scope)?, None),
        };
        // Settings and the backlog are then read from the base, so that a change cannot silence its own review.
        let distrusts_head = target.kind == ScopeKind::PullRequest || (is_ci() && target.kind != ScopeKind::Paths);
        let mut config = Config::load(project_settings(context, &target, distrusts_head)?.as_deref())?;
        config.warnings.iter().for_each(|warning| context.notice(warning.clone()));
        (request.settings)(&mut config.hunt);
        (request.limits)(&mut config.limits);
        config.hunt.check()?;
        config.limits.check()?;
        let change = Change::open(&context.repo, &target.revisions)?;
        let diffs = ScopeDiffs::collect(&target, &change, &config.hunt)?;
        let running = permission::to_run_code(request, &config, target.kind, pull.as_ref());
        let backlog = if request.is_trial() { Vec::new() } else { backlog_items(&change, distrusts_head)? };
        let method = HuntMethod {
            guidance: Guidance::gather(context, &change, &diffs.scope, &backlog)?,
            mode: if request.purpose == HuntPurpose::Baseline { HuntMode::Baseline } else { HuntMode::Jury },
            settings: config.hunt.clone(),
            experiments: ExperimentsSummary { enabled: running.is_ok(), reason: running.as_ref().err().cloned() },
            intent: Intent::gather(context, &request.context, pull.as_ref(), target.kind, &change).await?,
        };
        Ok(Self { config, change, diffs, method, running: running.ok(), backlog })
    }

    /// Returns the models and the reason for the choice. If the hunt is to do without one, it changes the mode, and the
    /// models are never asked.
    pub fn choose_models(&mut self, context: &CommandContext, request: &HuntRequest) -> Result<(Models, String)> {
        let named = request.model.as_ref().map(|choice| &choice.spec).or(self.config.models.deep.as_ref());
        let advice = match context.backends.choose(request.model.as_ref(), &self.config.models) {
            _ if named.is_some_and(|spec| spec.trim() == "none") => "Hunt with one to find what no test covers.".into(),
            Err(error) if error.code == Code::NoModel && named.is_none() && !is_ci() && !request.is_trial() => {
                error.message
            }
            chosen => return chosen,
        };
        self.method.mode = HuntMode::Tests { advice };
        Ok((Models::host(), String::new()))
    }

    /// Turns experiments off if the models could not hold them.
    pub fn fit_to(&mut self, models: &Models) {
        if models.smallest_context() < MIN_CONTEXT_FOR_EXPERIMENTS && self.running.take().is_some() {
            let reason =
                format!("The model's context is too small. Give it {MIN_CONTEXT_FOR_EXPERIMENTS} tokens or more.");
            self.method.experiments = ExperimentsSummary { enabled: false, reason: Some(reason) };
        }
    }

    /// Returns a digest of everything that decides a verdict. A hunt builds only on one with the same digest.
    pub fn recipe(&self, models: &Models, request: &HuntRequest) -> String {
        let HuntMethod { mode, settings, experiments, guidance, .. } = &self.method;
        let settings =
            HuntSettings { exclude: Vec::new(), read_only: false, experiment_budget: Seconds(0.0), ..settings.clone() };
        let has_proofs = request.is_trial() && request.prove;
        let reasoning: Vec<_> = models.all().map(|model| model.reasoning).collect();
        let recipe =
            json!([models.to_string(), reasoning, mode, settings, experiments.enabled, request.context, has_proofs]);
        let rules: String = guidance.rules.iter().map(|rule| json!(rule).to_string()).collect();
        text::digest(&format!("{recipe}{rules}"))
    }
}

fn project_settings(context: &CommandContext, target: &ResolvedScope, distrusts_head: bool) -> Result<Option<Vec<u8>>> {
    match &target.revisions.base {
        _ if !distrusts_head => config::read_if_present(&context.repo.root.join(config::PROJECT_FILE)),
        Some(base) => context.repo.file_at(base, config::PROJECT_FILE),
        None => Ok(None),
    }
}
