//! Puts a decision about one bug to the user.

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::context::OutsideGit;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{BugDecision, BugOutcome};
use rmcp::model::CallToolResponse;
use serde_json::json;

use super::batch_decisions;
use super::elicitation::{self, FormReply};
use super::request::{McpRequest, command_result};
use crate::render::bug;
use crate::views;

#[derive(Clone, Copy)]
pub enum DecisionKind {
    Confirm,
    Rule,
    Keep,
    Land,
}

impl DecisionKind {
    /// Returns the outcome that a bug must have for this decision, the question to ask, and the label of the reason
    /// field (empty if there is none).
    fn parts(self) -> (BugOutcome, &'static str, &'static str) {
        match self {
            Self::Confirm => {
                (BugOutcome::AwaitingConfirmation, "Do these tests show the bug that you meant?", "If not, why not")
            }
            Self::Rule => (BugOutcome::AwaitingRuling, "Do you vouch that these tests are right?", "Your reason"),
            Self::Keep => (BugOutcome::AlreadySatisfied, "Keep these tests as a guard?", "Your reason"),
            Self::Land => (BugOutcome::Fixed, "Bring this fix onto the current branch?", ""),
        }
    }
}

pub async fn decide(request: &McpRequest<'_>, bug: String, decision: DecisionKind) -> Result<CallToolResponse> {
    let report: BugReport =
        request.work(OutsideGit::Refuse, async move |context, _| views::bug_report(context, &bug)).await?;
    let (required_outcome, question, reason_label) = decision.parts();
    if report.outcome != required_outcome {
        return Err(Error::new(
            Code::BugState,
            format!("{} is {}, so there is no such decision to make.", report.bug, report.outcome),
        ));
    }
    if matches!(decision, DecisionKind::Confirm) && report.is_draft() {
        return batch_decisions::confirm(request, vec![report.bug]).await;
    }
    let mut fields = json!({"yes": {"type": "boolean", "title": question}});
    if !reason_label.is_empty() {
        fields["reason"] = json!({"type": "string", "title": reason_label});
    }
    let message = format!("{}\n{question}", bug::report(&report));
    let content = match elicitation::ask(request, &message, fields, &["yes"]).await? {
        FormReply::Filled(content) => content,
        FormReply::ToAsk(question) => return Ok(question),
    };
    let reason = content["reason"].as_str().unwrap_or_default().trim().to_owned();
    let is_yes = match (content["yes"].as_bool(), decision) {
        (Some(true), _) => true,
        (Some(false), DecisionKind::Confirm) if !reason.is_empty() => false,
        _ => return Ok(elicitation::undecided(&report)),
    };
    let decided = request.work(OutsideGit::Refuse, async move |context, settings| {
        let decision = match decision {
            DecisionKind::Confirm if is_yes => BugDecision::Confirm { digest: report.digest.unwrap_or_default() },
            DecisionKind::Confirm => BugDecision::Reject { reason },
            DecisionKind::Rule => BugDecision::Rule { reason },
            DecisionKind::Keep => BugDecision::Keep { reason },
            DecisionKind::Land => BugDecision::Land { onto: report.current_branch },
        };
        Ok(bugjury_workflows::bug::decide(context, &report.bug, decision, &settings.options(None)).await?.into())
    });
    Ok(command_result(&decided.await?).into())
}
