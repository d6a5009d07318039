//! Reads lines in order, with what the headings above them imply. One statement yields one candidate.

use std::cell::OnceCell;
use std::collections::HashMap;

use bugjury_core::finding::Severity;
use bugjury_core::text;

use super::detections::{DetectedFinding, TextSource};
use super::label::{self, Statement};
use super::layout::{self, LineShape, MarkdownLine};
use super::place::CitedPlace;
use super::table::{self, TableHeader};
use super::{clause, field, sections};
use crate::capture::words::NormalisedText;

const LEGENDS: &str = "legend,levels,scale,definitions,rubric,severity key,severity guide,format,template,example,\
    examples,look like,like this";
const SETTLED: &str = "fixed,resolved,fixed issues,resolved issues,already fixed,fixes applied,false positives,\
    dismissed,refuted,ruled out,killed by the jury,not issues";

struct ProseReader<'a> {
    lines: &'a [MarkdownLine<'a>],
    voice: TextSource,
    titles: HashMap<usize, Option<Severity>>,
    /// The header of the table that is being read.
    header: Option<&'a MarkdownLine<'a>>,
    group: Option<SeverityHeading>,
    /// The level of a heading whose findings are dealt with.
    settled: Option<usize>,
    /// Lines before this are a legend or an example.
    legend_end: usize,
    /// Lines before this explain a finding that is already taken.
    explained: usize,
    /// The text has the levels of a log, so `CRITICAL` is one of them.
    is_log: OnceCell<bool>,
    /// The text is the report of a hunt, whose other lines tell of what was killed.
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

pub fn read(text: &str, lines: &[MarkdownLine], voice: TextSource) -> Vec<DetectedFinding> {
    let mut reader = ProseReader {
        lines,
        voice,
        titles: sections::titles(lines),
        header: None,
        group: None,
        settled: None,
        legend_end: 0,
        explained: 0,
        is_log: OnceCell::new(),
        is_hunt: text.contains(" · found by ") || text.contains(" killed · "),
    };
    (0..lines.len()).filter_map(|at| reader.line(at)).collect()
}

/// From `a.py:3  vote 5-0 · logic · found by rapid-1 · id 866c34461f`.
fn hunt_id<'a>(line: &MarkdownLine<'a>) -> Option<&'a str> {
    line.text.split_once(" · found by ")?.1.split_once(" · id ").map(|(_, id)| id)
}

