//! The definition of a tool as a model sees it, and the sets that tools belong to.

use bugjury_core::error::Result;
use bugjury_core::event::Role;
use serde_json::{Value, json};

/// The tool through which a model hands in its answer.
pub const SUBMIT: &str = "submit";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolSet {
    /// Read and search the code as it stands, and hand in an answer.
    Read,
    /// List the commits.
    Log,
    /// See what a change did: its diff, the base, and who last changed a line.
    Change,
    /// Write files in the call's own copy of the code.
    Edit,
    /// Run tests on that copy.
    Run,
    /// Run a script on both sides of a change. A call has this only if its hunt may run code.
    Experiment,
}

impl ToolSet {
    /// Returns the sets that a role may use. Roles that share a prompt get the same sets, since different tools would
    /// invalidate the server's prompt cache.
    pub fn of(role: Role) -> &'static [Self] {
        match role {
            // Scouts do not get the log, since it would reveal other territories.
            Role::Scout | Role::Verifier => &[Self::Read],
            Role::Rapid | Role::Deep | Role::Vote | Role::Synthesis | Role::Suggest => {
                &[Self::Read, Self::Log, Self::Change]
            }
            Role::Draft | Role::Rules => &[Self::Read, Self::Log],
            Role::Prove => &[Self::Read, Self::Log, Self::Change, Self::Edit, Self::Run],
            Role::Assess | Role::Reproduce | Role::Variant | Role::Fix | Role::Cheat => {
                &[Self::Read, Self::Log, Self::Edit, Self::Run]
            }
        }
    }

    /// Defines a tool of this set. `properties` are those of the JSON Schema of its arguments.
    pub(super) fn tool(
        self,
        name: &'static str,
        description: &'static str,
        properties: Value,
        required: &[&str],
    ) -> ToolDefinition {
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        ToolDefinition { set: self, name, description, parameters }
    }
}

pub struct ToolDefinition {
    pub set: ToolSet,
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Value,
}

/// What a tool says to the model: its output, or why it has none.
pub type ToolOutput = Result<String, String>;
