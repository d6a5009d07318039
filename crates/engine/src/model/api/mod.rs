//! The back end that runs our own tool loop over a provider's HTTP API.

mod advice;
mod client;
mod conversation;
mod failure;
mod post;
mod probe;
mod retry;
mod truncation;

pub use advice::NO_TOOLS;
pub use client::HttpClient;
pub use conversation::Conversation;
pub use failure::{FailureKind, classify};
pub use probe::probe;
