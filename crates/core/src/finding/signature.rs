//! Decides whether two findings at the same location are duplicates. In doubt they are not: a needless jury costs less
//! than a lost bug.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::wording::Wording;
use crate::text::{self, pattern};

/// A finding's text, prepared for comparison: its words, and the code names that distinguish it from a similar one.
pub struct Signature {
    title: Wording,
    full_text: Wording,
    /// The identifiers, numbers and operators in its title.
    names: BTreeSet<String>,
    /// Every word and operator in the title, normalised like `names`.
    title_tokens: BTreeSet<String>,
    /// The same for the title and the description together.
    all_tokens: BTreeSet<String>,
}

impl Signature {
    /// `code` is the code at the finding's location. An ordinary word in the title counts as a name if `code` has it.
    pub fn of(title: &str, description: &str, code: &str) -> Self {
        let full_text = format!("{title} {description}");
        let in_code = token_set(code);
        let names =
            tokens(title).filter(|(token, is_code)| *is_code || (in_code.contains(token) && !text::is_filler(token)));
        Self {
            title: Wording::of(title),
            full_text: Wording::of(&full_text),
            names: names.map(|(token, _)| token).collect(),
            title_tokens: token_set(title),
            all_tokens: token_set(&full_text),
        }
    }

    pub fn has_same_title_as(&self, other: &Self) -> bool {
        self.title_tokens == other.title_tokens
    }

    /// Returns whether this finding only restates an earlier one.
    pub fn repeats(&self, earlier: &Self, is_on_same_line: bool) -> bool {
        let both_titles_have_unique_names =
            !self.names.is_subset(&earlier.title_tokens) && !earlier.names.is_subset(&self.title_tokens);
        let adds_a_name = !self.names.is_subset(&earlier.all_tokens);
        let drops_a_name = !earlier.names.is_subset(&self.all_tokens);
        let differs = if is_on_same_line {
            // On one line, more detail is still the same finding. It is another only if one name takes the place of
            // another, as in "user_id is not checked" and "order_total is not checked".
            (adds_a_name && drops_a_name) || (both_titles_have_unique_names && self.title.is_similar_to(&earlier.title))
        } else {
            // On another line, any new name makes it another finding.
            adds_a_name || both_titles_have_unique_names
        };
        self.has_same_title_as(earlier) || (!differs && self.full_text.is_similar_to(&earlier.full_text))
    }
}

/// Returns each word and operator, and whether it can only be code. Words are normalised, so that `retryCount` and
/// `retry_count` are equal.
fn tokens(text: &str) -> impl Iterator<Item = (String, bool)> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\.\w+:|\b[Ll]ines? )[0-9]+|(`)?(\w+)([(`\[])?|([<>]=?|[=!]==?|&&|\|\||[+%])"));
    TOKEN.captures_iter(text).filter_map(|found| {
        if let Some(operator) = found.get(4) {
            return Some((operator.as_str().to_owned(), true));
        }
        // A line number matches with no group, and is left out.
        let word = found.get(2)?.as_str();
        let is_camel_case =
            word.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        let has_code_punctuation = found.get(1).or(found.get(3)).is_some();
        let is_code = has_code_punctuation || is_camel_case || word.contains(|c: char| c == '_' || c.is_ascii_digit());
        Some((word.replace('_', "").to_lowercase(), is_code))
    })
}

fn token_set(text: &str) -> BTreeSet<String> {
    tokens(text).map(|(token, _)| token).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(titles: [&str; 2], code: &str, is_on_same_line: bool) -> bool {
        let [earlier, later] = titles.map(|title| Signature::of(title, "", code));
        later.repeats(&earlier, is_on_same_line)
    }

    #[test]
    fn findings_that_differ_in_a_name_are_two() {
        for titles in [
            ["user_id is not checked for None", "order_total is not checked for None"],
            ["user is not checked for None", "order is not checked for None"],
            ["the loop stops when i < n", "the loop stops when i == n"],
        ] {
            assert!(
                !repeats(titles, "charge(user, order)", true) && !repeats(titles, "charge(user, order)", false),
                "{titles:?}"
            );
        }
        assert!(!repeats(["a value is not checked for None", "order_total is not checked for None"], "", false));
    }

    #[test]
    fn a_restatement_is_one() {
        for titles in [
            ["retryCount is never incremented, so it loops forever", "Infinite loop: nothing increments `retry_count`"],
            ["total() skips the first item at cart.py:2", "The first item is skipped by total() on line 3"],
        ] {
            assert!(repeats(titles, "", true) && repeats(titles, "", false), "{titles:?}");
        }
    }
}
