//! Detects findings in prose, line by line, taking the headings above into account. Each statement yields at most one
//! finding.

use std::cell::OnceCell;
use std::collections::HashMap;

use bugjury_core::finding::Severity;
use bugjury_core::text;

use super::detections::{DetectedFinding, TextSource};
use super::label::{self, Statement};
use super::layout::{self, LineShape, MarkdownLine};
use super::place::CitedPlace;
use super::table::{self, TableHeader};
use super::{clause, field, resolved, sections};
use crate::capture::words::NormalisedText;

/// The last words of a heading or lead-in that introduces a legend or an example.
const LEGEND_HEADINGS: &str = "legend,levels,scale,definitions,rubric,severity key,severity guide,format,template,example,\
    examples,look like,like this";
/// Words that make any heading or lead-in introduce a legend.
const LEGEND_PHRASES: &str = "this scale,this rubric,these levels,these severities";

struct ProseReader<'a> {
    lines: &'a [MarkdownLine<'a>],
    author: TextSource,
    /// The severity of each title that has a `Severity:` field, by line index.
    titles: HashMap<usize, Option<Severity>>,
    /// The header of the table that is being read.
    header: Option<&'a MarkdownLine<'a>>,
    /// The severity heading that the current line is under.
    group: Option<SeverityHeading>,
    /// The level of the heading that the current line is under, if its findings are already fixed or dismissed.
    resolved_level: Option<usize>,
    /// Lines before this index are a legend or an example.
    legend_end: usize,
    /// Lines before this index only explain a finding that was already read.
    explanation_end: usize,
    /// Whether the text has log levels such as `INFO`, so that `CRITICAL` is probably a log level too.
    is_log: OnceCell<bool>,
    /// Whether the text is a hunt's report, whose unlabelled lines describe findings that the jury killed.
    is_hunt: bool,
}

/// A heading such as `## High`, whose severity goes to the entries beneath it.
struct SeverityHeading {
    severity: Severity,
    is_loose: bool,
    level: usize,
    at: usize,
    /// The shape and indent of its first entry, which the others share.
    entries: Option<(LineShape, usize)>,
}

pub fn read(text: &str, lines: &[MarkdownLine], author: TextSource) -> Vec<DetectedFinding> {
    let mut reader = ProseReader {
        lines,
        author,
        titles: sections::titles(lines),
        header: None,
        group: None,
        resolved_level: None,
        legend_end: 0,
        explanation_end: 0,
        is_log: OnceCell::new(),
        is_hunt: text.contains(" · found by ") || text.contains(" killed · "),
    };
    (0..lines.len()).filter_map(|at| reader.read_line(at)).collect()
}

/// Extracts the id from a line of a hunt's report, such as `a.py:3  vote 5-0 · logic · found by rapid-1 · id
/// 866c34461f`.
fn hunt_id<'a>(line: &MarkdownLine<'a>) -> Option<&'a str> {
    line.text.split_once(" · found by ")?.1.split_once(" · id ").map(|(_, id)| id)
}

