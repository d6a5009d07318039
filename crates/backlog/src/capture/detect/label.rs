//! The ways in which one line gives a severity to a clause.

use std::sync::LazyLock;

use bugjury_core::finding::Severity;
use bugjury_core::text::{self, pattern};
use regex::Regex;

use super::layout::{after_marker, plain};
use super::place::{CitedPlace, leading_number};
use super::severity::{self, WordStrength};
use super::{clause, field};

const SEPARATORS: [char; 7] = [':', '：', '—', '–', '|', '·', '→'];

#[derive(Debug, Default, PartialEq)]
pub struct Statement {
    pub severity: Option<Severity>,
    /// The label could as well head a note.
    pub is_loose: bool,
    /// It began with `Bug:` or the like.
    pub is_prefixed: bool,
    /// A place that was given apart from the clause.
    pub place: Option<CitedPlace>,
    /// Empty if the line is a label and no more.
    pub clause: String,
}

pub fn parse(line: &str) -> Statement {
    let line = plain_marks(line);
    let (is_prefixed, text) = after_prefix(&line);
    let by_place = || {
        let (place, rest) = CitedPlace::leading(text)?;
        Some(Statement { place: Some(place), ..leading(&line, trim_separators(rest))? })
    };
    let by_line = || leading(&line, trim_separators(after_line(text)?.1));
    let by_sentence = || {
        let later = text.match_indices(". **").chain(text.match_indices(". [")).map(|(at, _)| &text[at + 2..]);
        later.filter_map(|later| leading(&line, later)).find(|found| !found.is_loose && !found.clause.is_empty())
    };
    let mut statement = leading(&line, text)
        .or_else(by_place)
        .or_else(by_line)
        .or_else(by_sentence)
        .or_else(|| inner(&rebold(&line, text), line.starts_with("**")))
        .unwrap_or_else(|| Statement { clause: rebold(&line, text), ..Statement::default() });
    let clause = trim_separators(&statement.clause).trim_end_matches(['.', '。', ' ', ',', ':']);
    // A host agent reports a hunt's bugs with their tallies.
    let tally =
        clause.rsplit_once(", vote ").filter(|(_, tally)| tally.chars().all(|c| c.is_ascii_digit() || c == '-'));
    statement.clause = text::collapse_whitespace(after_prefix(tally.map_or(clause, |(clause, _)| clause)).1);
    Statement { is_prefixed, ..statement }
}

/// The number in `L52 …` or `Line 52: …`, and the text after it.
pub fn after_line(text: &str) -> Option<(usize, &str)> {
    let number = text.strip_prefix("Line ").or(text.strip_prefix('L'))?;
    Some((leading_number(number)?, number.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-')))
}

/// A badge becomes its word in brackets, and `__HIGH__` becomes `**HIGH**`.
fn plain_marks(line: &str) -> String {
    static BADGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"!\[([A-Za-z0-9]+)[^\]]*\]\([^)]*\)"));
    static SHORTCODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^:[a-z_]+: *"));
    let mut line = line.replace("<sub>", "").replace("</sub>", "");
    if line.starts_with("__") && line[2..].starts_with(char::is_uppercase) {
        line = line.replacen("__", "**", 2);
    }
    if line.starts_with(':') {
        line = SHORTCODE.replace(&line, "").into_owned();
    }
    if line.contains("![") {
        line = BADGE.replace(&line, |badge: &regex::Captures| format!("[{}]", badge[1].to_uppercase())).into_owned();
    }
    line
}

fn is_dress(c: char) -> bool {
    c.is_whitespace() || "*_`[(".contains(c) || (!c.is_ascii() && !c.is_alphanumeric() && !"“‘«".contains(c))
}

fn trim_separators(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
    text.strip_prefix("- ").or(text.strip_prefix("-- ")).unwrap_or(text).trim_start()
}

/// `rest` is the end of `line`. Bold that was opened before it is opened again, so that it pairs up.
fn rebold(line: &str, rest: &str) -> String {
    let is_open = line[..line.len() - rest.len()].matches("**").count() % 2 == 1;
    match rest.strip_prefix("**").filter(|_| is_open) {
        Some(closed) => plain(closed),
        None if is_open => plain(&format!("**{}", rest.trim_start())).trim_start_matches("**").to_owned(),
        None => plain(rest),
    }
}

/// Takes off `Bug:`, `**Issue 2:**`, `Finding #3 —` or a number. Only the first three make a finding.
fn after_prefix(line: &str) -> (bool, &str) {
    let text = line.trim_start_matches(is_dress);
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
    if !["bug", "issue", "finding"].iter().any(|prefix| prefix.eq_ignore_ascii_case(word)) {
        return (false, after_marker(text).filter(|_| line.starts_with("**")).unwrap_or(line));
    }
    let number = rest.trim_start_matches([' ', '#']);
    let unnumbered = number.trim_start_matches(|c: char| c.is_ascii_digit());
    let after = unnumbered.trim_start_matches(['*', ' ']);
    match trim_separators(after) {
        // `Issue #12: …` quotes a tracker more often than it states a finding.
        rest if rest.len() < after.len() => {
            (!text.to_lowercase().starts_with("issue #"), rest.strip_prefix("** ").unwrap_or(rest))
        }
        _ if after.starts_with(['(', '[']) && leading(line, after).is_some() => (true, after),
        _ => (false, line),
    }
}

