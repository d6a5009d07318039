//! Starts and resumes a hunt. Everything that can be rejected is checked before a run is recorded.

use bugjury_core::config::{BugSettings, Config, Limits, Overrides, is_ci};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::RunTotals;
use bugjury_core::finding::Severity;
use bugjury_core::git::{Revisions, Tree};
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::text::count;
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::Journal;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{Run, RunEnd, RunLabel};
use bugjury_engine::{forge, model};
use bugjury_testrun::pinned_settings;

use super::backlog_findings::known_in_backlog;
use super::conversation::PinnedConversation;
use super::estimate::HuntDryRun;
use super::history::earlier_hunt;
use super::inputs::{FixAfterHunt, HuntInputs};
use super::method::HuntMode;
use super::plan::HuntPlan;
use super::prepare::PreparedHunt;
use super::prover::ProjectSummary;
use super::publish::{self, HuntResult};
use super::report::Scope;
use super::request::HuntRequest;
use super::scope::ScopeKind;
use super::workflow::Hunt;
use crate::reproduce;

pub async fn dry_run(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<HuntDryRun> {
    let mut prepared = PreparedHunt::of(context, request).await?;
    let mut models = model::estimate_defaults(request.model.as_ref(), &prepared.config.models)?;
    models.all_mut().for_each(|model| *model = model.with_given_price(&prepared.config));
    prepared.fit_to(&models);
    let PreparedHunt { change, diffs, method, .. } = prepared;
    Ok(HuntDryRun::of(HuntPlan::build(diffs, None, &change, method, models.smallest_context(), context.sink)?, &models))
}

/// Plans a hunt, records it as a run, and drives that run.
pub async fn start(context: &CommandContext<'_>, request: &HuntRequest<'_>) -> Result<RunEnd<HuntResult>> {
    let post = pull_to_post_on(context, request)?;
    let mut prepared = PreparedHunt::of(context, request).await?;
    let fix = request.fix.then(|| fix_after(context, request, &prepared.diffs.scope)).transpose()?;
    if prepared.diffs.files.is_empty() {
        let mut report = Hunt::new(HuntPlan::empty(prepared.diffs, prepared.method)).report(RunTotals::default());
        report.experiments.reason = None;
        let post_error = publish::post(context, post, &report).await;
        return Ok(RunEnd::Reported(HuntResult { report, fail_on: request.fail_on, post_error }));
    }
    let scope = &prepared.diffs.scope;
    context.notice(format!("Hunting {scope}: {}.", count(scope.files.len(), "file")));
    if let left_out @ 1.. = scope.uncommitted_left_out.len() {
        context.notice(format!("Uncommitted changes in {} are not part of this hunt.", count(left_out, "file")));
    }
    let is_pull = scope.kind == ScopeKind::PullRequest;
    let branch = if is_pull { Some(scope.label.clone()) } else { context.repo.symbolic("HEAD")? };
    let (mut models, reason) = prepared.choose_models(context, request)?;
    let recipe = prepared.recipe(&models, request);
    let has_model = !matches!(prepared.method.mode, HuntMode::Tests { .. });
    if fix.is_some() && !has_model {
        return Err(Error::new(Code::NoModel, "With no model, nobody writes tests or fixes. Hunt without --fix."));
    }

    let may_experiment = prepared.running.is_some();
    let pull = request.scope.pull().filter(|_| !request.is_trial());
    let conversation = PinnedConversation::read(context, pull, &prepared.change, &prepared.diffs.scope).await?;
    let mut earlier = match has_model && !request.fresh && !request.is_trial() && branch.is_some() {
        true => earlier_hunt(
            context,
            branch.as_deref(),
            &recipe,
            &prepared.change,
            &mut prepared.diffs,
            may_experiment,
            &conversation,
        )?,
        false => None,
    };
    let proving =
        (request.prove && has_model).then(|| proof_settings(context, &prepared.config, &prepared.change.revisions));
    let (proving, briefing) = proving.transpose()?.unzip();
    for bug in earlier.iter_mut().flat_map(|earlier| &mut earlier.open).filter(|_| proving.is_some()) {
        bug.proof.take_if(|proof| !proof.is_lasting());
    }
    let wants_proof = request.prove && earlier.iter().flat_map(|earlier| &earlier.open).any(|bug| bug.proof.is_none());
    let suggests = request.suggest && has_model && may_experiment;
    if request.suggest && !suggests {
        context.notice("No fix will be suggested: that takes a model, and a hunt that runs code.");
    }
    for bug in earlier.iter_mut().flat_map(|earlier| &mut earlier.open) {
        bug.suggestion.take_if(|fix| fix.commit != prepared.change.revisions.head);
    }
    let wants_suggestion =
        suggests && earlier.iter().flat_map(|earlier| &earlier.open).any(|bug| bug.wants_suggestion());
    let failures = context.backends.failed_jurors(&models, &prepared.config);
    if prepared.diffs.files.is_empty() && !wants_proof && !wants_suggestion {
        context.notice("Nothing is new since the last hunt, so no model is asked. --fresh hunts it all again.");
        models = Models::host();
    } else if has_model {
        context.notice(format!("Using {models}, since {reason}."));
    } else if may_experiment {
        context.notice("With no model, the project's own tests are run before and after the change.");
    }
    context.backends.inspect(&mut models, &prepared.config).await?;
    let clients = context.backends.connect(&models, &prepared.config, &prepared.config.limits).await?;
    prepared.fit_to(&models);

    let PreparedHunt { config, change, diffs, method, running, backlog } = prepared;
    let mut plan = match has_model {
        true => HuntPlan::build(diffs, earlier, &change, method, models.smallest_context(), context.sink)?,
        false => HuntPlan::empty(diffs, method),
    };
    plan.briefing = briefing;
    plan.suggests = suggests;
    plan.add_backlog(known_in_backlog(backlog, &change, &plan.scope)?);
    plan.add_conversation(conversation);
    plan.set_warnings(models.calibration_warnings(), failures);
    plan.warnings.iter().for_each(|warning| context.notice(warning.clone()));
    if plan.shards.len() > 1 {
        context.notice(format!("The diff is cut into {} shards.", plan.shards.len()));
    }

    let backlog = (request.capture && !is_ci() && !is_pull).then(|| context.repo.root.to_string_lossy().into_owned());
    let inputs = HuntInputs {
        revisions: change.revisions.clone(),
        models,
        fail_on: request.fail_on,
        backlog,
        plan,
        recipe,
        is_trial: request.is_trial(),
        proving,
        running,
        post,
        fix,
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
    let mut prepared = PreparedHunt::of(context, request).await?;
    let (models, _) = prepared.choose_models(context, request)?;
    Ok((prepared.change.revisions.clone(), prepared.recipe(&models, request)))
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

/// Fixes are made on HEAD, so the hunted code must be a part of it.
fn fix_after(context: &CommandContext, request: &HuntRequest, scope: &Scope) -> Result<FixAfterHunt> {
    context.repo.require_no_merge()?;
    let head = context.repo.head()?;
    let is_uncommitted =
        |file: &String| Ok(context.repo.file_at(&head, file)? != context.repo.file_at(&scope.head, file)?);
    let is_in_head = match scope.kind {
        ScopeKind::Paths => !scope.files.iter().map(is_uncommitted).collect::<Result<Vec<_>>>()?.contains(&true),
        _ => context.repo.is_ancestor(&scope.head, &head)?,
    };
    if !is_in_head {
        let message =
            "--fix makes its fixes on HEAD, and the code to be hunted is not in it. Commit it or check it out first.";
        return Err(Error::new(Code::Usage, message));
    }
    Ok(FixAfterHunt { model: request.model.as_ref().map(|choice| choice.spec.clone()), head })
}

fn pull_to_post_on(context: &CommandContext, request: &HuntRequest) -> Result<Option<u64>> {
    match request.scope.pull() {
        _ if !request.post => Ok(None),
        Some(number) => forge::of(&context.repo)?.require_token().map(|()| Some(number)),
        None => Err(Error::new(Code::Usage, "--post needs a pull request. Hunt pr:N or mr:N.")),
    }
}
