//! Handles Ctrl-C and SIGTERM.
//!
//! Either signal cancels a token. The driver (`run/driver.rs` in `bugjury_engine`) then starts no call, cancels those
//! under way, stops running tests, and leaves the run suspended. Every answer so far is in the journal, so
//! `runs resume` continues, and the exit status is 4. A second signal adds nothing to the first.

use tokio_util::sync::CancellationToken;

/// Makes a signal cancel `interrupt`, so that a run stops cleanly. Until this is called there is nothing to lose, and a
/// signal ends the process as usual.
pub fn catch_signals(interrupt: &CancellationToken) {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate()].map(signal)
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    for mut signal in signals.into_iter().flatten() {
        let interrupt = interrupt.clone();
        tokio::spawn(async move {
            signal.recv().await;
            interrupt.cancel();
        });
    }
}
