//! Sifts a finder's answer into new candidates, and findings that are dropped with a reason.

use bugjury_core::finding::Severity;
use bugjury_core::git::Location;
use bugjury_core::text;
use schemars::JsonSchema;
use serde::Deserialize;

use super::candidate::{Candidate, Finding};
use super::known_findings::KnownFindings;
use super::report::{DropReason, DroppedFinding, DuplicateOf};

pub const TITLE_BYTES: usize = 240;
pub const PROSE_BYTES: usize = 3000;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct FinderAnswer {
    // Far above what is asked for: a finder that overshoots loses its tail, not its whole answer.
    #[schemars(length(max = 1000))]
    pub bugs: Vec<Finding>,
}

#[derive(Default)]
pub struct CandidatePool {
    /// Each has a jury, and is known by its position.
    pub candidates: Vec<Candidate>,
    pub dropped: Vec<DroppedFinding>,
    pub settled: KnownFindings,
}

impl CandidatePool {
    /// Takes at most `most` new candidates from one answer, most severe first.
    pub fn sift(
        &mut self,
        finder: &str,
        findings: FinderAnswer,
        spots: &[Option<Location>],
        most: usize,
        budget: usize,
    ) {
        let mut located: Vec<_> = findings
            .bugs
            .into_iter()
            .enumerate()
            .map(|(index, finding)| (finding, spots.get(index).cloned().flatten()))
            .collect();
        located.sort_by_key(|(finding, _)| finding.severity);
        let full_at = self.candidates.len() + most;
        for (finding, spot) in located {
            let title = text::clip(&text::collapse_whitespace(&finding.title), TITLE_BYTES).into_owned();
            let description = text::clip(finding.description.trim(), PROSE_BYTES).into_owned();
            let mut dropped = DroppedFinding {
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
    fn holder(&self, candidate: &Candidate) -> Option<DuplicateOf> {
        let own = candidate.signature();
        let holds = |held: &Candidate| {
            held.is_beside(candidate)
                && held.severity.is_at_least(candidate.severity)
                && own.repeats(&held.signature(), held.spot.line == candidate.spot.line)
        };
        let number = self.candidates.iter().position(holds)?;
        let held = &self.candidates[number];
        Some(DuplicateOf { candidate: number, line: held.spot.line, title: held.title.clone(), crowded: false })
    }
}
