//! Checks the traffic of a forge on loopback against that forge's published OpenAPI description, as JSON in the file that
//! `BUGJURY_TEST_GITHUB_API` or `BUGJURY_TEST_GITLAB_API` names. With no file, nothing is checked.
//!
//! A request must have every required field. An answer may leave fields out, since it holds only those that we read.
//! Neither may have a field, a type or a value that the description lacks.

use std::sync::LazyLock;

use axum::http::{Method, Uri};
use serde_json::Value;

use super::forge::ForgeKind;

static GITHUB: LazyLock<Option<Description>> = LazyLock::new(|| Description::named_by("BUGJURY_TEST_GITHUB_API"));
static GITLAB: LazyLock<Option<Description>> =
    LazyLock::new(|| Description::named_by("BUGJURY_TEST_GITLAB_API").map(Description::corrected_for_gitlab));

pub struct Exchange {
    pub method: Method,
    pub uri: Uri,
    pub sent: Value,
    pub status: u16,
    pub reply: Value,
}

pub fn check(kind: ForgeKind, exchanges: &[Exchange]) {
    let Some(description) = (if kind == ForgeKind::GitHub { &*GITHUB } else { &*GITLAB }) else { return };
    let mut faults = Vec::new();
    for exchange in exchanges.iter().filter(|exchange| exchange.uri.path() != "/graphql") {
        let found = description.faults_of(exchange);
        faults.extend(found.into_iter().map(|fault| format!("{} {}: {fault}", exchange.method, exchange.uri)));
    }
    faults.sort();
    faults.dedup();
    assert!(faults.is_empty(), "{faults:#?}");
}

struct Description {
    document: Value,
    /// GitLab's generator gives a list the schema of its items.
    omits_lists: bool,
}

impl Description {
    fn named_by(variable: &str) -> Option<Self> {
        let document = serde_json::from_slice(&std::fs::read(std::env::var_os(variable)?).unwrap()).unwrap();
        Some(Self { document, omits_lists: false })
    }

    /// Mends the places where GitLab's generated description differs from its source and its manual.
    fn corrected_for_gitlab(mut self) -> Self {
        let closes =
            &mut self.document["paths"]["/api/v4/projects/{id}/merge_requests/{merge_request_iid}/closes_issues"];
        closes["get"]["responses"]["200"]["content"]["application/json"]["schema"]["$ref"] =
            "#/components/schemas/APIEntitiesIssueBasic".into();
        // A member has the fields of its user as its own.
        let schemas = &mut self.document["components"]["schemas"];
        let of_user = schemas["APIEntitiesUserBasic"]["properties"].as_object().unwrap().clone();
        schemas["APIEntitiesMember"]["properties"].as_object_mut().unwrap().extend(of_user);
        // The generator calls a field a string if the source gives it no type.
        let untyped = [("id", "integer"), ("position", "object")];
        let flags = ["system", "resolved", "confidential", "internal"].map(|name| (name, "boolean"));
        for (name, kind) in untyped.into_iter().chain(flags) {
            schemas["APIEntitiesNote"]["properties"].get_mut(name).unwrap()["type"] = kind.into();
        }
        schemas["APIEntitiesMember"]["properties"].get_mut("access_level").unwrap()["type"] = "integer".into();
        Self { omits_lists: true, ..self }
    }

    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |path| self.resolve(self.document.pointer(&path[1..]).unwrap()))
    }

    fn faults_of(&self, Exchange { method, uri, sent, status, reply }: &Exchange) -> Vec<String> {
        let parts: Vec<_> = uri.path().split('/').collect();
        let fits = |template: &str| {
            template.split('/').count() == parts.len()
                && template.split('/').zip(&parts).all(|(wanted, part)| wanted == *part || wanted.starts_with('{'))
        };
        let paths = self.document["paths"].as_object().unwrap().iter().filter(|(template, _)| fits(template));
        let path = paths.min_by_key(|(template, _)| template.matches('{').count());
        let Some(operation) = path.and_then(|(_, path)| path.get(method.as_str().to_lowercase())) else {
            return vec!["there is no such operation".into()];
        };
        let mut faults = Vec::new();
        for name in uri.query().into_iter().flat_map(|query| query.split('&')).filter_map(|it| it.split('=').next()) {
            let mut known = operation["parameters"].as_array().into_iter().flatten();
            faults.extend((!known.any(|it| self.resolve(it)["name"] == name)).then(|| format!("no parameter {name}")));
        }
        let schema_of = |part| &self.resolve(part)["content"]["application/json"]["schema"];
        if !sent.is_null() {
            faults.extend(self.faults_in(sent, schema_of(&operation["requestBody"]), "request", true));
        }
        if *status < 300 && !reply.is_string() {
            faults.extend(self.faults_in(
                reply,
                schema_of(&operation["responses"][status.to_string()]),
                "answer",
                false,
            ));
        }
        faults
    }

    fn faults_in(&self, value: &Value, schema: &Value, at: &str, is_request: bool) -> Vec<String> {
        let schema = self.resolve(schema);
        if let Some(choices) = ["oneOf", "anyOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
            let results = choices.iter().map(|choice| self.faults_in(value, choice, at, is_request));
            return results.min_by_key(Vec::len).unwrap();
        }
        let is_allowed = schema["enum"].as_array().is_none_or(|allowed| allowed.contains(value));
        match (value, schema["type"].as_str().unwrap_or("nothing")) {
            (Value::Null, kind) if !is_request && kind != "nothing" => Vec::new(),
            (Value::String(_), "string") | (Value::Number(_), "integer") | (Value::Bool(_), "boolean")
                if is_allowed =>
            {
                Vec::new()
            }
            (Value::Array(items), kind) if kind == "array" || (self.omits_lists && !is_request) => {
                let schema = schema.get("items").unwrap_or(schema);
                items.iter().flat_map(|item| self.faults_in(item, schema, at, is_request)).collect()
            }
            // An object with no listed fields may have any.
            (Value::Object(_), "object") if schema["properties"].is_null() => Vec::new(),
            (Value::Object(fields), "object") => {
                let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let missing = required.filter(|name| is_request && !fields.contains_key(*name));
                let inner = fields.iter().flat_map(|(name, field)| {
                    self.faults_in(field, &schema["properties"][name], &format!("{at}.{name}"), is_request)
                });
                missing.map(|name| format!("{at} lacks {name}")).chain(inner).collect()
            }
            (_, kind) => vec![format!("{at} is {:.40}, and is described as {kind}", value.to_string())],
        }
    }
}
