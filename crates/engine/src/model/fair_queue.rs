//! A queue of requests that wait for some shared state to let them through.

use tokio::sync::{Mutex, watch};

/// Lets requests through in the order in which they arrived, so that no call starves when few may pass.
pub struct FairQueue<S> {
    state: watch::Sender<S>,
    queue: Mutex<()>,
}

impl<S> FairQueue<S> {
    pub fn new(state: S) -> Self {
        Self { state: watch::Sender::new(state), queue: Mutex::new(()) }
    }

    /// Waits until `admit` accepts the state, which it may change in the same step.
    pub async fn wait_until(&self, mut admit: impl FnMut(&mut S) -> bool) {
        let _first_in_line = self.queue.lock().await;
        let mut changes = self.state.subscribe();
        while !self.state.send_if_modified(&mut admit) {
            changes.changed().await.ok();
        }
    }

    /// Changes the state, and wakes the request that is first in line.
    pub fn change(&self, change: impl FnOnce(&mut S)) {
        self.state.send_modify(change);
    }
}
