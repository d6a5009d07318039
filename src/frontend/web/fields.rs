//! Reads the fields of a form or a query string.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use serde::Deserialize;

use crate::render::html::pages::Paging;

/// The fields that the user types into, as opposed to choices and hidden fields.
const TYPED_FIELDS: [&str; 14] = [
    "symptom",
    "expected",
    "unchanged",
    "reason",
    "question",
    "paths",
    "scope",
    "base",
    "context",
    "tests",
    "candidate",
    "title",
    "place",
    "body",
];

/// A form about several bugs has each field once for each bug, as in `symptom-2`.
fn is_typed(name: &str) -> bool {
    TYPED_FIELDS.contains(&name.split_once('-').map_or(name, |(name, _)| name))
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct FormFields(Vec<(String, String)>);

impl FormFields {
    /// Returns a field's value with its white space, or `None` if the form has no such field.
    pub fn as_typed(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
    }

    /// Returns a field's trimmed value, or an empty string if the field is absent.
    pub fn text(&self, name: &str) -> String {
        self.as_typed(name).unwrap_or_default().trim().to_owned()
    }

    /// Returns a field's trimmed value, or `None` if the field is absent or blank.
    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.text(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    pub fn one_of<T: clap::ValueEnum>(&self, name: &str) -> Result<T> {
        T::from_str(&self.text(name), true).map_err(|_| self.unknown(name))
    }

    /// Returns the error for a field whose value is missing or is not one of its choices.
    pub fn unknown(&self, name: &str) -> Error {
        match self.given(name) {
            Some(value) => {
                Error::new(Code::Usage, format!("`{}` is no {name} that this page knows.", text::clip(&value, 80)))
            }
            None => Error::new(Code::Usage, format!("The {name} is missing. Choose one.")),
        }
    }

    /// Reads the `page` field. A page past the end becomes the last page.
    pub fn paging(&self, size: usize, total: usize) -> Paging {
        Paging { page: self.text("page").parse().unwrap_or(1).clamp(1, total.div_ceil(size).max(1)), size, total }
    }

    /// Returns what the user typed, so that an error page can show it again.
    pub fn typed(&self) -> Vec<(String, String)> {
        self.0.iter().filter(|(name, value)| is_typed(name) && !value.is_empty()).cloned().collect()
    }
}
