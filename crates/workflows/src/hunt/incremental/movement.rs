//! Tracks how lines have moved between an old head and a new one, and whether a push has edited a given place.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bugjury_core::error::Result;
use bugjury_core::git::diff::{DiffLine, FileDiff, LineKind};
use bugjury_core::git::{BlobContent, Change, Repo, Revisions, origin};
use bugjury_core::{secret, text};
use bugjury_engine::index;

/// A change within this many lines of a place counts as touching it. So does any change in the same function.
const NEAR: usize = 3;
/// The share of their words that two lines must have in common to be one line that was moved and edited.
const MIN_SIMILARITY: f64 = 0.7;

pub struct CodeMovement {
    pub since: Change,
    /// The new path of each file that the push changed, keyed by both its old path and its new one.
    names: HashMap<String, String>,
    /// The diff of each changed text file, keyed by its new path.
    diffs: BTreeMap<String, FileDiff>,
}

impl CodeMovement {
    pub fn between(repo: &Repo, old_head: &str, new_head: &str) -> Result<Self> {
        let since = Change::open(repo, &Revisions { base: Some(old_head.to_owned()), head: new_head.to_owned() })?;
        let files: Vec<_> = since.files.iter().filter(|file| !origin::is_ours(file.path())).collect();
        let mut diffs = BTreeMap::new();
        for (file, contents) in files.iter().zip(since.contents(&files)?) {
            if let [BlobContent::Text(old), BlobContent::Text(new)] = contents
                && !secret::is_env_file(file.path())
            {
                diffs.insert(file.path().to_owned(), FileDiff::new(file, &old, &new));
            }
        }
        let names = files.iter().flat_map(|file| file.sides().map(|side| (side.path.clone(), file.path().to_owned())));
        Ok(Self { names: names.collect(), diffs, since })
    }

    /// Whether the push changed any file other than bugjury's own.
    pub fn changes_any_file(&self) -> bool {
        !self.names.is_empty()
    }

    pub fn touches(&self, file: &str) -> bool {
        self.names.contains_key(file)
    }

    pub fn diff(&self, file: &str) -> Option<&FileDiff> {
        self.diffs.get(self.names.get(file)?)
    }

    /// Maps a file and line at the old head to the new head. Code that was removed in one place and added in another is
    /// followed to its new place.
    pub fn new_location(&self, file: &str, line: Option<usize>) -> (String, Option<usize>) {
        let Some(diff) = self.diff(file) else {
            return (self.names.get(file).map_or(file, String::as_str).to_owned(), line);
        };
        match line.and_then(|line| self.find_moved_line(diff, line)) {
            Some((file, line)) => (file.to_owned(), Some(line)),
            None => (diff.path.clone(), line.map(|line| new_line_number(diff, line))),
        }
    }

    /// Finds where the removed line `old` was added again. That is the added line which is most like it, and whose
    /// surrounding lines are most like its own.
    fn find_moved_line(&self, diff: &FileDiff, old: usize) -> Option<(&str, usize)> {
        let hunk = diff.hunks.iter().find(|hunk| hunk.iter().any(|line| line.mark == LineKind::Removed(old)))?;
        let before: Vec<_> = hunk.iter().filter(|line| line.mark != LineKind::Added).collect();
        let at = before.iter().position(|line| line.mark == LineKind::Removed(old))?;
        let line_words = words(&before[at..=at]);
        let around = words(surrounding_lines(&before, at));
        let mut best = None;
        for (other, hunk) in self.diffs.values().flat_map(|other| other.hunks.iter().map(move |hunk| (other, hunk))) {
            let after: Vec<_> = hunk.iter().filter(|line| !matches!(line.mark, LineKind::Removed(_))).collect();
            for (at, line) in after.iter().enumerate().filter(|(_, line)| line.mark == LineKind::Added) {
                let line_similarity = similarity(&line_words, &words(&after[at..=at]));
                let context_similarity = if line_similarity < MIN_SIMILARITY {
                    0.0
                } else {
                    similarity(&around, &words(surrounding_lines(&after, at)))
                };
                // A line of one or two words occurs in many places, so its surrounding lines must match too.
                let is_enough =
                    line_similarity >= MIN_SIMILARITY && (line_words.len() > 2 || context_similarity >= MIN_SIMILARITY);
                if is_enough && best.is_none_or(|(score, _)| line_similarity + context_similarity > score) {
                    best = Some((line_similarity + context_similarity, (other.path.as_str(), line.number)));
                }
            }
        }
        best.map(|(_, place)| place)
    }

