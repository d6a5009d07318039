//! Parses a line into a severity label and a clause, in the many forms that reviewers write them.

use std::sync::LazyLock;

use bugjury_core::finding::Severity;
use bugjury_core::text::{self, pattern};
use regex::Regex;

use super::layout::{after_marker, plain};
use super::place::{CitedPlace, leading_number};
use super::severity::{self, WordStrength};
use super::{clause, field};

const SEPARATORS: [char; 7] = [':', '：', '—', '–', '|', '·', '→'];

/// One line, split into its severity, place and clause.
#[derive(Debug, Default, PartialEq)]
pub struct Statement {
    pub severity: Option<Severity>,
    /// Whether the label could just as well head a note, so that the clause must also sound like a fault.
    pub is_loose: bool,
    /// Whether the line began with `Bug:`, `Issue:` or `Finding:`.
    pub is_prefixed: bool,
    /// A place that was given outside the clause.
    pub place: Option<CitedPlace>,
    /// The text after the label. It is empty if the line is only a label.
    pub clause: String,
}

pub fn parse(line: &str) -> Statement {
    let line = simplify_markup(line);
    let (is_prefixed, text) = after_prefix(&line);
    let by_place = || {
        let (place, rest) = CitedPlace::leading(text)?;
        Some(Statement { place: Some(place), ..parse_leading_label(&line, trim_separators(rest))? })
    };
    let by_line = || parse_leading_label(&line, trim_separators(after_line(text)?.1));
    let by_sentence = || {
        let later = text.match_indices(". **").chain(text.match_indices(". [")).map(|(at, _)| &text[at + 2..]);
        later
            .filter_map(|later| parse_leading_label(&line, later))
            .find(|found| !found.is_loose && !found.clause.is_empty())
    };
    let mut statement = parse_leading_label(&line, text)
        .or_else(by_place)
        .or_else(by_line)
        .or_else(by_sentence)
        .or_else(|| parse_inner_label(&strip_bold(&line, text), line.starts_with("**")))
        .unwrap_or_else(|| Statement { clause: strip_bold(&line, text), ..Statement::default() });
    let clause = trim_separators(&statement.clause).trim_end_matches(['.', '。', ' ', ',', ':']);
    // A host agent reports a hunt's bugs with their vote counts, which are removed.
    let votes =
        clause.rsplit_once(", vote ").filter(|(_, votes)| votes.chars().all(|c| c.is_ascii_digit() || c == '-'));
    statement.clause = text::collapse_whitespace(after_prefix(votes.map_or(clause, |(clause, _)| clause)).1);
    Statement { is_prefixed, ..statement }
}

/// The number in `L52 …` or `Line 52: …`, and the text after it.
pub fn after_line(text: &str) -> Option<(usize, &str)> {
    let number = text.strip_prefix("Line ").or(text.strip_prefix('L'))?;
    Some((leading_number(number)?, number.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-')))
}

/// Simplifies markup: a badge image becomes its word in brackets, and `__HIGH__` becomes `**HIGH**`.
fn simplify_markup(line: &str) -> String {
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

/// Whether a character is white space, Markdown emphasis, an opening bracket or a symbol such as an emoji.
fn is_decoration(c: char) -> bool {
    c.is_whitespace() || "*_`[(".contains(c) || (!c.is_ascii() && !c.is_alphanumeric() && !"“‘«".contains(c))
}

fn trim_separators(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c));
    text.strip_prefix("- ").or(text.strip_prefix("-- ")).unwrap_or(text).trim_start()
}

/// Returns `rest`, a suffix of `line`, without its bold marks. It allows for bold that was opened earlier in `line`.
fn strip_bold(line: &str, rest: &str) -> String {
    let is_open = line[..line.len() - rest.len()].matches("**").count() % 2 == 1;
    match rest.strip_prefix("**").filter(|_| is_open) {
        Some(closed) => plain(closed),
        None if is_open => plain(&format!("**{}", rest.trim_start())).trim_start_matches("**").to_owned(),
        None => plain(rest),
    }
}

/// Strips `Bug:`, `**Issue 2:**`, `Finding #3 —` or a list number. The flag is true for the first three, which mark the
/// line as a finding.
fn after_prefix(line: &str) -> (bool, &str) {
    let text = line.trim_start_matches(is_decoration);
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
        _ if after.starts_with(['(', '[']) && parse_leading_label(line, after).is_some() => (true, after),
        _ => (false, line),
    }
}

