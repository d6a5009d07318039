//! What the detector finds in a text.

use bugjury_core::finding::Severity;

use super::place::CitedPlace;

/// Who wrote a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextSource {
    Agent,
    /// A command's output. Logs and test names are full of words like "deadlock", so those do not count.
    Program,
}

/// One statement of a finding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DetectedFinding {
    /// A finding with no severity goes to the review queue.
    pub severity: Option<Severity>,
    /// The text that states the fault, without its severity label.
    pub clause: String,
    pub place: Option<CitedPlace>,
    /// Other texts that identify the finding, as they were written: its whole line, or its evidence.
    pub wordings: Vec<String>,
    /// Its id, if it comes from the report of a hunt.
    pub hunt_id: Option<String>,
    /// The lines around it.
    pub context: String,
}

#[derive(Debug, Default)]
pub struct Detections {
    pub candidates: Vec<DetectedFinding>,
    /// A description of each part that could not be read, worded to fit into an error message.
    pub gaps: Vec<String>,
}
