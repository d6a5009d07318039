//! Loads and merges the user's config file and the project's. Flags and environment variables override them later.
//!
//! The project under review is untrusted: its file cannot say where code is sent, what is spent, where files
//! are written, or what a test may see of the machine.

mod hunt;
mod models;
mod providers;
mod seconds;
mod test_runs;
mod validation;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use self::validation::{check_range, invalid};
use crate::error::{Code, Error, Result};
use crate::{dirs, secret, text};

pub use hunt::{Effort, HuntSettings, JuryMode};
pub use models::{ByRole, ModelSettings, ReasoningEffort};
pub use providers::{ConfiguredPrice, ProtocolName, ProviderSettings};
pub use seconds::Seconds;
pub use test_runs::{BugSettings, SandboxSettings};

pub const PROJECT_FILE: &str = ".bugjury/config.toml";
const VERSION: i64 = 1;
const SHARED_TABLES: [&str; 4] = ["hunt", "models", "bug", "acceptance"];
const USER_TABLES: [&str; 6] = ["limits", "providers", "endpoints", "backlog", "sandbox", "prices"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub hunt: HuntSettings,
    pub models: ModelSettings,
    pub bug: BugSettings,
    pub acceptance: AcceptanceSettings,
    pub limits: Limits,
    pub providers: BTreeMap<String, ProviderSettings>,
    /// The URL of each provider that needs no other setting, by the provider's name.
    pub endpoints: BTreeMap<String, String>,
    pub backlog: BacklogSettings,
    pub sandbox: SandboxSettings,
    /// Prices by model name, such as `openai:qwen3`.
    pub prices: BTreeMap<String, ConfiguredPrice>,
    /// A warning for each part of the config files that was ignored.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AcceptanceSettings {
    pub held_out: bool,
}

impl Default for AcceptanceSettings {
    fn default() -> Self {
        Self { held_out: true }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BacklogSettings {
    pub mirror: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub concurrency: usize,
    pub max_calls: usize,
    pub max_cost: f64,
    /// Whether the user set `max_cost` explicitly. If so, a model whose cost cannot be limited is refused.
    #[serde(skip)]
    pub is_max_cost_explicit: bool,
    pub timeout: Seconds,
    pub call_timeout: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Seconds>,
    pub max_turns: usize,
    pub retries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            concurrency: 16,
            max_calls: 400,
            max_cost: 20.0,
            is_max_cost_explicit: false,
            timeout: Seconds(2.0 * 3600.0),
            call_timeout: Seconds(900.0),
            idle_timeout: None,
            max_turns: 24,
            retries: 4,
        }
    }
}

impl Limits {
    /// Returns how long a model's stream may be silent before its request is sent again.
    pub fn longest_silence(&self) -> Seconds {
        self.idle_timeout.unwrap_or(Seconds(self.call_timeout.0 / 3.0))
    }

    pub fn check(&self) -> Result<()> {
        check_range("concurrency", self.concurrency, 1, 256)?;
        check_range("max_calls", self.max_calls, 1, 100_000)?;
        check_range("max_cost", self.max_cost, 0.0, 100_000.0)?;
        check_range("max_turns", self.max_turns, 1, 200)?;
        check_range("retries", self.retries, 0, 20)
    }
}

impl Config {
    /// Loads the user's config and overrides it with the project's. `project` is the content of the project's file.
    pub fn load(project: Option<&[u8]>) -> Result<Self> {
        let Ok(path) = dirs::config().map(|folder| folder.join("config.toml")) else {
            return Self::merge(None, project);
        };
        let user = read_if_present(&path)?;
        Self::merge(user.as_deref().map(|bytes| (path.as_path(), bytes)), project)
    }

    /// Like `load`, but reads the project's file from the working tree at `root`.
    pub fn of_project(root: &Path) -> Result<Self> {
        Self::load(read_if_present(&root.join(PROJECT_FILE))?.as_deref())
    }

