//! One file's diff, with line numbers.
//!
//! It is computed here from the two blobs, not by `git diff`, so that neither the user's diff
//! settings nor the repository's attributes (`-diff`, drivers) can change or hide it.

use std::fmt;

use imara_diff::{Algorithm, Diff, InternedInput};

use super::changed_file::ChangedFile;
use super::notebook;
use super::snapshot::{EntryKind, TreeEntry};
use crate::{secret, text};

const CONTEXT_LINES: usize = 6;
const CONTEXT_LINE_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    /// A removed line, with its line number at the base.
    Removed(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DiffLine {
    pub mark: LineKind,
    /// The line number at the head. For a removed line, it is the number of the line that follows it there.
    pub number: usize,
    pub text: String,
}

impl DiffLine {
    pub fn is_changed(&self) -> bool {
        self.mark != LineKind::Context
    }
}

impl fmt::Display for DiffLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mark {
            LineKind::Context => write!(f, "{:>5}   {}", self.number, text::clip(&self.text, CONTEXT_LINE_BYTES)),
            LineKind::Added => write!(f, "{:>5} + {}", self.number, self.text),
            LineKind::Removed(old) => write!(f, "{:>6}- {}", format!("({old})"), self.text),
        }
    }
}

#[derive(Clone, Debug)]
pub struct FileDiff {
    pub path: String,
    /// What happened to the file, such as "renamed from a.rs, +3 -1".
    pub summary: String,
    pub is_deletion: bool,
    /// Secrets are masked. Empty if only the name, the mode or the line endings changed.
    pub hunks: Vec<Vec<DiffLine>>,
}

impl FileDiff {
    pub fn new(file: &ChangedFile, old: &str, new: &str) -> Self {
        let has_notebook = file.sides().any(|side| notebook::is_notebook(&side.path));
        let hunks = if has_notebook { notebook_hunks(file, old, new) } else { hunks(old, new) };
        let mut summary_parts = Vec::new();
        match (&file.old, &file.new) {
            (None, _) => summary_parts.push("added".to_owned()),
            (_, None) => summary_parts.push("deleted".to_owned()),
            (Some(before), Some(after)) => {
                let renamed = before.path != after.path;
                summary_parts.push(if renamed {
                    format!("renamed from {}", text::escape_controls(&before.path))
                } else {
                    "modified".into()
                });
                if before.kind != after.kind {
                    summary_parts.push(format!("was {}", describe(before.kind)));
                }
                if old.contains("\r\n") != new.contains("\r\n") {
                    summary_parts
                        .push(format!("line endings are now {}", if new.contains("\r\n") { "CRLF" } else { "LF" }));
                }
            }
        }
        if let Some(kind) = file.new.as_ref().map(|entry| entry.kind).filter(|kind| *kind != EntryKind::File) {
            summary_parts.push(format!("is {}", describe(kind)));
        }
        summary_parts.extend(has_notebook.then(|| "a notebook, shown without its outputs".to_owned()));
        let changed = || hunks.iter().flatten().filter(|line| line.is_changed());
        let added = changed().filter(|line| line.mark == LineKind::Added).count();
        summary_parts.push(format!("+{added} -{}", changed().count() - added));
        Self { path: file.path().to_owned(), summary: summary_parts.join(", "), is_deletion: file.new.is_none(), hunks }
    }

    pub fn heading(&self) -> String {
        format!("=== {} ({})", text::escape_controls(&self.path), self.summary)
    }
}

/// The line that stands between two hunks.
pub const GAP: &str = "  ...";

impl fmt::Display for FileDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.heading())?;
        for hunk in &self.hunks {
            writeln!(f, "{GAP}")?;
            hunk.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        }
        Ok(())
    }
}

fn describe(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::File => "a plain file",
        EntryKind::Executable => "executable",
        EntryKind::Link => "a symbolic link",
        EntryKind::Submodule => "a submodule",
    }
}

