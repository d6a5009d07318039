//! A fix that a comment offers, and the Markdown for it.

use bugjury_core::text::{self, escape_controls_in_code, fenced};

const MAX_SHOWN_BYTES: usize = 6000;

/// New text for some lines of a file at the head.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub first_line: usize,
    /// The last line that is replaced.
    pub last_line: usize,
    /// The whole new text of those lines, each ending in a newline. It is empty if they are deleted.
    pub replacement: String,
}

impl Suggestion {
    /// Returns whether a code block can hold it exactly. Markdown drops carriage returns, and a block of blank lines
    /// reads as a deletion.
    pub(super) fn fits_a_code_block(&self) -> bool {
        let new = &self.replacement;
        (1..=self.last_line).contains(&self.first_line)
            && (new.is_empty() || (new.ends_with('\n') && !new.trim().is_empty()))
            && !new.contains(|c| text::is_unprintable(c) && !matches!(c, '\n' | '\t'))
    }

    /// Returns the block that a forge applies with one click. `tag` is that forge's word for it.
    pub(super) fn to_apply(&self, tag: &str) -> String {
        let fence = "`".repeat(text::longest_backtick_run(&self.replacement).max(2) + 1);
        format!("{fence}{tag}\n{}{fence}", self.replacement)
    }

    /// Returns the fix as plain text, for a comment from which the forge would not apply exactly this.
    pub(super) fn to_read(&self) -> String {
        let lines = match (self.first_line, self.last_line) {
            (first, last) if first == last => format!("line {first}"),
            (first, last) => format!("lines {first} to {last}"),
        };
        let start = "The fix cannot be applied from this comment.";
        if self.replacement.is_empty() {
            return format!("{start} It deletes {lines}.");
        }
        let shown = text::clip(&self.replacement, MAX_SHOWN_BYTES);
        let shown: Vec<_> = shown.lines().map(escape_controls_in_code).collect();
        format!("{start} It replaces {lines} with:\n\n{}", fenced(&shown.join("\n")))
    }
}
