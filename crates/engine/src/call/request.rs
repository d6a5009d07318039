//! Describes a call that a workflow wants made to a model: its prompt, its answer's schema and the checks on it.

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
    /// An id that stays the same when the run is resumed or replayed.
    pub id: String,
    pub role: Role,
    pub tier: Tier,
    /// A juror's seat, which picks its model from the jury's list.
    pub seat: Option<usize>,
    /// Whether the call finishes work that is already under way. Such calls start before those that begin new work.
    pub urgent: bool,
    /// What the call asks, as data. The digest covers this and not the prompt, so rewording a prompt does not
    /// invalidate old runs.
    pub subject: Value,
    #[serde(skip)]
    pub prompt: Prompt,
    pub schema: Value,
    pub checks: Vec<AnswerCheck>,
    /// This is set if the call may edit files.
    #[serde(rename = "desk", default, skip_serializing_if = "Option::is_none")]
    pub edit_scope: Option<EditScope>,
    /// Whether the call may run experiments.
    #[serde(default)]
    pub may_experiment: bool,
    /// If this is set, the call may read only these files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<Arc<Region>>,
}

/// Describes the private copy of the code that a call may edit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditScope {
    /// The vault's name for edits that are applied to the code before the call starts.
    pub layer: Option<String>,
    /// If true, nothing that the call says or writes may reach the journal.
    pub is_sealed: bool,
    /// The tests to run if the call asks to run tests without naming any.
    pub tests: Vec<TestId>,
}

/// The text of a prompt. `instructions` and `context` are byte-identical across many calls, so that a server can cache
/// them.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub instructions: Arc<str>,
    pub context: Arc<str>,
    pub task: Arc<str>,
}

/// A further check that is made on an answer once it fits its schema.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "check", rename_all = "snake_case")]
pub enum AnswerCheck {
    /// The field must cite a `file:line` that exists.
    Cites { field: String },
    /// The field must not be blank.
    Says { field: String },
    /// The field, unless it is blank, must repeat words of the prompt's context.
    Quotes { field: String },
    /// Each item of the list has a `file`, `line` and `quote`. They are looked up in the code to fill `Answer::spots`.
    Locates { list: String },
}

impl Call {
    /// Makes an ordinary call: it goes to the deep model, may read all the code, and may edit none of it.
    pub fn new(id: String, role: Role, subject: Value, prompt: Prompt, schema: Value) -> Self {
        Self {
            id,
            role,
            tier: Tier::Deep,
            seat: None,
            urgent: false,
            subject,
            prompt,
            schema,
            checks: Vec::new(),
            edit_scope: None,
            may_experiment: false,
            region: None,
        }
    }

    pub fn is_sealed(&self) -> bool {
        self.edit_scope.as_ref().is_some_and(|edit_scope| edit_scope.is_sealed)
    }

    /// Returns the task, followed by instructions on how to hand in the answer.
    pub fn task_with_answer(&self, has_tools: bool) -> String {
        let variables = json!({"task": self.prompt.task, "schema": self.schema.to_string(), "tools": has_tools});
        template::render(include_str!("answer.md"), &variables)
    }

    /// Hashes what the call asks, so that a resumed run can check that it still asks the same.
    pub fn digest(&self) -> String {
        let mut identity = json!([self.id, self.role, self.tier, self.seat, self.subject, self.schema, self.checks]);
        identity.sort_all_objects();
        text::digest(&identity.to_string())
    }
}

/// Returns the JSON Schema of an answer type, with subschemas inlined. Descriptions are removed, since the prompt
/// explains the fields.
pub fn schema_of<T: JsonSchema>() -> Value {
    let strip_wording = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        for wording in ["title", "description", "format"] {
            schema.remove(wording);
        }
    });
    let mut settings = SchemaSettings::draft2020_12().with_transform(strip_wording);
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
