//! Puts one decision about several bugs to the user: a form on which to accept, edit or skip each, or a yes to landing
//! them all.

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::context::OutsideGit;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{self, BatchAnswer, BatchChoice, Triad};
use rmcp::model::CallToolResponse;
use serde_json::{Value, json};

use super::elicitation::{self, FormReply};
use super::request::{McpRequest, command_result};
use crate::render::batch;
use crate::views;

/// Asks about the bugs with these names. With none, it asks about all whose tests wait for a yes.
pub async fn confirm(request: &McpRequest<'_>, names: Vec<String>) -> Result<CallToolResponse> {
    let shown = request.work(OutsideGit::Refuse, async move |context, _| {
        let waiting = views::list_bugs(context)?
            .needs_you
            .into_iter()
            .filter(|it| it.outcome == bug::BugOutcome::AwaitingConfirmation);
        bug::report_on(context, &if names.is_empty() { waiting.map(|it| it.bug).collect() } else { names })
    });
    let shown = shown.await?;
    if shown.bugs.is_empty() {
        return Err(Error::new(Code::BugState, "No bug has tests that wait for a yes."));
    }
    let mut fields = json!({});
    for (number, report) in (1..).zip(&shown.bugs) {
        let title = format!("[{number}] {}", report.triad.title());
        fields[format!("bug_{number}")] =
            json!({"type": "string", "title": title, "enum": ["accept", "skip", "later"]});
        for (label, words) in statements(report) {
            let title = format!("[{number}] {label}");
            fields[format!("bug_{number}_{label}")] = json!({"type": "string", "title": title, "default": words});
        }
    }
    let content = match elicitation::ask(request, &batch::report(&shown), fields, &[]).await? {
        FormReply::Filled(content) => content,
        FormReply::ToAsk(question) => return Ok(question),
    };
    let answers = (1..).zip(&shown.bugs).filter_map(|(number, report)| answer_in(&content, number, report).transpose());
    let answers = answers.collect::<Result<Vec<_>>>()?;
    if answers.is_empty() {
        return Ok(elicitation::undecided(&shown));
    }
    let fixed = request.work(OutsideGit::Refuse, async move |context, settings| {
        Ok(bug::answer_all(context, answers, &settings.options(None)).await?.into())
    });
    Ok(command_result(&fixed.await?).into())
}

/// Returns each of a bug's statements with its label.
fn statements(report: &BugReport) -> impl Iterator<Item = (String, String)> {
    let claims = report.triad.claims().into_iter().map(|claim| (claim.label, claim.text));
    [("now".to_owned(), report.triad.current.clone())].into_iter().chain(claims)
}

/// Reads what the user said of the bug with this number. A statement that they left blank stays as it is.
fn answer_in(content: &Value, number: usize, report: &BugReport) -> Result<Option<BatchAnswer>> {
    let edited = |(label, old): (String, String)| {
        content[format!("bug_{number}_{label}")]
            .as_str()
            .filter(|new| !new.trim().is_empty())
            .map_or(old, str::to_owned)
    };
    let choice = match content[format!("bug_{number}")].as_str() {
        Some("accept") => {
            let words: Vec<_> = statements(report).map(edited).collect();
            let (expected, unchanged) = words[1..].split_at(report.triad.expected.len());
            BatchChoice::AcceptAs(Triad::new(&words[0], expected, unchanged)?)
        }
        Some("skip") => BatchChoice::Skip,
        _ => return Ok(None),
    };
    Ok(Some(BatchAnswer { bug: report.bug.clone(), digest: report.digest.clone().unwrap_or_default(), choice }))
}

pub async fn land(request: &McpRequest<'_>) -> Result<CallToolResponse> {
    let shown =
        request.work(OutsideGit::Refuse, async |context, _| bug::report_on(context, &bug::fixes_to_land(context)?));
    let shown = shown.await?;
    let question = "Bring these fixes onto the current branch?";
    let message = format!("{}\n{question}", batch::report(&shown));
    match elicitation::ask(request, &message, json!({"yes": {"type": "boolean", "title": question}}), &["yes"]).await? {
        FormReply::Filled(content) if content["yes"] == true => {}
        FormReply::Filled(_) => return Ok(elicitation::undecided(&shown)),
        FormReply::ToAsk(question) => return Ok(question),
    }
    let landed = request.work(OutsideGit::Refuse, async move |context, settings| {
        let names: Vec<_> = shown.bugs.iter().map(|report| report.bug.clone()).collect();
        let branch = shown.bugs.first().and_then(|report| report.current_branch.as_deref());
        Ok(bug::land_all(context, branch, Some(&names), &settings.options(None)).await?.into())
    });
    Ok(command_result(&landed.await?).into())
}
