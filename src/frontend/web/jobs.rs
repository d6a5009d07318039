//! Handlers that start background jobs, show their progress and stop them.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use bugjury_core::error::Result;
use bugjury_engine::context::{CommandContext, OutsideGit};

use super::state::{SharedState, WebState};
use crate::app::CommandResult;
use crate::app::dispatch::ServerSettings;
use crate::app::jobs::BackgroundJob;
use crate::render::html::{pages, segment};

/// How long a form waits for its job to start a run or to end. Most refusals come within this time, and are then shown
/// as the form's response.
const START_WAIT: Duration = Duration::from_secs(3);

pub async fn start(
    state: &WebState,
    job: BackgroundJob,
    outside: OutsideGit,
    work: impl AsyncFnOnce(&CommandContext<'_>, &ServerSettings) -> Result<CommandResult> + Send + 'static,
) -> Response {
    let mut updates = state.jobs.start(job, outside, work);
    let started_or_ended = updates.wait_for(|job| job.result.is_some() || !job.runs.is_empty());
    tokio::time::timeout(START_WAIT, started_or_ended).await.ok();
    let job = updates.borrow().clone();
    if let Some(Err(error)) = job.result.as_ref().filter(|_| job.runs.is_empty()) {
        state.jobs.forget(job.number);
        return state.refuse(error, &job.typed).await;
    }
    Redirect::to(&page_of(&job)).into_response()
}

/// Returns the path of the best page on which to follow a job.
fn page_of(job: &BackgroundJob) -> String {
    page_of_result(job).unwrap_or_else(|| format!("/work/{}", job.number))
}

/// Returns the path of the stored bugs, run or answer that a job has led to. Unlike the job, that outlasts the server.
fn page_of_result(job: &BackgroundJob) -> Option<String> {
    match (&job.bug, job.runs.last(), &job.answer) {
        (Some(bug), ..) => Some(format!("/bugs/{}", segment(bug))),
        _ if job.is_batch => Some("/fixes".into()),
        (_, Some(run), _) => Some(format!("/runs/{run}")),
        (.., answer) => answer.as_ref().map(|name| format!("/answers/{}", segment(name))),
    }
}

async fn with_job(state: &WebState, number: &str, act: impl AsyncFnOnce(BackgroundJob) -> Response) -> Response {
    match state.jobs.all().into_iter().find(|job| job.number.to_string() == number) {
        Some(job) => act(job).await,
        None => state.not_found("That request is no longer remembered. What it did is under Runs.".into()).await,
    }
}

pub async fn show(State(state): SharedState, Path(number): Path<String>) -> Response {
    let show = async |job: BackgroundJob| match (&job.result, page_of_result(&job)) {
        (Some(Err(_)), _) | (_, None) => state.show(async { Ok(pages::job(&job)) }).await,
        (_, Some(path)) => Redirect::to(&path).into_response(),
    };
    with_job(&state, &number, show).await
}

pub async fn stop(State(state): SharedState, Path(number): Path<String>) -> Response {
    let stop = async |job: BackgroundJob| {
        job.stop.cancel();
        Redirect::to(&page_of(&job)).into_response()
    };
    with_job(&state, &number, stop).await
}

pub async fn dismiss(State(state): SharedState, Path(number): Path<String>) -> Response {
    if let Ok(number) = number.parse() {
        state.jobs.forget(number);
    }
    Redirect::to("/").into_response()
}
