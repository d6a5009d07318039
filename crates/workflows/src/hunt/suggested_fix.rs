//! A small fix that a model proposes for a shown bug, and the form that it has once the program has checked it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A model's answer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LineReplacement {
    pub first_line: usize,
    pub last_line: usize,
    /// It is null if no fix fits in one run of lines.
    pub replacement: Option<String>,
}

/// A fix that made the bug's experiment pass, and kept the neighbours green. No person has confirmed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuggestedFix {
    /// The first line that it replaces, in the bug's file at `commit`.
    pub first_line: usize,
    pub last_line: usize,
    /// The whole new text of those lines.
    pub replacement: String,
    /// The commit that it applies to.
    pub commit: String,
    /// The id of the git tree that was judged: that commit's, with this fix alone.
    pub tree: String,
    /// The sentences that say which checks ran.
    pub checks: String,
}

/// A replacement that has been applied to a file's text.
#[derive(Debug)]
pub struct AppliedLines {
    pub first_line: usize,
    pub last_line: usize,
    pub replacement: String,
    pub file: String,
}

impl LineReplacement {
    /// Applies it to `old`, and narrows it to the lines that differ. The error is a sentence for the model.
    pub fn apply_to(&self, old: &str) -> Result<AppliedLines, String> {
        let lines: Vec<_> = old.split_inclusive('\n').collect();
        let mut first = self.first_line;
        let mut last = self.last_line;
        if first == 0 || last < first || last > lines.len() {
            return Err(format!(
                "The file has the lines 1 to {}, so {first} to {last} is no run of them.",
                lines.len()
            ));
        }
        let given: Vec<_> =
            self.replacement.iter().flat_map(|text| text.lines()).map(|line| format!("{line}\n")).collect();
        let mut new = &given[..];
        // A forge replaces lines, so one must stay even where the fix only inserts.
        while first < last && new.first().is_some_and(|line| line == lines[first - 1]) {
            first += 1;
            new = &new[1..];
        }
        while first < last && new.last().is_some_and(|line| line == lines[last - 1]) {
            last -= 1;
            new = &new[..new.len() - 1];
        }
        let replacement = new.concat();
        let file = [lines[..first - 1].concat(), replacement.clone(), lines[last..].concat()].concat();
        if !lines[last - 1].ends_with('\n') {
            Err("The file's last line has no line break, and forges differ on how they replace such a line.".into())
        } else if replacement == "\n" {
            Err("A forge reads one blank line as no line at all. Give an empty text to delete lines.".into())
        } else if file == old {
            Err("It changes nothing.".into())
        } else {
            Ok(AppliedLines { first_line: first, last_line: last, replacement, file })
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]
        #[test]
        fn narrowing_a_replacement_does_not_change_what_it_makes_of_the_file(
            old in "([abc]\n){1,6}", new in "([abc]\n){0,4}", first_line in 0..7usize, last_line in 0..8usize,
        ) {
            let lines: Vec<_> = old.split_inclusive('\n').collect();
            let replace = |first: usize, last: usize, text: &str| [&lines[..first - 1].concat(), text, &lines[last..].concat()].concat();
            let is_a_run = 1 <= first_line && first_line <= last_line && last_line <= lines.len();
            match (LineReplacement { first_line, last_line, replacement: Some(new.clone()) }).apply_to(&old) {
                Ok(applied) => {
                    prop_assert_eq!(&applied.file, &replace(first_line, last_line, &new));
                    prop_assert_eq!(&applied.file, &replace(applied.first_line, applied.last_line, &applied.replacement));
                    prop_assert!(first_line <= applied.first_line && applied.first_line <= applied.last_line && applied.last_line <= last_line);
                }
                Err(_) => prop_assert!(!is_a_run || replace(first_line, last_line, &new) == old),
            }
        }
    }
}
