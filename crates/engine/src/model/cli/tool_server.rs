//! Serves one call's tools to a coding CLI, as an MCP server on loopback that requires a token.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use bugjury_core::error::Result;
use bugjury_core::{http, secret};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::tools::{ToolDefinition, ToolOutput};

pub struct ToolRequest {
    pub name: String,
    pub input: Value,
    pub reply: oneshot::Sender<ToolOutput>,
}

/// A running MCP server, which passes each use of a tool to `requests`. It stops when it is dropped.
pub struct ToolServer {
    pub url: String,
    pub token: String,
    pub requests: mpsc::UnboundedReceiver<ToolRequest>,
    was_listed: Arc<AtomicBool>,
    _stop: DropGuard,
}

#[derive(Clone)]
struct ToolServerHandler {
    tools: Arc<Vec<Tool>>,
    requests: mpsc::UnboundedSender<ToolRequest>,
    was_listed: Arc<AtomicBool>,
}

impl ToolServer {
    pub async fn open(tools: Vec<ToolDefinition>) -> Result<Self> {
        let (listener, address) = http::listen(0).await?;
        let token = secret::token()?;
        let (sender, requests) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let tool = |tool: ToolDefinition| {
            Tool::new(tool.name, tool.description, tool.parameters.as_object().cloned().unwrap_or_default())
        };
        let tools = Arc::new(tools.into_iter().map(tool).collect());
        let handler = ToolServerHandler { tools, requests: sender, was_listed: Arc::default() };
        let was_listed = handler.was_listed.clone();
        let config =
            StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_cancellation_token(stop.clone());
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);
        let expected = format!("Bearer {token}");
        let guard = middleware::from_fn(move |request: Request, next: Next| {
            let given = request.headers().get("authorization").and_then(|given| given.to_str().ok());
            let has_token = given.is_some_and(|given| secret::is_same(given, &expected));
            async move { if has_token { next.run(request).await } else { StatusCode::FORBIDDEN.into_response() } }
        });
        let routes = axum::Router::new().route_service("/mcp", service).layer(guard);
        tokio::spawn(
            axum::serve(listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { url: format!("http://{address}/mcp"), token, requests, was_listed, _stop: stop.drop_guard() })
    }

    /// Returns whether the CLI has listed our tools. It may not have, since an administrator can forbid MCP servers.
    pub fn was_listed(&self) -> bool {
        self.was_listed.load(Ordering::Relaxed)
    }
}

impl ServerHandler for ToolServerHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.was_listed.store(true, Ordering::Relaxed);
        Ok(ListToolsResult::with_all_items(self.tools.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (reply, tool_output) = oneshot::channel();
        self.requests
            .send(ToolRequest { name: request.name.into(), input: request.arguments.unwrap_or_default().into(), reply })
            .ok();
        Ok(match tool_output.await.unwrap_or_else(|_| Err("The call is over.".into())) {
            Ok(output) => CallToolResult::success(vec![ContentBlock::text(output)]),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        }
        .into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_token_opens_it() {
        let tool_server = ToolServer::open(Vec::new()).await.unwrap();
        let client = http::client(&tool_server.url.parse().unwrap()).unwrap();
        for (token, status) in [("", 403), ("wrong", 403), (&tool_server.token, 200)] {
            let request = client.post(&tool_server.url).bearer_auth(token).header("content-type", "application/json");
            let request = request.header("accept", "application/json, text/event-stream");
            let reply = request.body(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#).send().await.unwrap();
            assert_eq!(
                (reply.status().as_u16(), reply.text().await.unwrap().contains("tools")),
                (status, status == 200)
            );
            assert_eq!(tool_server.was_listed(), status == 200);
        }
    }
}
