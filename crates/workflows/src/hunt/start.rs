//! Starts and resumes a hunt. Everything that can be rejected is checked before a run is recorded.

use bugjury_core::config::{self, BugSettings, Config, HuntSettings, Limits, Overrides, is_ci};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::RunTotals;
use bugjury_core::finding::Severity;
use bugjury_core::git::{Change, Revisions, Tree};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::text::{self, count};
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge;
use bugjury_engine::journal::Journal;
use bugjury_engine::model::models::Models;
use bugjury_engine::model::{self, ModelChoice};
use bugjury_engine::run::{Run, RunEnd, RunLabel};
use bugjury_testrun::pinned_settings;
use serde_json::json;

use super::backlog_findings::known_in_backlog;
use super::diffs::ScopeDiffs;
use super::estimate::HuntDryRun;
use super::history::earlier_hunt;
use super::inputs::HuntInputs;
use super::plan::HuntPlan;
use super::prover::ProjectSummary;
use super::publish::{self, HuntResult};
use super::scope::{self, ResolvedScope, ScopeKind, ScopeRequest};
use super::workflow::Hunt;
use crate::reproduce;

#[derive(Clone)]
pub struct HuntRequest<'a> {
    pub scope: ScopeRequest,
    pub model: Option<ModelChoice>,
    pub settings: Overrides<'a, HuntSettings>,
    pub limits: Overrides<'a, Limits>,
    pub fail_on: Option<Severity>,
    /// Whether confirmed bugs are filed in the backlog. They never are in CI, or for a pull request.
    pub capture: bool,
    /// Whether to ignore earlier hunts and start from scratch.
    pub fresh: bool,
    pub prove: bool,
    /// Whether to post the report on the pull request.
    pub post: bool,
    /// Whether the hunt is part of an evaluation. If so, it ignores earlier hunts and the backlog.
    pub is_trial: bool,
}

impl<'a> HuntRequest<'a> {
    /// Returns a request with the default options.
    pub fn of(scope: ScopeRequest, settings: Overrides<'a, HuntSettings>, limits: Overrides<'a, Limits>) -> Self {
        Self {
            scope,
            model: None,
            settings,
            limits,
            fail_on: None,
            capture: true,
            fresh: false,
            prove: false,
            post: false,
            is_trial: false,
        }
    }
}

/// The settings and the change that a request resolves to, before a model is chosen.
struct PreparedChange {
    config: Config,
    change: Change,
    diffs: ScopeDiffs,
    /// Whether settings and dismissed findings are read from the base, so that a change cannot silence its own review.
    distrusts_head: bool,
}

