//! The `[models]` table: which model has each role, how hard it reasons and how much it may write.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};

use super::validation::check_range;
use crate::error::Result;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub fast: Option<String>,
    pub deep: Option<String>,
    pub jury: Vec<String>,
    pub context: Option<usize>,
    pub reasoning: ByRole<ReasoningEffort>,
    /// The limit on one reply's tokens, reasoning included.
    pub max_output: ByRole<usize>,
    /// The names under the user's `[providers]`, which a model's name may start with.
    #[serde(skip)]
    pub provider_names: Vec<String>,
}

impl ModelSettings {
    pub(super) fn check(&self) -> Result<()> {
        let ByRole { fast, deep, jury } = self.max_output;
        let mut limits = [fast, deep, jury].into_iter().flatten();
        limits.try_for_each(|tokens| check_range("[models] max_output", tokens, 256, 1_000_000))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReasoningEffort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

crate::display_as_in_json!(ReasoningEffort);

/// A setting that is written either as one value for every role, or as a table with a value for some of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ByRole<T> {
    pub fast: Option<T>,
    pub deep: Option<T>,
    /// This is the same as `deep` unless it is set.
    pub jury: Option<T>,
}

impl<T> Default for ByRole<T> {
    fn default() -> Self {
        Self { fast: None, deep: None, jury: None }
    }
}

impl<'de, T: DeserializeOwned + Copy> Deserialize<'de> for ByRole<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct RoleTable<T> {
            fast: Option<T>,
            deep: Option<T>,
            jury: Option<T>,
        }
        let parsed = match toml::Value::deserialize(deserializer)? {
            table @ toml::Value::Table(_) => {
                table.try_into().map(|RoleTable { fast, deep, jury }| Self { fast, deep, jury: jury.or(deep) })
            }
            single => single.try_into().map(|value| Self { fast: Some(value), deep: Some(value), jury: Some(value) }),
        };
        parsed.map_err(|cause| D::Error::custom(cause.message()))
    }
}
