//! Detects findings in JSON, whether it is bare, fenced, in the middle of prose, or inside a string of other JSON.

use std::ops::Range;

use bugjury_core::error::Result;
use bugjury_core::text::collapse_whitespace;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::detections::{DetectedFinding, Detections, TextSource};
use super::place::{self, CitedPlace};
use super::severity::{self, WordStrength};
use super::{label, sarif};
use crate::capture::words::NormalisedText;

const TITLES: [&str; 9] =
    ["title", "summary", "issue", "finding", "issue_text", "message", "problem", "description", "claim_text"];
const SEVERITIES: [&str; 2] = ["severity", "issue_severity"];
const FILES: [&str; 7] = ["file", "path", "filename", "file_path", "filepath", "absolute_file_path", "location"];
const LINES: [&str; 7] = ["line", "line_number", "start_line", "startline", "line_start", "start", "line_range"];
const EVIDENCE: [&str; 6] = ["evidence", "snippet", "observed", "detail", "details", "proof"];
/// Keys whose strings wrap what a tool or an agent said.
const WRAPPERS: [&str; 9] = ["output", "stdout", "stderr", "text", "response", "result", "content", "report", "review"];

/// Adds the findings in the text's JSON to `detected`, and returns the spans of the text that are JSON.
pub fn read(text: &str, author: TextSource, detected: &mut Detections) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(start) = memchr::memchr2(b'{', b'[', &text.as_bytes()[at..]).map(|found| at + found) {
        at = start + 1;
        let inside = text[at..].trim_start();
        let is_quoted = text[..start].ends_with('"') && inside.trim_start_matches('{').starts_with("\\\"");
        let expected_next: &[char] = if text[start..].starts_with('{') { &['"'] } else { &['{', '['] };
        if !is_quoted && !inside.starts_with(expected_next) {
            continue;
        }
        let start = start - usize::from(is_quoted);
        let rest = &text[start..];
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                JsonWalk { detected, author }.visit(&value, false, None);
                at = start + values.byte_offset();
            }
            Some(Err(cause)) if cause.to_string().starts_with("recursion") => {
                detected.gaps.push("JSON that is nested more than 128 deep was skipped".into());
                let mut skipped = Deserializer::from_str(rest).into_iter::<IgnoredAny>();
                let end = skipped.next().and_then(Result::ok).map(|_| skipped.byte_offset());
                at = start + end.or(rest.find('\n')).unwrap_or(rest.len());
            }
            // The search continues, so complete values inside broken JSON are still found.
            _ => continue,
        }
        spans.push(start..at);
    }
    spans
}

pub fn read_reported(input: &Value, detected: &mut Detections) {
    let is_wrapper = input.as_object().is_some_and(|object| object.keys().any(|key| is_findings_key(key)));
    JsonWalk { detected, author: TextSource::Program }.visit(input, !is_wrapper, None);
}

fn is_findings_key(key: &str) -> bool {
    ["findings", "bugs"].iter().any(|list| list.eq_ignore_ascii_case(key))
}

fn get<'a>(object: &'a Map<String, Value>, names: &[&str]) -> impl Iterator<Item = &'a Value> {
    names
        .iter()
        .filter_map(|name| object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)))
        .map(|(_, value)| value)
}

fn first_text<'a>(object: &'a Map<String, Value>, names: &[&str]) -> Option<&'a str> {
    get(object, names).filter_map(Value::as_str).find(|text| !text.trim().is_empty())
}

struct JsonWalk<'a> {
    detected: &'a mut Detections,
    author: TextSource,
}

impl JsonWalk<'_> {
    /// Looks for findings in a value. `is_listed` means that the value is in a list of findings, and `parent_place` is
    /// the place that an enclosing object gives.
    fn visit(&mut self, value: &Value, is_listed: bool, parent_place: Option<&CitedPlace>) {
        let object = match value {
            Value::Array(values) => return values.iter().for_each(|value| self.visit(value, is_listed, parent_place)),
            Value::String(text) if is_listed => return self.detected.read(text, TextSource::Agent),
            Value::String(text) => {
                read(text, self.author, self.detected);
                return;
            }
            Value::Object(object) => object,
            _ => return,
        };
        if let Some(results) = sarif::read(value) {
            return self.detected.candidates.extend(results);
        }
        // In bugjury's own output, only a hunt's confirmed bugs are findings. The rest was killed or is filed already.
        let has = |key: &str| object.contains_key(key);
        let is_ours = (has("bugs") && has("killed"))
            || (value["schema"] == 1 && ["items", "provenance", "calls", "event"].into_iter().any(has));
        let place = place_of(object).or_else(|| parent_place.cloned());
        if let Some(candidate) = read_finding(object, is_listed, place.clone()).filter(|_| !is_ours) {
            return self.detected.candidates.extend(candidate);
        }
        for (key, value) in
            object.iter().filter(|(key, _)| !is_ours || matches!(key.as_str(), "bugs" | "result" | "report"))
        {
            match value {
                Value::String(text) if WRAPPERS.contains(&key.as_str()) => self.detected.read(text, self.author),
                _ => self.visit(value, is_findings_key(key), place.as_ref()),
            }
        }
    }
}

