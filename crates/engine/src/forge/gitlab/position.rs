//! Says where a comment goes in a merge request's diff. GitLab wants both of a file's names and, for a line that did not
//! change, its number on both sides.

use bugjury_core::error::Result;
use bugjury_core::git::Change;
use bugjury_core::git::diff::{FileDiff, LineKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::forge::interface::AnchoredComment;

/// The commits of one version of a merge request. Each push makes a new one.
#[derive(Deserialize)]
pub struct DiffVersion {
    pub head_commit_sha: Option<String>,
    base_commit_sha: Option<String>,
    start_commit_sha: Option<String>,
}

impl DiffVersion {
    pub fn base(&self) -> Option<&str> {
        self.base_commit_sha.as_deref()
    }

    /// `change` must be this version's.
    pub fn position(&self, change: &Change, comment: &AnchoredComment) -> Result<Value> {
        let AnchoredComment { path, lines: (_, line), is_removed, .. } = comment;
        let mut position = json!({
            "position_type": "text",
            "base_sha": self.base_commit_sha,
            "start_sha": self.start_commit_sha,
            "head_sha": self.head_commit_sha,
            "old_path": change.old_path(path),
            "new_path": change.files.iter().find(|file| change.old_path(file.path()) == path && *is_removed)
                .map_or(path.as_str(), |file| file.path()),
        });
        position[if *is_removed { "old_line" } else { "new_line" }] = json!(line);
        if let Some(old) = change.diff(path)?.filter(|_| !is_removed).and_then(|diff| old_number(&diff, *line)) {
            position["old_line"] = json!(old);
        }
        Ok(position)
    }
}

/// Returns the number at the base of a line at the head, or `None` if the change added it.
fn old_number(diff: &FileDiff, line: usize) -> Option<usize> {
    let mut old = line;
    for earlier in diff.hunks.iter().flatten().take_while(|earlier| earlier.number <= line) {
        match earlier.mark {
            LineKind::Added if earlier.number == line => return None,
            LineKind::Added => old -= 1,
            LineKind::Removed(_) => old += 1,
            LineKind::Context => {}
        }
    }
    Some(old)
}

#[cfg(test)]
mod tests {
    use bugjury_core::git::ChangedFile;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(128))]
        #[test]
        fn a_line_that_is_kept_has_its_old_number(edits in prop::collection::vec((prop::bool::weighted(0.8), 0..3usize), 1..40)) {
            let old: String = (1..=edits.len()).map(|n| format!("{n}\n")).collect();
            let edited = |(n, (is_kept, added)): (usize, &(bool, usize))| {
                "new\n".repeat(*added) + &if *is_kept { format!("{n}\n") } else { String::new() }
            };
            let new: String = (1..).zip(&edits).map(edited).collect();
            let diff = FileDiff::new(&ChangedFile { old: None, new: None }, &old, &new);
            for (line, text) in (1..).zip(new.lines()) {
                prop_assert_eq!(old_number(&diff, line), text.parse().ok());
            }
        }
    }
}
