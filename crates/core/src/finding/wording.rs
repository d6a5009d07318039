//! Measures how similar two findings are, by the words that they share.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};

use crate::text::{self, is_unspaced};

/// Two wordings whose Dice coefficient is at least this are the same finding. It errs towards "different": a missed
/// duplicate costs one jury and is merged by the synthesis, while a false one loses a bug. `docs/measurements.md` has
/// the error rates.
const SIMILARITY_THRESHOLD: f64 = 0.4;

/// The set of word stems in a finding's text. Identifiers are split into words first.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Wording(BTreeSet<String>);

impl Wording {
    pub fn of(text: &str) -> Self {
        let mut spaced = String::new();
        let mut previous = ' ';
        for c in text.chars() {
            if (c.is_uppercase() && (previous.is_lowercase() || previous.is_numeric()))
                || is_unspaced(c)
                || is_unspaced(previous)
            {
                spaced.push(' ');
            }
            spaced.extend(c.to_lowercase());
            previous = c;
        }
        let stemmer = Stemmer::create(Algorithm::English);
        let words = spaced.split(|c: char| !c.is_alphanumeric());
        let meaningful = words.filter(|word| !word.is_empty() && !text::is_filler(word));
        Self(meaningful.map(|word| stemmer.stem(word).into_owned()).collect())
    }

    pub fn is_similar_to(&self, other: &Self) -> bool {
        2.0 * self.0.intersection(&other.0).count() as f64
            >= SIMILARITY_THRESHOLD * (self.0.len() + other.0.len()) as f64
    }

    /// Returns the percentage of these words that `other` has too.
    pub fn percent_within(&self, other: &Self) -> usize {
        (100 * self.0.intersection(&other.0).count()).checked_div(self.0.len()).unwrap_or(0)
    }

    /// Returns a hash that ignores the order, case and inflection of the words.
    pub fn fingerprint(&self) -> String {
        text::digest(&self.0.iter().map(String::as_str).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::signature::Signature;

    fn same(a: &str, b: &str) -> bool {
        Wording::of(a).is_similar_to(&Wording::of(b))
    }

    #[test]
    fn a_restated_finding_is_the_same() {
        assert!(same(
            "retryCount is never incremented, so it loops forever",
            "Infinite loop: nothing increments `retry_count`"
        ));
        assert!(same("连接没有关闭导致泄漏", "连接泄漏：从未关闭"));
    }

    #[test]
    fn two_faults_in_one_function_differ() {
        assert!(!same(
            "load_config leaks the file handle on a parse error",
            "load_config ignores the timeout that the user set"
        ));
    }

    /// Prints the error rates of `SIMILARITY_THRESHOLD` on a JSON Lines file of `{"pr", "wordings"}`, a line per bug.
    #[test]
    #[ignore = "a measurement: set SAME_BUG_CASES to the data file"]
    fn measure_the_threshold() {
        #[derive(serde::Deserialize)]
        struct Bug {
            pr: String,
            wordings: Vec<String>,
        }
        let data = std::fs::read_to_string(std::env::var("SAME_BUG_CASES").unwrap()).unwrap();
        let bugs: Vec<Bug> = data.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let all: Vec<_> =
            bugs.iter().enumerate().flat_map(|(n, bug)| bug.wordings.iter().map(move |w| (n, &bug.pr, w))).collect();
        let mut merged_of = [(0, 0); 2];
        for (i, a) in all.iter().enumerate() {
            for b in all[..i].iter().filter(|b| b.1 == a.1) {
                let (merged, pairs) = &mut merged_of[usize::from(a.0 == b.0)];
                let [later, earlier] = [a.2, b.2].map(|wording| Signature::of(wording, "", ""));
                *merged += usize::from(later.repeats(&earlier, true));
                *pairs += 1;
            }
        }
        let [different, alike] = merged_of;
        println!("merged, of pairs: same bug {alike:?}, different bugs {different:?}");
        assert!(alike.0 * 5 > alike.1 * 2 && different.0 * 50 < different.1);
    }
}