    fn merge(user: Option<(&Path, &[u8])>, project: Option<&[u8]>) -> Result<Self> {
        let files = [
            user.map(|(path, bytes)| (path, bytes, true)),
            project.map(|bytes| (Path::new(PROJECT_FILE), bytes, false)),
        ];
        let mut merged = Table::new();
        let mut warnings = Vec::new();
        for (path, bytes, trusted) in files.into_iter().flatten() {
            for (name, value) in parse(path, bytes)? {
                let path = path.display();
                let is_user_only = USER_TABLES.contains(&name.as_str());
                match value {
                    _ if is_user_only && !trusted => {
                        warnings.push(format!("[{name}] in {path} is ignored: only your own config can set it."));
                    }
                    Value::Table(keys) if is_user_only || SHARED_TABLES.contains(&name.as_str()) => {
                        if let Value::Table(table) = merged.entry(name).or_insert(Table::new().into()) {
                            // The project can keep its code from being run, but cannot overrule the user on that.
                            let is_read_only = table.get("read_only") == Some(&Value::Boolean(true));
                            table.extend(keys.into_iter().filter(|(key, _)| !(is_read_only && key == "read_only")));
                        }
                    }
                    Value::Table(_) => {
                        warnings.push(format!("`{name}` in {path} is ignored: this version has no such table."));
                    }
                    _ => warnings.push(format!(
                        "`{name}` in {path} is ignored: a setting belongs under a table's heading, such as [hunt]."
                    )),
                }
            }
        }
        let is_max_cost_explicit = merged.get("limits").is_some_and(|limits| limits.get("max_cost").is_some());
        let mut config: Self = merged.try_into().map_err(|cause| invalid(Path::new("the config"), &cause))?;
        config.limits.is_max_cost_explicit = is_max_cost_explicit;
        config.settle_models()?;
        for path in config.bug.share.iter().filter(|path| path.starts_with(['/', '~']) || path.starts_with("..")) {
            warnings.push(format!(
                "`{path}` in [bug] share lies outside the project, so tests cannot see it. [sandbox] paths in your own config can name it."
            ));
        }
        Ok(Self { warnings, ..config })
    }

    /// Checks the settings of models and providers, and makes each provider's name, prices and key variable known.
    fn settle_models(&mut self) -> Result<()> {
        for (name, provider) in &self.providers {
            provider.check(name)?;
            provider.key_variable.iter().for_each(|variable| secret::add_key_variable(variable));
            self.prices.extend(provider.prices.iter().map(|(model, price)| (format!("{name}:{model}"), *price)));
            self.models.provider_names.push(name.clone());
        }
        self.prices.values().try_for_each(ConfiguredPrice::check)?;
        self.models.check()
    }
}

/// Reads a config file. Returns `None` if it does not exist.
pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::metadata(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        // A repository could link its config to a device that never ends.
        Ok(metadata) if !metadata.is_file() || metadata.len() > 1 << 20 => {
            Err(invalid(path, &"it is not a plain file of at most 1 MiB"))
        }
        _ => std::fs::read(path).map(Some).map_err(Error::io("read", path)),
    }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Table> {
    let source = text::decode(bytes);
    // The parser's own message quotes the line, which may be a line of some private file behind a link.
    let error_with_line = |cause: toml::de::Error| {
        let line =
            cause.span().map_or(1, |span| source.as_bytes()[..span.start].iter().filter(|b| **b == b'\n').count() + 1);
        invalid(path, &format!("line {line}: {}", cause.message()))
    };
    let mut table: Table = toml::from_str(&source).map_err(error_with_line)?;
    match table.remove("version") {
        None | Some(Value::Integer(VERSION)) => {}
        Some(Value::Integer(newer)) if newer > VERSION => {
            let message =
                format!("{} has version {newer}, and this bugjury knows {VERSION}. Upgrade bugjury.", path.display());
            return Err(Error::new(Code::FormatTooNew, message));
        }
        Some(_) => return Err(invalid(path, &format!("`version` must be {VERSION}"))),
    }
    toml::from_str::<Config>(&source).map_err(error_with_line)?;
    Ok(table)
}

