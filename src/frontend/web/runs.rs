//! Handlers that start and resume runs, list them, and show one run with its calls and findings.

use axum::Form;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::{Html, IntoResponse, Redirect, Response};
use bugjury_core::config::{Effort, Limits};
use bugjury_core::error::{Code, Error};
use bugjury_engine::context::OutsideGit;
use bugjury_workflows::recon::{ReconMode, index_answers};

use super::fields::FormFields;
use super::jobs;
use super::state::SharedState;
use crate::app::jobs::BackgroundJob;
use crate::app::requests::{HuntParams, ReconParams};
use crate::app::runs;
use crate::render::html::{pages, segment};
use crate::views::{self, BacklogCache, run_overview};

const PAGE_SIZE: usize = 30;
const RECENT_ANSWERS: usize = 10;

pub async fn hunt_form(State(state): SharedState) -> Response {
    state.show(async { Ok(pages::hunt_form()) }).await
}

pub async fn recon_form(State(state): SharedState) -> Response {
    // A folder outside git has nowhere to keep answers until its first recon.
    let answers = state.read(|context| index_answers::newest(&context.repo, RECENT_ANSWERS)).await.unwrap_or_default();
    state.show(async { Ok(pages::recon_form(&answers)) }).await
}

pub async fn index_answer(State(state): SharedState, Path(name): Path<String>) -> Response {
    state.show(state.read(move |context| Ok(pages::recon(&index_answers::load(&context.repo, &name)?)))).await
}

pub async fn hunt(State(state): SharedState, Form(fields): Form<FormFields>) -> Response {
    let what = fields.text("what");
    let params = HuntParams {
        scope: fields.lines("scope"),
        base: fields.given("base"),
        staged: what == "staged",
        uncommitted: what == "uncommitted",
        with_uncommitted: what == "with_uncommitted",
        prove: fields.has("prove"),
        suggest: fields.has("suggest"),
        fix: fields.has("fix"),
        fresh: fields.has("fresh"),
        context: fields.given("context"),
        effort: fields.has("thorough").then_some(Effort::Thorough),
        read_only: fields.has("read_only"),
        model: fields.given("model"),
    };
    let job = BackgroundJob {
        title: "A hunt".into(),
        typed: fields.typed(),
        is_batch: params.fix,
        ..BackgroundJob::default()
    };
    jobs::start(&state, job, OutsideGit::Refuse, async |context, settings| params.run(context, settings).await).await
}

pub async fn recon(State(state): SharedState, Form(fields): Form<FormFields>) -> Response {
    let params = ReconParams {
        question: fields.text("question"),
        mode: [ReconMode::Needle, ReconMode::Survey].into_iter().find(|mode| mode.to_string() == fields.text("mode")),
        paths: fields.lines("paths"),
        model: if fields.has("index") { Some("none".into()) } else { fields.given("model") },
    };
    let job = BackgroundJob { title: "A recon".into(), typed: fields.typed(), ..BackgroundJob::default() };
    jobs::start(&state, job, OutsideGit::Create, async |context, settings| params.run(context, settings).await).await
}

pub async fn resume(State(state): SharedState, Path(run): Path<String>, Form(fields): Form<FormFields>) -> Response {
    let overview = match state.read(move |context| run_overview::load_run_overview(context, &run)).await {
        Ok(overview) => overview,
        Err(error) => return state.refuse(&error, &[]).await,
    };
    let run = overview.summary.run;
    let bug = overview.bug;
    let job = BackgroundJob { title: format!("Resuming run {run}"), bug, ..BackgroundJob::default() };
    jobs::start(&state, job, OutsideGit::UseExisting, async move |context, settings| {
        let asked = overview.higher_limit.zip(overview.limits).zip(fields.given("limit"));
        let higher = asked.map(|((reached, limits), typed)| reached.with_value(&typed, &limits)).transpose()?;
        let limits = |limits: &mut Limits| {
            (settings.limits)(limits);
            higher.into_iter().for_each(|higher| higher.apply(limits));
        };
        runs::resume(context, &run, &limits, None).await
    })
    .await
}

pub async fn list(State(state): SharedState, Query(fields): Query<FormFields>) -> Response {
    let page = state.read(move |context| {
        let paging = fields.paging(PAGE_SIZE, views::runs_page(context, 0, 0)?.1);
        Ok(pages::runs(&views::runs_page(context, (paging.page - 1) * PAGE_SIZE, PAGE_SIZE)?.0, paging))
    });
    state.show(page).await
}

pub async fn show(State(state): SharedState, Path(run): Path<String>) -> Response {
    let jobs = state.jobs.all();
    let page = state.read(move |context| {
        let overview = run_overview::load_run_overview(context, &run)?;
        Ok(pages::run(&overview, jobs.iter().find(|job| job.has_run(&overview.summary.run))))
    });
    state.show(page).await
}

pub async fn call(State(state): SharedState, Path((run, call)): Path<(String, String)>) -> Response {
    state.show(state.read(move |context| Ok(pages::call(&views::run_detail(context, &run, Some(&call))?)))).await
}

pub async fn finding(State(state): SharedState, Path((run, key)): Path<(String, String)>) -> Response {
    let page = async {
        let detail = state.read(move |context| views::load_finding_detail(context, &run, &key)).await?;
        let id = detail.bug.as_ref().map(|bug| bug.id.clone());
        let backlog = state.backlog(BacklogCache::all).await.ok();
        let item = id.as_ref().zip(backlog.as_ref()).and_then(|(id, backlog)| backlog.item_for_bug(id));
        let fix = state.bug_of_finding(id.into_iter().chain(item.map(|item| item.id.clone())).collect()).await;
        Ok(pages::finding(&detail, item, fix.as_ref()))
    };
    state.show(page).await
}

/// Leads to a finding in the newest hunt that has it or, once those are pruned, to its backlog item.
pub async fn latest_finding(State(state): SharedState, Path(id): Path<String>) -> Response {
    let item = format!("/backlog/{}", segment(&id));
    match state.read(move |context| views::latest_report_of(context, &id)).await {
        Ok(Some((run, bug))) => Redirect::to(&format!("/runs/{run}/findings/{}", segment(&bug))).into_response(),
        Ok(None) => Redirect::to(&item).into_response(),
        Err(error) => state.refuse(&error, &[]).await,
    }
}

pub async fn report(State(state): SharedState, Path(run): Path<String>) -> Response {
    let made = state.read(move |context| {
        let overview = run_overview::load_run_overview(context, &run)?;
        let page = overview.report.as_ref().map(pages::report).or(overview.recon.as_ref().map(pages::recon));
        let page = page.ok_or_else(|| Error::new(Code::RunUnknown, format!("Run {run} has no report to save.")))?;
        Ok((format!("attachment; filename=bugjury-{}.html", overview.summary.run), page.render_standalone()?))
    });
    match made.await {
        Ok((name, html)) => ([(CONTENT_DISPOSITION, name)], Html(html)).into_response(),
        Err(error) => state.refuse(&error, &[]).await,
    }
}
