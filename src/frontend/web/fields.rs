//! What a form or a query string holds.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;
use serde::Deserialize;

use crate::render::html::pages::Paging;

/// Those that a person writes, as against picks or never sees.
const TYPED: [&str; 10] =
    ["symptom", "expected", "unchanged", "reason", "question", "paths", "scope", "base", "tests", "candidate"];

#[derive(Deserialize)]
#[serde(transparent)]
pub struct FormFields(Vec<(String, String)>);

impl FormFields {
    /// Empty if it is not there.
    pub fn text(&self, name: &str) -> String {
        self.0.iter().find(|(its, _)| its == name).map(|(_, value)| value.trim().to_owned()).unwrap_or_default()
    }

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

    pub fn unknown(&self, name: &str) -> Error {
        match self.given(name) {
            Some(value) => {
                Error::new(Code::Usage, format!("`{}` is no {name} that this page knows.", text::clip(&value, 80)))
            }
            None => Error::new(Code::Usage, format!("The {name} is missing. Choose one.")),
        }
    }

    /// A page past the end is the last one.
    pub fn paging(&self, size: usize, total: usize) -> Paging {
        Paging { page: self.text("page").parse().unwrap_or(1).clamp(1, total.div_ceil(size).max(1)), size, total }
    }

    pub fn typed(&self) -> Vec<(String, String)> {
        self.0.iter().filter(|(name, value)| TYPED.contains(&name.as_str()) && !value.is_empty()).cloned().collect()
    }
}
