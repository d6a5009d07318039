//! Decides whether a failed request to a model is sent again, and after what wait.
//!
//! A lost connection, a cut-off reply, a silent stream, a 408, a 409 and most 5xx statuses are retried `[limits] retries`
//! times, four by default. A rate limit or an overload gets twice as many tries. `failure.rs` tells these kinds apart.
//!
//! `client.rs` sends a request again in two more cases: without a feature that the server says it lacks, and with a new
//! key from the provider's key command. `advice.rs` decides what follows the last try.

use std::time::Duration;

use super::failure::FailureKind;

/// If a server asks for a longer wait than this, the request is not retried.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(120);

/// Returns how long to wait before the next try, or `None` if the request should not be retried. The wait is
/// what the server asked for in `retry_after`, or else half a second, doubled at each try. Both are varied at random.
pub fn wait_before_retry(
    kind: FailureKind,
    retry_after: Option<Duration>,
    retries_so_far: usize,
    retries: usize,
) -> Option<Duration> {
    let allowed = match kind {
        FailureKind::Transient | FailureKind::Cut | FailureKind::Silent | FailureKind::Unreachable => retries,
        FailureKind::Overloaded | FailureKind::RateLimited => retries * 2,
        _ => 0,
    };
    let backoff = Duration::from_millis(500 << retries_so_far.min(6)).mul_f64(0.5 + fastrand::f64() / 2.0);
    match retry_after {
        _ if retries_so_far >= allowed => None,
        Some(asked) if asked > MAX_RETRY_WAIT => None,
        Some(asked) => Some(asked.mul_f64(1.0 + fastrand::f64() / 10.0)),
        None => Some(backoff),
    }
}
