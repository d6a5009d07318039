//! Handlers that list bugs, record one, show its page and take the user's decisions on it.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use bugjury_core::error::Result;
use bugjury_engine::context::{CommandContext, OutsideGit};
use bugjury_workflows::bug::{self, BugDecision, BugOptions, NewBug, Rewording};

use super::fields::FormFields;
use super::jobs;
use super::state::SharedState;
use crate::app::finding_lookup::NamedFinding;
use crate::app::jobs::BackgroundJob;
use crate::app::requests::BugParams;
use crate::app::{Background, CommandResult, record_bug};
use crate::render::html::pages;
use crate::views::{self, bug_detail};

pub async fn list(State(state): SharedState) -> Response {
    let page =
        state.read(|context| views::open_and_closed_bugs(context).map(|(open, closed)| pages::bugs(&open, &closed)));
    state.show(page).await
}

pub async fn form(State(state): SharedState, Query(fields): Query<FormFields>) -> Response {
    let background = move |context: &CommandContext| {
        fields.given("from").map(|id| NamedFinding::of(context, &id)?.text().map(|text| (id, text))).transpose()
    };
    let page = state.read(move |context| Ok(pages::record(background(context)?, context.repo.symbolic("HEAD")?)));
    state.show(page).await
}

pub async fn show(State(state): SharedState, Path(bug): Path<String>) -> Response {
    let jobs = state.jobs.all();
    let page = state.read(move |context| {
        let detail = views::load_bug_detail(context, &bug)?;
        let has_its_run = |job: &BackgroundJob| detail.report.run.as_ref().is_some_and(|run| job.has_run(run));
        let is_for_this_bug = |job: &&BackgroundJob| job.bug.as_ref() == Some(&detail.report.bug) || has_its_run(job);
        // A finished job is not shown once the bug has a later run.
        let is_current = |job: &&BackgroundJob| job.result.is_none() || job.runs.is_empty() || has_its_run(job);
        Ok(pages::bug(&detail, jobs.iter().find(is_for_this_bug).filter(is_current)))
    });
    state.show(page).await
}

fn bug_params(fields: &FormFields) -> BugParams {
    BugParams {
        symptom: fields.given("symptom"),
        expected: fields.lines("expected"),
        unchanged: fields.lines("unchanged"),
        from: fields.given("from"),
        candidate: fields.given("candidate"),
        again: false,
        crashes: fields.has("crashes"),
        model: fields.given("model"),
    }
}

pub async fn record(State(state): SharedState, Form(fields): Form<FormFields>) -> Response {
    let job = BackgroundJob { title: "Recording a bug".into(), typed: fields.typed(), ..BackgroundJob::default() };
    jobs::start(&state, job, OutsideGit::Refuse, async move |context, settings| {
        let params = bug_params(&fields);
        let triad = params.triad()?;
        let input = params.user_input(context, fields.lines("tests"))?;
        let new = NewBug { triad, slug: None, is_plain: fields.has("plain"), input };
        record_bug(
            context,
            new,
            Background { issue: None, from: params.from },
            &BugOptions { no_run: fields.has("no_run"), ..settings.options(params.model) },
        )
        .await
    })
    .await
}

/// Has a bug's statements and test drafted from a finding. Until the bug has its id, the finding's leads to its page.
pub async fn draft(State(state): SharedState, Form(fields): Form<FormFields>) -> Response {
    let params = BugParams { from: fields.given("from"), model: fields.given("model"), ..BugParams::default() };
    let job = BackgroundJob { title: "Drafting a bug".into(), bug: params.from.clone(), ..BackgroundJob::default() };
    jobs::start(&state, job, OutsideGit::Refuse, async |context, settings| params.record(context, settings).await).await
}

pub async fn decide(State(state): SharedState, Path(name): Path<String>, Form(fields): Form<FormFields>) -> Response {
    let bug = match state.read(move |context| views::bug_report(context, &name)).await {
        Ok(report) => report.bug,
        Err(error) => return state.refuse(&error, &fields.typed()).await,
    };
    let job = BackgroundJob {
        title: format!("Work on {bug}"),
        typed: fields.typed(),
        bug: Some(bug.clone()),
        ..BackgroundJob::default()
    };
    jobs::start(&state, job, OutsideGit::Refuse, async move |context, settings| {
        let decision = decision(context, &fields)?;
        // A confirmation needs no such check, since it carries the digest of the tests that the user read.
        if !matches!(decision, BugDecision::Confirm { .. }) {
            bug_detail::require_unchanged(context, &bug, &fields.text("stamp"))?;
        }
        match bug::decide(context, &bug, decision, &settings.options(fields.given("model"))).await {
            // A conflict is stored with the bug, whose page then shows it with its next step.
            Err(error) => match views::bug_report(context, &bug) {
                Ok(report) if report.conflict.as_ref().is_some_and(|conflict| error.message.starts_with(conflict)) => {
                    Ok(CommandResult::Bug(report.into()))
                }
                _ => Err(error),
            },
            Ok(end) => Ok(end.into()),
        }
    })
    .await
}

fn decision(context: &CommandContext, fields: &FormFields) -> Result<BugDecision> {
    let reason = fields.text("reason");
    Ok(match &*fields.text("action") {
        "confirm" => BugDecision::Confirm { digest: fields.text("digest") },
        "reject" => BugDecision::Reject { reason },
        "keep" => BugDecision::Keep { reason },
        "rule" => BugDecision::Rule { reason },
        "skip" => BugDecision::Skip,
        "land" => BugDecision::Land { onto: fields.given("onto") },
        "run" => BugDecision::Run {
            input: bug_params(fields).user_input(context, fields.lines("tests"))?,
            again: fields.has("again"),
        },
        "reword" => BugDecision::Reword(Rewording {
            current: Some(fields.text("symptom")),
            expected: Some(fields.lines("expected")),
            unchanged: Some(fields.lines("unchanged")),
        }),
        _ => return Err(fields.unknown("action")),
    })
}
