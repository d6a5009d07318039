//! A fast first look. Every statement of a finding has a mark in it, and most lines have none.

use super::Voice;
use crate::capture::words::Pieces;

static LABELS: Pieces = Pieces::new(concat!(
    "CRIT|BLOCKER|HIGH|MAJOR|IMPORTANT|MED|MODERATE|LOW|MINOR|NIT|VERITY|BUG|ISSUE|FINDING|",
    "Crit|Blocker|High|Major|Important|Med|Moderate|Low|Minor|Nit|verity|Bug|Issue|Finding|",
    r#"bug:|issue:|finding:|findings"|findings\|bugs"|bugs\|"runs|[crit|[high|[med|[low"#,
));

/// A part of each of `clause`'s keywords, in lower case.
static STEMS: Pieces = Pieces::new(concat!(
    "race|deadl|toctou|free|nject|xss|csrf|ssrf|ss-site|versal|n redirect|xecution|leak|rflow|deref|",
    "by one|by-one|nfinit|bypass|vilege|vulnerab|n+1|hardc|hard-c|hole",
));

/// The offsets of the marks, in order.
pub fn find(text: &str, voice: Voice) -> Vec<usize> {
    let bytes = text.as_bytes();
    let mut marks: Vec<_> = LABELS.find(text).collect();
    marks.extend(memchr::memchr_iter(b'P', bytes).filter(|at| matches!(bytes.get(at + 1), Some(b'0'..=b'3'))));
    if voice == Voice::Agent {
        let lower = text.to_ascii_lowercase();
        let around =
            |at: usize| &text[text.floor_char_boundary(at.saturating_sub(24))..text.ceil_char_boundary(at + 32)];
        marks.extend(STEMS.find(&lower).filter(|at| super::clause::has_keyword(around(*at))));
    }
    marks.sort_unstable();
    marks
}