/// Returns `None` if the object is not a finding, and `Some(None)` if it looks like one but is a log entry, a template
/// or already resolved.
fn read_finding(
    object: &Map<String, Value>,
    is_listed: bool,
    place: Option<CitedPlace>,
) -> Option<Option<DetectedFinding>> {
    let given_severity = get(object, &SEVERITIES).next();
    let title = first_text(object, &TITLES)
        .or(first_text(object, &["name"]).filter(|_| is_listed))
        .filter(|_| is_listed || given_severity.is_some())?;
    let word = given_severity.and_then(Value::as_str).unwrap_or_default();
    let is_logged = get(object, &["timestamp", "time", "ts", "@timestamp", "logger"]).next().is_some()
        || (place.is_none()
            && first_text(object, &TITLES[..5]).is_none()
            && severity::of(word).is_none_or(|(_, strength)| strength == WordStrength::Field));
    let resolved_words = "refuted,false positive,fixed,resolved,dismissed,rejected,done,dropped,closed";
    let is_resolved = get(object, &["verdict", "status"])
        .filter_map(Value::as_str)
        .any(|word| NormalisedText::of(word).is(resolved_words));
    let is_template = word.contains('|')
        || title.starts_with('<') && title.ends_with('>')
        || NormalisedText::of(title).is(",string,title");
    if (is_logged && !is_listed) || is_resolved || is_template {
        return Some(None);
    }
    let labelled = Some(label::parse(title.trim().lines().next()?))
        .filter(|title| title.severity.is_some() && !title.is_loose && !title.clause.is_empty());
    let ranked = get(object, &["priority", "level"]).find_map(|rank| match rank {
        Value::Number(rank) => severity::named_by(&format!("p{rank}")),
        rank => severity::named_by(rank.as_str()?),
    });
    Some(Some(DetectedFinding {
        severity: severity::named_by(word)
            .or(labelled.as_ref().and_then(|title| title.severity))
            .or(ranked.filter(|_| given_severity.is_none())),
        clause: labelled.map_or_else(|| collapse_whitespace(title), |title| title.clause),
        place: place.or_else(|| CitedPlace::within(title)),
        wordings: get(object, &EVIDENCE)
            .chain(get(object, &TITLES))
            .filter_map(|evidence| evidence.as_str().or(evidence["snippet"].as_str()))
            .map(str::to_owned)
            .collect(),
        hunt_id: first_text(object, &["id"]).filter(|_| object.contains_key("vote")).map(str::to_owned),
        context: describe(object),
    }))
}

fn place_of(object: &Map<String, Value>) -> Option<CitedPlace> {
    fn line(value: &Value) -> Option<usize> {
        let nested = || get(value.as_object()?, &LINES).find_map(line);
        value.as_f64().map(|line| line as usize).or_else(|| place::leading_number(value.as_str()?)).or_else(nested)
    }
    let nested =
        || get(object, &["location", "code_location", "evidence"]).find_map(|value| place_of(value.as_object()?));
    let place = first_text(object, &FILES).and_then(CitedPlace::of_field).or_else(nested)?;
    Some(CitedPlace { line: get(object, &LINES).find_map(line).or(place.line), ..place })
}

/// A line for each field, with its text unescaped, so that it reads well and its secrets can be masked.
fn describe(object: &Map<String, Value>) -> String {
    let line = |(key, value): (&String, &Value)| match value {
        Value::String(text) => format!("{key}: {text}\n"),
        value => format!("{key}: {value}\n"),
    };
    object.iter().filter(|(_, value)| !value.is_null()).map(line).collect()
}
