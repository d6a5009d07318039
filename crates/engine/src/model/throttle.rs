//! Keeps the requests in flight within what a server will take.

use super::fair_queue::FairQueue;

/// Limits requests in flight. It halves at a rate limit, and widens by one after a round of successes.
pub struct Throttle(FairQueue<ThrottleState>);

struct ThrottleState {
    most: usize,
    width: usize,
    taken: usize,
    successes: usize,
    /// Counts narrowings, so that one burst of refusals halves the width once.
    era: usize,
}

pub struct Permit<'a> {
    throttle: &'a Throttle,
    era: usize,
}

impl Throttle {
    pub fn new(most: usize) -> Self {
        Self(FairQueue::new(ThrottleState { most, width: most, taken: 0, successes: 0, era: 0 }))
    }

    pub async fn enter(&self) -> Permit<'_> {
        let mut era = 0;
        self.0
            .pass(|state| {
                let free = state.taken < state.width;
                state.taken += usize::from(free);
                era = state.era;
                free
            })
            .await;
        Permit { throttle: self, era }
    }
}

impl Permit<'_> {
    pub fn report_overload(self) {
        self.throttle.0.change(|state| {
            if state.era == self.era {
                *state = ThrottleState {
                    width: (state.width.min(state.taken) / 2).max(1),
                    successes: 0,
                    era: state.era + 1,
                    ..*state
                };
            }
        });
    }

    pub fn report_success(self) {
        self.throttle.0.change(|state| {
            state.successes += 1;
            if state.successes > state.width {
                *state = ThrottleState { width: (state.width + 1).min(state.most), successes: 0, ..*state };
            }
        });
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.throttle.0.change(|state| state.taken -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Poll, Waker};

    use super::*;
    use crate::model::budget::Budget;

    fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
        match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => Some(value),
            Poll::Pending => None,
        }
    }

    fn fill(throttle: &Throttle) -> Vec<Permit<'_>> {
        std::iter::from_fn(|| at_once(throttle.enter())).collect()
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
        let mut waiting = Box::pin(throttle.enter());
        assert!(at_once(&mut waiting).is_none());
        drop(taken);
        assert!(at_once(throttle.enter()).is_none());
        assert!(at_once(&mut waiting).is_some());
    }

    #[test]
    fn near_the_limit_requests_go_one_at_a_time_and_then_not_at_all() {
        let budget = Budget::new(1.0, 0.5);
        let first = at_once(budget.reserve(0.4)).unwrap().unwrap();
        assert!(at_once(budget.reserve(0.4)).is_none());
        first.settle(0.3);
        at_once(budget.reserve(0.4)).unwrap().unwrap().settle(0.3);
        assert!(at_once(budget.reserve(0.4)).unwrap().is_none());
    }
}
