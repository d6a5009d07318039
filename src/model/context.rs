//! All that the calls of one run share, and the way from a call to its back end.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::answer::CallEnvironment;
use super::api::{Conversation, HttpClient};
use super::call::{Call, CallResult, Turn};
use super::cli::{CliCall, CodingCli};
use super::throttle::{Budget, Reservation};
use crate::config::Limits;
use crate::error::{Code, Error, Result};
use crate::event::Event;

/// What a call tells its driver while it runs.
pub enum CallUpdate {
    Turn { call: String, turn: Turn },
    Event(Event),
}

/// Why a call stays open. It is asked again when the run is resumed.
pub enum Suspension {
    Cancelled,
    /// No call should start, but those under way may finish.
    Paused(Error),
    /// No call can succeed.
    Fatal(Error),
}

pub(super) enum Backend {
    Native(Box<HttpClient>),
    Driven(Box<CodingCli>),
}

/// A back end for each model of a run, by its name.
pub struct Clients(pub(super) HashMap<String, Backend>);

pub struct CallContext {
    clients: Clients,
    pub(super) environment: CallEnvironment,
    pub(super) limits: Limits,
    budget: Budget,
    notes: UnboundedSender<CallUpdate>,
    pub(super) cancel: CancellationToken,
}

impl CallContext {
    pub fn new(
        clients: Clients,
        environment: CallEnvironment,
        limits: Limits,
        spent: f64,
        notes: UnboundedSender<CallUpdate>,
        cancel: CancellationToken,
    ) -> Self {
        Self { clients, environment, budget: Budget::new(limits.max_cost, spent), limits, notes, cancel }
    }

    /// `model` is one of those that the clients were connected for.
    pub async fn ask(self: Arc<Self>, model: String, call: Arc<Call>) -> Result<CallResult, Suspension> {
        let ending = match &self.clients.0[&model] {
            Backend::Native(client) => Conversation::new(&self, client, call.clone()).run_to_end().await,
            Backend::Driven(cli) => CliCall::new(&self, cli, call.clone()).run_to_end().await,
        };
        Ok(ending?.redacted_for(&call))
    }

    /// Sets aside what a request may cost. One with no known price needs nothing.
    pub(super) async fn reserve(&self, amount: Option<f64>) -> Result<Option<Reservation<'_>>, Suspension> {
        let Some(amount) = amount else { return Ok(None) };
        self.budget.reserve(amount).await.map(Some).ok_or_else(|| {
            let limit = self.limits.max_cost;
            let message = format!("The run reached its cost limit of ${limit}. A higher --max-cost lets it go on.");
            Suspension::Paused(Error::new(Code::MaxCost, message))
        })
    }

    pub(super) fn record(&self, call: &Call, turn: Turn) {
        self.tell(CallUpdate::Turn { call: call.id.clone(), turn: turn.redacted_for(call) });
    }

    pub(super) fn tell(&self, note: CallUpdate) {
        // The driver outlives every call, unless it has already failed.
        self.notes.send(note).ok();
    }
}
