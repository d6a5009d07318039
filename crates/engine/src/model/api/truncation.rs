//! Notices a server that cuts a prompt and says nothing, as Ollama does. Its only sign is the count of tokens read.

use bugjury_core::error::{Code, Error, Result};

use crate::model::models::Model;
use crate::model::protocol::{ModelRequest, Usage};

/// No server's context is smaller, so a lower count is a made-up one and tells nothing.
const LEAST_CONTEXT: u64 = 1024;

/// The tokens that the server read for the first request of a call. Every later request holds that one whole.
#[derive(Default)]
pub struct TruncationCheck {
    first: Option<(u64, bool)>,
}

impl TruncationCheck {
    pub fn check(&mut self, model: &Model, request: &ModelRequest, usage: Usage) -> Result<()> {
        let read = usage.fresh + usage.written + usage.read;
        let prompt = &request.call.prompt;
        let outputs =
            request.history.iter().flat_map(|exchange| &exchange.results).map(|result| result.output.as_str());
        let sent: u64 =
            [&*prompt.instructions, &prompt.context, &prompt.task].into_iter().chain(outputs).map(least_tokens).sum();
        let (first, had_tools) = *self.first.get_or_insert((read, request.dialect.tools));
        // A server that drops whole messages can leave very little.
        let has_shrunk = first >= LEAST_CONTEXT && had_tools == request.dialect.tools && read < first * 3 / 4;
        if !has_shrunk && !(LEAST_CONTEXT..sent).contains(&read) {
            return Ok(());
        }
        let message = format!(
            "The server of {} read only {read} tokens of a prompt that has at least {}, so its answer does not count. Give \
             the server a context of {} tokens (for Ollama, set OLLAMA_CONTEXT_LENGTH), or set [models] context to its \
             real size and start again.",
            model,
            sent.max(first),
            model.context,
        );
        Err(Error::new(Code::ContextTooSmall, message))
    }
}

/// Tokenizers do not join two words, so a text has at least as many tokens as words. Code has about half as many more.
fn least_tokens(text: &str) -> u64 {
    let words =
        |chunk: &str| chunk.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count().max(1);
    text.split_whitespace().map(words).sum::<usize>() as u64
}
