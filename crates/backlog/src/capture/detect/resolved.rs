//! Recognises the ways in which a line or a heading says that a fault is already dealt with.

use crate::capture::words::NormalisedText;

const VERDICTS: &str = "fixed,now fixed,already fixed,all fixed,resolved,now resolved,all resolved,addressed,\
    all addressed,false positive";
const HEADINGS: &str = "fixed issues,resolved issues,fixes applied,false positives,\
    dismissed,refuted,ruled out,killed by the jury,not issues";

/// Whether the line says that its fault is dealt with.
pub fn is_resolved(line: &str) -> bool {
    let ending = without_closing_marks(line);
    let is_ticked = [line.trim_start_matches(['*', '|', ' ']).chars().next(), ending.chars().last()]
        .iter()
        .any(|end| matches!(end, Some('✅' | '✓' | '✔')));
    line.starts_with("[x]")
        || line.starts_with("[X]")
        || line.trim_start_matches('*').starts_with("~~")
        || is_ticked
        || NormalisedText::of(last_remark(line)).is("done")
        || ends_with_verdict(line)
        || has_verdict_after_label(line)
}

/// Whether the line ends with a remark such as `(all resolved)` or `Fixed in a41c9e2.`
pub fn ends_with_verdict(line: &str) -> bool {
    is_verdict(&NormalisedText::of(last_remark(line).rsplit(". ").next().unwrap_or_default()))
}

/// Whether these words, as a heading or a lead-in, introduce findings that are fixed or dismissed.
pub fn is_heading(words: &NormalisedText) -> bool {
    words.is(HEADINGS) || is_verdict(words)
}

/// Whether the verdict follows the severity, as in `HIGH (fixed): …` or `[P1] Fixed: …`.
fn has_verdict_after_label(line: &str) -> bool {
    line.split_once(':').is_some_and(|(label, _)| {
        let label = NormalisedText::of(label);
        let mut words = label.words();
        let has_severity = words.next().and_then(super::severity::of).is_some();
        has_severity && is_verdict(&NormalisedText::of(&words.collect::<Vec<_>>().join(" ")))
    })
}

/// A fix in a commit or in this change counts. One in a version does not: that is how a dependency's fault is reported.
fn is_verdict(remark: &NormalisedText) -> bool {
    let is_commit = |word: &str| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let says_where = match remark.words().collect::<Vec<_>>()[..] {
        [_, _, "this", "pr" | "change" | "commit" | "branch" | "round"] => true,
        [_, _, commit] | [_, _, "commit", commit] => is_commit(commit),
        _ => false,
    };
    remark.is(VERDICTS) || (says_where && remark.starts("fixed in,fixed by,resolved in,resolved by,addressed in"))
}

/// Returns the words after the line's last bracket, dash or bar.
fn last_remark(line: &str) -> &str {
    let remark = without_closing_marks(line).rsplit(['(', '[', '—', '–', '→', '|']).next().unwrap_or_default();
    remark.rsplit(" - ").next().unwrap_or_default()
}

fn without_closing_marks(line: &str) -> &str {
    line.trim_end_matches(['*', '_', '.', ' ', ')', ']', '|'])
}
