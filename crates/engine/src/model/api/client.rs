//! Sends one request to one model over HTTP, and retries it until it is answered or clearly will not be.

use std::time::{Duration, Instant};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::http;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;
use tokio::sync::watch;

use super::failure::{self, FailureKind, Feature};
use super::retry::wait_before_retry;
use crate::model::context::{CallContext, CallUpdate, Suspension};
use crate::model::endpoint::Endpoint;
use crate::model::models::{BYTES_PER_TOKEN, Model};
use crate::model::protocol::{Dialect, ModelReply, ModelRequest, Usage};
use crate::model::throttle::Throttle;

const MAX_REPLY_BYTES: usize = 8 << 20;

pub struct HttpClient {
    pub model: Model,
    pub endpoint: Endpoint,
    http: reqwest::Client,
    throttle: Throttle,
    dialect: watch::Sender<Dialect>,
}

/// Why a request has no reply.
pub enum NoReply {
    Failed(String),
    Suspended(Suspension),
    ContextOverflow(String),
    /// The server refused a feature, so the dialect has changed and the request must be built again.
    DialectChanged,
}

struct RequestFailure {
    kind: FailureKind,
    cause: String,
    retry_after: Option<Duration>,
}

impl HttpClient {
    pub fn new(model: Model, endpoint: Endpoint, concurrency: usize) -> Result<Self> {
        let http = http::client(&endpoint.url(""))?;
        let official = endpoint.is_official();
        let dialect = Dialect {
            tools: model.has_tools,
            response_format: true,
            completion_tokens: official,
            no_reasoning: false,
            cache_hints: official,
        };
        let throttle = Throttle::new(model.slots.map_or(concurrency, |slots| slots.clamp(1, concurrency)));
        Ok(Self { model, endpoint, http, throttle, dialect: watch::Sender::new(dialect) })
    }

    pub fn dialect(&self) -> Dialect {
        *self.dialect.borrow()
    }

    /// Starts building a request that carries the key and the call's id.
    pub fn request_builder(&self, method: Method, url: Url, call: &str) -> RequestBuilder {
        let request = self.http.request(method, url).header("X-Bugjury-Call", call);
        self.endpoint.provider.protocol.add_headers(request, self.endpoint.key.as_deref())
    }

