//! Builds Claude Code's command line, and parses its output.

use std::process::Command;

use bugjury_core::config::ReasoningEffort;
use bugjury_core::error::{Error, Result};
use bugjury_core::event::Spend;
use serde_json::{Value, json};

use super::launch::{CliFailure, CliLaunch, CliOutput, SERVER, TOKEN};
use crate::model::models::Model;
use crate::model::protocol::{string, tokens};

/// `--restricted` drops every settings file, and with them hooks and CLAUDE.md. `--bare` would drop the login too,
/// and `--safe-mode` our own MCP server.
const FLAGS: &str = "-p --output-format json --restricted --strict-mcp-config --no-session-persistence \
    --disable-slash-commands --permission-mode dontAsk";

/// Adds the arguments for one call, and returns the prompt for standard input. The text that calls share goes in the
/// system prompt, since only there does the CLI put a cache mark.
pub fn prepare(command: &mut Command, model: &Model, launch: &CliLaunch) -> Result<String> {
    let prompt = &launch.call.prompt;
    let shared = launch.folder.join("shared.md");
    std::fs::write(&shared, format!("{}\n\n{}", prompt.instructions, prompt.context))
        .map_err(Error::io("write", &shared))?;
    let headers = json!({"Authorization": format!("Bearer ${{{TOKEN}}}")});
    let server = json!({"type": "http", "url": launch.tool_server.url, "headers": headers, "alwaysLoad": true});
    command.args(FLAGS.split_whitespace()).args(["--tools", "", "--allowedTools", &format!("mcp__{SERVER}")]);
    command.arg(format!("--model={}", model.id)).arg("--system-prompt-file").arg(shared);
    command.args(model.reasoning.map(|effort| format!("--effort={}", effort.max(ReasoningEffort::Low))));
    command.envs(model.max_output.map(|tokens| ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", tokens.to_string())));
    command.arg("--mcp-config").arg(json!({"mcpServers": {SERVER: server}}).to_string());
    let others = std::env::var("ANTHROPIC_CUSTOM_HEADERS").map(|others| others + "\n").unwrap_or_default();
    command.env("ANTHROPIC_CUSTOM_HEADERS", format!("{others}X-Bugjury-Call: {}", launch.call.id));
    command.env("CLAUDE_CODE_MAX_RETRIES", launch.limits.retries.to_string());
    command.envs(["CLAUDE_CODE_DISABLE_AUTO_MEMORY", "DISABLE_AUTOUPDATER"].map(|name| (name, "1")));
    // With this variable set, the CLI would think that it is nested in the session that ran us.
    command.env_remove("CLAUDECODE");
    Ok(launch.task.to_owned())
}

/// Parses the CLI's output. `is_error` is what counts, since `subtype` is `success` even after an HTTP error.
pub fn read(stdout: &str) -> Option<CliOutput> {
    let result = stdout
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_str(line).ok())
        .find(|line: &Value| line["type"] == "result")?;
    let usage = &result["usage"];
    let text = string(&result["result"]);
    let [fresh, written, read] =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(|key| tokens(&usage[key]));
    // The CLI makes up a price for a model that it does not know.
    let mut models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
    let is_priced = models.all(|used| used["costBasis"] != "unknown");
    let spend = Spend {
        input_tokens: fresh + written + read,
        cached_input_tokens: read,
        output_tokens: tokens(&usage["output_tokens"]),
        cost_usd: result["total_cost_usd"].as_f64().filter(|_| is_priced),
    };
    let status = result["api_error_status"].as_u64().and_then(|status| status.try_into().ok());
    let last_message = match (result["is_error"] == true, &result["errors"][0]) {
        (false, _) => Ok(text),
        (true, Value::String(first)) if text.is_empty() => Err(CliFailure { status, cause: first.clone() }),
        (true, _) => Err(CliFailure { status, cause: text }),
    };
    Some(CliOutput { last_message, spend })
}
