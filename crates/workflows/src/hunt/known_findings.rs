//! Findings that are known before a hunt starts: an earlier hunt has decided them, or the backlog has them.

use std::cell::OnceCell;
use std::collections::HashMap;

use bugjury_core::finding::{Severity, Signature};
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::report::DropReason;

/// How far from its place a finding in the same words is the same. Finders differ by a line or two on where a fault is.
const NEAR: usize = 3;
/// The same, where its code was not found again and its line may be out of date.
const ROUGHLY_NEAR: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownFinding {
    /// Those of the bugs that it stands for, its own first.
    pub ids: Vec<String>,
    pub file: String,
    pub line: Option<usize>,
    /// The line is where its code is today.
    #[serde(default)]
    pub is_followed: bool,
    pub title: String,
    pub description: String,
    #[serde(default)]
    pub severity: Option<Severity>,
    pub reason: DropReason,
}

impl KnownFinding {
    fn is_at(&self, candidate: &Candidate, code_id: &str) -> bool {
        let reach = if self.is_followed { NEAR } else { ROUGHLY_NEAR };
        let is_near = self.line.zip(candidate.spot.line).is_none_or(|(old, new)| old.abs_diff(new) <= reach);
        // The bugs that were merged into it have no line here, and are known by their code.
        is_near || self.ids.iter().skip(usize::from(self.is_followed)).any(|id| id.starts_with(code_id))
    }
}

/// By file, so that a long backlog costs a finding only the few that are near it.
#[derive(Default)]
pub struct KnownFindings(HashMap<String, Vec<(KnownFinding, OnceCell<Signature>)>>);

impl KnownFindings {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a KnownFinding>) -> Self {
        let mut by_file = HashMap::<_, Vec<_>>::new();
        for settled in all {
            by_file.entry(settled.file.clone()).or_default().push((settled.clone(), OnceCell::new()));
        }
        Self(by_file)
    }

    pub fn in_file(&self, file: &str) -> impl Iterator<Item = &KnownFinding> {
        self.0.get(file).into_iter().flatten().map(|(settled, _)| settled)
    }

    /// The one that makes a jury needless. A milder one does not, unless the user dropped these very words.
    pub fn covering(&self, candidate: &Candidate) -> Option<&KnownFinding> {
        let covers = |(settled, has_its_title): &(&KnownFinding, bool)| {
            settled.severity.is_none_or(|its| its.is_at_least(candidate.severity))
                || (*has_its_title && settled.reason == DropReason::Dismissed)
        };
        self.repeated_by(candidate).into_iter().find(covers).map(|(settled, _)| settled)
    }

    /// Those that the candidate says again, nearest first, each with whether it has the very same title.
    pub fn repeated_by(&self, candidate: &Candidate) -> Vec<(&KnownFinding, bool)> {
        let Some(in_file) = self.0.get(&candidate.spot.file) else { return Vec::new() };
        let own = candidate.signature();
        let code_id = candidate.code_id();
        let mut found = Vec::new();
        for (settled, signature) in in_file.iter().filter(|(settled, _)| settled.is_at(candidate, &code_id)) {
            // The code is the same for any candidate that is near enough to be compared.
            let signature =
                signature.get_or_init(|| Signature::of(&settled.title, &settled.description, &candidate.code()));
            if own.repeats(signature, settled.line == candidate.spot.line) {
                found.push((settled, own.has_the_title_of(signature)));
            }
        }
        found.sort_by_key(|(settled, _)| settled.line.zip(candidate.spot.line).map(|(old, new)| old.abs_diff(new)));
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
        let spot = Location { file: "a.py".into(), line: Some(500), side: DiffSide::Head, excerpt };
        let title = dropped(500).title;
        let found = Candidate::new(spot, title, String::new(), Severity::Low, Category::default(), "deep-0".into());
        assert_eq!(all.covering(&found).and_then(|settled| settled.line), Some(500));
        assert_eq!(all.0["a.py"].iter().filter(|(_, signature)| signature.get().is_some()).count(), 2 * NEAR + 1);
    }
}
