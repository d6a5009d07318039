//! Sifts a finder's answer into new candidates, and findings that are dropped with a reason.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::{Bug, DropReason, Dropped, Holder};
use super::settled::SettledByFile;
use crate::finding::{self, Category, Severity, Signature, Wording};
use crate::repo::Spot;
use crate::text;

pub const TITLE_BYTES: usize = 240;
pub const PROSE_BYTES: usize = 3000;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Findings {
    // Far above what is asked for: a finder that overshoots loses its tail, not its whole answer.
    #[schemars(length(max = 1000))]
    pub bugs: Vec<Finding>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Finding {
    file: String,
    line: Option<i64>,
    #[expect(dead_code, reason = "it is in the schema, and the call's check reads it")]
    quote: Option<String>,
    #[schemars(length(min = 1))]
    title: String,
    description: String,
    severity: Severity,
    category: Option<Category>,
}

/// A finding at a place that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub spot: Spot,
    pub title: String,
    pub description: String,
    pub severity: Severity,
    pub category: Category,
    pub finder: String,
    pub wording: Wording,
}

impl Candidate {
    pub fn new(
        spot: Spot,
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
    pub fn of(bug: &Bug) -> Self {
        let Bug { file, line, side, excerpt, title, description, severity, category, finder, .. } = bug.clone();
        Self::new(Spot { file, line, side, excerpt }, title, description, severity, category, finder)
    }

    pub fn code_id(&self) -> String {
        let Spot { file, line, excerpt, .. } = &self.spot;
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

    fn is_beside(&self, other: &Self) -> bool {
        match (self.key(), other.key()) {
            ((file, Some(a)), (other_file, Some(b))) => file == other_file && a.abs_diff(b) <= 1,
            (a, b) => a == b,
        }
    }
}

#[derive(Default)]
pub struct Harvest {
    /// Each has a jury, and is known by its position.
    pub candidates: Vec<Candidate>,
    pub dropped: Vec<Dropped>,
    pub settled: SettledByFile,
}

impl Harvest {
    /// Takes at most `most` new candidates from one answer, most severe first.
    pub fn sift(&mut self, finder: &str, findings: Findings, spots: &[Option<Spot>], most: usize, budget: usize) {
        let mut located: Vec<_> = findings
            .bugs
            .into_iter()
            .enumerate()
            .map(|(index, finding)| (finding, spots.get(index).cloned().flatten()))
            .collect();
        located.sort_by_key(|(finding, _)| finding.severity);
        let full_at = self.candidates.len() + most;
        for (finding, spot) in located {
            let title = text::clip(&text::squeeze(&finding.title), TITLE_BYTES).into_owned();
            let description = text::clip(finding.description.trim(), PROSE_BYTES).into_owned();
            let mut dropped = Dropped {
                file: spot
                    .as_ref()
                    .map_or_else(|| text::clip(&finding.file, TITLE_BYTES).into_owned(), |spot| spot.file.clone()),
                line: spot.as_ref().map_or(finding.line.and_then(|line| line.try_into().ok()), |spot| spot.line),
                title: title.clone(),
                description: description.clone(),
                severity: finding.severity,
                finder: finder.to_owned(),
                reason: DropReason::BadLocation,
                holder: None,
            };
            if let Some(spot) = spot {
                let category = finding.category.unwrap_or_default();
                let candidate = Candidate::new(spot, title, description, finding.severity, category, finder.to_owned());
                dropped.holder = self.holder(&candidate);
                dropped.reason = if dropped.holder.is_some() {
                    DropReason::Duplicate
                } else if let Some(settled) = self.settled.covering(&candidate) {
                    settled.reason
                } else if self.candidates.len() >= budget && !candidate.severity.is_at_least(Severity::High) {
                    DropReason::Budget
                } else if self.candidates.len() >= full_at {
                    DropReason::Surplus
                } else {
                    self.candidates.push(candidate);
                    continue;
                };
            }
            self.dropped.push(dropped);
        }
    }

    /// A candidate nearby that says the same, and is no milder.
    fn holder(&self, candidate: &Candidate) -> Option<Holder> {
        let own = candidate.signature();
        let holds = |held: &Candidate| {
            held.is_beside(candidate)
                && held.severity.is_at_least(candidate.severity)
                && own.repeats(&held.signature(), held.spot.line == candidate.spot.line)
        };
        let number = self.candidates.iter().position(holds)?;
        let held = &self.candidates[number];
        Some(Holder { candidate: number, line: held.spot.line, title: held.title.clone(), crowded: false })
    }
}
