//! A juror's vote, and the rule that an author's own words cannot excuse a grave fault.

use std::sync::LazyLock;

use bugjury_core::finding::{Category, Confidence, Severity};
use bugjury_core::text::{self, pattern};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::candidate::Candidate;

const MAX_QUOTE_BYTES: usize = 400;

// The evidence comes first, so that a model that writes in this order reasons before it decides.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Vote {
    pub evidence: String,
    pub refuted: bool,
    pub confidence: Confidence,
    pub severity: Option<Severity>,
    /// Whether the fault is real, and the change neither brought it in, worsened it nor made it reachable.
    pub pre_existing: Option<bool>,
    /// The author's words, if they are the reason for a refutation.
    pub intended: Option<String>,
    /// The label of the review rule that is the reason for a refutation.
    pub rule: Option<String>,
    /// It is checked only when it is run, so that a bad experiment does not cost the vote.
    pub experiment: Option<Map<String, Value>>,
    /// Whether this was a refutation that counts as upholding, since only the author's words spoke for it.
    #[serde(skip)]
    pub is_overruled: bool,
}

impl Vote {
    /// Applies the rule on intent. `intent` is what the author says of the change. A refutation that quotes it rests on
    /// it, even if the juror did not say so in `intended`.
    pub fn weighed(mut self, candidate: &Candidate, intent: &str) -> Self {
        static QUOTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["“]([^"“”]+)["”]"#));
        let quotes = QUOTE.captures_iter(&self.evidence).map(|found| found[1].to_owned());
        let is_passage =
            |quote: &String| quote.split(' ').filter(|word| word.contains(char::is_alphabetic)).count() >= 4;
        let quoted = quotes.filter(is_passage).find(|quote| text::has_words_of(intent, quote));
        let given = self.intended.take().filter(|words| words.contains(char::is_alphabetic));
        let words = given.or(quoted).filter(|_| self.refuted);
        self.intended = words.map(|words| text::clip(&text::collapse_whitespace(&words), MAX_QUOTE_BYTES).into_owned());
        let is_grave = candidate.category == Category::Security || candidate.severity == Severity::Critical;
        if is_grave && self.intended.is_some() {
            return Self { refuted: false, is_overruled: true, severity: None, pre_existing: None, ..self };
        }
        self
    }

    /// Returns a vote with nothing more to it, for tests.
    #[cfg(test)]
    pub fn plain(refuted: bool) -> Self {
        let vote = serde_json::json!({"evidence": "", "refuted": refuted, "confidence": "high"});
        Self::deserialize(vote).unwrap()
    }
}
