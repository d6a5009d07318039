//! The hashes and keys that decide whether two statements are the same finding. Stored items rely on these hashes, so
//! they must never change.

use std::sync::LazyLock;

use bugjury_core::finding::place;
use bugjury_core::text::{collapse_whitespace, pattern};
use regex::Regex;
use sha1::{Digest, Sha1};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Lower-cases a text, and puts single spaces in place of all that is not a letter or a digit, in any script.
pub fn normalise(text: &str) -> String {
    let lower = if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfc().collect::<String>().to_lowercase() };
    let words = lower.split(|c: char| !c.is_alphanumeric() && (c.is_ascii() || !is_combining_mark(c)));
    let mut normal = String::with_capacity(lower.len());
    // An emoji leaves its variation selector behind.
    for word in words.filter(|word| word.contains(char::is_alphanumeric)) {
        normal.extend([if normal.is_empty() { "" } else { " " }, word]);
    }
    normal
}

/// Returns the hash that identifies a finding. `file` is its file, if the clause does not name it.
pub fn finding_hash(file: Option<&str>, clause: &str) -> String {
    let normalised = normalise(&format!("{} {clause}", file.unwrap_or_default()));
    format!("finding-hash:{}", hex::encode(Sha1::digest(normalised)))
}

/// The reference that build-loop gives the same clause, which an imported item may carry.
pub fn build_loop_hash(clause: &str) -> String {
    let normalised = collapse_whitespace(&clause.to_lowercase().replace(['*', '_', '`', '>', '#'], " "));
    let normalised = normalised.trim_matches([' ', '.', ';', ',', ':', '-', '–', '—']);
    format!("finding-hash:{:.16}", hex::encode(Sha1::digest(normalised)))
}

/// The reference of a bug that a hunt confirmed.
pub fn hunt_reference(id: &str) -> String {
    format!("hunt-bug:{id}")
}

/// The id in a `hunt_reference`.
pub fn finding_id(reference: &str) -> Option<&str> {
    reference.strip_prefix("hunt-bug:")
}

/// Returns the key under which an item is looked up by its id.
pub fn id_key(id: &str) -> String {
    format!("id:{}", id.to_lowercase())
}

pub fn is_build_loop_hash(name: &str) -> bool {
    name.strip_prefix("finding-hash:").is_some_and(|hash| hash.len() == 16)
}

/// The alias that says where a finding was before its code moved.
pub fn place_alias(file: &str, line: Option<usize>) -> String {
    format!("place:{}", place(file, line))
}

/// The file and the line in a `place_alias`.
pub fn place_in_alias(alias: &str) -> Option<(Option<&str>, Option<usize>)> {
    let written = alias.strip_prefix("place:")?;
    let with_line = written.rsplit_once(':').and_then(|(file, line)| Some((Some(file), Some(line.parse().ok()?))));
    Some(with_line.unwrap_or((Some(written), None)))
}

/// Returns a title's normalised claim: without a hedge such as "I think", and without the first of `places` that it
/// names.
pub fn claim_key<'a>(title: &str, places: impl IntoIterator<Item = (Option<&'a str>, Option<usize>)>) -> String {
    let mut claim = format!(" {} ", normalise(title));
    let spellings = places.into_iter().filter_map(|(file, line)| Some([place(file?, line), file?.to_owned()]));
    for spelling in spellings.flatten().map(|spelling| normalise(&spelling)).filter(|spelling| !spelling.is_empty()) {
        if claim.contains(&spelling)
            && let Some(preposition) =
                [" in", " at", ""].iter().find(|preposition| claim.contains(&format!("{preposition} {spelling} ")))
        {
            claim = claim.replacen(&format!("{preposition} {spelling} "), " ", 1);
            break;
        }
    }
    let hedges = [" i think that ", " i think ", " i believe ", " i suspect ", " it looks like "];
    hedges.iter().find_map(|hedge| claim.strip_prefix(hedge)).unwrap_or(&claim).trim().to_owned()
}

/// Returns the operators in a title, which `normalise` leaves out. Dashes, stars and slashes in prose do not count.
pub fn operators(title: &str) -> Vec<&str> {
    static OPERATOR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)[-=]>|[<>=!+*/-]==?|[<>&|+%^~=]+|![\w(]|(?:^|[ (\[])-[0-9]|\w [*/] \w"));
    let found = OPERATOR.find_iter(title).map(|found| found.as_str());
    found.map(|operator| operator.trim_matches(|c: char| c.is_ascii_alphanumeric() || " ([_".contains(c))).collect()
}

/// Whether two titles have the same words but different operators, as with `i < n` and `i == n`.
pub fn differ_in_operators(title: &str, other: &str) -> bool {
    title != other && normalise(title) == normalise(other) && operators(title) != operators(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashes_are_those_of_the_documented_text() {
        let sum = "finding-hash:378e6c47758fec54";
        assert_eq!(build_loop_hash("Invoices round each line before *summing*."), sum);
        assert!(finding_hash(None, "Invoices  round each-line, before summing!").starts_with(sum));
        assert_eq!(finding_hash(Some("a.py"), "It leaks"), finding_hash(None, "`a.py`: it leaks ⚠️"));
    }

    #[test]
    fn other_scripts_count_and_the_form_of_an_accent_does_not() {
        assert_ne!(finding_hash(None, "load() 泄漏连接"), finding_hash(None, "load() 丢失数据"));
        assert_eq!(finding_hash(None, "Café fails"), finding_hash(None, "Cafe\u{301} fails"));
    }

    #[test]
    fn a_claim_is_the_same_wherever_its_place_is_written() {
        let key = |title| claim_key(title, [(Some("src/a.py"), Some(7))]);
        for title in [
            "src/a.py:7 f() leaks",
            "f() leaks (src/a.py:7)",
            "I think f() in `src/a.py:7` leaks",
            "src/a.py: f() leaks",
        ] {
            assert_eq!(key(title), key("f() leaks"));
        }
    }

    #[test]
    fn operators_tell_titles_apart_and_punctuation_does_not() {
        for pair in [
            ["stops at i < n", "stops at i == n"],
            ["uses a + b", "uses a - b"],
            ["returns -1", "returns 1"],
            ["if !ok", "if ok"],
        ] {
            assert!(differ_in_operators(pair[0], pair[1]), "{pair:?}");
        }
        assert!(!differ_in_operators(
            "Invoices round each-line, before *summing*!",
            "invoices - round each line before summing"
        ));
    }
}
