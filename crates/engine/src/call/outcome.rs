//! The results of a call: each turn of its conversation, and its final answer or failure.

use bugjury_core::error::Result;
use bugjury_core::event::Spend;
use bugjury_core::git::Location;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::Call;

/// A model's answer that has passed its checks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub value: Value,
    /// The real location of each item of an `AnswerCheck::Locates` list, or `None` if the item's location does not
    /// exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spots: Vec<Option<Location>>,
    /// For a call that edits files, the name under which the vault stores its edits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<String>,
    /// For a call that is limited to a region, the number of files that it read through our tools.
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

/// The result of a call or a job, with the id of that call or job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub call: String,
    #[serde(flatten)]
    pub result: CallResult,
}

impl CallResult {
    /// Hides the cause of a sealed call's failure, since the cause may quote the model.
    pub fn redacted_for(self, call: &Call) -> Self {
        match self {
            Self::Failed(_) if call.is_sealed() => {
                Self::Failed("it gave no usable answer; what it said is sealed".into())
            }
            result => result,
        }
    }

    /// Deserializes the answer and returns it with its locations, or returns the reason why there is no answer.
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
    /// If the call is sealed, removes everything but the cost and the fact of a rejection.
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