/// Parses a label such as `HIGH: …`, `**[P1]** …` or `🔴 HIGH (security) — …` at the start of `suffix`, which is the end
/// of `line`.
fn parse_leading_label(line: &str, suffix: &str) -> Option<Statement> {
    let text = suffix.trim_start_matches(is_decoration);
    let opening = suffix[..suffix.len() - text.len()].trim();
    let (word, mut rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len()));
    let (severity, strength) = severity::of(word).filter(|(_, strength)| *strength != WordStrength::Field)?;
    let mut is_qualified = false;
    while let Some((qualifier, after)) = split_qualifier(rest) {
        is_qualified |= !matches!(qualifier, "priority" | "impact" | "risk");
        rest = after;
    }
    let closed = rest.trim_start_matches(['*', '_', '`', ']', ')', '】']);
    let is_set_off = match &rest[..rest.len() - closed.len()] {
        "" => !opening.is_ascii() && word.chars().all(|c| !c.is_lowercase()),
        _ => !opening.is_empty(),
    };
    let (remark, rest) = split_remark(closed);
    let clause = trim_separators(rest);
    let is_separated = clause.len() < rest.trim_start().len() && !rest.starts_with("::");
    let starts_apart = rest.starts_with([' ', '\t', '\u{a0}']) || !remark.is_empty();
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
    let is_decorated = !opening.is_empty() || is_qualified || clause.is_empty() || severity == Severity::Nit;
    (is_upper || (is_decorated && word.starts_with(char::is_uppercase))).then(|| Statement {
        severity: Some(severity),
        is_loose: !(is_tag || is_qualified || (is_upper && strength == WordStrength::Label)),
        place: CitedPlace::within(remark),
        clause: strip_bold(line, clause),
        ..Statement::default()
    })
}

/// Splits off a word that may follow a severity, as in `High priority` or `Critical bug`.
fn split_qualifier(text: &str) -> Option<(&'static str, &str)> {
    let text = text.strip_prefix([' ', '-'])?;
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len()));
    let known = ["severity", "priority", "risk", "impact", "issue", "issues", "bug", "bugs", "finding", "findings"];
    Some((known.into_iter().find(|known| known.eq_ignore_ascii_case(word))?, rest))
}

/// Splits off a remark in brackets that stands between a label and its separator.
fn split_remark(text: &str) -> (&str, &str) {
    let split = text.trim_start().strip_prefix(['(', '[']).and_then(|inside| inside.split_once([')', ']']));
    let ends_label = |(_, rest): &(&str, &str)| {
        let rest = rest.trim_start_matches(['*', ' ']);
        rest.is_empty() || trim_separators(rest).len() < rest.len() || text.starts_with('[')
    };
    split.filter(ends_label).map_or(("", text), |(remark, rest)| (remark, rest.trim_start_matches('*')))
}

/// Parses a severity that is given as a field or at the end of the line: `severity: high — …`, `… (severity: high)`, `…
/// [HIGH]` or `… — HIGH`.
fn parse_inner_label(line: &str, is_title: bool) -> Option<Statement> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:^|[(\[,;|.]|[—–·-] ) *(?i-u:severity) *[:=] *[^ -~]* *`?([A-Za-z0-9]+)`?(?: *[)\]]|$|[,;.:]| +[|—–·-]| +[(\[]| [^ -~]| {2})",
        )
    });
    static LAST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:[(\[]([A-Z0-9]+)(?i-u: severity)?[)\]]| [—–-] ([A-Z]+))\.?$"));
    let line = line.trim_start_matches(|c: char| !c.is_ascii() && is_decoration(c) || c == ' ');
    let field = line.contains(['Y', 'y']).then(|| FIELD.captures(line)).flatten();
    let (found, is_field) = field.map(|found| (found, true)).or_else(|| Some((LAST.captures(line)?, false)))?;
    let word = found.get(1).or(found.get(2))?;
    let (severity, _) =
        severity::of(word.as_str()).filter(|(_, strength)| is_field || *strength != WordStrength::Field)?;
    let before = line[..found.get(0)?.start()].trim_end();
    let after = trim_separators(line[word.end()..].trim_start_matches([')', ']', ',', ';', '.', '`']));
    if clause::is_hedged(before) {
        return None;
    }
    // What follows may be more fields, or a note on the score.
    let is_extra_detail = |text: &str| text.starts_with('(') || field::field(text).is_some();
    let clause = [before, after]
        .into_iter()
        .find(|text| clause::is_concrete(text) && !is_extra_detail(text))
        .unwrap_or_default();
    Some(Statement {
        severity: Some(severity),
        is_loose: !is_field && !is_title,
        is_prefixed: false,
        place: CitedPlace::within(line).filter(|_| CitedPlace::within(clause).is_none()),
        clause: clause.to_owned(),
    })
}
