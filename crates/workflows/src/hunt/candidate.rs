//! A finding that may go before a jury.

use bugjury_core::finding::{self, Category, Severity, Signature, Wording};
use bugjury_core::git::Location;
use bugjury_core::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::ConfirmedBug;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Finding {
    pub file: String,
    pub line: Option<i64>,
    #[expect(dead_code, reason = "it is in the schema, and the call's check reads it")]
    pub quote: Option<String>,
    #[schemars(length(min = 1))]
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub category: Option<Category>,
}

/// A finding at a place that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub spot: Location,
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub category: Category,
    pub finder: String,
    pub wording: Wording,
}

impl Candidate {
    pub fn new(
        spot: Location,
        title: String,
        description: String,
        severity: Severity,
        category: Category,
        finder: String,
    ) -> Self {
        let wording = Wording::of(&format!("{title} {description}"));
        Self { spot, title, description, severity, category, finder, wording }
    }

    /// A confirmed bug, to go before a jury again.
    pub fn of(bug: &ConfirmedBug) -> Self {
        let ConfirmedBug { file, line, side, excerpt, title, description, severity, category, finder, .. } =
            bug.clone();
        Self::new(Location { file, line, side, excerpt }, title, description, severity, category, finder)
    }

    pub fn code_id(&self) -> String {
        let Location { file, line, excerpt, .. } = &self.spot;
        let code = excerpt.position_of(*line).map(|at| finding::telling_code(&excerpt.lines, at));
        text::digest(&format!("{file}\n{}", code.unwrap_or_default()))[..10].to_owned()
    }

    /// The code around it.
    pub fn code(&self) -> String {
        self.spot.excerpt.lines.join("\n")
    }

    pub fn signature(&self) -> Signature {
        Signature::of(&self.title, &self.description, &self.code())
    }

    /// The line rounded to the nearest five, in fives.
    fn key(&self) -> (&str, Option<usize>) {
        (&self.spot.file, self.spot.line.map(|line| (line + 2) / 5))
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        match (self.key(), other.key()) {
            ((file, Some(a)), (other_file, Some(b))) => file == other_file && a.abs_diff(b) <= 1,
            (a, b) => a == b,
        }
    }
}