impl ProseReader<'_> {
    fn line(&mut self, at: usize) -> Option<DetectedFinding> {
        let line = self.lines[at];
        if line.shape != LineShape::Row {
            self.header = None;
        }
        if let Some(level) = line.heading_level() {
            self.group.take_if(|group| {
                level <= group.level && (level < 7 || group.entries.is_some_and(|(shape, _)| shape != LineShape::Plain))
            });
            self.settled.take_if(|settled| level <= *settled);
        }
        if matches!(line.shape, LineShape::Blank | LineShape::Code) || self.settled.is_some() {
            return None;
        }
        let statement = if line.shape == LineShape::Row { self.row(at)? } else { self.statement(at)? };
        if clause::is_resolved(line.text) || (at < self.legend_end && !clause::has_line(line.text)) {
            self.explained = self.explained.max(layout::extent(self.lines, at).end);
            return None;
        }
        Some(self.take(at, statement))
    }

    fn row(&mut self, at: usize) -> Option<Statement> {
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
            .filter(|statement| self.stands(statement))
    }

    fn statement(&mut self, at: usize) -> Option<Statement> {
        let line = self.lines[at];
        if !line.is_marked && self.group.is_none() && !self.titles.contains_key(&at) {
            self.opens_aside(at);
            return None;
        }
        let mut statement = label::parse(&self.unwrapped(at));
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
                self.explained = at;
                return None;
            }
            if self.stands(&statement) {
                return Some(statement);
            }
            if !statement.is_loose {
                return None;
            }
        }
        if self.opens_aside(at) || at < self.explained {
            return None;
        }
        if let Some((severity, is_loose)) = self.entry_of_group(at).filter(|_| field.is_none() || statement.is_prefixed)
        {
            statement = Statement { severity: Some(severity), is_loose, ..statement };
            return self.stands(&statement).then_some(statement);
        }
        if statement.is_prefixed && !self.is_hunt {
            return clause::is_concrete(&statement.clause).then_some(Statement { severity: None, ..statement });
        }
        let is_doubt = self.voice == TextSource::Agent && !self.is_hunt && clause::has_keyword(line.text);
        let text = is_doubt.then(|| layout::plain(line.text))?;
        let sentence = clause::sentences(&text).find(|sentence| clause::claims_fault(sentence))?;
        Some(Statement { clause: label::parse(sentence).clause, ..Statement::default() })
    }

    fn stands(&self, statement: &Statement) -> bool {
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

    /// The line with those that it was wrapped onto.
    fn unwrapped(&self, at: usize) -> String {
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
            let goes_on = next.shape == LineShape::Plain
                && next.indent > line.indent
                && next.text.starts_with(char::is_lowercase);
            let is_own = || field::field(next.text).is_some() || CitedPlace::leading(next.text).is_some();
            if !goes_on
                || (text.len() < 50 && line.shape != LineShape::Item)
                || text.ends_with(['.', '!', '?', ':'])
                || is_own()
            {
                break;
            }
            text = text + " " + next.text;
        }
        text
    }

    /// Notes a heading or a lead-in whose lines are no open findings.
    fn opens_aside(&mut self, at: usize) -> bool {
        let line = self.lines[at];
        if line.heading_level().is_none() && !line.text.ends_with(':') || line.text.len() > 120 {
            return false;
        }
        let words = NormalisedText::of(line.text.trim_end_matches(|c: char| !c.is_alphabetic()));
        let block = self.lines[at + 1..].iter().enumerate().skip_while(|(_, line)| line.shape == LineShape::Blank);
        let end = || {
            at + 1 + block.take_while(|(_, line)| line.shape != LineShape::Blank).last().map_or(0, |(last, _)| last + 1)
        };
        let is_settled = words.is(SETTLED);
        match line.heading_level() {
            Some(level) if is_settled => self.settled = Some(level),
            _ if is_settled || words.ends(LEGENDS) && !clause::sounds_faulty(line.text) => {
                self.legend_end = end();
            }
            _ => return false,
        }
        true
    }

    fn entry_of_group(&mut self, at: usize) -> Option<(Severity, bool)> {
        let line = self.lines[at];
        let group = self.group.as_mut()?;
        let is_first = self.lines[group.at + 1..at].iter().all(|line| line.shape == LineShape::Blank);
        let is_entry =
            line.shape == LineShape::Item || line.heading_level().is_some() || (is_first && !line.text.ends_with(':'));
        let kind = (line.shape, line.indent);
        let given = (group.severity, group.is_loose);
        if !is_entry {
            // A label on a line of its own reaches only to the end of its list.
            self.group.take_if(|group| group.level == 7 && !is_first);
            return None;
        }
        // A paragraph that is no finding was an introduction.
        if line.shape == LineShape::Plain && !line.is_bold() {
            return clause::sounds_faulty(line.text).then_some(given);
        }
        (*group.entries.get_or_insert(kind) == kind).then_some(given)
    }

    fn take(&mut self, at: usize, statement: Statement) -> DetectedFinding {
        let own =
            [layout::extent(self.lines, at), sections::block(self.lines, at)].into_iter().max_by_key(|own| own.end);
        let own = own.filter(|_| self.lines[at].shape != LineShape::Row).unwrap_or(at + 1..at + 1);
        self.explained = self.explained.max(own.end);
        // Lines that state a finding of their own lend this one no place.
        let is_next = |line: &MarkdownLine| {
            line.is_marked && field::field(line.text).is_none() && label::parse(line.text).severity.is_some()
        };
        let details = &self.lines[own.clone()];
        let details = &details[..details.iter().position(is_next).unwrap_or(details.len())];
        let provenance = details.iter().take(3).position(|line| hunt_id(line).is_some());
        let in_clause = CitedPlace::within(&statement.clause);
        let apart = statement.place.or_else(|| sections::place_in(&details[provenance.unwrap_or(0)..]));
        // A title is short, and often leaves its place to the text beneath it.
        let is_title = self.titles.contains_key(&at) || self.lines[at].heading_level().is_some();
        let beneath = details.iter().take(8).filter(|_| is_title && in_clause.is_none());
        let apart = apart
            .or_else(|| beneath.filter_map(|line| CitedPlace::within(line.text)).find(|place| place.line.is_some()));
        // A review may go file by file, with a heading for each.
        let apart = apart.or_else(|| {
            let heading = self.lines[..at].iter().rev().take(60).find(|line| line.heading_level().is_some())?;
            let (place, _) =
                CitedPlace::leading(heading.text).filter(|(_, rest)| rest.is_empty() && in_clause.is_none())?;
            Some(CitedPlace {
                line: label::after_line(self.lines[at].text).map(|(line, _)| line).or(place.line),
                ..place
            })
        });
        let around =
            &self.lines[at.saturating_sub(2)..(own.start + details.len()).clamp(at + 3, at + 30).min(self.lines.len())];
        DetectedFinding {
            severity: statement.severity,
            place: [apart, in_clause].into_iter().flatten().min_by_key(|place| place.line.is_none()),
            clause: statement.clause,
            wordings: vec![self.lines[at].text.to_owned()],
            hunt_id: provenance.and_then(|at| hunt_id(&details[at])).map(str::to_owned),
            context: around.iter().map(|line| format!("{}\n", text::clip(line.raw, 8000))).collect(),
        }
    }
}
