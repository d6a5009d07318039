//! Classifies a model server's HTTP errors. Servers report them in different ways, so the status, the error code and
//! the wording are all examined.
//!
//! Only the first four kinds of `FailureKind` are retried. How often, and after what wait, is in `retry.rs`.

use std::time::{Duration, SystemTime};

use bugjury_core::text;
use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The request should be retried.
    Transient,
    /// The request should be retried, with fewer requests in flight.
    Overloaded,
    /// Like `Overloaded`, but it is our own quota that ran out. If retries do not help, the run is suspended and the
    /// call does not fail.
    RateLimited,
    /// No connection could be made. The request should be retried, and if that does not help the run is suspended.
    Unreachable,
    KeyRefused,
    CreditExhausted,
    ModelUnknown,
    ContextOverflow,
    /// The server does not support this part of the request, which can be left out.
    Unsupported(Feature),
    /// This request will never be accepted.
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Tools,
    ToolsWithReasoning,
    ResponseFormat,
    MaxTokens,
    CacheHints,
}

pub fn classify(status: u16, body: &str) -> FailureKind {
    let body = body.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    let credit = [
        "insufficient_quota",
        "credit_balance_exhausted",
        "credit balance is too low",
        "spend_limit",
        "usage_limit_exceeded",
        "api usage limits",
    ];
    let overflow = [
        "prompt is too long",
        "context_length_exceeded",
        "exceed_context_size",
        "maximum context length",
        "exceed context limit",
    ];
    let no_tools = [
        "does not support tools",
        "support tool use",
        "tool choice requires",
        "requires --jinja",
        "tools are not supported",
        "tools is not supported",
    ];
    match status {
        402 => FailureKind::CreditExhausted,
        400 | 403 | 429 if mentions(&credit) => FailureKind::CreditExhausted,
        401 | 403 => FailureKind::KeyRefused,
        429 => FailureKind::RateLimited,
        413 => FailureKind::ContextOverflow,
        _ if mentions(&overflow) => FailureKind::ContextOverflow,
        400 if mentions(&["function tools with reasoning_effort"]) => {
            FailureKind::Unsupported(Feature::ToolsWithReasoning)
        }
        _ if mentions(&no_tools) => FailureKind::Unsupported(Feature::Tools),
        // llama.cpp's slots share one context, which parallel requests can overfill.
        500 if mentions(&["context size has been exceeded"]) => FailureKind::Overloaded,
        529 => FailureKind::Overloaded,
        408 | 409 | 500.. => FailureKind::Transient,
        404 => FailureKind::ModelUnknown,
        _ if mentions(&["model_not_found", "not a valid model", "invalid model"]) => FailureKind::ModelUnknown,
        _ if mentions(&["api key not valid"]) => FailureKind::KeyRefused,
        _ if mentions(&["'max_tokens' is not supported"]) => FailureKind::Unsupported(Feature::MaxTokens),
        _ if mentions(&["prompt_cache_"]) => FailureKind::Unsupported(Feature::CacheHints),
        _ if mentions(&["response_format", "json_schema"]) => FailureKind::Unsupported(Feature::ResponseFormat),
        _ => FailureKind::Rejected,
    }
}

/// Returns the server's error message as one short line.
pub fn error_message(body: &str) -> String {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let message = ["/error/message", "/0/error/message", "/error", "/message"]
        .iter()
        .find_map(|path| parsed.pointer(path)?.as_str());
    text::clip(&text::collapse_whitespace(message.unwrap_or(body)), 300).into_owned()
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_is_told_apart() {
        use FailureKind::*;
        for (status, body, expected) in [
            (
                400,
                r#"{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 > 8"}}"#,
                ContextOverflow,
            ),
            (400, r#"{"error":{"code":"context_length_exceeded"}}"#, ContextOverflow),
            (400, r#"{"error":{"code":400,"type":"exceed_context_size_error"}}"#, ContextOverflow),
            (413, r#"{"error":{"type":"request_too_large"}}"#, ContextOverflow),
            (400, r#"{"error":{"message":"Your credit balance is too low"}}"#, CreditExhausted),
            (
                400,
                r#"{"error":{"message":"You have reached your specified workspace API usage limits"}}"#,
                CreditExhausted,
            ),
            (402, r#"{"error":{"type":"billing_error"}}"#, CreditExhausted),
            (429, r#"{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}"#, CreditExhausted),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, CreditExhausted),
            (429, r#"{"error":{"code":"project_spend_limit_exceeded"}}"#, CreditExhausted),
            (429, r#"{"error":{"type":"rate_limit_error"}}"#, RateLimited),
            (401, "", KeyRefused),
            (403, r#"{"error":{"type":"permission_error"}}"#, KeyRefused),
            (404, r#"{"error":{"type":"not_found_error"}}"#, ModelUnknown),
            (400, r#"{"error":{"code":"model_not_found"}}"#, ModelUnknown),
            (408, "", Transient),
            (502, "<html>", Transient),
            (503, r#"{"error":{"message":"Loading model"}}"#, Transient),
            (529, r#"{"error":{"type":"overloaded_error"}}"#, Overloaded),
            (500, r#"{"error":{"message":"Context size has been exceeded."}}"#, Overloaded),
            (400, r#"{"error":{"message":"gemma does not support tools"}}"#, Unsupported(Feature::Tools)),
            (
                400,
                r#"{"error":{"message":"Function tools with reasoning_effort are not supported"}}"#,
                Unsupported(Feature::ToolsWithReasoning),
            ),
            (400, r#"{"error":{"message":"messages: bad role"}}"#, Rejected),
        ] {
            assert_eq!(classify(status, body), expected, "{status} {body}");
        }
    }

    #[test]
    fn retry_after_is_milliseconds_seconds_or_a_date() {
        let wait = |name: &'static str, value: &str| {
            retry_after(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
        };
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        assert_eq!(wait("retry-after", "1.5"), Some(Duration::from_millis(1500)));
        assert!(wait("retry-after", "Fri, 31 Dec 2100 23:59:59 GMT").unwrap() > Duration::from_secs(3600));
        assert_eq!(wait("retry-after", "-1"), None);
    }
}