/// `HIGH: …`, `**[P1]** …`, `🔴 HIGH (security) — …`, at the start of `end`, which ends `line`.
fn leading(line: &str, end: &str) -> Option<Statement> {
    let text = end.trim_start_matches(is_dress);
    let opening = end[..end.len() - text.len()].trim();
    let (word, mut rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len()));
    let (severity, usage) = severity::of(word).filter(|(_, usage)| *usage != WordStrength::Field)?;
    let mut is_qualified = false;
    while let Some((qualifier, after)) = qualifier(rest) {
        is_qualified |= !matches!(qualifier, "priority" | "impact" | "risk");
        rest = after;
    }
    let closed = rest.trim_start_matches(['*', '_', '`', ']', ')', '】']);
    let is_set_off = match &rest[..rest.len() - closed.len()] {
        "" => !opening.is_ascii() && word.chars().all(|c| !c.is_lowercase()),
        _ => !opening.is_empty(),
    };
    let (aside, rest) = aside(closed);
    let clause = trim_separators(rest);
    let is_separated = clause.len() < rest.trim_start().len() && !rest.starts_with("::");
    let starts_apart = rest.starts_with([' ', '\t', '\u{a0}']) || !aside.is_empty();
    // Python's logs start `CRITICAL:root:`.
    let is_log = rest
        .strip_prefix(':')
        .and_then(|rest| rest.split(' ').next()?.split_once(':'))
        .is_some_and(|(name, _)| CitedPlace::within(name).is_none());
    let leads_to_place = || CitedPlace::leading(clause).is_some();
    if is_log
        || !(is_separated || clause.trim_matches('*').is_empty() || starts_apart && (is_set_off || leads_to_place()))
    {
        return None;
    }
    let is_upper = !word.contains(char::is_lowercase);
    let is_tag = opening.contains('[') && word.len() == 2;
    let is_dressed = !opening.is_empty() || is_qualified || clause.is_empty() || severity == Severity::Nit;
    (is_upper || (is_dressed && word.starts_with(char::is_uppercase))).then(|| Statement {
        severity: Some(severity),
        is_loose: !(is_tag || is_qualified || (is_upper && usage == WordStrength::Label)),
        place: CitedPlace::within(aside),
        clause: rebold(line, clause),
        ..Statement::default()
    })
}

fn qualifier(text: &str) -> Option<(&'static str, &str)> {
    let text = text.strip_prefix([' ', '-'])?;
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
    let known = ["severity", "priority", "risk", "impact", "issue", "issues", "bug", "bugs", "finding", "findings"];
    Some((known.into_iter().find(|known| known.eq_ignore_ascii_case(word))?, rest))
}

/// Splits off a remark in brackets that stands between a label and its separator.
fn aside(text: &str) -> (&str, &str) {
    let split = text.trim_start().strip_prefix(['(', '[']).and_then(|inside| inside.split_once([')', ']']));
    let ends_label = |(_, rest): &(&str, &str)| {
        let rest = rest.trim_start_matches(['*', ' ']);
        rest.is_empty() || trim_separators(rest).len() < rest.len() || text.starts_with('[')
    };
    split.filter(ends_label).map_or(("", text), |(aside, rest)| (aside, rest.trim_start_matches('*')))
}

/// `severity: high — …`, `… (severity: high)`, `… [HIGH]` or `… — HIGH`.
fn inner(line: &str, is_title: bool) -> Option<Statement> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:^|[(\[,;|.]|[—–·-] ) *(?i-u:severity) *[:=] *[^ -~]* *`?([A-Za-z0-9]+)`?(?: *[)\]]|$|[,;.:]| +[|—–·-]| +[(\[]| [^ -~]| {2})",
        )
    });
    static LAST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:[(\[]([A-Z0-9]+)(?i-u: severity)?[)\]]| [—–-] ([A-Z]+))\.?$"));
    let line = line.trim_start_matches(|c: char| !c.is_ascii() && is_dress(c) || c == ' ');
    let field = line.contains(['Y', 'y']).then(|| FIELD.captures(line)).flatten();
    let (found, is_field) = field.map(|found| (found, true)).or_else(|| Some((LAST.captures(line)?, false)))?;
    let word = found.get(1).or(found.get(2))?;
    let (severity, _) = severity::of(word.as_str()).filter(|(_, usage)| is_field || *usage != WordStrength::Field)?;
    let before = line[..found.get(0)?.start()].trim_end();
    let after = trim_separators(line[word.end()..].trim_start_matches([')', ']', ',', ';', '.', '`']));
    if clause::is_hedged(before) {
        return None;
    }
    // What follows may be more fields, or a note on the score.
    let is_more = |text: &str| text.starts_with('(') || field::field(text).is_some();
    let clause =
        [before, after].into_iter().find(|text| clause::is_concrete(text) && !is_more(text)).unwrap_or_default();
    Some(Statement {
        severity: Some(severity),
        is_loose: !is_field && !is_title,
        is_prefixed: false,
        place: CitedPlace::within(line).filter(|_| CitedPlace::within(clause).is_none()),
        clause: clause.to_owned(),
    })
}
