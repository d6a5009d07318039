//! When two statements are one finding. Stored items rely on these hashes, so they never change.

use sha1::{Digest, Sha1};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::finding::place;
use crate::text::squeeze;

/// Lower case, with single spaces for all that is not a letter or a digit, in any script.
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

/// The reference of a finding. `file` is its file, if that is given apart from the clause.
pub fn finding_hash(file: Option<&str>, clause: &str) -> String {
    let said = normalise(&format!("{} {clause}", file.unwrap_or_default()));
    format!("finding-hash:{}", hex::encode(Sha1::digest(said)))
}

/// The reference that build-loop gives the same clause, which an imported item may carry.
pub fn build_loop_hash(clause: &str) -> String {
    let said = squeeze(&clause.to_lowercase().replace(['*', '_', '`', '>', '#'], " "));
    let said = said.trim_matches([' ', '.', ';', ',', ':', '-', '–', '—']);
    format!("finding-hash:{:.16}", hex::encode(Sha1::digest(said)))
}

/// The reference of a bug that a hunt confirmed.
pub fn hunt_reference(id: &str) -> String {
    format!("hunt-bug:{id}")
}

pub fn id_key(id: &str) -> String {
    format!("id:{}", id.to_lowercase())
}

/// The title and the file, whether the title names the file or it is given apart.
pub fn title_key(title: &str, file: Option<&str>) -> String {
    format!("title:{}\n{}", normalise(title), file.filter(|file| !title.contains(file)).unwrap_or_default())
}

/// The claim and its exact place, however the two were put together, and without an "I think".
pub fn spot_key(title: &str, file: Option<&str>, line: Option<usize>) -> String {
    let spot = file.map(|file| normalise(&place(file, line))).unwrap_or_default();
    let mut claim = format!(" {} ", normalise(title));
    for lead in [" in", " at", ""].into_iter().filter(|_| !spot.is_empty()) {
        claim = claim.replacen(&format!("{lead} {spot} "), " ", 1);
    }
    let hedges = [" i think that ", " i think ", " i believe ", " i suspect ", " it looks like "];
    format!("spot:{}\n{spot}", hedges.iter().find_map(|hedge| claim.strip_prefix(hedge)).unwrap_or(&claim).trim())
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
    fn a_spot_is_the_same_wherever_the_place_is_written_but_not_on_another_line() {
        let key = |title, line| spot_key(title, Some("src/a.py"), Some(line));
        for title in ["src/a.py:7 f() leaks", "f() leaks (src/a.py:7)", "I think f() in `src/a.py:7` leaks"] {
            assert_eq!(key(title, 7), key("f() leaks", 7));
        }
        assert_ne!(key("src/a.py:90 f() leaks", 90), key("src/a.py:7 f() leaks", 7));
    }
}
