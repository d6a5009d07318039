//! Sends requests to one repository on a forge, and handles the token, redirects, paging and rate limits.

use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text::{clip, collapse_whitespace, pattern};
use bugjury_core::{http, secret};
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_ATTEMPTS: u32 = 4;
/// The pages that are read of a list whose end does not matter, and of one that must be whole.
const FIRST_PAGES: usize = 10;
const MAX_PAGES: usize = 50;
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_WAIT: Duration = Duration::from_secs(60);

/// What differs between the forges' APIs.
pub struct ApiStyle {
    pub name: &'static str,
    pub code: Code,
    /// The media type of its JSON.
    pub json: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// How to give it a token, as the end of a sentence.
    pub token_advice: &'static str,
}

impl ApiStyle {
    pub fn failed(&self, why: &str) -> Error {
        Error::new(self.code, format!("{} did not do what was asked: {why}", self.name))
    }
}

/// A client for one repository. It does not implement `Debug`, so that the token cannot be printed by accident.
pub struct ApiClient {
    style: &'static ApiStyle,
    http: reqwest::Client,
    /// The repository's API URL, which ends in a slash.
    base: Url,
    token: Option<String>,
}

impl ApiClient {
    pub fn new(style: &'static ApiStyle, base: Url, token: Option<String>) -> Result<Self> {
        Ok(Self { style, http: http::client(&base)?, base, token })
    }

    pub fn base_path(&self) -> &str {
        self.base.path()
    }

    pub fn failed(&self, why: &str) -> Error {
        self.style.failed(why)
    }

    /// Makes an error with this forge's code, for something that the forge itself did not refuse.
    pub fn error(&self, message: &str) -> Error {
        Error::new(self.style.code, message)
    }

    fn url(&self, path: &str) -> Result<Url> {
        // The token goes to this server and no other, whatever a link or a redirect says.
        let url = self.base.join(path).ok().filter(|url| url.origin() == self.base.origin());
        url.ok_or_else(|| self.failed("it pointed to another server."))
    }

    pub async fn bytes(&self, path: &str, accept: &str) -> Result<Vec<u8>> {
        Ok(self.get(path, accept).await?.1)
    }

