//! The front end for editors: an Agent Client Protocol agent on standard input and output.

mod commands;
mod turn;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AvailableCommandsUpdate, CancelNotification, ContentBlock, Implementation, InitializeRequest, InitializeResponse,
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, SessionId, SessionNotification,
    SessionUpdate, StopReason,
};
use agent_client_protocol::{Agent, Stdio, on_receive_notification, on_receive_request};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::process::locked;
use tokio_util::sync::CancellationToken;

use self::turn::PromptTurn;
use crate::app::dispatch::ServerSettings;

/// Each session's settings, and the token that cancels its current turn.
type Sessions = Arc<Mutex<HashMap<SessionId, (ServerSettings, CancellationToken)>>>;

/// Serves the editor until it closes the connection.
pub async fn serve(settings: ServerSettings) -> Result<()> {
    let sessions = Sessions::default();
    let sessions_for_new = sessions.clone();
    let sessions_for_prompt = sessions.clone();
    let agent = Agent.v1().name("bugjury").on_receive_request(
        async |_: InitializeRequest, responder, _| {
            let about = Implementation::new("bugjury", env!("CARGO_PKG_VERSION"));
            responder.respond(InitializeResponse::new(ProtocolVersion::V1).agent_info(about))
        },
        on_receive_request!(),
    );
    let agent = agent.on_receive_request(
        async move |request: NewSessionRequest, responder, connection| {
            let id = SessionId::new(format!("{:016x}", fastrand::u64(..)));
            locked(&sessions_for_new).insert(
                id.clone(),
                (ServerSettings { folder: request.cwd, ..settings.clone() }, CancellationToken::new()),
            );
            responder.respond(NewSessionResponse::new(id.clone()))?;
            let update = SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands::available()));
            connection.send_notification(SessionNotification::new(id, update))
        },
        on_receive_request!(),
    );
    let agent = agent.on_receive_request(
        async move |request: PromptRequest, responder, connection| {
            let session = locked(&sessions_for_prompt).get_mut(&request.session_id).map(|(settings, stop)| {
                *stop = CancellationToken::new();
                (settings.clone(), stop.clone())
            });
            let Some((settings, stop)) = session else {
                return responder.respond_with_error(
                    agent_client_protocol::Error::invalid_params().data("There is no such session."),
                );
            };
            let text = |block: &ContentBlock| {
                if let ContentBlock::Text(text) = block { Some(text.text.clone()) } else { None }
            };
            let typed = request.prompt.iter().filter_map(text).collect::<Vec<_>>().join(" ");
            let turn = PromptTurn { settings, stop, session: request.session_id, connection: connection.clone() };
            // Messages are handled one at a time, so the turn runs in its own task. Otherwise its cancellation could
            // not be received.
            connection.spawn(async move {
                turn.run(&typed).await;
                let reason = if turn.stop.is_cancelled() { StopReason::Cancelled } else { StopReason::EndTurn };
                responder.respond(PromptResponse::new(reason))
            })
        },
        on_receive_request!(),
    );
    let agent = agent.on_receive_notification(
        async move |cancel: CancelNotification, _| {
            if let Some((_, stop)) = locked(&sessions).get(&cancel.session_id) {
                stop.cancel();
            }
            Ok(())
        },
        on_receive_notification!(),
    );
    agent
        .connect_to(Stdio::new())
        .await
        .map_err(|cause| Error::new(Code::Io, format!("The ACP connection failed: {cause}.")))
}
