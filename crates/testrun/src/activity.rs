//! `TestActivity`, which carries the progress of a test run to the thread that can show it.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use bugjury_core::event::{Event, EventSink};
use bugjury_core::process::locked;

/// The latest progress that has not been shown yet.
#[derive(Clone, Default)]
pub struct TestActivity(Arc<Mutex<Option<Event>>>);

impl TestActivity {
    /// How often `report` is to be called.
    pub const INTERVAL: Duration = Duration::from_secs(1);

    pub(super) fn record(&self, doing: String, done: usize, elapsed: Duration) {
        *locked(&self.0) = Some(Event::TestsRunning { doing, done, elapsed_ms: elapsed.as_millis() as u64 });
    }

    pub fn report(&self, sink: EventSink) {
        let latest = locked(&self.0).take();
        latest.iter().for_each(sink);
    }

    /// Does `work` on another thread, and reports the progress of its tests on this one.
    pub fn report_during<T: Send>(&self, sink: EventSink, work: impl FnOnce() -> T + Send) -> T {
        let (is_working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || {
                let _held_until_done = is_working;
                work()
            });
            while ended.recv_timeout(Self::INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                self.report(sink);
            }
            locked(&self.0).take();
            worker.join().unwrap_or_else(|crash| std::panic::resume_unwind(crash))
        })
    }
}
