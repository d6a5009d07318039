//! Keeps the requests in flight within what a server will take.

use super::fair_queue::FairQueue;

/// Limits the requests in flight. The limit is halved when the server is overloaded, and grows by one after a round of
/// successes.
pub struct Throttle(FairQueue<ThrottleState>);

struct ThrottleState {
    max_limit: usize,
    limit: usize,
    in_flight: usize,
    successes: usize,
    /// Counts how often the limit has been halved, so that one burst of refusals halves it only once.
    generation: usize,
}

/// The right to have one request in flight. It is given back when it is dropped.
pub struct Permit<'a> {
    throttle: &'a Throttle,
    generation: usize,
}

impl Throttle {
    pub fn new(max_limit: usize) -> Self {
        Self(FairQueue::new(ThrottleState { max_limit, limit: max_limit, in_flight: 0, successes: 0, generation: 0 }))
    }

    pub async fn acquire(&self) -> Permit<'_> {
        let mut generation = 0;
        self.0
            .wait_until(|state| {
                let free = state.in_flight < state.limit;
                state.in_flight += usize::from(free);
                generation = state.generation;
                free
            })
            .await;
        Permit { throttle: self, generation }
    }
}

impl Permit<'_> {
    pub fn report_overload(self) {
        self.throttle.0.change(|state| {
            if state.generation == self.generation {
                *state = ThrottleState {
                    limit: (state.limit.min(state.in_flight) / 2).max(1),
                    successes: 0,
                    generation: state.generation + 1,
                    ..*state
                };
            }
        });
    }

    pub fn report_success(self) {
        self.throttle.0.change(|state| {
            state.successes += 1;
            if state.successes > state.limit {
                *state = ThrottleState { limit: (state.limit + 1).min(state.max_limit), successes: 0, ..*state };
            }
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.throttle.0.change(|state| state.in_flight -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Poll, Waker};

    use super::*;
    use crate::model::budget::Budget;

    fn poll_once<T>(future: impl Future<Output = T>) -> Option<T> {
        match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => Some(value),
            Poll::Pending => None,
        }
    }

    fn fill(throttle: &Throttle) -> Vec<Permit<'_>> {
        std::iter::from_fn(|| poll_once(throttle.acquire())).collect()
    }

    #[test]
    fn a_burst_of_rate_limits_halves_the_width_once_and_successes_widen_it() {
        let throttle = Throttle::new(8);
        fill(&throttle).into_iter().for_each(Permit::report_overload);
        assert_eq!(fill(&throttle).len(), 4);
        for _ in 0..20 {
            fill(&throttle).into_iter().for_each(Permit::report_success);
        }
        assert_eq!(fill(&throttle).len(), 8);
    }

    #[test]
    fn a_newcomer_does_not_overtake_a_request_that_waits() {
        let throttle = Throttle::new(1);
        let taken = fill(&throttle);
        let mut waiting = Box::pin(throttle.acquire());
        assert!(poll_once(&mut waiting).is_none());
        drop(taken);
        assert!(poll_once(throttle.acquire()).is_none());
        assert!(poll_once(&mut waiting).is_some());
    }

    #[test]
    fn near_the_limit_requests_go_one_at_a_time_and_then_not_at_all() {
        let budget = Budget::new(1.0, 0.5);
        let first = poll_once(budget.reserve(0.4)).unwrap().unwrap();
        assert!(poll_once(budget.reserve(0.4)).is_none());
        first.charge(0.3);
        poll_once(budget.reserve(0.4)).unwrap().unwrap().charge(0.3);
        assert!(poll_once(budget.reserve(0.4)).unwrap().is_none());
    }
}
