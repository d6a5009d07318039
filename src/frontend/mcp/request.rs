//! One call of an MCP tool: its arguments, its progress and its result.

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::context::{CommandContext, OutsideGit};
use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResult, ProgressNotificationParam};
use rmcp::service::RequestContext;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::app::CommandResult;
use crate::app::dispatch::ServerSettings;
use crate::render::json::Versioned;
use crate::render::progress::Progress;

/// One call of a tool.
pub struct McpRequest<'a> {
    pub settings: &'a ServerSettings,
    pub params: &'a CallToolRequestParams,
    pub context: &'a RequestContext<RoleServer>,
}

impl McpRequest<'_> {
    pub fn arguments<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.params.arguments.clone().unwrap_or_default().into())
            .map_err(|cause| Error::new(Code::Usage, format!("The arguments do not fit the tool's schema: {cause}.")))
    }

    /// Runs `work` on its own thread until it ends or the client cancels it. Sends progress if the client asked for it.
    pub async fn work<T: Send + 'static>(
        &self,
        outside: OutsideGit,
        work: impl AsyncFnOnce(&CommandContext<'_>, &ServerSettings) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let mut progress = Progress::remote();
        let on_event = move |event| {
            if let Some(line) = progress.narrate(&event) {
                sender.send(line).ok();
            }
        };
        let notify = async {
            let token = self.context.meta.get_progress_token();
            let mut steps = 0.0;
            while let Some(line) = receiver.recv().await
                && let Some(token) = &token
            {
                steps += 1.0;
                let step = ProgressNotificationParam::new(token.clone(), steps).with_message(line);
                self.context.peer.notify_progress(step).await.ok();
            }
        };
        tokio::join!(self.settings.on_own_thread(outside, &self.context.ct, on_event, work), notify).0
    }
}

pub fn versioned(body: &impl Serialize) -> Value {
    json!(Versioned::of(body))
}

pub fn result(body: &impl Serialize) -> CallToolResult {
    CallToolResult::structured(versioned(body))
}

pub fn command_result(outcome: &CommandResult) -> CallToolResult {
    match outcome {
        CommandResult::Hunt(hunt) => result(&hunt.report),
        CommandResult::Bug(report) => result(report),
        CommandResult::Batch(batch) => result(batch),
        CommandResult::Rules(report) => result(report),
        CommandResult::Recon(report) => result(report),
        CommandResult::Waiting(waiting) => result(waiting),
    }
}