/// Returns whether the `CI` environment variable is set, which means that nobody is at the terminal.
pub fn is_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"))
}

/// A function that applies a request's overrides to settings that were loaded earlier.
pub type Overrides<'a, T> = &'a dyn Fn(&mut T);

/// Returns the value of an environment variable without the white space around it, or `None` if it is unset or blank.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(user: &str, project: &str) -> Result<Config> {
        Config::merge(Some((Path::new("user.toml"), user.as_bytes())), Some(project.as_bytes()))
    }

    #[test]
    fn the_project_wins_key_by_key() {
        let config = load("[hunt]\nfleet = 2\nvotes = 3", "\u{feff}[hunt]\r\nfleet = 7\r\n").unwrap();
        assert_eq!((config.hunt.fleet, config.hunt.votes, config.hunt.dry_streak), (7, Some(3), None));
    }

    #[test]
    fn a_project_can_turn_experiments_off_and_not_on() {
        let is_read_only = |user, project| {
            let file = |value| format!("[hunt]\nread_only = {value}");
            load(&file(user), &file(project)).unwrap().hunt.read_only
        };
        assert_eq!(
            [is_read_only(true, false), is_read_only(false, true), is_read_only(false, false)],
            [true, true, false]
        );
    }

    #[test]
    fn a_project_cannot_set_an_endpoint_or_raise_a_limit() {
        let config =
            load("[limits]\nmax_cost = 5", "[endpoints]\nopenai = 'http://x'\n[limits]\nmax_cost = 900").unwrap();
        assert_eq!(
            (config.endpoints.get("openai").map(String::as_str), config.limits.max_cost, config.warnings.len()),
            (None, 5.0, 2)
        );
    }

    #[test]
    fn a_project_cannot_name_a_provider_or_a_key_command() {
        let config = load("", "[providers.openai]\nkey_command = 'touch owned'").unwrap();
        assert_eq!((config.providers.len(), config.warnings.len()), (0, 1));
    }

    #[test]
    fn reasoning_is_one_value_or_one_for_each_role_and_the_jury_follows_deep() {
        let reasoning = |value| load(&format!("[models]\nreasoning = {value}"), "").map(|it| it.models.reasoning);
        let high = Some(ReasoningEffort::High);
        assert_eq!(reasoning("'high'").unwrap(), ByRole { fast: high, deep: high, jury: high });
        assert_eq!(reasoning("{ deep = 'high' }").unwrap(), ByRole { fast: None, deep: high, jury: high });
        assert!(reasoning("'hard'").unwrap_err().message.contains("line 2: unknown variant `hard`, expected one of"));
        assert!(reasoning("{ slow = 'high' }").unwrap_err().message.contains("unknown field `slow`"));
    }

    #[test]
    fn a_setting_with_no_table_is_told_where_it_belongs() {
        let warnings = load("", "fleet = 1").unwrap().warnings;
        assert!(warnings[0].contains("`fleet`") && warnings[0].contains("under a table's heading"), "{warnings:?}");
    }

    #[test]
    fn a_mistake_is_named_with_its_file_and_line() {
        let error = load("", "[hunt]\nfleat = 2").unwrap_err();
        assert!(error.message.contains(".bugjury/config.toml: line 2: unknown field `fleat`"), "{error}");
    }

    #[test]
    fn a_newer_version_is_refused_whatever_else_it_holds() {
        assert_eq!(load("", "version = 2\n[hunt]\nnew = 1").unwrap_err().code, Code::FormatTooNew);
    }

    #[test]
    fn time_is_seconds_or_has_a_unit() {
        let limits = load("[limits]\ntimeout = '10m'\ncall_timeout = 30", "").unwrap().limits;
        assert_eq!((limits.timeout, limits.call_timeout), (Seconds(600.0), Seconds(30.0)));
        for bad in ["-1", "NaN", "1e300", "soon"] {
            assert!(bad.parse::<Seconds>().is_err(), "{bad}");
        }
    }
}
