//! The back end that runs our own tool loop over a provider's HTTP API.

mod client;
mod conversation;
mod failure;
mod probe;
mod retry;
mod truncation;

pub use client::{HttpClient, NO_TOOLS};
pub use conversation::Conversation;
pub use failure::{FailureKind, classify};
pub use probe::probe;
