//! Sends one request to one model over HTTP, and retries it until it is answered or clearly will not be.

use std::time::{Duration, Instant};

use bugjury_core::config::ProtocolName;
use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_core::http;
use reqwest::{Method, RequestBuilder, Url};
use tokio::sync::watch;

use super::advice;
use super::failure::{FailureKind, RequestFailure};
use super::post::PostAttempt;
use super::retry::wait_before_retry;
use crate::call::Turn;
use crate::model::catalogue;
use crate::model::context::{CallContext, CallUpdate, Suspension};
use crate::model::endpoint::Endpoint;
use crate::model::models::{BYTES_PER_TOKEN, Model};
use crate::model::protocol::{Dialect, ModelReply, ModelRequest, ReplyReader, Usage, protocol_named};
use crate::model::provider::Provider;
use crate::model::throttle::Throttle;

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

impl HttpClient {
    pub fn new(model: Model, endpoint: Endpoint, concurrency: usize) -> Result<Self> {
        let http = http::client(&endpoint.provider.url)?;
        let dialect = watch::Sender::new(first_dialect(&model, &endpoint.provider));
        let throttle = Throttle::new(model.slots.map_or(concurrency, |slots| slots.clamp(1, concurrency)));
        Ok(Self { model, endpoint, http, throttle, dialect })
    }

    pub fn dialect(&self) -> Dialect {
        *self.dialect.borrow()
    }

    /// Starts building a request that carries the key and the call's id.
    pub fn request_builder(&self, method: Method, url: Url, call: &str, key: Option<&str>) -> RequestBuilder {
        let headers = self.endpoint.headers(protocol_named(self.endpoint.provider.protocol), key);
        self.http.request(method, url).header("X-Bugjury-Call", call).headers(headers)
    }

