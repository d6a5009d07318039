//! The hidden lines that begin each of our comments: a key, by which a later run finds the comment, and a record of its
//! findings. The record lets a hunt that has no journal know what a reply is about.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// The key of the summary comment.
pub const SUMMARY: &str = "summary";
const KEY_START: &str = "<!-- bugjury:";
const RECORD_START: &str = "<!-- bugjury-findings:";
const END: &str = " -->";
/// The most that a record may take of a comment.
const MAX_RECORD_BYTES: usize = 24_000;

/// What a comment records of a finding. It is a stored format, so it only gains optional keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PostedFinding {
    pub id: String,
    pub title: String,
    pub file: String,
    pub line: Option<usize>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// A hash of the code at the line, by which it is found again after a push.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub anchor: Option<String>,
    /// Other findings with the same root cause, which share its comment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<PostedFinding>,
}

/// A comment that begins as ours do. Whether it is ours depends on its author.
pub struct MarkedComment<'a> {
    pub key: &'a str,
    pub findings: Vec<PostedFinding>,
    /// The text that a reader sees.
    pub text: &'a str,
}

impl<'a> MarkedComment<'a> {
    /// Only the first two lines are read, so no text further down can pass for a record.
    pub fn parse(body: &'a str) -> Option<Self> {
        let (key, rest) = body.strip_prefix(KEY_START)?.split_once(END)?;
        let rest = rest.trim_start();
        let (record, text) =
            rest.strip_prefix(RECORD_START).and_then(|rest| rest.split_once(END)).unwrap_or(("", rest));
        let findings = STANDARD.decode(record).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Some(Self { key, findings: findings.unwrap_or_default(), text: text.trim_start() })
    }
}

/// Returns the hidden lines. If the findings do not fit, the last ones lose their descriptions, and then their place.
pub fn hidden_lines(key: &str, mut findings: Vec<PostedFinding>) -> String {
    while !findings.is_empty() {
        let record = STANDARD.encode(serde_json::json!(findings).to_string());
        if record.len() <= MAX_RECORD_BYTES {
            return format!("{KEY_START}{key}{END}\n{RECORD_START}{record}{END}\n");
        }
        match findings.iter_mut().rfind(|finding| !finding.description.is_empty()) {
            Some(finding) => finding.description.clear(),
            None => findings.truncate(findings.len() - 1),
        }
    }
    format!("{KEY_START}{key}{END}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_holds_any_text_and_keeps_to_its_size() {
        let title = "--> @team\n/merge".to_owned();
        let finding = PostedFinding { title: title.clone(), description: "x".repeat(600), ..PostedFinding::default() };
        let body = hidden_lines("a1", vec![finding; 60]) + "Text";
        let read = MarkedComment::parse(&body).unwrap();
        assert_eq!((read.key, read.text, read.findings.len(), &read.findings[59].title), ("a1", "Text", 60, &title));
        assert!(body.len() < MAX_RECORD_BYTES + 100 && body.lines().count() == 3);
    }
}
