//! Findings that are known before a hunt starts: an earlier hunt has decided them, or the backlog has them.

use std::cell::OnceCell;
use std::collections::HashMap;

use bugjury_core::finding::{Severity, Signature};
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::report::DropReason;

/// A finding in the same words counts as a repeat within this many lines. Finders differ by a line or two on where a
/// fault is.
const NEAR: usize = 3;
/// The distance that is used instead if the known finding's code was not found again, so its line may be out of date.
const ROUGHLY_NEAR: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownFinding {
    /// The finding's own bug id, followed by the ids of the bugs that were merged into it.
    pub ids: Vec<String>,
    pub file: String,
    pub line: Option<usize>,
    /// Whether its code was found at the head, so that `line` is up to date.
    #[serde(default)]
    pub is_followed: bool,
    pub title: String,
    pub description: String,
    #[serde(default)]
    pub severity: Option<Severity>,
    /// The reason that is recorded when a repeat of this finding is dropped.
    pub reason: DropReason,
}

impl KnownFinding {
    fn is_at(&self, candidate: &Candidate, code_id: &str) -> bool {
        let reach = if self.is_followed { NEAR } else { ROUGHLY_NEAR };
        let is_near = self.line.zip(candidate.spot.line).is_none_or(|(old, new)| old.abs_diff(new) <= reach);
        // The bugs that were merged into it have no line here, so they are matched by the hash of their code.
        is_near || self.ids.iter().skip(usize::from(self.is_followed)).any(|id| id.starts_with(code_id))
    }
}

/// Known findings, grouped by file, so that a candidate is compared with only a few even if the backlog is long.
#[derive(Default)]
pub struct KnownFindings(HashMap<String, Vec<(KnownFinding, OnceCell<Signature>)>>);

impl KnownFindings {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a KnownFinding>) -> Self {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for known in all {
            by_file.entry(known.file.clone()).or_default().push((known.clone(), OnceCell::new()));
        }
        Self(by_file)
    }

    pub fn in_file(&self, file: &str) -> impl Iterator<Item = &KnownFinding> {
        self.0.get(file).into_iter().flatten().map(|(known, _)| known)
    }

    /// Finds a known finding that makes a jury for `candidate` unnecessary. A less severe finding does not count,
    /// unless the user dismissed it and it has the same title.
    pub fn covering(&self, candidate: &Candidate) -> Option<&KnownFinding> {
        let covers = |(known, has_same_title): &(&KnownFinding, bool)| {
            known.severity.is_none_or(|severity| severity.is_at_least(candidate.severity))
                || (*has_same_title && known.reason == DropReason::Dismissed)
        };
        self.repeated_by(candidate).into_iter().find(covers).map(|(known, _)| known)
    }

    /// Returns the known findings that `candidate` repeats, nearest first, each with whether its title is the same.
    pub fn repeated_by(&self, candidate: &Candidate) -> Vec<(&KnownFinding, bool)> {
        let Some(in_file) = self.0.get(&candidate.spot.file) else { return Vec::new() };
        let candidate_signature = candidate.signature();
        let code_id = candidate.code_id();
        let mut found = Vec::new();
        for (known, signature) in in_file.iter().filter(|(known, _)| known.is_at(candidate, &code_id)) {
            // The code is the same for any candidate that is near enough to be compared.
            let signature =
                signature.get_or_init(|| Signature::of(&known.title, &known.description, &candidate.code()));
            if candidate_signature.repeats(signature, known.line == candidate.spot.line) {
                found.push((known, candidate_signature.has_same_title_as(signature)));
            }
        }
        found.sort_by_key(|(known, _)| known.line.zip(candidate.spot.line).map(|(old, new)| old.abs_diff(new)));
        found
    }
}

#[cfg(test)]
mod tests {
    use bugjury_core::finding::Category;
    use bugjury_core::git::{DiffSide, Excerpt, Location};

    use super::*;

    #[test]
    fn a_finding_is_compared_only_with_the_dropped_items_near_it() {
        let dropped = |line| KnownFinding {
            ids: Vec::new(),
            file: "a.py".into(),
            line: Some(line),
            is_followed: true,
            title: format!("load_{line}() leaks its handle"),
            description: String::new(),
            severity: Some(Severity::Low),
            reason: DropReason::Dismissed,
        };
        let all = KnownFindings::of(&Vec::from_iter((1..=10_000).map(dropped)));
        let excerpt = Excerpt { first_line: 500, lines: vec!["open(path)".into()] };
        let location = Location { file: "a.py".into(), line: Some(500), side: DiffSide::Head, excerpt };
        let title = dropped(500).title;
        let found = Candidate::new(location, title, String::new(), Severity::Low, Category::default(), "deep-0".into());
        assert_eq!(all.covering(&found).and_then(|known| known.line), Some(500));
        assert_eq!(all.0["a.py"].iter().filter(|(_, signature)| signature.get().is_some()).count(), 2 * NEAR + 1);
    }
}
