//! Puts a form to the user through MCP elicitation. The agent cannot fill it in, since no argument of a tool supplies the
//! answer.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use rmcp::model::{CallToolResponse, ContentBlock, InputRequiredResult};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::request::{McpRequest, result};

/// From this protocol version on, a server does not send the client a request. It returns its question as the tool's
/// result, and is called again with the answer.
const INPUT_REQUIRED_SINCE: &str = "2026-07-28";

pub enum FormReply {
    /// The fields that the user filled in. It is null if they declined, or could not be asked.
    Filled(Value),
    /// The tool must return this, and is called again with the answer.
    ToAsk(CallToolResponse),
}

pub async fn ask(request: &McpRequest<'_>, message: &str, fields: Value, required: &[&str]) -> Result<FormReply> {
    let form = json!({"mode": "form", "message": message, "requestedSchema": {"type": "object", "properties": fields, "required": required}});
    // The answer is keyed by the message's digest, so it counts only for what the user was shown.
    let key = text::digest(message);
    let context = request.context;
    let reply = match (
        context.client_capabilities().and_then(|capabilities| capabilities.elicitation),
        &request.params.input_responses,
    ) {
        (None, _) => Value::Null,
        (_, Some(replies)) => replies.get(&key).cloned().unwrap_or_default(),
        _ if context.protocol_version().is_some_and(|version| version.as_str() >= INPUT_REQUIRED_SINCE) => {
            let asked = json!({"resultType": "input_required", "inputRequests": {key: {"method": "elicitation/create", "params": form}}});
            return Ok(FormReply::ToAsk(from_json::<InputRequiredResult>(asked)?.into()));
        }
        _ => json!(
            context
                .ct
                .run_until_cancelled(context.peer.create_elicitation(from_json(form)?))
                .await
                .and_then(Result::ok)
        ),
    };
    Ok(FormReply::Filled(if reply["action"] == "accept" { reply["content"].clone() } else { Value::Null }))
}

/// Returns a report unchanged, with a note that the decision is still the user's.
pub fn undecided(report: &impl Serialize) -> CallToolResponse {
    let mut unchanged = result(report);
    let note = "The user has not decided. Do not decide for them: give them the command in `next`, to run themselves.";
    unchanged.content.push(ContentBlock::text(note));
    unchanged.into()
}

/// Converts JSON to one of the protocol's types.
fn from_json<T: DeserializeOwned>(message: Value) -> Result<T> {
    serde_json::from_value(message)
        .map_err(|cause| Error::new(Code::Io, format!("Could not build the question for the user: {cause}.")))
}
