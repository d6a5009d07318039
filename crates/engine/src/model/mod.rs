//! Chooses models and calls them.
//!
//! A provider is where a model is served and with what key, and a protocol is the wire format that it speaks. A coding
//! CLI, a local server and the host relay are the other back ends.

mod api;
mod backends;
mod budget;
mod calibration_score;
mod catalogue;
mod choice;
mod cli;
mod clients;
mod context;
mod endpoint;
mod fair_queue;
mod key;
mod local;
pub mod models;
mod protocol;
mod provider;
pub mod relay;
mod throttle;

pub use backends::Backends;
pub use calibration_score::CalibrationScore;
pub use catalogue::Price;
pub use choice::{ModelChoice, estimate_defaults};
pub use clients::Clients;
pub use context::{CallContext, CallUpdate, Suspension};
pub use local::Consent;
