//! The one table of the words that reviewers and tools use for a severity.

use crate::finding::Severity::{self, Critical, High, Low, Medium, Nit};

/// How far a word means a severity and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Label,
    /// It also heads notes and to-do lists, so its clause must sound like a fault.
    Loose,
    /// It also heads lines of logs, so it counts only as the value of a severity field.
    Field,
}

const WORDS: [(&str, Severity, Use); 22] = [
    ("critical", Critical, Use::Label),
    ("crit", Critical, Use::Label),
    ("blocker", Critical, Use::Label),
    ("p0", Critical, Use::Loose),
    ("high", High, Use::Label),
    ("major", High, Use::Label),
    ("important", High, Use::Loose),
    ("p1", High, Use::Loose),
    ("error", High, Use::Field),
    ("medium", Medium, Use::Label),
    ("med", Medium, Use::Label),
    ("moderate", Medium, Use::Label),
    ("p2", Medium, Use::Loose),
    ("warning", Medium, Use::Field),
    ("low", Low, Use::Label),
    ("minor", Low, Use::Label),
    ("p3", Low, Use::Loose),
    ("note", Low, Use::Field),
    ("info", Low, Use::Field),
    ("informational", Low, Use::Field),
    ("nit", Nit, Use::Label),
    ("nitpick", Nit, Use::Label),
];

pub fn of(word: &str) -> Option<(Severity, Use)> {
    WORDS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(word)).map(|(_, severity, usage)| (*severity, *usage))
}

/// The value of a severity field, such as `High`, `🔴 **P1**` or `high (CVSS 8.1)`. A choice of several is none.
pub fn named_by(value: &str) -> Option<Severity> {
    let mut words = value.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let (severity, _) = of(words.next()?)?;
    words.find(|word| *word != "or").and_then(of).is_none_or(|(other, _)| other == severity).then_some(severity)
}
