//! Adapts the schemas of tools and answers to what a server takes.

use serde_json::{Value, json};

use super::message::ModelRequest;
use crate::tools::{self, ToolDefinition};

/// Returns the request's tools. For a server that refuses an object with no listed properties, each such argument
/// becomes a string of JSON, which is decoded when it comes back.
pub fn tool_definitions(request: &ModelRequest) -> Vec<ToolDefinition> {
    let mut definitions = tools::definitions(request.call);
    let properties = definitions.iter_mut().filter_map(|tool| tool.parameters["properties"].as_object_mut());
    for argument in properties.flat_map(|properties| properties.values_mut()) {
        if !request.dialect.open_objects && argument["type"] == "object" && argument.get("properties").is_none() {
            let meaning = argument["description"].as_str().unwrap_or_default();
            *argument = json!({"type": "string", "description": format!("A JSON object, as text. {meaning}")});
        }
    }
    definitions
}

/// Returns the schema to which a reply is held, if the request has no tools and the server takes one.
pub fn reply_schema(request: &ModelRequest) -> Option<Value> {
    (!request.has_tools && request.dialect.response_format).then(|| {
        let mut schema = request.call.schema.clone();
        add_length_limits(&mut schema);
        schema
    })
}

/// Adds length limits to a schema's strings and lists. Without them, a small model that is held to a grammar keeps
/// filling one until it is cut off.
fn add_length_limits(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let is = |kind: &str| {
        keywords.get("type").is_some_and(|found| found == kind || found.get(0).is_some_and(|first| first == kind))
    };
    if is("string") && !keywords.contains_key("enum") {
        keywords.insert("maxLength".into(), 600.into());
    } else if is("array") {
        keywords.insert("maxItems".into(), 12.into());
    }
    keywords.values_mut().for_each(add_length_limits);
}
