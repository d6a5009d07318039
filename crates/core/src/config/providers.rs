//! The `[providers]` and `[prices]` tables: where models are served, with what key, and at what price.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::validation::check_range;
use crate::error::{Code, Error, Result};

/// The names that `--model` gives to back ends which are not providers.
const RESERVED_NAMES: [&str; 5] = ["claude", "codex", "local", "host", "none"];

/// It does not show its headers or its URL in `Debug`, since either may hold a credential.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    pub protocol: Option<ProtocolName>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub key_variable: Option<String>,
    /// A shell line that prints the key.
    pub key_command: Option<String>,
    /// The header that carries the key, if it is not the protocol's usual one.
    pub key_header: Option<String>,
    pub stream: Option<bool>,
    /// The context size of this provider's models, in tokens.
    pub context: Option<usize>,
    /// Prices by the model's name at this provider.
    pub prices: BTreeMap<String, ConfiguredPrice>,
}

impl std::fmt::Debug for ProviderSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProviderSettings").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

impl ProviderSettings {
    pub(super) fn check(&self, name: &str) -> Result<()> {
        let is_word = |word: &str, marks: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let mistake = if RESERVED_NAMES.contains(&name) || !is_word(name, "-_.") {
            format!("needs another name: one of letters, digits and hyphens, and none of {}", RESERVED_NAMES.join(", "))
        } else if self.key_variable.is_some() && self.key_command.is_some() {
            "has both key_variable and key_command. Keep one".to_owned()
        } else if self.key_variable.as_deref().is_some_and(|variable| !is_word(variable, "_")) {
            // The value is not quoted, since it may be the key itself.
            "has a key_variable that is no variable's name. Write the name alone, with no $ and not the key".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::new(Code::ConfigInvalid, format!("[providers.{name}] in your config {mistake}.")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProtocolName {
    AnthropicMessages,
    AnthropicVertex,
    OpenaiChat,
    OpenaiResponses,
}

crate::display_as_in_json!(ProtocolName);

/// A model's price, in US dollars per million tokens. Cached input costs the same as other input unless it has its own
/// price.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfiguredPrice {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl ConfiguredPrice {
    pub(super) fn check(&self) -> Result<()> {
        let amounts = [Some(self.input), Some(self.output), self.cache_read, self.cache_write];
        amounts.into_iter().flatten().try_for_each(|amount| check_range("[prices]", amount, 0.0, 100_000.0))
    }
}
