//! Orders the experiments that several models ask for at once, so that each waits as little as it can.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bugjury_core::process::locked;

/// An experiment needs about this much processor time besides its commands, most of it to start two sandboxes.
const START_COST: Duration = Duration::from_millis(50);

pub struct ExperimentQueue {
    /// The time between two starts. Sandboxes that start together wait for one lock in the kernel and leave cores idle,
    /// so all of them would end as late as the last.
    spacing: Duration,
    next_start: Mutex<Instant>,
    /// A script that cannot run beside others holds this. If each side chose its own order, nearly every such script
    /// would be among the last on one of them.
    turn: Mutex<()>,
}

impl ExperimentQueue {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { spacing: START_COST / cores as u32, next_start: Mutex::new(Instant::now()), turn: Mutex::default() }
    }

    /// Waits until an experiment may start. If it `runs_alone`, it must keep the returned guard until it has ended.
    pub fn wait(&self, runs_alone: bool) -> Option<MutexGuard<'_, ()>> {
        std::thread::sleep(self.reserve_start(Instant::now()));
        runs_alone.then(|| locked(&self.turn))
    }

    /// Returns how long an experiment that is asked for at `now` must wait.
    fn reserve_start(&self, now: Instant) -> Duration {
        let mut next_start = locked(&self.next_start);
        let start = now.max(*next_start);
        *next_start = start + self.spacing;
        start - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_experiment_that_follows_another_closely_is_held_back() {
        let queue = ExperimentQueue { spacing: Duration::from_millis(25), ..ExperimentQueue::new() };
        let began = Instant::now();
        let waits = [0, 0, 10, 200].map(|asked| queue.reserve_start(began + Duration::from_millis(asked)).as_millis());
        assert_eq!(waits, [0, 25, 40, 0]);
    }
}
