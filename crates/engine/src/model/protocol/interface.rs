//! What a protocol must implement.

use serde_json::Value;

use super::message::{ModelReply, ModelRequest};

/// A wire format. It only translates: framing, retries, limits and the tool loop are the same for all.
pub trait Protocol: Sync {
    /// Returns the segments that are added to the provider's URL to post a request. `base` is that URL's path, with no
    /// slash at its end.
    fn path(&self, base: &str, request: &ModelRequest) -> Vec<String>;

    /// Returns the header that carries the key, unless the provider names another.
    fn key_header(&self) -> &'static str {
        "authorization"
    }

    /// Returns the headers that every request needs.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn body(&self, request: &ModelRequest) -> Value;

    /// Adds one event of a stream to `body`. That starts as an empty object, and ends as the body that the server would
    /// have sent with no streaming. The last line of an OpenAI stream, `[DONE]`, arrives as a string.
    fn add_event(&self, body: &mut Value, event: Value) -> StreamProgress;

    /// Returns `None` if the body is not a model's message at all.
    fn reply(&self, body: &Value) -> Option<ModelReply>;
}

/// What one event means for its stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamProgress {
    Continues,
    /// The model has stopped, and the server has said why. The count of tokens and the end marker may still follow.
    ModelStopped,
    /// This is the stream's end marker, and the message is whole.
    Ended,
    /// Part of the message is missing.
    Broken,
}
