//! What a call gets back: its turns, and in the end an answer or a failure.

use bugjury_core::error::Result;
use bugjury_core::event::Spend;
use bugjury_core::git::Location;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::Call;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub value: Value,
    /// Where each item of a `Check::Locates` list really is; `None` for a place that does not exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spots: Vec<Option<Location>>,
    /// What a writing call wrote, by its name in the vault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<String>,
    /// How many files a call with a region read through our tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opened: Option<usize>,
}

impl Answer {
    pub fn of(value: Value) -> Self {
        Self { value, spots: Vec::new(), work: None, opened: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallResult {
    Answered(Answer),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub call: String,
    #[serde(flatten)]
    pub ending: CallResult,
}

impl CallResult {
    /// A failure's cause may quote the model.
    pub fn redacted_for(self, call: &Call) -> Self {
        match self {
            Self::Failed(_) if call.is_sealed() => {
                Self::Failed("it gave no usable answer; what it said is sealed".into())
            }
            ending => ending,
        }
    }

    /// The answer as its type, with its spots; or why there is none.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<(T, &[Option<Location>]), String> {
        match self {
            Self::Answered(answer) => match T::deserialize(&answer.value) {
                Ok(parsed) => Ok((parsed, &answer.spots)),
                Err(cause) => Err(format!("the answer could not be read: {cause}")),
            },
            Self::Failed(cause) => Err(cause.clone()),
        }
    }
}

/// One reply of a model, and what we did with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub text: String,
    pub tools: Vec<ToolUse>,
    /// Why the answer in this reply was sent back.
    pub rejected: Option<String>,
    #[serde(flatten)]
    pub spend: Spend,
}

impl Turn {
    /// Of a sealed call, only the cost is kept.
    pub fn redacted_for(self, call: &Call) -> Self {
        if call.is_sealed() {
            Self { spend: self.spend, rejected: self.rejected.map(|_| "sealed".into()), ..Self::default() }
        } else {
            self
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolUse {
    pub name: String,
    pub input: Value,
    pub output: String,
}
