//! Lists the environment variables that hold credentials. No child process inherits them, and no log shows them.

use std::collections::BTreeSet;
use std::sync::{PoisonError, RwLock};

/// The variables that are known without any settings.
pub const KEY_VARIABLES: [&str; 8] = [
    "HF_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_API_KEY",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
];

static CONFIGURED: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Notes a variable that the user's config names as a provider's key.
pub fn add_key_variable(name: &str) {
    CONFIGURED.write().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned());
}

/// Returns the built-in variables, and those of every config that has been loaded.
pub fn key_variables() -> Vec<String> {
    let configured = CONFIGURED.read().unwrap_or_else(PoisonError::into_inner);
    KEY_VARIABLES.into_iter().map(str::to_owned).chain(configured.iter().cloned()).collect()
}
