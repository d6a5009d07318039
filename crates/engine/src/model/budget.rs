//! Keeps a run within its cost limit, however many requests are in flight.

use super::fair_queue::FairQueue;

/// A run's cost limit. Each request in flight reserves the most that it can cost. When that no longer fits, requests go
/// one at a time, so the limit is exceeded by at most one request.
pub struct Budget {
    limit: f64,
    state: FairQueue<BudgetState>,
}

pub struct BudgetState {
    spent: f64,
    reserved: f64,
    in_flight: usize,
}

pub struct Reservation<'a> {
    budget: &'a Budget,
    amount: f64,
}

impl Budget {
    pub fn new(limit: f64, spent: f64) -> Self {
        Self { limit, state: FairQueue::new(BudgetState { spent, reserved: 0.0, in_flight: 0 }) }
    }

    /// Waits until `amount` can be reserved. Returns `None` once the limit is reached.
    pub async fn reserve(&self, amount: f64) -> Option<Reservation<'_>> {
        let mut granted = false;
        self.state
            .wait_until(|state| {
                let is_exhausted = state.spent >= self.limit;
                granted =
                    !is_exhausted && (state.in_flight == 0 || state.spent + state.reserved + amount <= self.limit);
                if granted {
                    state.reserved += amount;
                    state.in_flight += 1;
                }
                granted || is_exhausted
            })
            .await;
        granted.then(|| Reservation { budget: self, amount })
    }
}

impl Reservation<'_> {
    /// Adds the request's real cost to the spend, and releases the reservation.
    pub fn charge(self, cost: f64) {
        self.budget.state.change(|state| state.spent += cost);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.budget.state.change(|state| {
            state.reserved -= self.amount;
            state.in_flight -= 1;
        });
    }
}
