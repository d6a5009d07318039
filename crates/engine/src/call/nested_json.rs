//! Decodes values that a model sent as strings of JSON, such as `"[1, 2]"` where the schema asks for a list.

use serde_json::Value;

/// Replaces each string that the schema does not allow by the JSON that it holds, if that is of a type which the schema
/// allows. A string that holds broken JSON stays a string, and so fails the schema.
pub fn decode_nested_json(schema: &Value, value: &mut Value) {
    if let Value::String(text) = value
        && !allows(schema, "string")
        && let Ok(decoded) = serde_json::from_str::<Value>(text)
        && type_names(&decoded).iter().any(|name| allows(schema, name))
    {
        *value = decoded;
    }
    for schema in alternatives(schema) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| decode_nested_json(&schema["items"], item)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| decode_nested_json(&schema["properties"][name], field));
            }
            _ => {}
        }
    }
}

/// Returns the schema, and those that it offers a choice of. A part of an answer that has no schema has none.
fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    let choices = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    [schema].into_iter().chain(choices).filter(|schema| schema.is_object())
}

fn allows(schema: &Value, type_name: &str) -> bool {
    alternatives(schema).any(|schema| match &schema["type"] {
        Value::Array(names) => names.iter().any(|name| name == type_name),
        name => name == type_name,
    })
}

fn type_names(value: &Value) -> &'static [&'static str] {
    match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(_) => &["integer", "number"],
        Value::String(_) => &[],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn decoded(mut value: Value) -> Value {
        let bug = json!({"type": "object", "properties": {
            "title": {"type": "string"},
            "line": {"type": ["integer", "null"]},
            "experiment": {"anyOf": [{"type": "object"}, {"type": "null"}]},
        }});
        decode_nested_json(
            &json!({"type": "object", "properties": {"bugs": {"type": "array", "items": bug}}}),
            &mut value,
        );
        value
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn any_part_may_come_as_a_string_and_text_that_looks_like_json_stays_text(
            title in r#"\[1\]|\{\}|12|true|\PC{0,9}"#,
            is_encoded in any::<[bool; 4]>(),
            cut in any::<prop::sample::Index>(),
        ) {
            let answer = |is_encoded: [bool; 4]| {
                let encode = |nth: usize, value: Value| if is_encoded[nth] { value.to_string().into() } else { value };
                let bug = json!({"title": title, "line": encode(0, json!(7)), "experiment": encode(1, json!({"command": "[2]"}))});
                json!({"bugs": encode(3, json!([encode(2, bug)]))})
            };
            prop_assert_eq!(decoded(answer(is_encoded)), answer([false; 4]));
            let list = answer([false; 4])["bugs"].to_string();
            let cut_off = json!({"bugs": list[..list.floor_char_boundary(cut.index(list.len()))]});
            prop_assert_eq!(decoded(cut_off.clone()), cut_off);
        }
    }
}
