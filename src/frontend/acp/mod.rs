//! The door for editors: an Agent Client Protocol agent on standard input and output.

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

/// Each session's terms, and what stops its turn.
type Sessions = Arc<Mutex<HashMap<SessionId, (ServerSettings, CancellationToken)>>>;

/// Until the editor closes its end.
pub async fn serve(settings: ServerSettings) -> Result<()> {
    let sessions = Sessions::default();
    let opened = sessions.clone();
    let prompted = sessions.clone();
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
            locked(&opened).insert(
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
            let begun = locked(&prompted).get_mut(&request.session_id).map(|(settings, stop)| {
                *stop = CancellationToken::new();
                (settings.clone(), stop.clone())
            });
            let Some((settings, stop)) = begun else {
                return responder.respond_with_error(
                    agent_client_protocol::Error::invalid_params().data("There is no such session."),
                );
            };
            let text = |block: &ContentBlock| {
                if let ContentBlock::Text(text) = block { Some(text.text.clone()) } else { None }
            };
            let typed = request.prompt.iter().filter_map(text).collect::<Vec<_>>().join(" ");
            let turn = PromptTurn { settings, stop, session: request.session_id, connection: connection.clone() };
            // Messages are handled one at a time, and a turn must hear of its own cancellation.
            connection.spawn(async move {
                turn.take(&typed).await;
                responder.respond(PromptResponse::new(if turn.stop.is_cancelled() {
                    StopReason::Cancelled
                } else {
                    StopReason::EndTurn
                }))
            })
        },
        on_receive_request!(),
    );
    let agent = agent.on_receive_notification(
        async move |cancel: CancelNotification, _| {
            locked(&sessions).get(&cancel.session_id).into_iter().for_each(|(_, stop)| stop.cancel());
            Ok(())
        },
        on_receive_notification!(),
    );
    agent
        .connect_to(Stdio::new())
        .await
        .map_err(|cause| Error::new(Code::Io, format!("The ACP connection failed: {cause}.")))
}
