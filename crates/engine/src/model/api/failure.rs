//! Classifies a model server's HTTP errors. Servers report them in different ways, so the status, the error code and
//! the wording are all examined.
//!
//! `retry.rs` says which kinds are retried, and `advice.rs` what the user is told of each.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use bugjury_core::text;
use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::model::protocol::Feature;

/// A lower limit than this holds no answer, so such a number in an error means something else.
const MIN_OUTPUT_LIMIT: usize = 256;

pub struct RequestFailure {
    pub kind: FailureKind,
    pub cause: String,
    pub retry_after: Option<Duration>,
}

impl RequestFailure {
    pub fn new(kind: FailureKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), retry_after: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The server had a fault that may pass.
    Transient,
    /// The reply or its connection broke off.
    Cut,
    /// The stream was silent for too long.
    Silent,
    /// The server needs fewer requests in flight.
    Overloaded,
    /// Like `Overloaded`, but it is our own quota that ran out.
    RateLimited,
    /// No connection could be made.
    Unreachable,
    KeyRefused,
    /// The key belongs to an identity, and the request does not name one of its workspaces.
    WorkspaceMissing,
    CreditExhausted,
    ModelUnknown,
    /// The server redirects the request, or takes none at that path.
    WrongUrl,
    /// The status was 200, and the body is no model's message.
    NotAMessage,
    ContextOverflow,
    /// The server does not support this part of the request, which can be left out.
    Unsupported(Feature),
    /// This request will never be accepted.
    Rejected,
}

/// The words by which a refusal names a feature. The first feature that is named is the one.
const FEATURE_WORDS: [(Feature, &[&str]); 10] = [
    (Feature::ToolsWithReasoning, &["function tools with reasoning_effort", "only supported in v1/responses"]),
    (Feature::MaxTokensField, &["'max_tokens' is not supported"]),
    (Feature::ReasoningSummary, &["reasoning.summary", "reasoning summaries", "adaptive.display", "thinking.display"]),
    (Feature::EncryptedReasoning, &["encrypted content is not supported", "reasoning.encrypted_content"]),
    (
        Feature::Reasoning,
        &["reasoning_effort", "reasoning.effort", "effort parameter", "effort level", "output_config", "adaptive"],
    ),
    (Feature::StreamUsage, &["stream_options", "include_usage"]),
    (
        Feature::Streaming,
        &["verified to stream", "'stream' does not support", "streaming is not supported", "not support streaming"],
    ),
    (Feature::CacheHints, &["prompt_cache_"]),
    (Feature::ResponseFormat, &["response_format", "json_schema"]),
    (Feature::OpenObjects, &["should be non-empty for object type", "additionalproperties"]),
];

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
        "exceeds the context window",
        "exceeds the maximum number of tokens allowed",
        "input is too long",
    ];
    let no_tools = [
        "does not support tools",
        "support tool use",
        "tool choice requires",
        "requires --jinja",
        "tools are not supported",
        "tools is not supported",
    ];
    let no_thinking = ["does not support thinking", "thinking.type", "['thinking']"];
    let named_feature = FEATURE_WORDS.iter().find(|(_, words)| mentions(words)).map(|(feature, _)| *feature);
    let named_feature = named_feature.or(mentions(&no_thinking).then_some(Feature::Reasoning));
    match (status, output_limit(&body), named_feature) {
        (402, ..) => FailureKind::CreditExhausted,
        (400 | 403 | 429, ..) if mentions(&credit) => FailureKind::CreditExhausted,
        (400..500, ..) if mentions(&["anthropic-workspace-id"]) => FailureKind::WorkspaceMissing,
        (403, _, Some(feature @ Feature::ReasoningSummary)) => FailureKind::Unsupported(feature),
        (401 | 403, ..) => FailureKind::KeyRefused,
        (407, ..) => FailureKind::Unreachable,
        (429, ..) => FailureKind::RateLimited,
        (413, ..) => FailureKind::ContextOverflow,
        (300..400 | 405, ..) => FailureKind::WrongUrl,
        _ if mentions(&overflow) => FailureKind::ContextOverflow,
        (_, Some(limit), _) => FailureKind::Unsupported(Feature::OutputAbove(limit)),
        (.., Some(feature @ Feature::ToolsWithReasoning)) => FailureKind::Unsupported(feature),
        _ if mentions(&no_tools) => FailureKind::Unsupported(Feature::Tools),
        // llama.cpp's slots share one context, which parallel requests can overfill.
        (500, ..) if mentions(&["context size has been exceeded"]) => FailureKind::Overloaded,
        (529, ..) => FailureKind::Overloaded,
        (408 | 409 | 500.., ..) => FailureKind::Transient,
        (404, ..) => FailureKind::ModelUnknown,
        _ if mentions(&["model_not_found", "not a valid model", "invalid model"]) => FailureKind::ModelUnknown,
        _ if mentions(&["api key not valid", "pass a valid api key"]) => FailureKind::KeyRefused,
        (.., Some(feature)) => FailureKind::Unsupported(feature),
        _ => FailureKind::Rejected,
    }
}

