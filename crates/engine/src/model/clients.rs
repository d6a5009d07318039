//! Sends each call to the back end of its model.

use std::collections::HashMap;
use std::sync::Arc;

use bugjury_core::error::Result;

use super::api::{Conversation, HttpClient};
use super::cli::{CliCall, CodingCli};
use super::context::{CallContext, Suspension};
use super::models::Model;
use crate::call::{Call, CallResult};

pub(super) enum Backend {
    Api(Box<HttpClient>),
    Cli(Box<CodingCli>),
}

/// A connected back end for each model of a run, by the model's name.
pub struct Clients(pub(super) HashMap<String, Backend>);

impl Clients {
    /// Makes a call to a model, which must be one of those that the clients were connected for.
    pub async fn ask(&self, context: &CallContext, model: &Model, call: Arc<Call>) -> Result<CallResult, Suspension> {
        let result = match &self.0[&model.to_string()] {
            Backend::Api(client) => Conversation::new(context, client, model, call.clone()).run_to_end().await,
            Backend::Cli(cli) => CliCall::new(context, cli, model, call.clone()).run_to_end().await,
        };
        Ok(result?.redacted_for(&call))
    }
}
