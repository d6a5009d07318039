//! Detects findings in the rows of a table.

use super::label::{self, Statement};
use super::layout::plain;
use super::place::{self, CitedPlace};
use super::severity::{self, WordStrength};
use super::{clause, resolved};
use crate::store::normalise;

/// The normalised names of a table's columns. It is empty for a row with no header above it.
#[derive(Default)]
pub struct TableHeader(Vec<String>);

/// Whether the row is the separator under a table's header, such as `|---|---|`.
pub fn is_rule(row: &str) -> bool {
    row.chars().all(|c| "|:- \t".contains(c))
}

fn cells(row: &str) -> Vec<String> {
    let row = row.replace("\\|", "\0");
    // A bar in code is meant as code, whatever a renderer would make of it.
    let has_code = row.matches('`').count().is_multiple_of(2);
    let mut in_code = false;
    let ends_cell = |c| {
        in_code ^= has_code && c == '`';
        !in_code && matches!(c, '|' | '│')
    };
    row.trim_matches(['|', '│']).split(ends_cell).map(|cell| cell.trim().replace('\0', "|")).collect()
}

impl TableHeader {
    pub fn of(row: &str) -> Self {
        Self(cells(row).iter().map(|cell| normalise(cell)).collect())
    }

    /// Returns the index of the column that has one of these names. Earlier names are preferred.
    fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.0.iter().position(|column_name| column_name == name))
    }

    pub fn statement(&self, row: &str) -> Option<Statement> {
        let cells = cells(row);
        let cell = |names: &[&str]| cells.get(self.column(names)?);
        let is_legend =
            self.column(&["meaning", "definition", "criteria", "sla", "response time", "when to use"]).is_some();
        if is_legend || cell(&["status"]).is_some_and(|status| resolved::is_resolved(status)) {
            return None;
        }
        let by_header = cell(&["severity", "sev"]).and_then(|cell| severity::named_by(cell));
        // A table that compares options rates their risks, and none of them is a fault.
        if by_header.is_none() && self.column(&["option", "approach", "alternative"]).is_some() {
            return None;
        }
        // A table of a linter's rules has levels too, but no places.
        let is_level = cell(&["severity", "sev"])
            .and_then(|cell| severity::of(&normalise(cell)))
            .is_some_and(|(_, strength)| strength == WordStrength::Field);
        if is_level && !clause::has_line(row) && cell(&["line", "lines"]).is_none() {
            return None;
        }
        // A cost or a confidence can be high too.
        let severity_columns = ["", "priority", "level", "risk", "rating", "title", "finding", "issue"];
        let is_severity = |at: &usize| self.0.get(*at).is_none_or(|name| severity_columns.contains(&name.as_str()));
        let labels = (0..cells.len()).filter(is_severity).map(|at| label::parse(&cells[at]));
        let label = labels.filter(|cell| cell.severity.is_some()).min_by_key(|cell| cell.is_loose);
        let named = cell(&["title", "finding", "issue", "bug", "problem", "summary", "description", "details"]);
        let longest = || cells.iter().max_by_key(|cell| cell.split_whitespace().count());
        let clause = named.filter(|cell| clause::is_concrete(cell)).or_else(longest)?;
        let place = cell(&["file", "location", "where", "file line"]).and_then(|cell| CitedPlace::within(cell));
        let place = place.or_else(|| {
            cells.iter().filter(|cell| *cell != clause).find_map(|cell| Some(CitedPlace::leading(cell)?.0))
        });
        let line = cell(&["line", "lines"]).and_then(|cell| place::leading_number(&plain(cell)));
        Some(Statement {
            severity: Some(by_header.or(label.as_ref().and_then(|label| label.severity))?),
            is_loose: by_header.is_none() && label.is_some_and(|label| label.is_loose),
            place: place.map(|place| CitedPlace { line: place.line.or(line), ..place }),
            ..label::parse(clause)
        })
    }
}
