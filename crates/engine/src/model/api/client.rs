//! One request to one model, tried again until it is answered or plainly will not be.

use std::time::{Duration, Instant};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::http;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;
use tokio::sync::watch;

use super::failure::{self, FailureKind, Feature};
use crate::model::context::{CallContext, CallUpdate, Suspension};
use crate::model::endpoint::Endpoint;
use crate::model::models::{BYTES_PER_TOKEN, Model};
use crate::model::protocol::{Dialect, ModelReply, ModelRequest, Usage};
use crate::model::throttle::Throttle;

const MAX_REPLY_BYTES: usize = 8 << 20;
/// A server that asks for a longer wait suspends the run, which can be resumed later.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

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
    /// The dialect has changed, and the request must be built again.
    Rephrase,
}

struct RequestFailure {
    fault: FailureKind,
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

    pub fn open(&self, method: Method, url: Url, call: &str) -> RequestBuilder {
        let request = self.http.request(method, url).header("X-Bugjury-Call", call);
        self.endpoint.provider.protocol.add_headers(request, self.endpoint.key.as_deref())
    }

    /// `time_left` is the call's own time. Waiting for a lane, for money or for a retry does not use it up.
    pub async fn send(
        &self,
        context: &CallContext,
        request: &ModelRequest<'_>,
        time_left: &mut Duration,
    ) -> Result<ModelReply, NoReply> {
        let body = self.endpoint.provider.protocol.body(request).to_string();
        let input = (body.len() / BYTES_PER_TOKEN) as u64;
        let worst = self.model.spend(Usage {
            written: input,
            output: self.model.max_output_tokens() as u64,
            ..Usage::default()
        });
        let mut retries = 0;
        loop {
            let permit = self.throttle.enter().await;
            let reservation = context.reserve(worst.cost_usd).await.map_err(NoReply::Suspended)?;
            let began = Instant::now();
            let result =
                tokio::time::timeout(*time_left, self.post_until_heard(context, &request.call.id, &body)).await;
            *time_left = time_left.saturating_sub(began.elapsed());
            let failure = match result.map_err(|_| {
                NoReply::Failed(format!("no answer within the call's time limit of {}", context.limits.call_timeout))
            })? {
                Ok(mut reply) => {
                    // A server that reports no usage must not make the run look free.
                    if reply.usage == Usage::default() {
                        let output = reply.said.as_ref().map_or(0, |said| said.to_string().len() / BYTES_PER_TOKEN);
                        reply.usage = Usage { fresh: input, output: output as u64, ..Usage::default() };
                    }
                    if let Some((reservation, cost)) = reservation.zip(self.model.spend(reply.usage).cost_usd) {
                        reservation.settle(cost);
                    }
                    permit.report_success();
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            drop(reservation);
            if matches!(failure.fault, FailureKind::Overloaded | FailureKind::RateLimited) {
                permit.report_overload();
            } else {
                drop(permit);
            }
            let Some(wait) = wait_before_retry(&failure, retries, context.limits.retries) else {
                return Err(self.give_up(context, request.dialect, failure));
            };
            retries += 1;
            context.tell(CallUpdate::Event(Event::CallRetrying {
                call: request.call.id.clone(),
                cause: failure.cause,
                wait_ms: wait.as_millis() as u64,
            }));
            tokio::time::sleep(wait).await;
        }
    }

    /// A stalled request cannot be told from a slow one, so it is left to run while another is sent. A server of
    /// the user's own is left alone: there slowness is usual, and a second request would add to it.
    async fn post_until_heard(
        &self,
        context: &CallContext,
        call: &str,
        body: &str,
    ) -> Result<ModelReply, RequestFailure> {
        let patience = context.limits.call_timeout.duration() / 3;
        let again = async |nth: u32| {
            tokio::time::sleep(patience * nth).await;
            let cause = format!(
                "no reply after {}",
                humantime::format_duration(Duration::from_secs(patience.as_secs() * u64::from(nth)))
            );
            context.tell(CallUpdate::Event(Event::CallRetrying { call: call.to_owned(), cause, wait_ms: 0 }));
            self.post(call, body.to_owned()).await
        };
        let is_hosted = self.model.is_listed() || self.endpoint.is_official();
        tokio::select! {
            heard = self.post(call, body.to_owned()) => heard,
            heard = again(1), if is_hosted => heard,
            heard = again(2), if is_hosted => heard,
        }
    }

    async fn post(&self, call: &str, body: String) -> Result<ModelReply, RequestFailure> {
        tracing::debug!(call, server = self.endpoint.shown(), bytes = body.len(), "sending a request");
        let broken = |cause: reqwest::Error| RequestFailure {
            fault: if cause.is_connect() { FailureKind::Unreachable } else { FailureKind::Transient },
            cause: format!("the connection failed: {}", http::root_cause(&cause.without_url())),
            retry_after: None,
        };
        let response = self
            .open(Method::POST, self.endpoint.request_url(), call)
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await
            .map_err(broken)?;
        let status = response.status();
        let retry_after = failure::retry_after(response.headers());
        let body = read_body(response).await.map_err(broken)?;
        tracing::debug!(call, %status, bytes = body.len(), "got a reply");
        let parsed: Value = match serde_json::from_str(&body) {
            Err(cut) if cut.is_eof() && status.is_success() && body.len() < MAX_REPLY_BYTES => {
                return Err(RequestFailure {
                    fault: FailureKind::Transient,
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
        let inner =
            parsed["error"]["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|_| status.is_success());
        let status = inner.unwrap_or(status.as_u16());
        let complaint = failure::complaint(&self.endpoint.redact(&body));
        Err(match status {
            ..300 => RequestFailure {
                fault: FailureKind::Rejected,
                cause: format!("the server's reply is not a model's message: {complaint}"),
                retry_after,
            },
            _ => RequestFailure {
                fault: failure::classify(status, &body),
                cause: format!("HTTP {status}: {complaint}"),
                retry_after,
            },
        })
    }

    fn give_up(
        &self,
        context: &CallContext,
        used: Dialect,
        RequestFailure { fault, cause, .. }: RequestFailure,
    ) -> NoReply {
        let provider = self.endpoint.provider;
        let server = self.endpoint.shown();
        let model = &self.model;
        let fatal = |code, message| NoReply::Suspended(Suspension::Fatal(Error::new(code, message)));
        let paused = |code, message| NoReply::Suspended(Suspension::Paused(Error::new(code, message)));
        match fault {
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
                    context.tell(CallUpdate::Event(Event::notice(format!("{model} {loss}."))));
                }
                NoReply::Rephrase
            }
            FailureKind::Transient | FailureKind::Overloaded | FailureKind::Unsupported(_) | FailureKind::Rejected => {
                NoReply::Failed(cause)
            }
        }
    }
}

fn wait_before_retry(failure: &RequestFailure, so_far: usize, retries: usize) -> Option<Duration> {
    let allowed = match failure.fault {
        FailureKind::Transient | FailureKind::Unreachable => retries,
        FailureKind::Overloaded | FailureKind::RateLimited => retries * 2,
        _ => 0,
    };
    let backoff = Duration::from_millis(500 << so_far.min(6)).mul_f64(0.5 + fastrand::f64() / 2.0);
    match failure.retry_after {
        _ if so_far >= allowed => None,
        Some(asked) if asked > LONGEST_WAIT => None,
        Some(asked) => Some(asked.mul_f64(1.0 + fastrand::f64() / 10.0)),
        None => Some(backoff),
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

/// What the user loses with a feature, if anything.
fn loss(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Tools => Some(NO_TOOLS),
        Feature::ToolsWithReasoning => Some("takes tools on this API only with reasoning switched off, so it is off"),
        Feature::ResponseFormat | Feature::MaxTokens | Feature::CacheHints => None,
    }
}

/// An endless body is cut, and then fails to parse.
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
