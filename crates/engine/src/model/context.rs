//! What the calls of one run share: their tools, their limits, their budget and a channel to the driver.

use bugjury_core::config::Limits;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Reservation};
use crate::call::{Call, Turn};
use crate::tools::CallEnvironment;

/// What a call tells its driver while it runs.
pub enum CallUpdate {
    Turn { call: String, turn: Turn },
    Event(Event),
}

/// Why a call ended without a result. Such a call is made again when the run is resumed.
pub enum Suspension {
    Cancelled,
    /// The server had a fault that may pass. The other calls go on, and the run stops when only such calls are left.
    Postponed(Error),
    /// No new call should start, but those under way may finish.
    Paused(Error),
    /// No call can succeed, so those under way are cancelled too.
    Fatal(Error),
}

pub struct CallContext {
    pub(super) environment: CallEnvironment,
    pub(super) limits: Limits,
    budget: Budget,
    updates: UnboundedSender<CallUpdate>,
    pub(super) cancel: CancellationToken,
}

impl CallContext {
    pub fn new(
        environment: CallEnvironment,
        limits: Limits,
        spent: f64,
        updates: UnboundedSender<CallUpdate>,
        cancel: CancellationToken,
    ) -> Self {
        Self { environment, budget: Budget::new(limits.max_cost, spent), limits, updates, cancel }
    }

    /// Reserves budget for a request. Nothing is reserved if its price is unknown.
    pub(super) async fn reserve(&self, amount: Option<f64>) -> Result<Option<Reservation<'_>>, Suspension> {
        let Some(amount) = amount else { return Ok(None) };
        self.budget.reserve(amount).await.map(Some).ok_or_else(|| {
            let limit = self.limits.max_cost;
            let message = format!("The run reached its cost limit of ${limit}. A higher --max-cost lets it go on.");
            Suspension::Paused(Error::new(Code::MaxCost, message))
        })
    }

    pub(super) fn record(&self, call: &Call, turn: Turn) {
        self.send_update(CallUpdate::Turn { call: call.id.clone(), turn: turn.redacted_for(call) });
    }

    pub(super) fn send_update(&self, update: CallUpdate) {
        // Sending fails only if the driver has already failed, since otherwise it outlives every call.
        self.updates.send(update).ok();
    }
}