/// Returns the limit on a reply's tokens that an error names. `body` is in lower case.
fn output_limit(body: &str) -> Option<usize> {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"(?x-u) (?: \[1,\ ? | at\ most | \d\ > | <= | less\ than\ or\ equal\ to | limit\ of | limited\ to
                | between\ 1\ and | \(inclusive\)\ to ) [\ `']* (\d+) (\ \(exclusive)?",
        )
    });
    let fields = ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "maximum tokens"];
    let found = fields.iter().any(|field| body.contains(field)).then(|| LIMIT.captures(body))??;
    let limit = found[1].parse::<usize>().ok()?.saturating_sub(usize::from(found.get(2).is_some()));
    (limit >= MIN_OUTPUT_LIMIT).then_some(limit)
}

/// Returns the HTTP status that an error stands for, when it came inside a stream or with status 200.
pub fn status_of(error: &Value) -> u16 {
    let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
    let names = format!("{} {}", error["type"], error["code"]);
    let statuses = [
        ("overloaded", 529),
        ("rate_limit", 429),
        ("insufficient_quota", 429),
        ("authentication", 401),
        ("permission", 403),
        ("billing", 402),
        ("invalid", 400),
        ("policy", 400),
    ];
    let by_name = statuses.into_iter().find(|(name, _)| names.contains(name)).map(|(_, status)| status);
    code.filter(|code| (400..600).contains(code)).map(|code| code as u16).or(by_name).unwrap_or(500)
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
            (
                400,
                "anthropic-workspace-id is required when authenticating with an identity-linked API key",
                WorkspaceMissing,
            ),
            (
                400,
                "The input token count (2845475) exceeds the maximum number of tokens allowed (1048576).",
                ContextOverflow,
            ),
            (400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", ContextOverflow),
            (
                400,
                "Your organization must be verified to generate reasoning summaries.",
                Unsupported(Feature::ReasoningSummary),
            ),
            (400, "Your organization must be verified to stream this model.", Unsupported(Feature::Streaming)),
            (400, "adaptive thinking is not supported on this model", Unsupported(Feature::Reasoning)),
            (422, r#"{"type":"extra_forbidden","loc":["body","stream_options"]}"#, Unsupported(Feature::StreamUsage)),
            (524, "<html>", Transient),
            (308, "", WrongUrl),
        ] {
            assert_eq!(classify(status, body), expected, "{status} {body}");
        }
    }

    #[test]
    fn the_output_limit_that_a_server_names_is_read() {
        for message in [
            "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
            "<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]",
            "max_tokens is too large: 16000. This model supports at most 8192 completion tokens, whereas you provided 16000.",
            "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens",
            "`max_tokens` must be less than or equal to `8192`",
            "maxOutputTokens value of 16000 but the supported range is from 1 (inclusive) to 8193 (exclusive)",
            "The maximum tokens you requested exceeds the model limit of 8192",
        ] {
            assert_eq!(classify(400, message), FailureKind::Unsupported(Feature::OutputAbove(8192)), "{message}");
        }
        assert_eq!(classify(400, "tools: at most 1024 are allowed"), FailureKind::Rejected);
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
