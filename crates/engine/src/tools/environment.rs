//! What the calls of a run can reach through their tools.

use std::sync::Arc;

use bugjury_core::git::Change;

use super::edit::EditTools;
use super::experiment::ExperimentTools;
use crate::call::Call;

#[derive(Clone)]
pub struct CallEnvironment {
    pub change: Arc<Change>,
    /// This is set for a run whose calls may write files and run tests.
    pub edit_tools: Option<Arc<EditTools>>,
    /// This is set for a hunt that may run code.
    pub experiments: Option<Arc<ExperimentTools>>,
}

impl CallEnvironment {
    /// Narrows the environment to a call's region, if it has one. The call then cannot see any other file.
    pub fn for_call(&self, call: &Call) -> Self {
        let narrowed = call.region.as_ref().map(|region| Arc::new(self.change.within(region)));
        Self { change: narrowed.unwrap_or_else(|| self.change.clone()), ..self.clone() }
    }
}
