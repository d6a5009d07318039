//! Knows a finding's line by its code, so that the finding can follow it when it moves.

use std::hash::Hasher;

use crate::{secret, text};

/// A line with fewer bytes than this, such as `}`, says too little on its own.
const TELLING_BYTES: usize = 12;
/// As much of a line as a report's excerpt keeps.
const LINE_BYTES: usize = 300;

/// The code at a position, with no white space. A line that says too little takes its neighbours with it.
pub fn telling_code(lines: &[impl AsRef<str>], at: usize) -> String {
    Some(code_around(lines, at, 0))
        .filter(|line| line.len() >= TELLING_BYTES)
        .unwrap_or_else(|| code_around(lines, at, 2))
}

fn code_around(lines: &[impl AsRef<str>], at: usize, reach: usize) -> String {
    let near = lines.iter().take(at + reach + 1).skip(at.saturating_sub(reach));
    let clipped = near.map(|line| text::clip(line.as_ref(), LINE_BYTES).into_owned()).collect::<String>();
    secret::without_labels(&clipped).split_whitespace().collect()
}

/// A digest of the line and of `telling_code`. Backlog items store it, so it never changes.
pub fn anchor(lines: &[impl AsRef<str>], at: usize) -> String {
    let mut hasher = fnv::FnvHasher::default();
    // Without this, a blank line would have the anchor of its only neighbour.
    hasher.write(code_around(lines, at, 0).as_bytes());
    hasher.write(telling_code(lines, at).as_bytes());
    format!("{:016x}", hasher.finish())
}

/// The lines of one file, by their anchors. The text must be masked.
#[derive(Default)]
pub struct Anchors(Vec<String>);

impl Anchors {
    pub fn of(text: &str) -> Self {
        let lines: Vec<_> = text.lines().collect();
        Self((0..lines.len()).map(|at| anchor(&lines, at)).collect())
    }

    /// Lines count from 1.
    pub fn at(&self, line: usize) -> Option<&str> {
        self.0.get(line.checked_sub(1)?).map(String::as_str)
    }

    pub fn numbered(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.0.iter().map(String::as_str))
    }

    /// The line with this code that is nearest to where it was.
    pub fn find(&self, anchor: &str, was_at: usize) -> Option<usize> {
        if self.at(was_at) == Some(anchor) {
            return Some(was_at);
        }
        self.numbered().filter(|(_, its)| *its == anchor).map(|(line, _)| line).min_by_key(|line| line.abs_diff(was_at))
    }
}
