//! The version field and the escaping that all of bugjury's JSON output shares.

use bugjury_core::error::Error;
use bugjury_core::text;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}")]
pub struct Versioned<T> {
    /// The version of this format, which is 1.
    schema: u32,
    #[serde(flatten)]
    body: T,
}

impl<T> Versioned<T> {
    pub fn of(body: T) -> Self {
        Self { schema: 1, body }
    }
}

/// Escapes the characters that JSON allows raw, but that a terminal would act on or that would reorder a line.
pub fn printable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\n' => escaped.push(c),
            _ if text::is_unprintable(c) => escaped += &format!("\\u{:04x}", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[derive(Serialize, JsonSchema)]
pub struct ErrorResponse {
    pub error: Error,
}