    /// Returns whether the push left alone both this place and every place that `evidence` cites.
    pub fn is_untouched(&self, file: &str, line: Option<usize>, evidence: &str) -> Result<bool> {
        let cited = self.citations(evidence).into_iter().map(|(_, file, line)| (file, Some(line)));
        for (file, line) in cited.chain([(file.to_owned(), line)]) {
            let (diff, line) = match (self.diff(&file), line) {
                _ if !self.touches(&file) => continue,
                (Some(diff), Some(line)) if !diff.is_deletion => (diff, new_line_number(diff, line)),
                _ => return Ok(false),
            };
            let indexed = index::index_files(&self.since.head, &Vec::from_iter(self.since.head.get(&diff.path)))?;
            let function = indexed.first().and_then(|file| file.facts.around(line).find(|symbol| symbol.is_callable()));
            let mut changed = diff.hunks.iter().flatten().filter(|line| line.is_changed()).map(|line| line.number);
            if changed.any(|number| {
                number.abs_diff(line) <= NEAR || function.is_some_and(|symbol| symbol.contains_line(number))
            }) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns `prose` with the line numbers in its `file:line` citations updated to the new head.
    pub fn update_citations(&self, prose: &str) -> String {
        let mut prose = prose.to_owned();
        for (digits, file, line) in self.citations(&prose).into_iter().rev() {
            prose.replace_range(digits, &self.diff(&file).map_or(line, |diff| new_line_number(diff, line)).to_string());
        }
        prose
    }

    /// Finds each `file:line` in `prose` that names a changed file. Returns the byte range of the number, the file and
    /// the line.
    fn citations(&self, prose: &str) -> Vec<(std::ops::Range<usize>, String, usize)> {
        let cited = |found: regex::Captures| {
            let written = found[1].trim_start_matches("./");
            let digits = found.get(2)?;
            let is_meant = |path: &&String| *path == written || path.ends_with(&format!("/{written}"));
            let file = self.since.files.iter().filter_map(|file| Some(&file.old.as_ref()?.path)).find(is_meant)?;
            Some((digits.range(), file.clone(), digits.as_str().parse().ok()?))
        };
        text::pattern(r"([\w./@+-]+):([0-9]{1,9})").captures_iter(prose).filter_map(cited).collect()
    }
}

fn surrounding_lines<'a, 'b>(lines: &'a [&'b DiffLine], at: usize) -> &'a [&'b DiffLine] {
    &lines[at.saturating_sub(2)..lines.len().min(at + 3)]
}

fn words<'a>(lines: &[&'a DiffLine]) -> BTreeSet<&'a str> {
    lines.iter().flat_map(|line| text::words(&line.text)).collect()
}

/// Returns the share of words in common, from 0 to 1. Two lines with no words, such as two closing brackets, score 1.
fn similarity(one: &BTreeSet<&str>, other: &BTreeSet<&str>) -> f64 {
    match one.len() + other.len() {
        0 => 1.0,
        total => 2.0 * one.intersection(other).count() as f64 / total as f64,
    }
}

/// Maps an old line number to its new one. A removed line maps to the line that took its place.
fn new_line_number(diff: &FileDiff, old: usize) -> usize {
    // How far the lines have moved so far, and where the run of changed lines began.
    let mut shift = 0;
    let mut run = None;
    for line in diff.hunks.iter().flatten() {
        match line.mark {
            LineKind::Removed(number) if number == old => return run.unwrap_or(line.number).max(1),
            LineKind::Removed(number) if number > old => break,
            LineKind::Removed(_) => shift -= 1,
            LineKind::Added | LineKind::Context if line.number as isize - shift > old as isize => break,
            LineKind::Added => shift += 1,
            LineKind::Context => {}
        }
        run = line.is_changed().then(|| run.unwrap_or(line.number));
    }
    old.saturating_add_signed(shift).max(1)
}

#[cfg(test)]
mod tests {
    use bugjury_core::git::ChangedFile;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(300))]
        #[test]
        fn a_line_that_is_kept_is_found_again(edits in prop::collection::vec((prop::bool::weighted(0.85), prop_oneof![6 => Just(0), 1 => 1..4usize]), 1..60)) {
            let old: String = (1..=edits.len()).map(|n| format!("line {n}\n")).collect();
            let line = |(n, (is_kept, added)): (usize, &(bool, usize))| {
                (0..*added).map(|k| format!("new {n} {k}\n")).chain(is_kept.then(|| format!("line {n}\n"))).collect::<String>()
            };
            let new: String = (1..).zip(&edits).map(line).collect();
            let diff = FileDiff::new(&ChangedFile { old: None, new: None }, &old, &new);
            for (n, _) in (1..).zip(&edits).filter(|(_, (is_kept, _))| *is_kept) {
                prop_assert_eq!(new.lines().nth(new_line_number(&diff, n) - 1).unwrap(), format!("line {n}"));
            }
        }
    }
}
