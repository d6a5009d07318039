//! The triad: a person's statements of what happens, what is expected, and what must not change. bugjury alters nothing
//! in them but white space.

use std::sync::LazyLock;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text::{self, collapse_whitespace, pattern};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reproduce::Claim;

/// The first letter in the label of a statement that is expected and does not hold yet, such as `E1`.
pub const EXPECTED_LETTER: char = 'E';
/// The first letter in the label of a statement that holds now and must go on holding, such as `U1`.
pub const UNCHANGED_LETTER: char = 'U';

const MAX_STATEMENTS: usize = 20;
const MAX_STATEMENT_BYTES: usize = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triad {
    pub current: String,
    pub expected: Vec<String>,
    pub unchanged: Vec<String>,
}

impl Triad {
    pub fn new(current: &str, expected: &[String], unchanged: &[String]) -> Result<Self> {
        let all = |statements: &[String]| statements.iter().map(|statement| collapse_whitespace(statement)).collect();
        let triad = Self { current: collapse_whitespace(current), expected: all(expected), unchanged: all(unchanged) };
        let (code, message) = if triad.statements().any(|(_, text)| text.is_empty()) {
            (Code::BugEmpty, "A statement is blank. Say what happens, and what you expect, in words.")
        } else if triad.expected.is_empty() {
            (Code::BugNoExpected, "Nothing is expected. Say what should happen with --expected.")
        } else if triad.statements().count() > MAX_STATEMENTS
            || triad.statements().any(|(_, text)| text.len() > MAX_STATEMENT_BYTES)
        {
            (
                Code::InputInvalid,
                "A bug takes at most 20 statements, of at most 4,000 bytes each. Shorten it, or split it.",
            )
        } else if triad.statements().any(|(_, text)| text.contains(char::is_control)) {
            (
                Code::BugAssessmentDrift,
                "A statement holds a control character, which a text file would not keep. Spell it out.",
            )
        } else {
            return Ok(triad);
        };
        Err(Error::new(code, message))
    }

    /// Returns each statement after its kind: `Current`, `Expected` or `Unchanged`.
    pub fn statements(&self) -> impl Iterator<Item = (&str, &str)> {
        let kinds = [
            ("Current", std::slice::from_ref(&self.current)),
            ("Expected", &self.expected),
            ("Unchanged", &self.unchanged),
        ];
        kinds.into_iter().flat_map(|(kind, statements)| statements.iter().map(move |text| (kind, text.as_str())))
    }

    /// Returns the statements that need a test, labelled `E1`, `E2`, ... for Expected and `U1`, ... for Unchanged.
    pub fn claims(&self) -> Vec<Claim> {
        let kinds = [(EXPECTED_LETTER, &self.expected), (UNCHANGED_LETTER, &self.unchanged)].into_iter();
        let claim = |letter, (text, n): (&String, usize)| Claim {
            label: format!("{letter}{n}"),
            text: text.clone(),
            is_broken: letter == EXPECTED_LETTER,
        };
        kinds
            .flat_map(|(letter, statements)| statements.iter().zip(1..).map(move |numbered| claim(letter, numbered)))
            .collect()
    }

    /// Formats each statement as a line `Kind: text`, with `marker` in front.
    pub fn lines(&self, marker: &str) -> String {
        self.statements().map(|(kind, text)| format!("{marker}{kind}: {text}\n")).collect()
    }

    /// Parses the lines that `lines` writes. They may follow quote or list markers, and the kind may be bold and in any
    /// case.
    pub fn parse(text: &str) -> Option<Self> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)^(?:[\s>]|[-*+]\s|\d+[.)]\s)*(?:\*\*|__)?(current|expected|unchanged)\s*(?:\*\*:|__:|:\*\*\s|:__\s|:)(.*)$",
            )
        });
        let margin = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '>']).len();
        let mut found = Vec::<(String, String)>::new();
        let mut open = None;
        for line in text.lines() {
            let rest = &line[margin(line)..];
            match (LINE.captures(line), found.last_mut()) {
                (Some(labelled), _) => {
                    found.push((labelled[1].to_lowercase(), labelled[2].to_owned()));
                    open = Some(margin(line));
                }
                // A formatter may have wrapped the statement.
                (None, Some((_, text))) if open.is_some_and(|indent| margin(line) > indent) && !rest.is_empty() => {
                    *text += &format!(" {rest}")
                }
                _ => open = None,
            }
        }
        let of_kind = |kind: &str| {
            found.iter().filter(|(label, _)| label == kind).map(|(_, text)| text.clone()).collect::<Vec<_>>()
        };
        Self::new(&of_kind("current").join(" "), &of_kind("expected"), &of_kind("unchanged")).ok()
    }

    pub fn digest(&self) -> String {
        text::digest(&self.lines(""))[..32].to_owned()
    }

    pub fn title(&self) -> String {
        let start = &self.current[..self.current.floor_char_boundary(66)];
        if start.len() == self.current.len() {
            start.to_owned()
        } else {
            format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words))
        }
    }

    /// Makes a slug from the first meaningful words of the Current statement.
    pub fn slug(&self) -> String {
        let lower: String = unicode_normalization::UnicodeNormalization::nfkd(self.current.to_lowercase().as_str())
            .filter(char::is_ascii)
            .collect();
        let is_filler = |word: &&str| {
            ["", "a", "an", "the", "is", "are", "of", "to", "that", "it", "its", "in", "on", "as", "with", "when"]
                .contains(word)
        };
        let words: Vec<_> =
            lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !is_filler(word)).take(5).collect();
        match words.join("-") {
            slug if slug.is_empty() => format!("bug-{:.6}", self.digest()),
            slug => format!("{slug:.48}").trim_end_matches('-').to_owned(),
        }
    }
}

pub fn check_slug(slug: &str) -> Result<()> {
    if (1..=64).contains(&slug.len()) && slug.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
        return Ok(());
    }
    let message =
        format!("`{}` is not a valid slug. Use 1 to 64 lower-case letters, digits and hyphens.", text::clip(slug, 80));
    Err(Error::new(Code::BugSlug, message))
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Generates triads whose statements resemble the syntax of the files that they are written to.
    pub fn triad() -> impl Strategy<Value = Triad> {
        let statement =
            r"(\n|\r\n|## |### Requirement: |\*\*|Expected: |Verdict: verified|- \[ \] |```|<!--|é|[ -~]){0,8}x";
        let some = |least| prop::collection::vec(statement, least..3);
        (statement, some(1), some(0))
            .prop_map(|(current, expected, unchanged)| Triad::new(&current, &expected, &unchanged).unwrap())
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]
        #[test]
        fn any_triad_is_read_back_as_it_was_written_and_has_a_slug(triad in triad()) {
            prop_assert_eq!(Triad::parse(&triad.lines("> - ")), Some(triad.clone()));
            prop_assert!(check_slug(&triad.slug()).is_ok());
        }
    }

    #[test]
    fn statements_are_read_in_any_dress() {
        let triad =
            Triad::parse("> **Current:** a  b\r\n1. **expected**: c\n   wrapped\n* UNCHANGED:d\nIt is expected: no")
                .unwrap();
        assert_eq!(triad.lines(""), "Current: a b\nExpected: c wrapped\nUnchanged: d\n");
    }
}