/// Compares only the lines of two source views that hold source, and numbers them as the files do. So running a
/// notebook again changes nothing, however its outputs move.
fn notebook_hunks(file: &ChangedFile, old: &str, new: &str) -> Vec<Vec<DiffLine>> {
    let compact = |side: &Option<TreeEntry>, view: &str| -> (Vec<usize>, String) {
        let lines = notebook::numbered_lines(side.as_ref().map_or("", |entry| &entry.path), view);
        lines.into_iter().map(|(number, line)| (number, format!("{line}\n"))).unzip()
    };
    let (old_numbers, old_source) = compact(&file.old, old);
    let (new_numbers, new_source) = compact(&file.new, new);
    let mut hunks = hunks(&old_source, &new_source);
    for line in hunks.iter_mut().flatten() {
        line.number = new_numbers.get(line.number - 1).map_or(new_numbers.last().map_or(1, |last| last + 1), |it| *it);
        if let LineKind::Removed(number) = &mut line.mark {
            *number = old_numbers[*number - 1];
        }
    }
    hunks
}

fn hunks(old: &str, new: &str) -> Vec<Vec<DiffLine>> {
    // Compared before masking, so that one secret replaced by another still shows as a change.
    let mut input = InternedInput::default();
    input.update_before(old.lines());
    input.update_after(new.lines());
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);

    let old = secret::mask(old);
    let new = secret::mask(new);
    let old: Vec<_> = old.lines().collect();
    let new: Vec<_> = new.lines().collect();
    let at_head = |mark, index: usize| DiffLine { mark, number: index + 1, text: new[index].to_owned() };
    let mut hunks = Vec::new();
    let mut hunk = Vec::new();
    let mut shown = 0;
    let mut edits = diff.hunks().peekable();
    while let Some(edit) = edits.next() {
        let start = edit.after.start as usize;
        let end = edit.after.end as usize;
        let first = start.saturating_sub(CONTEXT_LINES).max(shown);
        if first > shown && !hunk.is_empty() {
            hunks.push(std::mem::take(&mut hunk));
        }
        hunk.extend((first..start).map(|index| at_head(LineKind::Context, index)));
        let removed = edit.before.map(|index| index as usize);
        hunk.extend(removed.map(|index| DiffLine {
            mark: LineKind::Removed(index + 1),
            number: start + 1,
            text: old[index].to_owned(),
        }));
        hunk.extend((start..end).map(|index| at_head(LineKind::Added, index)));
        shown = (end + CONTEXT_LINES).min(edits.peek().map_or(new.len(), |next| next.after.start as usize));
        hunk.extend((end..shown).map(|index| at_head(LineKind::Context, index)));
    }
    hunks.extend((!hunk.is_empty()).then_some(hunk));
    hunks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn line_endings_alone_make_no_hunk() {
        assert_eq!(hunks("a\nb\n", "a\r\nb"), Vec::<Vec<DiffLine>>::new());
    }

    #[test]
    fn both_sides_are_numbered() {
        let shown: Vec<_> = hunks("a\nb\nc\n", "a\nB\nc\n")[0].iter().map(DiffLine::to_string).collect();
        assert_eq!(shown, ["    1   a", "   (2)- b", "    2 + B", "    3   c"]);
    }

    proptest! {
        #![proptest_config(crate::seeded!(256))]
        #[test]
        fn the_hunks_account_for_every_difference(old in "([a-d]\n){0,60}", new in "([a-d]\n){0,60}") {
            let lines: Vec<_> = hunks(&old, &new).into_iter().flatten().collect();
            let kept_of_old = old.lines().zip(1..).filter(|(_, n)| !lines.iter().any(|line| line.mark == LineKind::Removed(*n)));
            let kept_of_new = new.lines().zip(1..).filter(|(_, n)| !lines.iter().any(|line| line.mark == LineKind::Added && line.number == *n));
            prop_assert!(kept_of_old.map(|pair| pair.0).eq(kept_of_new.map(|pair| pair.0)));

            let at_head: Vec<_> = lines.iter().filter(|line| !matches!(line.mark, LineKind::Removed(_))).collect();
            prop_assert!(at_head.windows(2).all(|pair| pair[0].number < pair[1].number));
            prop_assert!(at_head.iter().all(|line| new.lines().nth(line.number - 1) == Some(&line.text)));
        }
    }
}