impl ProseReader<'_> {
    fn read_line(&mut self, at: usize) -> Option<DetectedFinding> {
        let line = self.lines[at];
        if line.shape != LineShape::Row {
            self.header = None;
        }
        if let Some(level) = line.heading_level() {
            self.group.take_if(|group| {
                // A bold line (level 7) may itself be an entry, unless the entries have another shape.
                let entries_are_not_plain = group.entries.is_some_and(|(shape, _)| shape != LineShape::Plain);
                level <= group.level && (level < 7 || entries_are_not_plain)
            });
            self.resolved_level.take_if(|resolved_level| level <= *resolved_level);
            if self.resolved_level.is_none() && level < 7 && resolved::ends_with_verdict(line.text) {
                self.resolved_level = Some(level);
            }
        }
        if matches!(line.shape, LineShape::Blank | LineShape::Code) || self.resolved_level.is_some() {
            return None;
        }
        let statement = if line.shape == LineShape::Row { self.read_row(at)? } else { self.statement(at)? };
        let is_resolved = resolved::is_resolved(line.text) || sections::has_resolved_status(self.lines, at);
        if is_resolved || (at < self.legend_end && !clause::has_line(line.text)) {
            self.explanation_end = self.explanation_end.max(layout::extent(self.lines, at).end);
            return None;
        }
        Some(self.build_finding(at, statement))
    }

    fn read_row(&mut self, at: usize) -> Option<Statement> {
        if self.lines.get(at + 1).is_some_and(|next| next.shape == LineShape::Row && table::is_rule(next.text)) {
            self.header = Some(&self.lines[at]);
            return None;
        }
        if !self.lines[at].is_marked && !self.header.is_some_and(|header| header.is_marked) {
            return None;
        }
        self.header
            .map(|header| TableHeader::of(header.text))
            .unwrap_or_default()
            .statement(self.lines[at].text)
            .filter(|statement| self.is_finding(statement))
    }

    fn statement(&mut self, at: usize) -> Option<Statement> {
        let line = self.lines[at];
        if !line.is_marked && self.group.is_none() && !self.titles.contains_key(&at) {
            self.starts_skipped_block(at);
            return None;
        }
        let mut statement = label::parse(&self.join_wrapped(at));
        let field = field::field(line.text).map(|(name, _)| name);
        if let Some(severity) = self.titles.get(&at) {
            let severity = severity.or(statement.severity);
            return Some(Statement { severity, clause: sections::title_of(&line), ..statement });
        }
        if field.as_deref() == Some("severity")
            && (statement.clause.is_empty() || sections::follows_title(self.lines, at))
        {
            return None;
        }
        if let Some(severity) = statement.severity {
            if statement.clause.is_empty()
                || (line.heading_level().is_some() && !clause::is_concrete(&statement.clause))
            {
                let level = line.heading_level().unwrap_or(7);
                self.group = Some(SeverityHeading { severity, is_loose: statement.is_loose, level, at, entries: None });
                self.explanation_end = at;
                return None;
            }
            if self.is_finding(&statement) {
                return Some(statement);
            }
            if !statement.is_loose {
                return None;
            }
        }
        if self.starts_skipped_block(at) || at < self.explanation_end {
            return None;
        }
        if let Some((severity, is_loose)) = self.entry_of_group(at).filter(|_| field.is_none() || statement.is_prefixed)
        {
            statement = Statement { severity: Some(severity), is_loose, ..statement };
            return self.is_finding(&statement).then_some(statement);
        }
        if statement.is_prefixed && !self.is_hunt {
            return clause::is_concrete(&statement.clause).then_some(Statement { severity: None, ..statement });
        }
        let may_claim_fault = self.author == TextSource::Agent && !self.is_hunt && clause::has_keyword(line.text);
        let text = may_claim_fault.then(|| layout::plain(line.text))?;
        let sentence = clause::sentences(&text).find(|sentence| clause::claims_fault(sentence))?;
        Some(Statement { clause: label::parse(sentence).clause, ..Statement::default() })
    }

    /// Whether a labelled statement is a finding, and not a log line, an instruction or a vague note.
    fn is_finding(&self, statement: &Statement) -> bool {
        let clause = &statement.clause;
        let is_critical = statement.severity == Some(Severity::Critical);
        let has_level = |line: &MarkdownLine| {
            let level = line.text.trim_start_matches('[').split([':', ']', ' ']).next();
            matches!(level, Some("INFO" | "DEBUG" | "WARN" | "WARNING" | "ERROR" | "TRACE"))
        };
        let is_log = || *self.is_log.get_or_init(|| self.lines.iter().any(has_level));
        let is_logged = is_critical && is_log() && CitedPlace::within(clause).is_none();
        clause::is_concrete(clause)
            && !(is_logged || (is_critical && clause::is_instruction(clause)))
            && (!statement.is_loose || statement.place.is_some() || clause::sounds_faulty(clause))
    }

    /// Returns the line joined with the lines that it was wrapped onto.
    fn join_wrapped(&self, at: usize) -> String {
        let line = self.lines[at];
        let below = &self.lines[at + 1..];
        // A hunt's terminal report puts only a space after the label, and the place under the title.
        if let Some(end) =
            below.iter().take(3).take_while(|line| line.indent > 0).position(|line| hunt_id(line).is_some())
            && line.indent == 0
        {
            return below[..end].iter().fold(line.text.replacen(' ', ": ", 1), |title, line| title + " " + line.text);
        }
        let mut text = line.text.to_owned();
        for next in below.iter().take(4) {
            let is_continuation = next.shape == LineShape::Plain
                && next.indent > line.indent
                && next.text.starts_with(char::is_lowercase);
            let starts_new_statement = || field::field(next.text).is_some() || CitedPlace::leading(next.text).is_some();
            if !is_continuation
                || (text.len() < 50 && line.shape != LineShape::Item)
                || text.ends_with(['.', '!', '?', ':'])
                || starts_new_statement()
            {
                break;
            }
            text = text + " " + next.text;
        }
        text
    }

    /// Returns whether the line introduces a legend, an example or resolved findings. If so, it records how far they
    /// reach, so that they are skipped.
    fn starts_skipped_block(&mut self, at: usize) -> bool {
        let line = self.lines[at];
        if line.heading_level().is_none() && !line.text.ends_with(':') || line.text.len() > 120 {
            return false;
        }
        let words = NormalisedText::of(line.text.trim_end_matches(|c: char| !c.is_alphabetic()));
        let block = self.lines[at + 1..].iter().enumerate().skip_while(|(_, line)| line.shape == LineShape::Blank);
        let end = || {
            at + 1 + block.take_while(|(_, line)| line.shape != LineShape::Blank).last().map_or(0, |(last, _)| last + 1)
        };
        let is_resolved_heading = resolved::is_heading(&words);
        let is_legend = words.ends(LEGEND_HEADINGS) || words.has(LEGEND_PHRASES);
        match line.heading_level() {
            Some(level) if is_resolved_heading => self.resolved_level = Some(level),
            _ if is_resolved_heading || is_legend && !clause::sounds_faulty(line.text) => {
                self.legend_end = end();
            }
            _ => return false,
        }
        true
    }

    /// If the line is an entry under a severity heading, returns that severity and whether the heading's label is
    /// loose.
    fn entry_of_group(&mut self, at: usize) -> Option<(Severity, bool)> {
        let line = self.lines[at];
        let group = self.group.as_mut()?;
        let is_first = self.lines[group.at + 1..at].iter().all(|line| line.shape == LineShape::Blank);
        let is_entry =
            line.shape == LineShape::Item || line.heading_level().is_some() || (is_first && !line.text.ends_with(':'));
        let kind = (line.shape, line.indent);
        let label = (group.severity, group.is_loose);
        if !is_entry {
            // A label on a line of its own reaches only to the end of its list.
            self.group.take_if(|group| group.level == 7 && !is_first);
            return None;
        }
        // A plain paragraph that does not sound like a fault is only an introduction.
        if line.shape == LineShape::Plain && !line.is_bold() {
            return clause::sounds_faulty(line.text).then_some(label);
        }
        (*group.entries.get_or_insert(kind) == kind).then_some(label)
    }

    /// Builds the finding for a statement, taking its place and context from the lines around it.
    fn build_finding(&mut self, at: usize, statement: Statement) -> DetectedFinding {
        let own_lines = [layout::extent(self.lines, at), sections::block(self.lines, at)]
            .into_iter()
            .max_by_key(|own_lines| own_lines.end);
        let own_lines = own_lines.filter(|_| self.lines[at].shape != LineShape::Row).unwrap_or(at + 1..at + 1);
        self.explanation_end = self.explanation_end.max(own_lines.end);
        // The details end at the next line that states a finding, so that this one does not take that one's place.
        let is_next_finding = |line: &MarkdownLine| {
            line.is_marked && field::field(line.text).is_none() && label::parse(line.text).severity.is_some()
        };
        let details = &self.lines[own_lines.clone()];
        let details = &details[..details.iter().position(is_next_finding).unwrap_or(details.len())];
        let hunt_id_offset = details.iter().take(3).position(|line| hunt_id(line).is_some());
        let in_clause = CitedPlace::within(&statement.clause);
        let outside_clause = statement.place.or_else(|| sections::place_in(&details[hunt_id_offset.unwrap_or(0)..]));
        // A title is short, and often leaves its place to the text beneath it.
        let is_title = self.titles.contains_key(&at) || self.lines[at].heading_level().is_some();
        let beneath = details.iter().take(8).filter(|_| is_title && in_clause.is_none());
        let outside_clause = outside_clause
            .or_else(|| beneath.filter_map(|line| CitedPlace::within(line.text)).find(|place| place.line.is_some()));
        // A review may go file by file, with a heading for each.
        let outside_clause = outside_clause.or_else(|| {
            let heading = self.lines[..at].iter().rev().take(60).find(|line| line.heading_level().is_some())?;
            let (place, _) =
                CitedPlace::leading(heading.text).filter(|(_, rest)| rest.is_empty() && in_clause.is_none())?;
            Some(CitedPlace {
                line: label::after_line(self.lines[at].text).map(|(line, _)| line).or(place.line),
                ..place
            })
        });
        let around = &self.lines
            [at.saturating_sub(2)..(own_lines.start + details.len()).clamp(at + 3, at + 30).min(self.lines.len())];
        DetectedFinding {
            severity: statement.severity,
            place: [outside_clause, in_clause].into_iter().flatten().min_by_key(|place| place.line.is_none()),
            clause: statement.clause,
            wordings: vec![self.lines[at].text.to_owned()],
            hunt_id: hunt_id_offset.and_then(|at| hunt_id(&details[at])).map(str::to_owned),
            context: around.iter().map(|line| format!("{}\n", text::clip(line.raw, 8000))).collect(),
        }
    }
}
