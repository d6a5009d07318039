//! Reads a reply from its bytes as they arrive. A stream that breaks off is a cut reply, and never a short one.
//!
//! Some servers ignore the request for a stream, so a body with no events is read as one JSON message.

use std::num::NonZeroUsize;

use serde_json::{Value, json};
use sse_core::{SseDecoder, SseEvent};

use super::interface::{Protocol, StreamProgress};
use super::message::{ModelReply, Usage};

/// The limit on one event, and on a body that is not a stream.
pub const MAX_MESSAGE_BYTES: usize = 8 << 20;
/// A stream wraps each token in a few hundred bytes.
const MAX_STREAM_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub enum ReplyEnd {
    Whole(ModelReply),
    /// The server sent this error, although the status was 200.
    Error(Value),
    Cut,
    /// The model finished and the body ended properly, but the stream's end marker never came.
    NoEndMarker,
    TooLong,
    /// The body is this text, which is no model's message.
    NotAMessage(String),
}

pub struct ReplyReader {
    protocol: &'static dyn Protocol,
    decoder: SseDecoder,
    /// The message that the events so far add up to.
    body: Value,
    has_model_stopped: bool,
    /// The bytes so far, for as long as none of them has been an event.
    plain_body: Option<Vec<u8>>,
    bytes_read: usize,
}

impl ReplyReader {
    pub fn new(protocol: &'static dyn Protocol) -> Self {
        Self {
            protocol,
            decoder: SseDecoder::with_limit(NonZeroUsize::MIN.saturating_add(MAX_MESSAGE_BYTES)),
            body: json!({}),
            has_model_stopped: false,
            plain_body: Some(Vec::new()),
            bytes_read: 0,
        }
    }

    pub fn has_had_an_event(&self) -> bool {
        self.plain_body.is_none()
    }

    /// Returns the tokens that the server has reported so far. They are billed even if the stream then breaks.
    pub fn usage(&self) -> Usage {
        self.protocol.reply(&self.body).map(|reply| reply.usage).unwrap_or_default()
    }

    /// Reads the next bytes, and returns how the reply ended if no more are needed.
    pub fn push(&mut self, mut bytes: &[u8]) -> Option<ReplyEnd> {
        self.bytes_read += bytes.len();
        self.plain_body.iter_mut().for_each(|plain| plain.extend_from_slice(bytes));
        while let Some(decoded) = self.decoder.next(&mut bytes) {
            let end = match decoded {
                Ok(SseEvent::Message(event)) => self.add_event(event.data.trim()),
                Ok(SseEvent::Retry(_)) => None,
                Err(_) => Some(ReplyEnd::TooLong),
            };
            if end.is_some() {
                return end;
            }
        }
        let limit = if self.has_had_an_event() { MAX_STREAM_BYTES } else { MAX_MESSAGE_BYTES };
        (self.bytes_read > limit).then_some(ReplyEnd::TooLong)
    }

    /// Says how the reply ended, once its body has come to a proper end.
    pub fn finish(&self, expects_end_marker: bool) -> ReplyEnd {
        let Some(plain) = &self.plain_body else {
            return match (self.has_model_stopped, expects_end_marker) {
                (true, true) => ReplyEnd::NoEndMarker,
                (true, false) => self.parse(&self.body),
                (false, _) => ReplyEnd::Cut,
            };
        };
        let text = String::from_utf8_lossy(plain);
        let begins_as = |start: &&str| text.trim_start().starts_with(start) || start.starts_with(text.trim_start());
        match serde_json::from_str(&text) {
            Ok(body) => error_in(&body).map_or_else(|| self.parse(&body), ReplyEnd::Error),
            Err(cause) if cause.is_eof() || ["data:", "event:", "id:", ":"].iter().any(begins_as) => ReplyEnd::Cut,
            Err(_) => ReplyEnd::NotAMessage(text.into_owned()),
        }
    }

    fn add_event(&mut self, data: &str) -> Option<ReplyEnd> {
        self.plain_body = None;
        let event = match serde_json::from_str(data) {
            Ok(event) => event,
            Err(_) if data.is_empty() => return None,
            Err(_) if data == "[DONE]" => data.into(),
            // Skipping a damaged event would leave a gap in the answer.
            Err(_) => return Some(ReplyEnd::Cut),
        };
        if let Some(error) = error_in(&event) {
            return Some(ReplyEnd::Error(error));
        }
        match self.protocol.add_event(&mut self.body, event) {
            StreamProgress::Continues => None,
            StreamProgress::ModelStopped => {
                self.has_model_stopped = true;
                None
            }
            StreamProgress::Ended => Some(self.parse(&self.body)),
            StreamProgress::Broken => Some(ReplyEnd::Cut),
        }
    }

    fn parse(&self, body: &Value) -> ReplyEnd {
        self.protocol.reply(body).map_or_else(|| ReplyEnd::NotAMessage(body.to_string()), ReplyEnd::Whole)
    }
}

/// Returns the error that an event or a body holds, wherever its server puts one.
fn error_in(message: &Value) -> Option<Value> {
    let places = ["/error", "/0/error", "/response/error", "/choices/0/error"];
    let nested = places.iter().find_map(|place| message.pointer(place).filter(|it| it.is_object() || it.is_string()));
    nested.or((message["type"] == "error" || message["object"] == "error").then_some(message)).cloned()
}
