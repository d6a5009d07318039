//! The `claude` and `codex` back ends. They run the user's own coding CLI headless, purely as a way to reach its model.
//!
//! The CLI starts in an empty folder with its own tools off, so it never loads the repository's hooks, settings or MCP
//! servers. It gets our tools over MCP, so a scout's territory and a sealed test are as safe as in our own tool loop.

mod call;
mod claude;
mod codex;
mod coding_cli;
mod launch;
mod tool_server;

pub use call::CliCall;
pub use coding_cli::CodingCli;
