//! Reads findings that are spread over lines: a title, with fields such as `Severity:` and `File:` beneath it.

use std::collections::HashMap;
use std::ops::Range;

use bugjury_core::finding::Severity;

use super::field::{DESCRIPTIONS, PLACES, TITLES, field};
use super::layout::{LineShape, MarkdownLine};
use super::place::{self, CitedPlace};
use super::{clause, label, resolved, severity};

/// How far a severity line may be from its title.
const MAX_FIELD_DISTANCE: usize = 14;

fn value_of(line: &MarkdownLine, names: &[&str]) -> Option<String> {
    field(line.text).filter(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| value)
}

/// Returns a line's text as a title: the value if it is a field, or else its clause.
pub fn title_of(line: &MarkdownLine) -> String {
    field(line.text)
        .map_or_else(|| label::parse(line.text).clause, |(_, value)| label::parse(value.trim_matches('"')).clause)
}

/// Returns the index of each title that a severity line belongs to, with that severity if it is one that we know.
pub fn titles(lines: &[MarkdownLine]) -> HashMap<usize, Option<Severity>> {
    let mut titles = HashMap::new();
    let mut first_unclaimed = 0;
    for at in (0..lines.len()).filter(|at| lines[*at].is_marked) {
        let Some(value) = value_of(&lines[at], &["severity"]).filter(|value| !value.is_empty()) else { continue };
        let stated = label::parse(lines[at].text);
        // With a clause, the line is a finding in itself.
        if stated.severity.is_some() && !stated.clause.is_empty() && !follows_title(lines, at) {
            continue;
        }
        let severity = severity::named_by(&value).filter(|_| !value.contains('?'));
        if severity.is_none() && value.contains([' ', '|', '/']) {
            continue;
        }
        if let Some(title) = title_for(lines, at, first_unclaimed) {
            titles.insert(title, severity);
            first_unclaimed = title.max(at) + 1;
        }
    }
    titles
}

/// Whether the fields beneath the title at `at` include a status which says that the finding is dealt with.
pub fn has_resolved_status(lines: &[MarkdownLine], at: usize) -> bool {
    let below = lines[at + 1..].iter().take(MAX_FIELD_DISTANCE).filter(|line| line.shape != LineShape::Blank);
    below
        .map_while(|line| field(line.text).filter(|(name, _)| !TITLES.contains(&name.as_str())))
        .any(|(name, value)| name == "status" && resolved::is_resolved(&value))
}

/// Whether the severity line at `at` belongs to a heading above it, so that its other words only give a reason.
pub fn follows_title(lines: &[MarkdownLine], at: usize) -> bool {
    let above = lines[..at]
        .iter()
        .rev()
        .take(MAX_FIELD_DISTANCE)
        .find(|line| line.shape != LineShape::Blank && field(line.text).is_none());
    let mut below = lines[at + 1..].iter().take(MAX_FIELD_DISTANCE).take_while(|line| line.heading_level().is_none());
    let is_under_finding = above.is_some_and(|line| {
        line.heading_level().is_some() && clause::sounds_faulty(line.text) && clause::is_concrete(line.text)
    });
    is_under_finding && !below.any(|line| value_of(line, &["severity"]).is_some())
}

/// Returns the index of the title that the severity line at `at` belongs to. It looks no higher than `first_unclaimed`.
fn title_for(lines: &[MarkdownLine], at: usize, first_unclaimed: usize) -> Option<usize> {
    let above = || (first_unclaimed.max(at.saturating_sub(MAX_FIELD_DISTANCE))..at).rev();
    let is_heading_or_item = |line: &MarkdownLine| line.heading_level().is_some() || line.shape == LineShape::Item;
    let is_title = |line: &MarkdownLine| {
        value_of(line, &TITLES).is_some() || (is_heading_or_item(line) && field(line.text).is_none())
    };
    let is_field = |line: &MarkdownLine| field(line.text).is_some_and(|(name, _)| name != "severity");
    let below = || (at + 1..lines.len()).take(MAX_FIELD_DISTANCE).take_while(|at| is_field(&lines[*at]));
    let named_below = |names| below().find(|at| value_of(&lines[*at], names).is_some());
    let nearest = above().find(|at| is_title(&lines[*at]));
    let candidates = [
        nearest.filter(|at| field(lines[*at].text).is_some()),
        named_below(&["title"]),
        nearest,
        named_below(&TITLES),
        named_below(&DESCRIPTIONS),
        above().find(|at| value_of(&lines[*at], &DESCRIPTIONS).is_some()),
        above().find(|at| field(lines[*at].text).is_none()).filter(|at| lines[*at].shape == LineShape::Plain),
    ];
    candidates.into_iter().flatten().find(|at| clause::is_concrete(&title_of(&lines[*at])))
}

/// Returns the range of the field lines that directly follow the line at `at`, up to the next title.
pub fn block(lines: &[MarkdownLine], at: usize) -> Range<usize> {
    let is_detail_field =
        |line: &&MarkdownLine| field(line.text).is_some_and(|(name, _)| !TITLES.contains(&name.as_str()));
    at + 1..at + 1 + lines[at + 1..].iter().take(MAX_FIELD_DISTANCE).take_while(is_detail_field).count()
}

/// The place that a finding's own lines give: in a field, or on a line of its own at their top.
pub fn place_in(lines: &[MarkdownLine]) -> Option<CitedPlace> {
    let in_field = lines.iter().take(MAX_FIELD_DISTANCE).find_map(|line| {
        let value = value_of(line, &PLACES)
            .or_else(|| Some(value_of(line, &["severity"])?.split_once("File:")?.1.to_owned()))?;
        CitedPlace::within(&value)
            .or_else(|| CitedPlace::of_field(value.trim_matches(['`', '"'])).filter(|_| !value.contains(' ')))
    });
    let first = lines.iter().find(|line| line.shape != LineShape::Blank);
    let place = in_field.or_else(|| CitedPlace::leading(first?.text).map(|(place, _)| place))?;
    let line = || {
        lines
            .iter()
            .take(MAX_FIELD_DISTANCE)
            .find_map(|line| place::leading_number(&value_of(line, &["line", "lines"])?))
    };
    Some(CitedPlace { line: place.line.or_else(line), ..place })
}