    /// Sends a request, with retries, and subtracts the time that it takes from `time_left`. Waiting for a permit, for
    /// budget or for a retry is not counted.
    pub async fn send(
        &self,
        context: &CallContext,
        request: &ModelRequest<'_>,
        time_left: &mut Duration,
    ) -> Result<ModelReply, NoReply> {
        let body = protocol_named(request.dialect.protocol).body(request).to_string();
        let mut retries = 0;
        let mut has_renewed_key = false;
        loop {
            let key = self.endpoint.key.current();
            let failure = match self.try_once(context, request, &body, key.as_deref(), time_left).await? {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if failure.kind == FailureKind::KeyRefused && !std::mem::replace(&mut has_renewed_key, true) {
                let renewed = self.endpoint.key.renew(&self.endpoint.provider, key.as_deref()).await;
                if renewed.map_err(|error| NoReply::Suspended(Suspension::Fatal(error)))? {
                    continue;
                }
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

    /// Posts a request within the limits on concurrency, cost and time, and charges what it cost. The inner error is
    /// one that may be retried.
    async fn try_once(
        &self,
        context: &CallContext,
        request: &ModelRequest<'_>,
        body: &str,
        key: Option<&str>,
        time_left: &mut Duration,
    ) -> Result<Result<ModelReply, RequestFailure>, NoReply> {
        let input = (body.len() / BYTES_PER_TOKEN) as u64;
        let worst_case = Usage { cache_write: input, output: request.max_output_tokens as u64, ..Usage::default() };
        let permit = self.throttle.acquire().await;
        let reservation = context.reserve(self.model.spend(worst_case).cost_usd).await.map_err(NoReply::Suspended)?;
        let mut reader = ReplyReader::new(protocol_named(request.dialect.protocol));
        let began = Instant::now();
        let mut result = tokio::time::timeout(*time_left, self.post(context, request, body, key, &mut reader)).await;
        *time_left = time_left.saturating_sub(began.elapsed());
        let usage = match &mut result {
            Ok(Ok(reply)) => {
                // A server that reports no usage must not make the run look free.
                if reply.usage == Usage::default() {
                    let output = reply.raw_message.as_ref().map_or(0, |raw| raw.to_string().len() / BYTES_PER_TOKEN);
                    reply.usage = Usage { uncached: input, output: output as u64, ..Usage::default() };
                }
                reply.usage
            }
            _ => reader.usage(),
        };
        let spend = self.model.spend(usage);
        if let Some((reservation, cost)) = reservation.zip(spend.cost_usd) {
            reservation.charge(cost);
        }
        if !matches!(result, Ok(Ok(_))) && usage != Usage::default() {
            context.record(request.call, Turn { spend, ..Turn::default() });
        }
        match &result {
            Ok(Ok(_)) => permit.report_success(),
            Ok(Err(RequestFailure { kind: FailureKind::Overloaded | FailureKind::RateLimited, .. })) => {
                permit.report_overload();
            }
            _ => {}
        }
        result.map_err(|_| {
            let limit = context.limits.call_timeout;
            NoReply::Failed(format!(
                "no answer within the call's time limit of {limit}. Raise --call-timeout, or lower [models] reasoning"
            ))
        })
    }

    async fn post(
        &self,
        context: &CallContext,
        request: &ModelRequest<'_>,
        body: &str,
        key: Option<&str>,
        reader: &mut ReplyReader,
    ) -> Result<ModelReply, RequestFailure> {
        let provider = &self.endpoint.provider;
        let call = &request.call.id;
        tracing::debug!(call, server = provider.display_url(), bytes = body.len(), "sending a request");
        let url = self.endpoint.request_url(protocol_named(request.dialect.protocol), request);
        let http_request =
            self.request_builder(Method::POST, url, call, key).header("content-type", "application/json");
        let attempt = PostAttempt {
            endpoint: &self.endpoint,
            dialect: request.dialect,
            longest_silence: context.limits.longest_silence(),
            is_hosted: provider.is_official || self.model.is_in_catalogue(),
        };
        attempt.run(http_request.body(body.to_owned()), reader).await
    }

    /// Changes the dialect if that avoids the failure. Otherwise decides what it means for the call and the run.
    fn give_up(&self, context: &CallContext, used: Dialect, failure: RequestFailure) -> NoReply {
        let provider = &self.endpoint.provider;
        let adapted = match failure.kind {
            FailureKind::ContextOverflow => return NoReply::ContextOverflow(failure.cause),
            FailureKind::Unsupported(feature) => used.without(feature),
            FailureKind::ModelUnknown | FailureKind::WrongUrl => used.without_responses_api(),
            _ => used,
        };
        if adapted == used {
            return advice::explain(failure, &self.model, provider, used)
                .map_or_else(NoReply::Suspended, NoReply::Failed);
        }
        // If another call has changed the dialect meanwhile, this request is tried in that one first.
        let is_first = self.dialect.send_if_modified(|current| {
            let is_unchanged = *current == used;
            if is_unchanged {
                *current = adapted;
            }
            is_unchanged
        });
        if let Some(change) = advice::describe_change(used, adapted, provider).filter(|_| is_first) {
            context.send_update(CallUpdate::Event(Event::notice(format!("{} {change}.", self.model))));
        }
        NoReply::DialectChanged
    }
}

/// Guesses what a server takes, before it has refused anything.
fn first_dialect(model: &Model, provider: &Provider) -> Dialect {
    let may_change = provider.protocol == ProtocolName::OpenaiChat && !provider.is_protocol_chosen;
    let may_reason = catalogue::look_up(&model.id).is_none() || model.reasoning.is_some();
    Dialect {
        other_protocol: may_change.then_some(ProtocolName::OpenaiResponses),
        tools: model.has_tools,
        // Where Gemini does not refuse such an argument, it may leave it empty.
        open_objects: !model.id.contains("gemini"),
        completion_tokens: provider.is_official,
        encrypted_reasoning: may_reason,
        cache_hints: provider.is_official,
        streams: provider.streams,
        ..Dialect::usual(provider.protocol)
    }
}
