//! Extracts the answer from a model's message, and checks it. Broken JSON is never repaired, because a cut-off list of
//! bugs that was closed with a bracket would read as "no bugs".

use bugjury_core::error::Result;
use bugjury_core::git::Change;
use bugjury_core::{secret, text};
use serde_json::Value;

use super::nested_json::decode_nested_json;
use super::outcome::Answer;
use super::request::{AnswerCheck, Call};

/// A call fails at this many bad answers. An earlier one is sent back to the model with the reason.
pub const MAX_BAD_ANSWERS: usize = 2;

/// An accepted answer, or the reason for rejecting it, worded for the model.
pub type CheckedAnswer = Result<Answer, String>;

/// Finds the JSON in a message and checks it. The JSON may be bare, fenced, or follow prose or a `<think>` block.
pub fn check_message(change: &Change, call: &Call, message: &str) -> Result<CheckedAnswer> {
    match extract(message, &call.schema) {
        Ok(value) => check_answer(change, call, value),
        Err(reason) => Ok(Err(reason)),
    }
}

/// Checks an answer against the call's schema, and checks its citations against the code.
pub fn check_answer(change: &Change, call: &Call, mut value: Value) -> Result<CheckedAnswer> {
    decode_nested_json(&call.schema, &mut value);
    if let Some(reason) = schema_violation(&call.schema, &value) {
        return Ok(Err(reason));
    }
    normalize(&mut value);
    let mut locations = Vec::new();
    for check in &call.checks {
        match check {
            AnswerCheck::Cites { field } => {
                if !change.is_cited_in(value[field].as_str().unwrap_or_default())? {
                    return Ok(Err(format!("`{field}` must cite a line that exists, written as path/to/file:line")));
                }
            }
            AnswerCheck::Says { field } => {
                if !value[field].as_str().is_some_and(|content| content.contains(char::is_alphanumeric)) {
                    return Ok(Err(format!("`{field}` is empty")));
                }
            }
            AnswerCheck::Quotes { field } => {
                if !text::has_words_of(&call.prompt.context, value[field].as_str().unwrap_or_default()) {
                    return Ok(Err(format!("`{field}` must be one passage of the change's own words, copied exactly")));
                }
            }
            AnswerCheck::Locates { list } => {
                for item in value[list].as_array().into_iter().flatten() {
                    let file = item["file"].as_str().unwrap_or_default();
                    locations.push(change.locate(file, item["line"].as_i64(), item["quote"].as_str())?);
                }
            }
        }
    }
    Ok(Ok(Answer { spots: locations, ..Answer::of(value) }))
}

/// Describes how `value` violates the schema, or returns `None` if it fits.
fn schema_violation(schema: &Value, value: &Value) -> Option<String> {
    let validator = match jsonschema::validator_for(schema) {
        Ok(validator) => validator,
        Err(cause) => return Some(format!("the call's own schema is unusable: {cause}")),
    };
    let describe = |error: jsonschema::ValidationError| format!("answer{}: {}", error.instance_path(), error.masked());
    let violations: Vec<_> = validator.iter_errors(value).take(5).map(describe).collect();
    (!violations.is_empty())
        .then(|| format!("it does not fit the schema: {}", text::clip(&violations.join("; "), 1000)))
}

/// Masks secrets, and makes whole numbers integers.
fn normalize(value: &mut Value) {
    match value {
        Value::String(text) => *text = secret::mask(text),
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => fields.values_mut().for_each(normalize),
        // JSON Schema takes 12.0 for an integer, and serde does not.
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|n| n.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// Returns the last JSON object that has one of the schema's fields. Fails if a later such object is broken.
fn extract(message: &str, schema: &Value) -> Result<Value, String> {
    let mut rest = message.trim_start_matches('\u{feff}').trim();
    if let Ok(whole @ Value::Object(_)) = serde_json::from_str(rest) {
        return Ok(unwrap_answer(whole));
    }
    match after_thinking(rest) {
        Some(after) => rest = after,
        None if rest.starts_with("<think>") => return Err("it ended while still thinking".into()),
        None => {}
    }
    let fields: Vec<_> = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    let mut found = Err("it holds no JSON object with the schema's fields".to_owned());
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                let value = unwrap_answer(value);
                if fields.iter().any(|field| value.get(field).is_some()) {
                    found = Ok(value);
                }
                rest = &rest[values.byte_offset()..];
            }
            broken => {
                let first_key = rest[1..].trim_start().strip_prefix('"').and_then(|key| key.split('"').next());
                if let (Some(Err(cause)), Some(key)) = (broken, first_key)
                    && (key == "answer" || fields.iter().any(|field| *field == key))
                {
                    found = Err(format!("its JSON is cut off or malformed: {cause}"));
                }
                rest = &rest[1..];
            }
        }
    }
    found
}

