//! Runs one call's tools, tracks its edits and checks its answer. The API and CLI back ends both use it.

use std::collections::HashSet;
use std::sync::Arc;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Edits;
use serde_json::Value;

use super::definition::{ToolDefinition, ToolOutput, ToolSet};
use super::edit::edit_definitions;
use super::environment::CallEnvironment;
use super::experiment::{RUN_EXPERIMENT, experiment_definition};
use super::read::{file_read, read_definitions, run_read_tool};
use crate::call::answer::{CheckedAnswer, check_answer, check_message};
use crate::call::{Answer, Call, decode_nested_json};

pub const MAX_TOOL_BYTES: usize = 24_000;

pub struct Toolbox {
    call: Arc<Call>,
    environment: CallEnvironment,
    /// The edits that the call has made so far.
    edits: Edits,
    /// The files that the call has read.
    opened: HashSet<String>,
}

impl Toolbox {
    pub fn new(call: Arc<Call>, environment: &CallEnvironment) -> Self {
        Self { environment: environment.for_call(&call), call, edits: Edits::new(), opened: HashSet::new() }
    }

    /// Runs one tool. Output beyond `max_bytes` is cut off.
    pub async fn use_tool(&mut self, name: &str, input: &Value, max_bytes: usize) -> Result<ToolOutput> {
        let Some(definition) = definitions(&self.call).into_iter().find(|tool| tool.name == name) else {
            return Ok(Err(format!("There is no tool `{name}`.")));
        };
        let mut input = input.clone();
        decode_nested_json(&definition.parameters, &mut input);
        tracing::debug!(call = self.call.id, tool = name, "using a tool");
        let tool = name.to_owned();
        let arguments = input.clone();
        let mut edits = self.edits.clone();
        let work = move |call: &Call, environment: &CallEnvironment| match (&environment.edit_tools, &call.edit_scope) {
            (Some(edit_tools), Some(edit_scope)) => edit_tools
                .use_tool(&environment.change, edit_scope, &mut edits, &tool, &arguments, max_bytes)
                .map(|output| (output, edits)),
            _ => match environment.experiments.as_ref().filter(|_| tool == RUN_EXPERIMENT) {
                Some(experiments) => experiments.use_tool(&arguments, max_bytes).map(|output| (output, edits)),
                None => Ok((run_read_tool(&environment.change, &tool, &arguments, max_bytes), edits)),
            },
        };
        let (output, edits) = self.on_blocking_thread(work).await??;
        self.edits = edits;
        if output.is_ok() && self.call.region.is_some() {
            self.opened.extend(file_read(&self.environment.change, name, &input));
        }
        Ok(output)
    }

    /// Checks an answer, and stores the call's edits if it passes. A JSON string is treated as a message that should
    /// contain the answer.
    pub async fn check(&self, given: Value) -> Result<CheckedAnswer> {
        let edits = self.edits.clone();
        let work = move |call: &Call, environment: &CallEnvironment| {
            let checked = match given {
                Value::String(message) => check_message(&environment.change, call, &message),
                value => check_answer(&environment.change, call, value),
            };
            match (checked?, &environment.edit_tools) {
                (Ok(answer), Some(edit_tools)) if call.edit_scope.is_some() => {
                    edit_tools.accept(call, answer, edits).map(Ok)
                }
                (checked, _) => Ok(checked),
            }
        };
        let opened = self.call.region.as_ref().map(|_| self.opened.len());
        Ok(self.on_blocking_thread(work).await??.map(|answer| Answer { opened, ..answer }))
    }

    /// Runs work that waits for git on a thread of its own.
    async fn on_blocking_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Call, &CallEnvironment) -> T + Send + 'static,
    ) -> Result<T> {
        let call = self.call.clone();
        let environment = self.environment.clone();
        tokio::task::spawn_blocking(move || work(&call, &environment))
            .await
            .map_err(|cause| Error::new(Code::Io, format!("A tool crashed: {cause}.")))
    }
}

/// Returns the tools that a call may use: those in each set that its role has, and experiments if it may run them.
pub fn definitions(call: &Call) -> Vec<ToolDefinition> {
    let sets = ToolSet::of(call.role);
    let of_role = read_definitions().into_iter().chain(edit_definitions()).filter(|tool| sets.contains(&tool.set));
    of_role.chain(call.may_experiment.then(experiment_definition)).collect()
}
