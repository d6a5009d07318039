//! Keeps a run within its cost limit, however many requests are in flight.

use super::fair_queue::FairQueue;

/// Holds a run to its cost. Requests in flight reserve the most that they can cost; when that no
/// longer fits they go one at a time, so the limit is passed by one request at the most.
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

    /// `None` once the limit is reached.
    pub async fn reserve(&self, amount: f64) -> Option<Reservation<'_>> {
        let mut granted = false;
        self.state
            .pass(|state| {
                let is_empty = state.spent >= self.limit;
                granted = !is_empty && (state.in_flight == 0 || state.spent + state.reserved + amount <= self.limit);
                if granted {
                    state.reserved += amount;
                    state.in_flight += 1;
                }
                granted || is_empty
            })
            .await;
        granted.then(|| Reservation { budget: self, amount })
    }
}

impl Reservation<'_> {
    pub fn settle(self, cost: f64) {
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
