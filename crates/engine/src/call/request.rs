//! What a workflow asks of a model.

use std::sync::Arc;

use bugjury_core::event::Role;
use bugjury_core::git::Region;
use bugjury_core::text;
use bugjury_testrun::TestId;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::template;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Fast,
    Deep,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// Stable within its run.
    pub id: String,
    pub role: Role,
    pub tier: Tier,
    /// A juror's seat, which picks its model from the jury's list.
    pub seat: Option<usize>,
    /// It finishes work already begun, so it goes ahead of calls that begin more.
    pub urgent: bool,
    /// What is asked, as data. Rewording a prompt leaves this, and so old runs, as they are.
    pub subject: Value,
    #[serde(skip)]
    pub prompt: Prompt,
    pub schema: Value,
    pub checks: Vec<AnswerCheck>,
    /// Set for a call that writes files.
    #[serde(rename = "desk", default, skip_serializing_if = "Option::is_none")]
    pub edit_scope: Option<EditScope>,
    /// Set for a call that may read only these files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<Arc<Region>>,
}

/// The checkout that a writing call has to itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditScope {
    /// Work in the vault that is laid over the untouched code.
    pub layer: Option<String>,
    /// Nothing that the call says or writes may reach the journal.
    pub is_sealed: bool,
    /// What is run if it asks for tests and names none.
    pub tests: Vec<TestId>,
}

/// The first two parts are byte-identical across many calls, so that a server can cache them.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub instructions: Arc<str>,
    pub context: Arc<str>,
    pub task: Arc<str>,
}

/// What is verified against the repository once an answer fits its schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "check", rename_all = "snake_case")]
pub enum AnswerCheck {
    /// This text must cite a `file:line` that exists, or the answer is bad.
    Cites { field: String },
    /// This text must not be blank.
    Says { field: String },
    /// Each item of this list has a `file`, `line` and `quote`, which are looked up for `Answer::spots`.
    Locates { list: String },
}

impl Call {
    pub fn is_sealed(&self) -> bool {
        self.edit_scope.as_ref().is_some_and(|edit_scope| edit_scope.is_sealed)
    }

    /// The task, with the way to answer it.
    pub fn task_with_answer(&self, has_tools: bool) -> String {
        let variables = json!({"task": self.prompt.task, "schema": self.schema.to_string(), "tools": has_tools});
        template::render(include_str!("answer.md"), &variables)
    }

    pub fn digest(&self) -> String {
        let mut asked = json!([self.id, self.role, self.tier, self.seat, self.subject, self.schema, self.checks]);
        asked.sort_all_objects();
        text::digest(&asked.to_string())
    }
}

/// The JSON Schema of an answer type, flat and free of prose: the prompt does the explaining.
pub fn schema_of<T: JsonSchema>() -> Value {
    let bare = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        for wording in ["title", "description", "format"] {
            schema.remove(wording);
        }
    });
    let mut settings = SchemaSettings::draft2020_12().with_transform(bare);
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
