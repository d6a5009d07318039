//! The native back ends: our own tool loop over the Anthropic and OpenAI-compatible HTTP APIs.
//!
//! The two wire formats are written out here rather than taken from a client crate. Telling a
//! refusal from an empty answer, placing cache marks inside a message and following each server's
//! dialect all need fields that the multi-vendor crates drop or decide by the model's name.

mod anthropic;
mod client;
mod conversation;
mod failure;
mod openai;
mod probe;
mod truncation;
mod wire;

pub use client::HttpClient;
pub use conversation::Conversation;
pub use failure::{FailureKind, classify};
pub use probe::{NO_TOOLS, probe};
pub use wire::{Usage, string, tokens};