pub async fn dry_run(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<HuntDryRun> {
    let PreparedChange { config, change, diffs, .. } = prepare(context, request).await?;
    let mut models = model::estimate_defaults(request.model.as_ref(), &config.models)?;
    models.all_mut().for_each(|model| *model = model.with_given_price(&config));
    Ok(HuntDryRun::of(
        HuntPlan::build(diffs, None, &change, config.hunt, models.smallest_context(), context.sink)?,
        &models,
    ))
}

/// Plans a hunt, records it as a run, and drives that run.
pub async fn start(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<RunEnd<HuntResult>> {
    let post = pull_to_post_on(context, request)?;
    let PreparedChange { config, change, mut diffs, distrusts_head } = prepare(context, request).await?;
    if diffs.files.is_empty() {
        let report = Hunt::new(HuntPlan::empty(diffs, config.hunt)).report(RunTotals::default());
        let post_error = publish::post(context, post, &report).await;
        return Ok(RunEnd::Reported(HuntResult { report, fail_on: request.fail_on, post_error }));
    }
    context.notice(format!("Hunting {}: {}.", diffs.scope, count(diffs.scope.files.len(), "file")));
    if let left_out @ 1.. = diffs.scope.uncommitted_left_out.len() {
        context.notice(format!("Uncommitted changes in {} are not part of this hunt.", count(left_out, "file")));
    }
    let (mut models, reason) = context.backends.choose(request.model.as_ref(), &config.models)?;
    let recipe = recipe(&models, &config.hunt, request);
    let is_pull = diffs.scope.kind == ScopeKind::PullRequest;
    let branch = if is_pull { Some(diffs.scope.label.clone()) } else { context.repo.symbolic("HEAD")? };
    let is_incremental = !request.fresh && !request.is_trial && branch.is_some();
    let earlier =
        if is_incremental { earlier_hunt(context, branch.as_deref(), &recipe, &change, &mut diffs)? } else { None };
    let proving = request.prove.then(|| proof_settings(context, &config, &change.revisions)).transpose()?;
    let wants_proof = request.prove && earlier.iter().flat_map(|earlier| &earlier.open).any(|bug| bug.proof.is_none());
    let failures = context.backends.failed_jurors(&models, &config);
    if diffs.files.is_empty() && !wants_proof {
        context.notice("Nothing is new since the last hunt, so no model is asked. --fresh hunts it all again.");
        models = Models::host();
    } else {
        context.notice(format!("Using {models}, since {reason}."));
    }
    context.backends.inspect(&mut models, &config).await?;
    let clients = context.backends.connect(&models, &config, &config.limits).await?;
    let mut plan = HuntPlan::build(diffs, earlier, &change, config.hunt, models.smallest_context(), context.sink)?;
    if !request.is_trial {
        plan.add_backlog(known_in_backlog(&change, &plan.scope, distrusts_head)?);
    }
    plan.set_warnings(models.calibration_warnings(), failures);
    plan.warnings.iter().for_each(|warning| context.notice(warning.clone()));
    if plan.shards.len() > 1 {
        context.notice(format!("The diff is cut into {} shards.", plan.shards.len()));
    }
    let proving = proving.map(|(settings, briefing)| {
        plan.briefing = Some(briefing);
        settings
    });

    let backlog = (request.capture && !is_ci() && !is_pull).then(|| context.repo.root.to_string_lossy().into_owned());
    let HuntRequest { fail_on, is_trial, .. } = *request;
    let inputs = HuntInputs {
        revisions: change.revisions.clone(),
        models,
        fail_on,
        backlog,
        plan,
        recipe,
        is_trial,
        proving,
        post,
    };
    let label = RunLabel { id: Journal::new_run_id(), title: inputs.plan.scope.label.clone(), branch };
    let run = Run::create(context, label, inputs, config.limits)?;
    let end = run.drive(clients, change).await?.map(|reported| reported.report);
    Ok(publish::publish(context, &run, end).await)
}

/// Resumes a hunt, and publishes its report. `fail_on`, if given, replaces the one that the hunt began with.
pub async fn resume(
    context: &CommandContext<'_>,
    id: &str,
    limits: Overrides<'_, Limits>,
    fail_on: Option<Severity>,
) -> Result<RunEnd<HuntResult>> {
    let mut run = Run::<HuntInputs>::open(context, id)?;
    run.inputs.fail_on = fail_on.or(run.inputs.fail_on);
    let end = run.resume(limits).await?;
    Ok(publish::publish(context, &run, end).await)
}

/// Returns the commits that a request would hunt, and the digest of the models and settings that it would use.
pub async fn recipe_of(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<(Revisions, String)> {
    let PreparedChange { config, change, .. } = prepare(context, request).await?;
    let (models, _) = context.backends.choose(request.model.as_ref(), &config.models)?;
    Ok((change.revisions, recipe(&models, &config.hunt, request)))
}

async fn prepare(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<PreparedChange> {
    let target = match request.scope.pull() {
        Some(number) => scope::pull(&context.repo, number, &forge::of(&context.repo)?.pull_request(number).await?)?,
        None => scope::resolve(&context.repo, &context.folder, &request.scope)?,
    };
    let distrusts_head = target.kind == ScopeKind::PullRequest || (is_ci() && target.kind != ScopeKind::Paths);
    let mut config = Config::load(project_settings(context, &target, distrusts_head)?.as_deref())?;
    config.warnings.iter().for_each(|warning| context.notice(warning.clone()));
    (request.settings)(&mut config.hunt);
    (request.limits)(&mut config.limits);
    config.hunt.check()?;
    config.limits.check()?;
    let change = Change::open(&context.repo, &target.revisions)?;
    let diffs = ScopeDiffs::collect(&target, &change, &config.hunt)?;
    Ok(PreparedChange { config, change, diffs, distrusts_head })
}

fn project_settings(context: &CommandContext, target: &ResolvedScope, distrusts_head: bool) -> Result<Option<Vec<u8>>> {
    match &target.revisions.base {
        _ if !distrusts_head => config::read_if_present(&context.repo.root.join(config::PROJECT_FILE)),
        Some(base) => context.repo.file_at(base, config::PROJECT_FILE),
        None => Ok(None),
    }
}

fn proof_settings(
    context: &CommandContext,
    config: &Config,
    Revisions { head, .. }: &Revisions,
) -> Result<(BugSettings, ProjectSummary)> {
    config.bug.check()?;
    Sandbox::choose(false).map_err(|error| error.with_advice("A proof is always sandboxed: hunt without --prove."))?;
    let settings = pinned_settings::with_pinned_variables(config.bug.clone());
    let briefing =
        ProjectSummary { layout: reproduce::layout(&Tree::open(&context.repo, head)?), command: settings.test.clone() };
    Ok((settings, briefing))
}

fn pull_to_post_on(context: &CommandContext, request: &HuntRequest) -> Result<Option<u64>> {
    match request.scope.pull() {
        _ if !request.post => Ok(None),
        Some(number) => forge::of(&context.repo)?.require_token().map(|()| Some(number)),
        None => Err(Error::new(Code::Usage, "--post needs a pull request. Hunt pr:N.")),
    }
}

/// Returns a digest of everything that decides a verdict. A hunt builds only on one with the same digest.
fn recipe(models: &Models, settings: &HuntSettings, request: &HuntRequest) -> String {
    let settings = HuntSettings { exclude: Vec::new(), ..settings.clone() };
    text::digest(&json!([models.to_string(), settings, request.is_trial && request.prove]).to_string())
}
