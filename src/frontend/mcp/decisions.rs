//! Puts decisions about a bug to the user through MCP elicitation. The agent cannot make them, since no argument of a
//! tool supplies the answer.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use bugjury_engine::context::OutsideGit;
use bugjury_workflows::bug::report::BugReport;
use bugjury_workflows::bug::{BugDecision, BugOutcome};
use rmcp::model::{CallToolResponse, ContentBlock, InputRequiredResult};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::request::{McpRequest, command_result, result};
use crate::render::bug;
use crate::views;

/// From this protocol version on, a server does not send the client a request. It returns its question as the tool's
/// result, and is called again with the answer.
const INPUT_REQUIRED_SINCE: &str = "2026-07-28";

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
    let mut fields = json!({"yes": {"type": "boolean", "title": question}});
    if !reason_label.is_empty() {
        fields["reason"] = json!({"type": "string", "title": reason_label});
    }
    let message = format!("{}\n{question}", bug::report(&report));
    let form = json!({"mode": "form", "message": message, "requestedSchema": {"type": "object", "properties": fields, "required": ["yes"]}});
    // The answer is keyed by the message's digest, so it counts only for what the user was shown.
    let key = text::digest(&message);
    let context = request.context;
    let reply = match (
        context.client_capabilities().and_then(|capabilities| capabilities.elicitation),
        &request.params.input_responses,
    ) {
        (None, _) => Value::Null,
        (_, Some(replies)) => replies.get(&key).cloned().unwrap_or_default(),
        _ if context.protocol_version().is_some_and(|version| version.as_str() >= INPUT_REQUIRED_SINCE) => {
            let asked = json!({"resultType": "input_required", "inputRequests": {key: {"method": "elicitation/create", "params": form}}});
            return Ok(from_json::<InputRequiredResult>(asked)?.into());
        }
        _ => json!(
            context
                .ct
                .run_until_cancelled(context.peer.create_elicitation(from_json(form)?))
                .await
                .and_then(Result::ok)
        ),
    };
    let content = if reply["action"] == "accept" { &reply["content"] } else { &Value::Null };
    let reason = content["reason"].as_str().unwrap_or_default().trim().to_owned();
    let is_yes = match (content["yes"].as_bool(), decision) {
        (Some(true), _) => true,
        (Some(false), DecisionKind::Confirm) if !reason.is_empty() => false,
        _ => {
            let mut unchanged = result(&report);
            let note =
                "The user has not decided. Do not decide for them: give them the command in `next`, to run themselves.";
            unchanged.content.push(ContentBlock::text(note));
            return Ok(unchanged.into());
        }
    };
    let decided = request.work(OutsideGit::Refuse, async move |context, settings| {
        let decision = match decision {
            DecisionKind::Confirm if is_yes => BugDecision::Confirm { digest: report.digest.unwrap_or_default() },
            DecisionKind::Confirm => BugDecision::Reject { reason },
            DecisionKind::Rule => BugDecision::Rule { reason },
            DecisionKind::Keep => BugDecision::Keep { reason },
            DecisionKind::Land => BugDecision::Land,
        };
        Ok(bugjury_workflows::bug::decide(context, &report.bug, decision, &settings.options(None)).await?.into())
    });
    Ok(command_result(&decided.await?).into())
}

/// Converts JSON to one of the protocol's types.
fn from_json<T: DeserializeOwned>(message: Value) -> Result<T> {
    serde_json::from_value(message)
        .map_err(|cause| Error::new(Code::Io, format!("Could not build the question for the user: {cause}.")))
}
