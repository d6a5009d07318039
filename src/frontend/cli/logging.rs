//! The diagnostic log, which `--verbose` and `RUST_LOG` send to standard error.

use std::io::Write;

use bugjury_core::{secret, text};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

/// Starts logging. `RUST_LOG` chooses what is logged if it is set. Otherwise `verbose` turns on the debug level.
pub fn start(verbose: bool) {
    let chosen = std::env::var("RUST_LOG").ok().filter(|filter| !filter.is_empty());
    let Some(filter) = chosen.or(verbose.then(|| "debug".to_owned())) else { return };
    // Only our own crates are logged, since our dependencies log whole requests with their headers and tokens.
    let is_ours = filter_fn(|metadata| metadata.target().starts_with("bugjury"));
    let lines = tracing_subscriber::fmt::layer().with_writer(|| MaskedStderr);
    tracing_subscriber::registry().with(lines.with_filter(EnvFilter::new(filter)).with_filter(is_ours)).init();
}

/// Writes to standard error with keys masked and control characters escaped. Each write must be one whole line.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut line = String::from_utf8_lossy(bytes).trim_end().to_owned();
        let keys = secret::key_variables().into_iter().filter_map(|name| std::env::var(name).ok());
        // A placeholder such as `x` is not a secret, and masking it would make the line unreadable.
        for key in keys.filter(|key| key.trim().len() >= 8) {
            line = line.replace(key.trim(), secret::MASK);
        }
        writeln!(std::io::stderr(), "{}", text::escape_controls(&secret::mask(&line)))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
