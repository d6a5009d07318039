//! Identifies a finding's line by a hash of its code (an anchor), so that the line can be found after it moves.

use std::hash::Hasher;

use crate::{secret, text};

/// A line with fewer bytes than this, such as `}`, is too common to be identified on its own.
const MIN_DISTINCTIVE_BYTES: usize = 12;
/// Lines are clipped to this length, as they are in a report's excerpt.
const MAX_LINE_BYTES: usize = 300;

/// Returns the line at index `at` with its white space removed. If the line is too short to be distinctive, the two
/// lines on each side are included.
pub fn distinctive_code(lines: &[impl AsRef<str>], at: usize) -> String {
    Some(code_around(lines, at, 0))
        .filter(|line| line.len() >= MIN_DISTINCTIVE_BYTES)
        .unwrap_or_else(|| code_around(lines, at, 2))
}

fn code_around(lines: &[impl AsRef<str>], at: usize, radius: usize) -> String {
    let near = lines.iter().take(at + radius + 1).skip(at.saturating_sub(radius));
    let clipped = near.map(|line| text::clip(line.as_ref(), MAX_LINE_BYTES).into_owned()).collect::<String>();
    secret::without_labels(&clipped).split_whitespace().collect()
}

/// Returns a hash of the line at index `at` and of its `distinctive_code`. Backlog items store it, so the way it is
/// computed must never change.
pub fn anchor(lines: &[impl AsRef<str>], at: usize) -> String {
    let mut hasher = fnv::FnvHasher::default();
    // Without this, a blank line would have the anchor of its only neighbour.
    hasher.write(code_around(lines, at, 0).as_bytes());
    hasher.write(distinctive_code(lines, at).as_bytes());
    format!("{:016x}", hasher.finish())
}

/// The anchor of each line of one file. The text's secrets must already be masked.
#[derive(Default)]
pub struct Anchors(Vec<String>);

impl Anchors {
    pub fn of(text: &str) -> Self {
        let lines: Vec<_> = text.lines().collect();
        Self((0..lines.len()).map(|at| anchor(&lines, at)).collect())
    }

    /// Returns the anchor of a line. Lines count from 1.
    pub fn at(&self, line: usize) -> Option<&str> {
        self.0.get(line.checked_sub(1)?).map(String::as_str)
    }

    pub fn numbered(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.0.iter().map(String::as_str))
    }

    /// Returns the line with this anchor that is nearest to `previous_line`.
    pub fn find(&self, anchor: &str, previous_line: usize) -> Option<usize> {
        if self.at(previous_line) == Some(anchor) {
            return Some(previous_line);
        }
        self.numbered()
            .filter(|(_, line_anchor)| *line_anchor == anchor)
            .map(|(line, _)| line)
            .min_by_key(|line| line.abs_diff(previous_line))
    }
}
