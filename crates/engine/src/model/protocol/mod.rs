//! The wire formats of model servers. Each has its own folder. `ARCHITECTURE.md` says why no client crate is used.

mod anthropic;
mod dialect;
mod interface;
mod message;
mod openai_chat;
mod openai_responses;
mod reader;
mod schemas;
#[cfg(test)]
mod tests;

use bugjury_core::config::ProtocolName;

pub use dialect::{Dialect, Feature};
pub use interface::Protocol;
pub use message::{Exchange, FinishReason, ModelReply, ModelRequest, ToolCall, ToolResult, Usage, string, tokens};
pub use reader::{MAX_MESSAGE_BYTES, ReplyEnd, ReplyReader};

pub fn protocol_named(name: ProtocolName) -> &'static dyn Protocol {
    match name {
        ProtocolName::AnthropicMessages => &anthropic::AnthropicMessages { is_on_vertex: false },
        ProtocolName::AnthropicVertex => &anthropic::AnthropicMessages { is_on_vertex: true },
        ProtocolName::OpenaiChat => &openai_chat::ChatCompletions,
        ProtocolName::OpenaiResponses => &openai_responses::OpenAiResponses,
    }
}
