//! Posts one request once, and reads its reply as it arrives.

use std::time::Duration;

use bugjury_core::config::Seconds;
use bugjury_core::http;
use reqwest::{RequestBuilder, Response};

use super::failure::{self, FailureKind, RequestFailure};
use crate::model::endpoint::Endpoint;
use crate::model::protocol::{Dialect, Feature, MAX_MESSAGE_BYTES, ModelReply, ReplyEnd, ReplyReader};

/// How long the rest of a body is waited for after its end marker, so that the connection can be used again.
const DRAIN_TIME: Duration = Duration::from_secs(2);

pub struct PostAttempt<'a> {
    pub endpoint: &'a Endpoint,
    pub dialect: Dialect,
    pub longest_silence: Seconds,
    /// Whether silence counts from the start. A self-hosted server may queue a request, or read its prompt, for many
    /// minutes before its first event, and a second request would only add to that.
    pub is_hosted: bool,
}

impl PostAttempt<'_> {
    /// The caller keeps `reader`, which knows what a broken stream has cost.
    pub async fn run(&self, request: RequestBuilder, reader: &mut ReplyReader) -> Result<ModelReply, RequestFailure> {
        let mut response = self.unless_silent(reader, request.send()).await?;
        let status = response.status();
        tracing::debug!(%status, "got a reply");
        if !status.is_success() {
            let retry_after = failure::retry_after(response.headers());
            let body = self.unless_silent(reader, read_body(response)).await?;
            return Err(RequestFailure { retry_after, ..self.refusal(status.as_u16(), &body) });
        }
        let end = loop {
            let Some(bytes) = self.unless_silent(reader, response.chunk()).await? else {
                break reader.finish(self.dialect.has_end_marker);
            };
            if let Some(end) = reader.push(&bytes) {
                break end;
            }
        };
        Err(match end {
            ReplyEnd::Whole(reply) => {
                tracing::debug!(streamed = reader.has_had_an_event(), "read a whole reply");
                tokio::spawn(tokio::time::timeout(DRAIN_TIME, read_body(response)));
                return Ok(reply);
            }
            ReplyEnd::Error(error) => self.refusal(failure::status_of(&error), &error.to_string()),
            ReplyEnd::Cut => RequestFailure::new(FailureKind::Cut, "the reply was cut off"),
            ReplyEnd::NoEndMarker => {
                RequestFailure::new(FailureKind::Unsupported(Feature::EndMarker), "the stream had no end marker")
            }
            ReplyEnd::TooLong => RequestFailure::new(FailureKind::NotAMessage, "the server's reply is too long"),
            ReplyEnd::NotAMessage(body) => {
                let start = failure::error_message(&self.endpoint.redact(&body));
                RequestFailure::new(
                    FailureKind::NotAMessage,
                    format!("the server's reply is not a model's message: {start}"),
                )
            }
        })
    }

    /// Waits for the server's next bytes. Any bytes count as a sign of life, since servers send pings and comments while
    /// a model thinks.
    async fn unless_silent<T>(
        &self,
        reader: &ReplyReader,
        next: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, RequestFailure> {
        let is_watched = reader.has_had_an_event() || (self.is_hosted && self.dialect.streams);
        let limit = if is_watched { self.longest_silence.duration() } else { Duration::MAX };
        let silence = |_| {
            let waited = Seconds(self.longest_silence.0.ceil());
            RequestFailure::new(FailureKind::Silent, format!("the server was silent for {waited}"))
        };
        tokio::time::timeout(limit, next).await.map_err(silence)?.map_err(|cause| {
            let kind = if cause.is_connect() { FailureKind::Unreachable } else { FailureKind::Cut };
            RequestFailure::new(kind, format!("the connection failed: {}", http::root_cause(&cause.without_url())))
        })
    }

    fn refusal(&self, status: u16, body: &str) -> RequestFailure {
        let message = failure::error_message(&self.endpoint.redact(body));
        let cause = if message.is_empty() { format!("HTTP {status}") } else { format!("HTTP {status}: {message}") };
        RequestFailure::new(failure::classify(status, body), cause)
    }
}

/// Reads a response's body. One that is too long is cut off, and then fails to parse.
pub async fn read_body(mut response: Response) -> reqwest::Result<String> {
    let mut body = Vec::new();
    while body.len() < MAX_MESSAGE_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}
