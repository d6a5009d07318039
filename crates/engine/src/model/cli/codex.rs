//! Builds Codex's command line, and parses its output.

use std::path::{Path, PathBuf};
use std::process::Command;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{config, dirs, secret, text};
use serde_json::{Value, json};

use super::launch::{CliFailure, CliLaunch, CliOutput, SERVER, TOKEN, query_cli};
use crate::call::render;
use crate::model::models::{Model, Program};
use crate::model::protocol::{Usage, string, tokens};
use crate::tools::{self, ToolDefinition};

/// Without the user's config, no project is trusted and none of the user's MCP servers starts.
const FLAGS: &str =
    "exec --json --sandbox read-only --ephemeral --skip-git-repo-check --ignore-user-config --ignore-rules";
const SETTINGS: &str = "approval_policy=never web_search=disabled project_doc_max_bytes=0 \
    skills.include_instructions=false agents.enabled=false check_for_update_on_startup=false";
/// The features to turn off. The first is Codex's shell, which can read any file on the machine.
const FEATURES_OFF: &str = "shell_tool view_image hooks apps plugins multi_agent multi_agent_v2 browser_use computer_use \
    image_generation goals memories sleep_tool tool_suggest shell_snapshot unbounded_connection_retries daemon_auto_start";
/// The settings that are copied from the user's config: how to reach the model, and any opt-out from analytics.
const COPIED_KEYS: &str = "model model_provider model_reasoning_effort openai_base_url chatgpt_base_url \
    cli_auth_credentials_store forced_login_method analytics";
/// Provider settings that are not copied, since these secrets would show in the list of processes.
const SECRET_KEYS: [&str; 2] = ["experimental_bearer_token", "http_headers"];
const PROVIDER: &str = "model_providers.";

/// Returns the settings that every call passes to Codex, each as `KEY=VALUE`.
pub fn settings(path: &Path) -> Result<Vec<String>> {
    // Codex refuses the name of a feature that it does not have, so ask which ones it has.
    let listed = query_cli(Program::Codex, path, &["features", "list"])?;
    let known: Vec<_> = listed.stdout.lines().filter_map(|line| line.split_whitespace().next()).collect();
    if !known.contains(&"shell_tool") {
        let stderr = text::collapse_whitespace(&listed.stderr);
        let message = format!(
            "`codex features list` shows no way to turn its shell off. Update Codex. {}",
            text::clip(&stderr, 300)
        );
        return Err(Error::new(Code::ProgramMissing, message));
    }
    let off = FEATURES_OFF
        .split_whitespace()
        .filter(|name| known.contains(name))
        .map(|name| format!("features.{name}=false"));
    let home = std::env::var_os("CODEX_HOME")
        .map_or_else(|| dirs::home().map(|home| home.join(".codex")), |home| Ok(PathBuf::from(home)))?;
    let user_config = config::read_if_present(&home.join("config.toml"))?.unwrap_or_default();
    Ok(SETTINGS
        .split_whitespace()
        .map(str::to_owned)
        .chain(off)
        .chain(copied_settings(&text::decode(&user_config)))
        .collect())
}

fn copied_settings(config: &str) -> Vec<String> {
    let config: toml::Table = config.parse().unwrap_or_default();
    let mut kept: Vec<_> =
        COPIED_KEYS.split_whitespace().filter_map(|key| Some(format!("{key}={}", config.get(key)?))).collect();
    let name = config.get("model_provider").and_then(|name| name.as_str()).unwrap_or_default();
    if let Some(mut provider) = config.get("model_providers").and_then(|all| all.get(name)?.as_table().cloned()) {
        provider.retain(|key, _| !SECRET_KEYS.contains(&key));
        kept.push(format!("{PROVIDER}{name}={}", toml::Value::Table(provider)));
    }
    kept
}

/// Adds the arguments for one call, and returns the prompt. The prompt must list our tools, since Codex shows a model
/// no MCP tool until the model asks for it.
pub fn prepare(command: &mut Command, model: &Model, settings: &[String], launch: &CliLaunch) -> String {
    let server = format!(
        "mcp_servers.{SERVER}={{url='{}',bearer_token_env_var='{TOKEN}',required=true,\
         default_tools_approval_mode='approve',tool_timeout_sec=86400}}",
        launch.tool_server.url
    );
    let provider = settings.iter().find(|setting| setting.starts_with(PROVIDER)).and_then(|it| it.split_once('='));
    let header = provider.map(|(table, _)| format!("{table}.http_headers.X-Bugjury-Call='{}'", launch.call.id));
    command.args(FLAGS.split_whitespace()).args((!model.id.is_empty()).then(|| format!("--model={}", model.id)));
    let effort = model.reasoning.map(|effort| format!("model_reasoning_effort={effort}"));
    let all_settings = settings.iter().chain([&server]).chain(&header).chain(&effort);
    command.args(all_settings.flat_map(|setting| ["-c", setting])).arg("-");
    // Codex's own provider may take its key from a variable that one of ours uses too.
    let named = secret::key_variables()
        .into_iter()
        .filter(|name| provider.is_some_and(|(_, table)| table.contains(&format!("\"{name}\""))));
    command.envs(named.filter_map(|name| std::env::var_os(&name).map(|key| (name, key))));
    let tool = |tool: ToolDefinition| json!({"name": format!("mcp__{SERVER}__{}", tool.name), "does": tool.description, "takes": tool.parameters.to_string()});
    let prompt = &launch.call.prompt;
    let tools = tools::definitions(launch.call).into_iter().map(tool).collect::<Vec<_>>();
    let variables =
        json!({"instructions": prompt.instructions, "tools": tools, "context": prompt.context, "task": launch.task});
    render(include_str!("../prompts/codex.md"), &variables)
}

/// Parses the CLI's output. An `error` event may be only a warning, so the event that ends the turn decides.
pub fn read(stdout: &str, model: &Model) -> Option<CliOutput> {
    let events: Vec<Value> = stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let end = events.iter().rfind(|event| event["type"] == "turn.completed" || event["type"] == "turn.failed")?;
    let [input, read, written, output] =
        ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
            .map(|key| tokens(&end["usage"][key]));
    let spend = model.spend(Usage {
        uncached: input.saturating_sub(read + written),
        cache_write: written,
        cache_read: read,
        output,
    });
    let message = events.iter().rfind(|event| event["item"]["type"] == "agent_message");
    let last_message = if end["type"] == "turn.failed" {
        let cause = string(&end["error"]["message"]);
        let status =
            text::pattern(r"status:? ([45][0-9]{2})\b").captures(&cause).and_then(|found| found[1].parse().ok());
        Err(CliFailure { status, cause })
    } else {
        Ok(message.map(|event| string(&event["item"]["text"])).unwrap_or_default())
    };
    Some(CliOutput { last_message, spend })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_way_to_the_model_is_taken_from_the_users_config() {
        let config = "model_provider = 'own'\nnotify = ['x']\n[mcp_servers.a]\ncommand = 'a'\n[projects.'/p']\ntrust_level = 'trusted'\n\
            [model_providers.own]\nbase_url = 'http://h/v1'\nexperimental_bearer_token = 't'\n[model_providers.other]\nbase_url = 'o'";
        assert_eq!(
            copied_settings(config),
            [r#"model_provider="own""#, r#"model_providers.own={ base_url = "http://h/v1" }"#]
        );
    }
}
