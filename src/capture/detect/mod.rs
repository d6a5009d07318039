//! Finds the findings in a text, with no model. In doubt, the backlog is not the place.

mod clause;
mod label;
mod layout;
mod marks;
mod place;
mod prose;
mod sarif;
mod sections;
mod severity;
mod structured;
mod table;
#[cfg(test)]
mod tests;

pub use marks::may_be_in_output;
pub use place::Place;

use crate::finding::Severity;

/// Who wrote a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    Agent,
    /// A command's output. Logs and test names are full of words like "deadlock", so those do not count.
    Program,
}

/// One statement of a finding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Candidate {
    /// With none, it is for the review queue.
    pub severity: Option<Severity>,
    pub clause: String,
    pub place: Option<Place>,
    /// Other texts that stand for it, as they were written: its whole line, or its evidence.
    pub wordings: Vec<String>,
    /// Its id, if it comes from the report of a hunt.
    pub hunt_id: Option<String>,
    /// The lines around it.
    pub context: String,
}

#[derive(Debug, Default)]
pub struct Detected {
    pub candidates: Vec<Candidate>,
    /// What could not be read, as clauses.
    pub gaps: Vec<String>,
}

pub fn detect(text: &str, voice: Voice) -> Detected {
    let mut detected = Detected::default();
    detected.read(text, voice);
    detected
}

/// Findings that were handed to a tool made for them, so that even one with no severity counts.
pub fn reported(input: &serde_json::Value) -> Detected {
    let mut detected = Detected::default();
    structured::read_reported(input, &mut detected);
    detected
}

impl Detected {
    fn read(&mut self, text: &str, voice: Voice) {
        if text.contains('\u{1b}') {
            return self.read(&console::strip_ansi_codes(text).replace('\u{1b}', ""), voice);
        }
        let marks = marks::find(text, voice);
        if !marks.is_empty() {
            let json = structured::read(text, voice, self);
            self.candidates.extend(prose::read(text, &layout::lines(text, &marks, &json), voice));
        }
    }
}
