//! Sends requests to one repository on GitHub, and handles the token, redirects, paging and rate limits.

use std::time::Duration;

use bugjury_core::config::env_var;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Repo;
use bugjury_core::text::{clip, collapse_whitespace, pattern};
use bugjury_core::{http, process, secret};
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

const JSON: &str = "application/vnd.github+json";
const MAX_ATTEMPTS: u32 = 4;
const MAX_PAGES: usize = 10;
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_WAIT: Duration = Duration::from_secs(60);

/// A client for one repository. It does not implement `Debug`, so that the token cannot be printed by accident.
pub struct GitHubClient {
    http: reqwest::Client,
    /// The repository's API URL, which ends in `repos/OWNER/NAME/`.
    base: Url,
    token: Option<String>,
}

pub(super) fn failed(why: &str) -> Error {
    Error::new(Code::GithubFailed, format!("GitHub did not do what was asked: {why}"))
}

impl GitHubClient {
    pub fn of(repo: &Repo) -> Result<Self> {
        let api = env_var("GITHUB_API_URL").unwrap_or("https://api.github.com".into());
        let remote =
            env_var("GH_REPO").or(repo.remote_url()?).or_else(|| env_var("GITHUB_REPOSITORY")).unwrap_or_default();
        let Some(name) =
            pattern(r"([\w-][\w.-]*/[\w.-]*?[\w-])(?:\.git)?/*$").captures(&remote).map(|found| found[1].to_owned())
        else {
            return Err(failed("no remote names a repository. Add one, or set GH_REPO to OWNER/NAME."));
        };
        let base = Url::parse(&format!("{}/repos/{name}/", api.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let base = base.ok_or_else(|| failed("GITHUB_API_URL is not a URL."))?;
        let token = env_var("GH_TOKEN").or_else(|| env_var("GITHUB_TOKEN")).or_else(|| {
            let host = base.host_str()?.trim_start_matches("api.");
            let output =
                process::output(process::command("gh").args(["auth", "token", "--hostname", host]), &[]).ok()?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
                .filter(|token| output.status.success() && !token.is_empty())
        });
        Ok(Self { http: http::client(&base)?, base, token })
    }

    fn url(&self, path: &str) -> Result<Url> {
        // The token goes to this server and no other, whatever a link or a redirect says.
        let url = self.base.join(path).ok().filter(|url| url.origin() == self.base.origin());
        url.ok_or_else(|| failed("it pointed to another server."))
    }

    pub(super) async fn bytes(&self, path: &str, accept: &str) -> Result<Vec<u8>> {
        Ok(self.get(path, accept).await?.1)
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.bytes(path, JSON).await?)
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut next = format!("{path}?per_page=100");
        for _ in 0..MAX_PAGES {
            let (headers, body) = self.get(&next, JSON).await?;
            items.extend(parse::<Vec<T>>(&body)?);
            match pattern(r#"<([^>]*)>; *rel="next""#).captures(header(&headers, "link")) {
                Some(link) => next = link[1].to_owned(),
                None => break,
            }
        }
        Ok(items)
    }

    pub fn require_token(&self) -> Result<()> {
        let message = "Posting needs a token that may write to pull requests. Set GH_TOKEN, or log in with gh.";
        self.token.as_ref().map(drop).ok_or_else(|| Error::new(Code::GithubFailed, message))
    }

    /// Sends a request that changes something. The inner error means that GitHub rejected its content (status 422).
    pub(super) async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Result<()>> {
        match self.request(path, JSON, Some((method, body))).await {
            Err((Some(StatusCode::UNPROCESSABLE_ENTITY), error)) => Ok(Err(error)),
            written => written.map(|_| Ok(())).map_err(|(_, error)| error),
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
                    let message = self.redact(parsed["message"].as_str().unwrap_or_default());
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
        Err((last_status, failed(why.trim_end())))
    }

    async fn send(
        &self,
        url: &Url,
        accept: &str,
        write: Option<(Method, &Value)>,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>), String> {
        let request = match write {
            Some((method, body)) => {
                self.http.request(method, url.clone()).header("content-type", "application/json").body(body.to_string())
            }
            None => self.http.get(url.clone()),
        };
        let request = request.header("accept", accept).header("x-github-api-version", "2022-11-28");
        let request = self.token.iter().fold(request.timeout(MAX_WAIT), |request, token| request.bearer_auth(token));
        let mut response = request.send().await.map_err(|cause| http::root_cause(&cause))?;
        tracing::debug!(path = url.path(), status = %response.status(), "GitHub answered");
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
                "If the repository is private, set GH_TOKEN or log in with gh.".into()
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

/// Returns how long GitHub asks us to wait, or `None` if the response is not a rate limit.
fn rate_limit(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let number = |name| header(headers, name).parse::<u64>().ok();
    let until_reset =
        || Some(number("x-ratelimit-reset")?.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()) + 1);
    let seconds = number("retry-after")
        .or_else(|| until_reset().filter(|_| number("x-ratelimit-remaining") == Some(0)))
        .or((status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit")).then_some(60));
    seconds.filter(|_| matches!(status.as_u16(), 403 | 429)).map(Duration::from_secs)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|cause| failed(&format!("its answer is not the JSON that it documents ({cause}).")))
}
