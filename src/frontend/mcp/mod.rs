//! The front end for coding agents: an MCP server on standard input and output.

mod batch_decisions;
mod decisions;
mod elicitation;
mod request;
mod tools;

use bugjury_core::error::{Code, Error, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::request::{McpRequest, versioned};
use crate::app::dispatch::ServerSettings;
use crate::render::json::ErrorResponse;

/// Serves the client until it closes the connection.
pub async fn serve(settings: ServerSettings) -> Result<()> {
    let failed = |cause: &dyn std::fmt::Display| Error::new(Code::Io, format!("The MCP connection failed: {cause}."));
    let running = McpServer(settings).serve(rmcp::transport::stdio()).await.map_err(|cause| failed(&cause))?;
    running.waiting().await.map(drop).map_err(|cause| failed(&cause))
}

struct McpServer(ServerSettings);

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        let about = Implementation::new("bugjury", env!("CARGO_PKG_VERSION"));
        let config = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        config.with_server_info(about).with_instructions(include_str!("instructions.md"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool_call = McpRequest { settings: &self.0, params: &request, context: &context };
        let called = tools::call(&tool_call).await.transpose();
        let called =
            called.ok_or_else(|| ErrorData::invalid_params(format!("There is no tool `{}`.", request.name), None))?;
        Ok(called.unwrap_or_else(|error| {
            CallToolResult::error(vec![ContentBlock::text(versioned(&ErrorResponse { error }).to_string())]).into()
        }))
    }
}
