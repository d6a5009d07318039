//! Sorts the findings in a finder's answer into new candidates, and findings that are dropped with a reason.
//!
//! This is where a duplicate is dropped: a finding is one if a candidate is near it, is at least as severe, and says
//! the same. Saying the same is `Signature::repeats` in `bugjury_core::finding`: the titles are equal, or the wording
//! is similar and the two do not differ in a name from the code.
//!
//! Three other steps remove duplicates that this one cannot see:
//! - `known_findings.rs` compares a finding with earlier hunts and the backlog, by the same rule.
//! - `verdicts.rs` keeps one of two confirmed findings, where the second got a jury only for its higher severity.
//! - `synthesis.rs` merges confirmed bugs that a model says have one cause.

use bugjury_core::finding::Severity;
use bugjury_core::git::Location;
use bugjury_core::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::candidate::{Candidate, Finding};
use super::known_findings::KnownFindings;
use super::report::{DropReason, DroppedFinding, DuplicateOf};

pub const TITLE_BYTES: usize = 240;
pub const PROSE_BYTES: usize = 3000;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct FinderAnswer {
    // This limit is far above what is asked for, so that a finder that gives too many loses only the surplus, and not
    // its whole answer.
    #[schemars(length(max = 1000))]
    pub bugs: Vec<Finding>,
}

#[derive(Default)]
pub struct CandidatePool {
    /// Each candidate gets a jury, and is identified by its index here.
    pub candidates: Vec<Candidate>,
    pub dropped: Vec<DroppedFinding>,
    /// Findings that need no jury, because an earlier hunt judged them or the user dismissed them.
    pub already_judged: KnownFindings,
}

impl CandidatePool {
    /// Takes at most `max_new` new candidates from one answer, most severe first, and records why the rest are dropped.
    /// Once the pool holds `budget` candidates, only high and critical findings are added.
    ///
    /// Returns the answer's experiments, each with the number of its candidate. A duplicate's is for the candidate that it
    /// repeats.
    pub fn add_findings(
        &mut self,
        finder: &str,
        findings: FinderAnswer,
        locations: &[Option<Location>],
        max_new: usize,
        budget: usize,
    ) -> Vec<(usize, Value)> {
        let mut experiments = Vec::new();
        let mut located: Vec<_> = findings
            .bugs
            .into_iter()
            .enumerate()
            .map(|(index, finding)| (finding, locations.get(index).cloned().flatten()))
            .collect();
        located.sort_by_key(|(finding, _)| finding.severity);
        let full_at = self.candidates.len() + max_new;
        for (finding, location) in located {
            let title = text::clip(&text::collapse_whitespace(&finding.title), TITLE_BYTES).into_owned();
            let description = text::clip(finding.description.trim(), PROSE_BYTES).into_owned();
            let mut dropped = DroppedFinding {
                file: location.as_ref().map_or_else(
                    || text::clip(&finding.file, TITLE_BYTES).into_owned(),
                    |location| location.file.clone(),
                ),
                line: location
                    .as_ref()
                    .map_or(finding.line.and_then(|line| line.try_into().ok()), |location| location.line),
                title: title.clone(),
                description: description.clone(),
                severity: finding.severity,
                finder: finder.to_owned(),
                reason: DropReason::BadLocation,
                duplicate_of: None,
            };
            if let Some(location) = location {
                let category = finding.category.unwrap_or_default();
                let candidate =
                    Candidate::new(location, title, description, finding.severity, category, finder.to_owned());
                dropped.duplicate_of = self.duplicate_of(&candidate);
                let mut offer_to =
                    |number| experiments.extend(finding.experiment.clone().map(|it| (number, it.into())));
                dropped.reason = if let Some(original) = &dropped.duplicate_of {
                    offer_to(original.candidate);
                    DropReason::Duplicate
                } else if let Some(known) = self.already_judged.covering(&candidate) {
                    known.reason
                } else if self.candidates.len() >= budget && !candidate.severity.is_at_least(Severity::High) {
                    DropReason::Budget
                } else if self.candidates.len() >= full_at {
                    DropReason::Surplus
                } else {
                    offer_to(self.candidates.len());
                    self.candidates.push(candidate);
                    continue;
                };
            }
            self.dropped.push(dropped);
        }
        experiments
    }

    /// Adds a candidate that no other can repeat, unless the user has dismissed it or the pool holds `budget`. Returns
    /// whether it was added.
    pub fn add_distinct(&mut self, candidate: Candidate, budget: usize) -> bool {
        let settled = self.already_judged.covering(&candidate).map(|known| known.reason);
        let Some(reason) = settled.or((self.candidates.len() >= budget).then_some(DropReason::Budget)) else {
            self.candidates.push(candidate);
            return true;
        };
        let Candidate { spot: Location { file, line, .. }, title, description, severity, finder, .. } = candidate;
        self.dropped.push(DroppedFinding {
            file,
            line,
            title,
            description,
            severity,
            finder,
            reason,
            duplicate_of: None,
        });
        false
    }

    /// Finds an existing candidate that is nearby, says the same thing, and is at least as severe.
    fn duplicate_of(&self, candidate: &Candidate) -> Option<DuplicateOf> {
        let signature = candidate.signature();
        let is_repeated = |existing: &Candidate| {
            existing.is_near(candidate)
                && existing.severity.is_at_least(candidate.severity)
                && signature.repeats(&existing.signature(), existing.spot.line == candidate.spot.line)
        };
        let number = self.candidates.iter().position(is_repeated)?;
        let existing = &self.candidates[number];
        Some(DuplicateOf { candidate: number, line: existing.spot.line, title: existing.title.clone(), crowded: false })
    }
}
