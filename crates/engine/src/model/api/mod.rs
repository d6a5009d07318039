//! Our own tool loop, over the HTTP API of any provider.

mod client;
mod conversation;
mod failure;
mod probe;
mod truncation;

pub use client::{HttpClient, NO_TOOLS};
pub use conversation::Conversation;
pub use failure::{FailureKind, classify};
pub use probe::probe;
