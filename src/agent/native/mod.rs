//! The native back ends: our own tool loop over the Anthropic and OpenAI-compatible HTTP APIs.
//!
//! The two wire formats are written out here rather than taken from a client crate. Telling a
//! refusal from an empty answer, placing cache marks inside a message and following each server's
//! dialect all need fields that the multi-vendor crates drop or decide by the model's name.

mod anthropic;
mod client;
mod conversation;
mod fault;
mod gate;
mod openai;
mod probe;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

pub use probe::survey;

use super::models::{Endpoint, Models};
use super::{Call, Checker, Ending, Turn};
use crate::config::{Endpoints, Limits};
use crate::error::{Error, Result};
use crate::event::Event;
use client::Client;
use conversation::Conversation;
use gate::Purse;

/// What a call tells its driver while it runs.
pub enum Note {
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

/// A client for each model of a run.
pub struct Clients(HashMap<String, Client>);

impl Clients {
    /// Fails if a key is missing or a URL is bad. Nothing is sent.
    pub fn connect(models: &Models, endpoints: &Endpoints, limits: &Limits) -> Result<Self> {
        let mut clients = HashMap::new();
        for model in models.all() {
            if let Some(vendor) = model.vendor.filter(|_| !clients.contains_key(&model.to_string())) {
                let endpoint = Endpoint::find(vendor, endpoints, model.base_url.as_deref())?;
                clients.insert(model.to_string(), Client::new(model.clone(), endpoint, limits.concurrency)?);
            }
        }
        Ok(Self(clients))
    }
}

/// All that the calls of one run share.
pub struct Agents {
    clients: Clients,
    checker: Checker,
    limits: Limits,
    purse: Purse,
    notes: UnboundedSender<Note>,
    cancel: CancellationToken,
}

impl Agents {
    pub fn new(
        clients: Clients,
        checker: Checker,
        limits: Limits,
        spent: f64,
        notes: UnboundedSender<Note>,
        cancel: CancellationToken,
    ) -> Self {
        Self { clients, checker, purse: Purse::new(limits.max_cost, spent), limits, notes, cancel }
    }

    /// `model` is one of those that the clients were connected for.
    pub async fn ask(self: Arc<Self>, model: String, call: Arc<Call>) -> Result<Ending, Suspension> {
        Conversation::new(&self, &self.clients.0[&model], call).hold().await
    }

    fn tell(&self, note: Note) {
        // The driver outlives every call, unless it has already failed.
        self.notes.send(note).ok();
    }
}
