//! The one table of the words that reviewers and tools use for a severity.

use bugjury_core::finding::Severity;
use bugjury_core::finding::Severity::{Critical, High, Low, Medium, Nit};

/// How reliably a word means a severity and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordStrength {
    /// It counts as a severity wherever it labels a line.
    Label,
    /// It also heads notes and to-do lists, so its clause must sound like a fault.
    Loose,
    /// It also heads lines of logs, so it counts only as the value of a severity field.
    Field,
}

const WORDS: [(&str, Severity, WordStrength); 22] = [
    ("critical", Critical, WordStrength::Label),
    ("crit", Critical, WordStrength::Label),
    ("blocker", Critical, WordStrength::Label),
    ("p0", Critical, WordStrength::Loose),
    ("high", High, WordStrength::Label),
    ("major", High, WordStrength::Label),
    ("important", High, WordStrength::Loose),
    ("p1", High, WordStrength::Loose),
    ("error", High, WordStrength::Field),
    ("medium", Medium, WordStrength::Label),
    ("med", Medium, WordStrength::Label),
    ("moderate", Medium, WordStrength::Label),
    ("p2", Medium, WordStrength::Loose),
    ("warning", Medium, WordStrength::Field),
    ("low", Low, WordStrength::Label),
    ("minor", Low, WordStrength::Label),
    ("p3", Low, WordStrength::Loose),
    ("note", Low, WordStrength::Field),
    ("info", Low, WordStrength::Field),
    ("informational", Low, WordStrength::Field),
    ("nit", Nit, WordStrength::Label),
    ("nitpick", Nit, WordStrength::Label),
];

pub fn of(word: &str) -> Option<(Severity, WordStrength)> {
    WORDS
        .iter()
        .find(|(known, ..)| known.eq_ignore_ascii_case(word))
        .map(|(_, severity, strength)| (*severity, *strength))
}

/// Parses the value of a severity field, such as `High`, `🔴 **P1**` or `high (CVSS 8.1)`. Returns `None` if it offers a
/// choice of several.
pub fn named_by(value: &str) -> Option<Severity> {
    let mut words = value.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let (severity, _) = of(words.next()?)?;
    words.find(|word| *word != "or").and_then(of).is_none_or(|(other, _)| other == severity).then_some(severity)
}
