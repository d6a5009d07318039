//! Detects the findings in a text, without a model. What is doubtful is kept out of the backlog.

mod clause;
mod detections;
mod field;
mod label;
mod layout;
mod marks;
mod place;
mod prose;
mod resolved;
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

pub fn detect(text: &str, author: TextSource) -> Detections {
    let mut detected = Detections::default();
    detected.read(text, author);
    detected
}

/// Reads the input of a tool that agents call to report findings. Here even a finding with no severity counts.
pub fn reported(input: &serde_json::Value) -> Detections {
    let mut detected = Detections::default();
    structured::read_reported(input, &mut detected);
    detected
}

impl Detections {
    fn read(&mut self, text: &str, author: TextSource) {
        if text.contains('\u{1b}') {
            return self.read(&console::strip_ansi_codes(text).replace('\u{1b}', ""), author);
        }
        let marks = marks::find(text, author);
        if !marks.is_empty() {
            let json = structured::read(text, author, self);
            self.candidates.extend(prose::read(text, &layout::lines(text, &marks, &json), author));
        }
    }
}
