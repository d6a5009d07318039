//! A finding as a finder states it, and the candidate for a jury that it becomes once its location is checked.

use bugjury_core::finding::{self, Category, Severity, Signature, Wording};
use bugjury_core::git::Location;
use bugjury_core::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
    /// It is checked only when it is run, so that a bad experiment does not cost the finding.
    pub experiment: Option<Map<String, Value>>,
}

/// A finding whose file and line exist.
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
        location: Location,
        title: String,
        description: String,
        severity: Severity,
        category: Category,
        finder: String,
    ) -> Self {
        let wording = Wording::of(&format!("{title} {description}"));
        Self { spot: location, title, description, severity, category, finder, wording }
    }

    /// Turns a confirmed bug back into a candidate, so that a jury can judge it again.
    pub fn of(bug: &ConfirmedBug) -> Self {
        let ConfirmedBug { file, line, side, excerpt, title, description, severity, category, finder, .. } =
            bug.clone();
        Self::new(Location { file, line, side, excerpt }, title, description, severity, category, finder)
    }

    /// Returns a short hash of the file's path and the code at the finding. It does not depend on the line number.
    pub fn code_id(&self) -> String {
        let Location { file, line, excerpt, .. } = &self.spot;
        let code = excerpt.position_of(*line).map(|at| finding::distinctive_code(&excerpt.lines, at));
        text::digest(&format!("{file}\n{}", code.unwrap_or_default()))[..10].to_owned()
    }

    /// Returns the lines of code around the finding.
    pub fn code(&self) -> String {
        self.spot.excerpt.lines.join("\n")
    }

    pub fn signature(&self) -> Signature {
        Signature::of(&self.title, &self.description, &self.code())
    }

    /// Returns the file, and the line number divided by five and rounded to the nearest whole number.
    fn line_bucket(&self) -> (&str, Option<usize>) {
        (&self.spot.file, self.spot.line.map(|line| (line + 2) / 5))
    }

    /// Returns whether both are in the same file, and in the same or adjacent groups of five lines.
    pub fn is_near(&self, other: &Self) -> bool {
        match (self.line_bucket(), other.line_bucket()) {
            ((file, Some(a)), (other_file, Some(b))) => file == other_file && a.abs_diff(b) <= 1,
            (a, b) => a == b,
        }
    }
}
