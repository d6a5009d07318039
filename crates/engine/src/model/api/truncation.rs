//! Detects a server that silently truncates a prompt, as Ollama does. The only sign is the number of input tokens that
//! it reports.

use bugjury_core::error::{Code, Error, Result};

use crate::model::models::Model;
use crate::model::protocol::{ModelRequest, Usage};

/// No server has a smaller context than this, so a lower token count is made up and is ignored.
const MIN_CONTEXT: u64 = 1024;

/// Compares each request of a call with the call's first request, which every later one contains in full.
#[derive(Default)]
pub struct TruncationCheck {
    /// The number of tokens that the server read for the first request, and whether that request had tools.
    first: Option<(u64, bool)>,
}

impl TruncationCheck {
    pub fn check(&mut self, model: &Model, request: &ModelRequest, usage: Usage) -> Result<()> {
        let read = usage.uncached + usage.cache_write + usage.cache_read;
        let prompt = &request.call.prompt;
        let outputs =
            request.history.iter().flat_map(|exchange| &exchange.results).map(|result| result.output.as_str());
        let sent: u64 =
            [&*prompt.instructions, &prompt.context, &prompt.task].into_iter().chain(outputs).map(min_tokens).sum();
        let (first, had_tools) = *self.first.get_or_insert((read, request.has_tools));
        // A server that drops whole messages can leave very little.
        let has_shrunk = first >= MIN_CONTEXT && had_tools == request.has_tools && read < first * 3 / 4;
        if !has_shrunk && !(MIN_CONTEXT..sent).contains(&read) {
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

/// Returns a lower bound on a text's tokens: its number of words, since tokenizers do not join two words. Code has
/// about one and a half times as many.
fn min_tokens(text: &str) -> u64 {
    let words =
        |chunk: &str| chunk.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count().max(1);
    text.split_whitespace().map(words).sum::<usize>() as u64
}
