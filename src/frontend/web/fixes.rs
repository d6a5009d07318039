//! Handlers for the one screen on which several bugs are confirmed, and several fixes landed.

use axum::Form;
use axum::extract::State;
use axum::response::Response;
use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::context::OutsideGit;
use bugjury_workflows::bug::{self, BatchAnswer, BatchChoice, Triad};

use super::fields::FormFields;
use super::jobs;
use super::state::SharedState;
use crate::app::jobs::BackgroundJob;
use crate::render::html::pages;
use crate::views;

pub async fn show(State(state): SharedState) -> Response {
    // What a finished job found may no longer hold once another has been started.
    let mut jobs = state.jobs.all().into_iter().enumerate();
    let job = jobs.find(|(age, job)| job.is_batch && (*age == 0 || job.result.is_none())).map(|(_, job)| job);
    let page = state.read(move |context| {
        let runs = job.as_ref().map_or(&[][..], |job| &job.runs);
        Ok(pages::fixes(&views::load_pending_fixes(context, runs)?, job.as_ref()))
    });
    state.show(page).await
}

pub async fn decide(State(state): SharedState, Form(fields): Form<FormFields>) -> Response {
    let title = "Work on several bugs".into();
    let job = BackgroundJob { title, typed: fields.typed(), is_batch: true, ..BackgroundJob::default() };
    jobs::start(&state, job, OutsideGit::Refuse, async move |context, settings| {
        let options = settings.options(None);
        match &*fields.text("action") {
            "confirm" => Ok(bug::answer_all(context, answers(&fields)?, &options).await?.into()),
            "land" => {
                let bugs: Vec<_> = numbers(&fields).map(|number| fields.text(&format!("bug-{number}"))).collect();
                Ok(bug::land_all(context, fields.given("onto").as_deref(), Some(&bugs), &options).await?.into())
            }
            _ => Err(fields.unknown("action")),
        }
    })
    .await
}

/// Returns the number of each bug in the form. Its fields end in that number.
fn numbers(fields: &FormFields) -> impl Iterator<Item = usize> {
    (1..).take_while(|number| fields.has(&format!("bug-{number}")))
}

fn answers(fields: &FormFields) -> Result<Vec<BatchAnswer>> {
    let mut answers = Vec::new();
    for number in numbers(fields) {
        let text = |name: &str| fields.text(&format!("{name}-{number}"));
        let lines = |name: &str| fields.lines(&format!("{name}-{number}"));
        let choice = match &*text("choice") {
            "accept" => BatchChoice::AcceptAs(Triad::new(&text("symptom"), &lines("expected"), &lines("unchanged"))?),
            "skip" => BatchChoice::Skip,
            "later" => continue,
            _ => return Err(fields.unknown(&format!("choice-{number}"))),
        };
        answers.push(BatchAnswer { bug: text("bug"), digest: text("digest"), choice });
    }
    if answers.is_empty() {
        return Err(Error::new(Code::Usage, "Every bug is left for later. Choose Accept or Skip for at least one."));
    }
    Ok(answers)
}