    pub async fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(&self.bytes(path, self.style.json).await?)
    }

    pub async fn json_if_found<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        match self.request(path, self.style.json, None).await {
            Ok((_, body)) => self.parse(&body).map(Some),
            Err((Some(StatusCode::NOT_FOUND), _)) => Ok(None),
            Err((_, error)) => Err(error),
        }
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body)
            .map_err(|cause| self.failed(&format!("its answer is not the JSON that it documents ({cause}).")))
    }

    /// Returns the whole of a list, or fails.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        match self.pages(path, MAX_PAGES).await? {
            (items, true) => Ok(items),
            _ => Err(self.error(&format!("The list of {path} has more than {MAX_PAGES} pages, which is too many."))),
        }
    }

    pub async fn first_pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        Ok(self.pages(path, FIRST_PAGES).await?.0)
    }

    /// Returns the items of up to `max_pages`, and whether those are all.
    async fn pages<T: DeserializeOwned>(&self, path: &str, max_pages: usize) -> Result<(Vec<T>, bool)> {
        let mut items = Vec::new();
        let mut next = format!("{path}{}per_page=100", if path.contains('?') { '&' } else { '?' });
        for _ in 0..max_pages {
            let (headers, body) = self.get(&next, self.style.json).await?;
            items.extend(self.parse::<Vec<T>>(&body)?);
            match pattern(r#"<([^>]*)>; *rel="next""#).captures(header(&headers, "link")) {
                Some(link) => next = link[1].to_owned(),
                None => return Ok((items, true)),
            }
        }
        Ok((items, false))
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn require_token(&self) -> Result<()> {
        let message = format!("Posting needs a token that may write comments: {}.", self.style.token_advice);
        self.token.as_ref().map(drop).ok_or_else(|| self.error(&message))
    }

    /// Sends a request with a body, and returns the answer. The inner error means that the forge rejected the content.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Result<Vec<u8>>> {
        match self.request(path, self.style.json, Some((method, body))).await {
            Ok((_, answer)) => Ok(Ok(answer)),
            Err((Some(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY), error)) => Ok(Err(error)),
            Err((_, error)) => Err(error),
        }
    }

    /// Deletes something, unless it is gone already.
    pub async fn delete(&self, path: &str) -> Result<()> {
        match self.request(path, self.style.json, Some((Method::DELETE, &Value::Null))).await {
            Ok(_) | Err((Some(StatusCode::NOT_FOUND), _)) => Ok(()),
            Err((_, error)) => Err(error),
        }
    }

    async fn get(&self, path: &str, accept: &str) -> Result<(HeaderMap, Vec<u8>)> {
        self.request(path, accept, None).await.map_err(|(_, error)| error)
    }

    /// Sends a request, with retries and redirects. A POST that may have been carried out is not sent again.
    async fn request(
        &self,
        path: &str,
        accept: &str,
        write: Option<(Method, &Value)>,
    ) -> Result<(HeaderMap, Vec<u8>), (Option<StatusCode>, Error)> {
        let url = |path: &str| self.url(path).map_err(|error| (None, error));
        let can_repeat = write.as_ref().is_none_or(|(method, _)| method != Method::POST);
        let mut last_status = None;
        let mut target = url(path)?;
        let mut why = String::new();
        for attempt in 0..MAX_ATTEMPTS {
            let backoff = Duration::from_millis(250 << attempt);
            let wait = match self.send(&target, accept, write.clone()).await {
                Ok((status, headers, body)) if status.is_success() => return Ok((headers, body)),
                Ok((status, headers, _)) if status.is_redirection() => {
                    target = url(header(&headers, "location"))?;
                    why = "it redirects without end.".into();
                    continue;
                }
                Ok((status, headers, body)) => {
                    let parsed = serde_json::from_slice::<Value>(&body).unwrap_or_default();
                    let message = self.redact(&message_in(&parsed));
                    let rate_limit_wait = rate_limit(status, &headers, &message);
                    why =
                        format!("{status} for {}: {message}. {}", target.path(), self.advice(status, rate_limit_wait));
                    last_status = Some(status);
                    rate_limit_wait.or((can_repeat && status.is_server_error()).then_some(backoff))
                }
                Err(cause) => {
                    why = format!("{}.", self.redact(&cause));
                    can_repeat.then_some(backoff)
                }
            };
            match wait {
                Some(wait) if wait <= MAX_WAIT && attempt + 1 < MAX_ATTEMPTS => tokio::time::sleep(wait).await,
                _ => break,
            }
        }
        Err((last_status, self.failed(why.trim_end())))
    }

    async fn send(
        &self,
        url: &Url,
        accept: &str,
        write: Option<(Method, &Value)>,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>), String> {
        let request = match write {
            Some((method, Value::Null)) => self.http.request(method, url.clone()),
            Some((method, body)) => {
                self.http.request(method, url.clone()).header("content-type", "application/json").body(body.to_string())
            }
            None => self.http.get(url.clone()),
        };
        let request = request.header("accept", accept);
        let request = self.style.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = self.token.iter().fold(request.timeout(MAX_WAIT), |request, token| request.bearer_auth(token));
        let mut response = request.send().await.map_err(|cause| http::root_cause(&cause))?;
        tracing::debug!(path = url.path(), status = %response.status(), "{} answered", self.style.name);
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| http::root_cause(&cause))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return Ok((StatusCode::NOT_ACCEPTABLE, HeaderMap::new(), Vec::new()));
            }
        }
        Ok((response.status(), response.headers().clone(), body))
    }

    fn advice(&self, status: StatusCode, rate_limit_wait: Option<Duration>) -> String {
        match (status.as_u16(), rate_limit_wait) {
            (_, Some(wait)) => format!("The rate limit lifts in {}.", humantime::format_duration(wait)),
            (401 | 403 | 404, _) if self.token.is_none() => {
                format!("If that needs a token, {}.", self.style.token_advice)
            }
            (401 | 403, _) => "Check the token, and what it may do.".into(),
            (404, _) => "Check the number, and that the token can read the repository.".into(),
            (406, _) => "It is too large for the API. Save the diff with git, and give that file.".into(),
            _ => String::new(),
        }
    }

    fn redact(&self, message: &str) -> String {
        let message = self.token.iter().fold(message.to_owned(), |message, token| message.replace(token, secret::MASK));
        clip(collapse_whitespace(&message).trim_end_matches('.'), 300).into_owned()
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Returns how long the forge asks us to wait, or `None` if the response is not a rate limit.
fn rate_limit(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let number = |name| header(headers, name).parse::<u64>().ok();
    let until_reset =
        || Some(number("x-ratelimit-reset")?.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()) + 1);
    let seconds = number("retry-after")
        .or_else(|| until_reset().filter(|_| number("x-ratelimit-remaining") == Some(0)))
        .or((status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit")).then_some(60));
    seconds.filter(|_| matches!(status.as_u16(), 403 | 429)).map(Duration::from_secs)
}

/// Returns the words of an error's answer. GitLab has them under one of three keys, and not always as a string.
fn message_in(answer: &Value) -> String {
    let found = ["message", "error_description", "error"].into_iter().find_map(|key| answer.get(key));
    found.map(|message| message.as_str().map_or_else(|| message.to_string(), str::to_owned)).unwrap_or_default()
}
