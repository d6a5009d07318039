//! Finds the findings in a text, with no model. In doubt, the backlog is not the place.

mod clause;
mod detections;
mod field;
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

pub use detections::{DetectedFinding, Detections, TextSource};
pub use marks::may_be_in_output;
pub use place::CitedPlace;

pub fn detect(text: &str, voice: TextSource) -> Detections {
    let mut detected = Detections::default();
    detected.read(text, voice);
    detected
}

/// Findings that were handed to a tool made for them, so that even one with no severity counts.
pub fn reported(input: &serde_json::Value) -> Detections {
    let mut detected = Detections::default();
    structured::read_reported(input, &mut detected);
    detected
}

impl Detections {
    fn read(&mut self, text: &str, voice: TextSource) {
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
