//! A fast pre-filter that finds marks: severity words, JSON keys and bug keywords. Every statement of a finding has a
//! mark in it, and most texts have none.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::detections::TextSource;
use super::{clause, severity};
use crate::capture::words::SubstringList;

static LABELS: SubstringList = SubstringList::new(concat!(
    "CRIT|BLOCKER|HIGH|MAJOR|IMPORTANT|MED|MODERATE|LOW|MINOR|NIT|VERITY|BUG|ISSUE|FINDING|",
    "Crit|Blocker|High|Major|Important|Med|Moderate|Low|Minor|Nit|verity|Bug|Issue|Finding|",
    r#"bug:|issue:|finding:|findings"|findings\|bugs"|bugs\|"runs|[crit|[high|[med|[low"#,
));

/// A fragment of each keyword in `clause::KEYWORD` except `xss`, in lower case. The search is fastest if each starts
/// with four bytes that are rare in English, so `xss` has a search of its own.
static KEYWORD_FRAGMENTS: SubstringList = SubstringList::new(concat!(
    "race|adlock|toctou|free|nject|csrf|ssrf|-site|rsal|edirect|xecution|leak|rflow|deref|",
    "ff by|ff-by|nfinit|ypass|vilege|vulnerab|n+1 |dcoded|-coded|hole",
));
static XSS: LazyLock<Finder> = LazyLock::new(|| Finder::new("xss"));

/// The offsets of the marks, in order.
pub fn find(text: &str, author: TextSource) -> Vec<usize> {
    let mut marks: Vec<_> = LABELS.find(text).filter(|at| may_be_label(text, *at)).chain(priorities(text)).collect();
    if author == TextSource::Agent {
        let lower = text.to_ascii_lowercase();
        let around =
            |at: usize| &text[text.floor_char_boundary(at.saturating_sub(24))..text.ceil_char_boundary(at + 32)];
        let fragments = KEYWORD_FRAGMENTS.find(&lower).chain(XSS.find_iter(lower.as_bytes()));
        marks.extend(fragments.filter(|at| clause::has_keyword(around(*at))));
    }
    marks.sort_unstable();
    marks
}

/// Whether a program's output may have a mark, judged from the raw JSON that holds it. A `\u` escape can hide a mark,
/// so it counts as one.
pub fn may_be_in_output(json: &str) -> bool {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\u00"));
    LABELS.find(json).chain(priorities(json)).chain(ESCAPE.find_iter(json.as_bytes())).next().is_some()
}

/// Returns the offsets of `P0` to `P3`.
fn priorities(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'P', bytes).filter(|at| matches!(bytes.get(at + 1), Some(b'0'..=b'3')))
}

/// Whether the match at `at` may be a label. It is not if it starts a longer word, such as `Lower`, or is "severity" in
/// the middle of a sentence. The text before it is no guide: in JSON it may be the `n` of `\n`.
fn may_be_label(text: &str, at: usize) -> bool {
    let after = text[at..].trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let word = &text[at..text.len() - after.len()];
    if word.eq_ignore_ascii_case("verity") {
        let sentence_continues = after.strip_prefix(' ').is_some_and(|next| next.starts_with(char::is_lowercase));
        return !sentence_continues && !after.starts_with([',', '.']);
    }
    let is_key = after.starts_with(['"', '\\']);
    let is_prefix = ["bug", "issue", "finding"].iter().any(|prefix| prefix.eq_ignore_ascii_case(word));
    word.is_empty() || is_key || is_prefix || severity::of(word).is_some()
}
