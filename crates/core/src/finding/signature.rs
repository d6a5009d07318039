//! Whether two findings at one place are the same finding. In doubt they are not: a needless jury costs less than a lost bug.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::wording::Wording;
use crate::text::{self, pattern};

/// What a finding says: its words, and the names from the code that tell it from a like one.
pub struct Signature {
    title: Wording,
    whole: Wording,
    /// The identifiers, numbers and operators in its title.
    names: BTreeSet<String>,
    /// Every word and operator of its title, and of all its text, spelled as names are.
    in_title: BTreeSet<String>,
    in_whole: BTreeSet<String>,
}

impl Signature {
    /// A plain word of the title counts as a name if `code`, which is the code at its place, has it.
    pub fn of(title: &str, description: &str, code: &str) -> Self {
        let whole = format!("{title} {description}");
        let in_code = spelled(code);
        let names =
            tokens(title).filter(|(token, is_code)| *is_code || (in_code.contains(token) && !text::is_filler(token)));
        Self {
            title: Wording::of(title),
            whole: Wording::of(&whole),
            names: names.map(|(token, _)| token).collect(),
            in_title: spelled(title),
            in_whole: spelled(&whole),
        }
    }

    pub fn has_the_title_of(&self, other: &Self) -> bool {
        self.in_title == other.in_title
    }

    /// Whether this finding only says again what an earlier one has said.
    pub fn repeats(&self, earlier: &Self, is_on_its_line: bool) -> bool {
        let each_title_has_its_own =
            !self.names.is_subset(&earlier.in_title) && !earlier.names.is_subset(&self.in_title);
        let adds_a_name = !self.names.is_subset(&earlier.in_whole);
        let differs = match is_on_its_line {
            true => {
                (adds_a_name && !earlier.names.is_subset(&self.in_whole))
                    || (each_title_has_its_own && self.title.says_the_same_as(&earlier.title))
            }
            false => adds_a_name || each_title_has_its_own,
        };
        self.has_the_title_of(earlier) || (!differs && self.whole.says_the_same_as(&earlier.whole))
    }
}

/// Each word and operator, and whether it can only be code. `retryCount` and `retry_count` are spelled alike.
fn tokens(text: &str) -> impl Iterator<Item = (String, bool)> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\.\w+:|\b[Ll]ines? )[0-9]+|(`)?(\w+)([(`\[])?|([<>]=?|[=!]==?|&&|\|\||[+%])"));
    TOKEN.captures_iter(text).filter_map(|found| {
        if let Some(operator) = found.get(4) {
            return Some((operator.as_str().to_owned(), true));
        }
        // A line number matches with no group, and is left out.
        let word = found.get(2)?.as_str();
        let has_hump =
            word.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        let is_set_off = found.get(1).or(found.get(3)).is_some();
        let is_code = is_set_off || has_hump || word.contains(|c: char| c == '_' || c.is_ascii_digit());
        Some((word.replace('_', "").to_lowercase(), is_code))
    })
}

fn spelled(text: &str) -> BTreeSet<String> {
    tokens(text).map(|(token, _)| token).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(titles: [&str; 2], code: &str, is_on_its_line: bool) -> bool {
        let [earlier, later] = titles.map(|title| Signature::of(title, "", code));
        later.repeats(&earlier, is_on_its_line)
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
