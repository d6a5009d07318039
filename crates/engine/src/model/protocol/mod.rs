//! The wire formats of model servers. Each has its own folder.
//!
//! They are written out here rather than taken from a client crate. Telling a refusal from an empty answer, placing
//! cache marks inside a message and following each server's dialect all need fields that those crates drop.

mod anthropic;
mod interface;
mod message;
mod openai;
#[cfg(test)]
mod tests;

pub use interface::Provider;
pub use message::{
    Dialect, Exchange, FinishReason, ModelReply, ModelRequest, ToolCall, ToolResult, Usage, string, tokens,
};
pub use openai::PROVIDER;

/// Every provider. If no model is named, the first whose key is set is used.
pub static PROVIDERS: &[&Provider] = &[&anthropic::PROVIDER, &openai::PROVIDER];

pub fn provider_named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().copied().find(|provider| provider.name == name)
}