    /// Sends a request, with retries, and subtracts the time that it takes from `time_left`. Waiting for a permit, for
    /// budget or for a retry is not counted.
    pub async fn send(
        &self,
        context: &CallContext,
        request: &ModelRequest<'_>,
        time_left: &mut Duration,
    ) -> Result<ModelReply, NoReply> {
        let body = self.endpoint.provider.protocol.body(request).to_string();
        let input = (body.len() / BYTES_PER_TOKEN) as u64;
        let worst_case = self.model.spend(Usage {
            cache_write: input,
            output: self.model.max_output_tokens() as u64,
            ..Usage::default()
        });
        let mut retries = 0;
        loop {
            let permit = self.throttle.acquire().await;
            let reservation = context.reserve(worst_case.cost_usd).await.map_err(NoReply::Suspended)?;
            let began = Instant::now();
            let result =
                tokio::time::timeout(*time_left, self.post_with_hedging(context, &request.call.id, &body)).await;
            *time_left = time_left.saturating_sub(began.elapsed());
            let Ok(result) = result else {
                let limit = context.limits.call_timeout;
                return Err(NoReply::Failed(format!("no answer within the call's time limit of {limit}")));
            };
            let failure = match result {
                Ok(mut reply) => {
                    // A server that reports no usage must not make the run look free.
                    if reply.usage == Usage::default() {
                        let output =
                            reply.raw_message.as_ref().map_or(0, |raw| raw.to_string().len() / BYTES_PER_TOKEN);
                        reply.usage = Usage { uncached: input, output: output as u64, ..Usage::default() };
                    }
                    if let Some((reservation, cost)) = reservation.zip(self.model.spend(reply.usage).cost_usd) {
                        reservation.charge(cost);
                    }
                    permit.report_success();
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            drop(reservation);
            if matches!(failure.kind, FailureKind::Overloaded | FailureKind::RateLimited) {
                permit.report_overload();
            } else {
                drop(permit);
            }
            let Some(wait) = wait_before_retry(failure.kind, failure.retry_after, retries, context.limits.retries)
            else {
                return Err(self.give_up(context, request.dialect, failure));
            };
            retries += 1;
            context.send_update(CallUpdate::Event(Event::CallRetrying {
                call: request.call.id.clone(),
                cause: failure.cause,
                wait_ms: wait.as_millis() as u64,
            }));
            tokio::time::sleep(wait).await;
        }
    }

    /// Posts a request, and posts it again each time a third of the call's time limit passes with no reply. A stalled
    /// request cannot be told from a slow one, so earlier ones keep running. A self-hosted server gets only one
    /// request: slowness is usual there, and a second request would add to it.
    async fn post_with_hedging(
        &self,
        context: &CallContext,
        call: &str,
        body: &str,
    ) -> Result<ModelReply, RequestFailure> {
        let interval = context.limits.call_timeout.duration() / 3;
        let post_again = async |nth: u32| {
            tokio::time::sleep(interval * nth).await;
            let cause = format!(
                "no reply after {}",
                humantime::format_duration(Duration::from_secs(interval.as_secs() * u64::from(nth)))
            );
            context.send_update(CallUpdate::Event(Event::CallRetrying { call: call.to_owned(), cause, wait_ms: 0 }));
            self.post(call, body.to_owned()).await
        };
        let is_hosted = self.model.is_in_catalogue() || self.endpoint.is_official();
        tokio::select! {
            result = self.post(call, body.to_owned()) => result,
            result = post_again(1), if is_hosted => result,
            result = post_again(2), if is_hosted => result,
        }
    }

    async fn post(&self, call: &str, body: String) -> Result<ModelReply, RequestFailure> {
        tracing::debug!(call, server = self.endpoint.display_url(), bytes = body.len(), "sending a request");
        let connection_failure = |cause: reqwest::Error| RequestFailure {
            kind: if cause.is_connect() { FailureKind::Unreachable } else { FailureKind::Transient },
            cause: format!("the connection failed: {}", http::root_cause(&cause.without_url())),
            retry_after: None,
        };
        let response = self
            .request_builder(Method::POST, self.endpoint.request_url(), call)
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await
            .map_err(connection_failure)?;
        let status = response.status();
        let retry_after = failure::retry_after(response.headers());
        let body = read_body(response).await.map_err(connection_failure)?;
        tracing::debug!(call, %status, bytes = body.len(), "got a reply");
        let parsed: Value = match serde_json::from_str(&body) {
            Err(cut) if cut.is_eof() && status.is_success() && body.len() < MAX_REPLY_BYTES => {
                return Err(RequestFailure {
                    kind: FailureKind::Transient,
                    cause: "the reply was cut off".into(),
                    retry_after,
                });
            }
            parsed => parsed.unwrap_or_default(),
        };
        if let Some(reply) = self.endpoint.provider.protocol.reply(&parsed).filter(|_| status.is_success()) {
            return Ok(reply);
        }
        // Some gateways send an error with status 200, and the real status inside.
        let inner_status =
            parsed["error"]["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|_| status.is_success());
        let status = inner_status.unwrap_or(status.as_u16());
        let message = failure::error_message(&self.endpoint.redact(&body));
        Err(match status {
            ..300 => RequestFailure {
                kind: FailureKind::Rejected,
                cause: format!("the server's reply is not a model's message: {message}"),
                retry_after,
            },
            _ => RequestFailure {
                kind: failure::classify(status, &body),
                cause: format!("HTTP {status}: {message}"),
                retry_after,
            },
        })
    }

    /// Decides what a failure that will not be retried means for the call and the run.
    fn give_up(
        &self,
        context: &CallContext,
        used: Dialect,
        RequestFailure { kind, cause, .. }: RequestFailure,
    ) -> NoReply {
        let provider = self.endpoint.provider;
        let server = self.endpoint.display_url();
        let model = &self.model;
        let fatal = |code, message| NoReply::Suspended(Suspension::Fatal(Error::new(code, message)));
        let paused = |code, message| NoReply::Suspended(Suspension::Paused(Error::new(code, message)));
        match kind {
            FailureKind::KeyRefused => {
                fatal(Code::KeyRefused, format!("{server} refused the key ({cause}). Check {}.", provider.key_variable))
            }
            FailureKind::CreditExhausted => fatal(
                Code::CreditExhausted,
                format!("The account at {server} is out of credit ({cause}). Add credit or raise its limit."),
            ),
            FailureKind::ModelUnknown => fatal(
                Code::ModelUnknown,
                format!(
                    "{server} does not know the model `{}`, chosen by {} ({cause}). Check the name, and {}.",
                    model.id, model.setting, provider.url_variable
                ),
            ),
            FailureKind::Unreachable if model.program.is_some() => {
                paused(Code::ModelUnreachable, format!("llama-server has ended ({cause}), perhaps for lack of memory."))
            }
            FailureKind::Unreachable => paused(
                Code::ModelUnreachable,
                format!(
                    "Could not reach {server} ({cause}). Check the server, the network and {}.",
                    provider.url_variable
                ),
            ),
            FailureKind::RateLimited => paused(
                Code::RateLimited,
                format!("{server} is still limiting requests ({cause}). Wait, or lower --concurrency."),
            ),
            FailureKind::ContextOverflow => NoReply::ContextOverflow(cause),
            FailureKind::Unsupported(feature) if without(used, feature) != used => {
                let changed = self
                    .dialect
                    .send_if_modified(|dialect| std::mem::replace(dialect, without(*dialect, feature)) != *dialect);
                if let Some(loss) = loss(feature).filter(|_| changed) {
                    context.send_update(CallUpdate::Event(Event::notice(format!("{model} {loss}."))));
                }
                NoReply::DialectChanged
            }
            FailureKind::Transient | FailureKind::Overloaded | FailureKind::Unsupported(_) | FailureKind::Rejected => {
                NoReply::Failed(cause)
            }
        }
    }
}

fn without(dialect: Dialect, feature: Feature) -> Dialect {
    match feature {
        Feature::Tools => Dialect { tools: false, ..dialect },
        Feature::ToolsWithReasoning => Dialect { no_reasoning: true, ..dialect },
        Feature::ResponseFormat => Dialect { response_format: false, ..dialect },
        Feature::MaxTokens => Dialect { completion_tokens: true, ..dialect },
        Feature::CacheHints => Dialect { cache_hints: false, ..dialect },
    }
}

/// Describes what the user loses when a feature is turned off, if anything.
fn loss(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Tools => Some(NO_TOOLS),
        Feature::ToolsWithReasoning => Some("takes tools on this API only with reasoning switched off, so it is off"),
        Feature::ResponseFormat | Feature::MaxTokens | Feature::CacheHints => None,
    }
}

/// Reads a response's body. One that is too long is cut off, and then fails to parse.
pub async fn read_body(mut response: reqwest::Response) -> reqwest::Result<String> {
    let mut body = Vec::new();
    while body.len() < MAX_REPLY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

pub const NO_TOOLS: &str = "cannot call tools, so it sees only the code in its prompt";
