//! Cuts a diff into shards that fit a model's context. Each changed line lands in one, or is listed as uncovered.

use bugjury_core::git::diff::{DiffLine, FileDiff, GAP};
use bugjury_core::git::origin;
use bugjury_core::paths::file_name;
use bugjury_core::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::{self, UncoveredCode};

pub const MAX_SHARDS: usize = 64;
/// The number of changed lines in one part, which is the unit that a finder is pointed at.
const PART_LINES: usize = 80;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub diff: String,
    pub parts: Vec<ShardPart>,
    /// Code around the diff, which is shown after it.
    #[serde(default)]
    pub surroundings: String,
}

impl Shard {
    pub fn has_source(&self) -> bool {
        self.parts.iter().any(ShardPart::is_source)
    }
}

/// A range of changed lines in one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShardPart {
    pub file: String,
    /// The first and the last line at the head. Null if no line changed, or if the file was deleted.
    pub lines: Option<(usize, usize)>,
    pub changed_lines: usize,
}

impl ShardPart {
    /// Returns whether the part changes code other than tests. A file of an unknown kind counts as code.
    pub fn is_source(&self) -> bool {
        let settings = [".toml", ".json", ".yaml", ".yml", ".ini", ".cfg", ".xml", ".csv", ".txt", ".svg"];
        let is_other = origin::is_for_tests(&self.file)
            || origin::is_prose(&self.file)
            || file_name(&self.file).starts_with('.')
            || settings.iter().any(|extension| self.file.ends_with(extension));
        self.changed_lines > 0 && !is_other
    }

    /// Returns the part's priority for analysts. A line of source counts for more than one of tests, prose or settings.
    pub fn weight(&self) -> usize {
        self.changed_lines * if self.is_source() { 8 } else { 1 }
    }

    pub fn uncovered(&self, reason: &str) -> UncoveredCode {
        UncoveredCode { file: self.file.clone(), lines: self.lines, reason: reason.to_owned() }
    }
}

impl std::fmt::Display for ShardPart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&report::format_line_range(&self.file, self.lines))
    }
}

/// Splits the diffs into shards of at most `room` bytes each. Also returns the changed lines that fit in no shard.
pub fn split(diffs: &[FileDiff], room: usize) -> (Vec<Shard>, Vec<UncoveredCode>) {
    let mut builder = ShardBuilder { room, full: Vec::new(), open: Shard::default(), uncovered: Vec::new() };
    diffs.iter().for_each(|diff| builder.add_file(diff));
    builder.close();
    let ShardBuilder { full: mut shards, mut uncovered, .. } = builder;
    let reason = format!("the diff needs more than {MAX_SHARDS} shards; hunt a smaller range or path");
    let overflow = shards.split_off(shards.len().min(MAX_SHARDS));
    uncovered.extend(overflow.iter().flat_map(|shard| &shard.parts).map(|part| part.uncovered(&reason)));
    (shards, uncovered)
}

struct ShardBuilder {
    room: usize,
    full: Vec<Shard>,
    open: Shard,
    uncovered: Vec<UncoveredCode>,
}

impl ShardBuilder {
    fn add_file(&mut self, diff: &FileDiff) {
        let heading = format!("{}\n", text::clip(&diff.heading(), self.room / 4));
        let size = diff.to_string().len();
        // A file stays whole if any shard can hold it.
        if !self.fits(size) && (size <= self.room || !self.fits(self.room / 2)) {
            self.close();
        }
        self.open.diff += &heading;
        if diff.hunks.is_empty() {
            self.open.parts.push(ShardPart { file: diff.path.clone(), lines: None, changed_lines: 0 });
        }
        for (position, line) in diff.hunks.iter().flat_map(|hunk| hunk.iter().enumerate()) {
            let gap = if position == 0 { format!("{GAP}\n") } else { String::new() };
            let shown = format!("{gap}{}\n", self.whole_or_clipped(diff, line));
            if !self.fits(shown.len()) {
                self.close();
                self.open.diff += &heading;
            }
            self.open.diff += &shown;
            if line.is_changed() {
                self.add_to_part(diff, line);
            }
        }
    }

    fn whole_or_clipped(&mut self, diff: &FileDiff, line: &DiffLine) -> String {
        let shown = line.to_string();
        if shown.len() > self.room / 2 && line.is_changed() {
            let reason = "the line is too long for the model's context".to_owned();
            self.uncovered.push(UncoveredCode {
                file: diff.path.clone(),
                lines: Some((line.number, line.number)),
                reason,
            });
        }
        text::clip(&shown, self.room / 2).into_owned()
    }

    /// Adds a changed line to the current part, or starts a new part with it.
    fn add_to_part(&mut self, diff: &FileDiff, line: &DiffLine) {
        let number = (!diff.is_deletion).then_some(line.number);
        match self.open.parts.last_mut().filter(|part| {
            part.file == diff.path && (part.changed_lines < PART_LINES || part.lines.map(|lines| lines.0) == number)
        }) {
            Some(part) => {
                part.lines = part.lines.zip(number).map(|((first, _), last)| (first, last));
                part.changed_lines += 1;
            }
            None => {
                self.open.parts.push(ShardPart { file: diff.path.clone(), lines: number.zip(number), changed_lines: 1 })
            }
        }
    }

    fn fits(&self, bytes: usize) -> bool {
        self.open.diff.len() + bytes <= self.room
    }

    /// Finishes the current shard. One that holds only context lines is not worth a scanner, and is discarded.
    fn close(&mut self) {
        let shard = std::mem::take(&mut self.open);
        if !shard.parts.is_empty() {
            self.full.push(shard);
        }
    }
}

#[cfg(test)]
mod tests {
    use bugjury_core::git::diff::LineKind;
    use proptest::prelude::*;

    use super::*;

    fn diff(file: usize, widths: &[(bool, usize)]) -> FileDiff {
        let line = |(number, &(added, width))| DiffLine {
            mark: if added { LineKind::Added } else { LineKind::Context },
            number,
            text: format!("<{file}:{number}{}>", "é".repeat(width)),
        };
        let lines: Vec<_> = (1..).zip(widths).map(line).collect();
        FileDiff {
            path: format!("f{file}"),
            summary: "added".into(),
            is_deletion: false,
            hunks: lines.chunks(25).map(<[_]>::to_vec).collect(),
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(64))]
        #[test]
        fn each_changed_line_reaches_one_shard_or_is_uncovered(
            files in prop::collection::vec(prop::collection::vec((any::<bool>(), prop_oneof![30 => 0..60usize, 1 => 300..900usize]), 0..300), 1..8),
            room in 800..6000usize,
        ) {
            let diffs: Vec<_> = files.iter().enumerate().map(|(file, widths)| diff(file, widths)).collect();
            let (shards, uncovered) = split(&diffs, room);
            prop_assert!(shards.len() <= MAX_SHARDS && shards.iter().all(|shard| shard.diff.len() <= room));
            let shown: Vec<_> = shards.iter().flat_map(|shard| shard.diff.lines()).filter(|line| line.ends_with('>')).collect();
            let distinct: std::collections::HashSet<_> = shown.iter().copied().collect();
            prop_assert_eq!(shown.len(), distinct.len());
            for diff in &diffs {
                for line in diff.hunks.iter().flatten().filter(|line| line.is_changed()) {
                    let is_listed = uncovered.iter().any(|gap| gap.file == diff.path && gap.lines.is_some_and(|(a, b)| (a..=b).contains(&line.number)));
                    prop_assert!(distinct.contains(line.to_string().as_str()) != is_listed);
                }
            }
        }
    }
}