/// Returns what follows the first `</think>` that is not inside a JSON object, where an answer may mention the tag.
/// Some chat templates open the block themselves, so the closing tag may come alone.
fn after_thinking(message: &str) -> Option<&str> {
    let mut rest = message;
    let mut tag = rest.find("</think>")?;
    while let Some(start) = rest[..tag].find('{') {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<serde::de::IgnoredAny>();
        let skipped = start + if matches!(values.next(), Some(Ok(_))) { values.byte_offset() } else { 1 };
        rest = &rest[skipped..];
        tag = tag.checked_sub(skipped).or_else(|| rest.find("</think>"))?;
    }
    Some(&rest[tag + "</think>".len()..])
}

/// Takes the answer out of the `submit` tool's `{"answer": …}` wrapper. Some models send the answer as a string of
/// JSON, and some leave the wrapper out.
pub fn unwrap_answer(value: Value) -> Value {
    match value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("answer")) {
        Some(Value::String(encoded)) => serde_json::from_str(encoded).unwrap_or(value),
        Some(inner) => inner.clone(),
        None => value,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn found(message: &str) -> Result<Value, String> {
        extract(message, &json!({"properties": {"bugs": {}}}))
    }

    #[test]
    fn the_answer_is_found_in_any_usual_wrapping() {
        for message in [
            r#"{"bugs":[1]}"#,
            "\u{feff}{\"bugs\":\r\n[1]}\r\n",
            "```json\n{\"bugs\":[1]}\n```",
            "I read `if x { y }` and {\"a\": 1}.\n{\"bugs\":[1]}\nThat is {all}.",
            "<think>perhaps {\"bugs\":[]}</think>{\"bugs\":[1]}",
            "A first draft was {\"bugs\":[]}, but now: {\"bugs\":[1]}",
            r#"{"answer":"{\"bugs\":[1]}"}"#,
        ] {
            assert_eq!(found(message), Ok(json!({"bugs": [1]})), "{message}");
        }
    }

    #[test]
    fn an_answer_may_mention_the_tag_that_ends_thinking() {
        let answer = json!({"bugs": ["It splits at </think>, so {} is lost."]});
        for message in
            [format!("```json\n{answer}\n```"), format!("<think>{{ hm</think>{answer}"), format!("So: {answer}")]
        {
            assert_eq!(found(&message), Ok(answer.clone()), "{message}");
        }
        assert!(found(&format!("<think>A draft: {answer}")).is_err());
    }

    #[test]
    fn prose_and_unfinished_thought_are_no_answer() {
        for message in ["", "No bugs found.", "<think>{\"bugs\":[]} or not", "<think>{\"bugs\":[]}</think>Done."] {
            assert!(found(message).is_err(), "{message}");
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn a_cut_off_answer_never_reads_as_a_shorter_one(titles in prop::collection::vec("[a-z{}\\[\\] \"]{0,12}", 1..4), cut in any::<prop::sample::Index>()) {
            let whole = json!({"bugs": titles.iter().map(|title| json!({"title": title})).collect::<Vec<_>>()}).to_string();
            let cut_off = &whole[..8 + cut.index(whole.len() - 8)];
            prop_assert!(found(cut_off).is_err());
            let after_an_example = format!("With none I would say {{\"bugs\":[]}}. Here: {cut_off}");
            prop_assert!(found(&after_an_example).is_err());
        }
    }
}
