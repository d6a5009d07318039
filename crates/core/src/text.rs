//! Helpers that decode, shorten, escape, format and hash text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use sha2::{Digest, Sha256};

/// Decodes as a browser would: by the byte-order mark, or else in the encoding that the bytes are most likely in.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    // The detector gives the same answer for UTF-8, at a hundredth of the speed.
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.strip_prefix('\u{feff}').unwrap_or(text).into();
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Allow).decode(bytes).0
}

/// Like `decode`, for a file that a person saved. If it ends its lines with CR alone, those become LF.
pub fn decode_saved(bytes: &[u8]) -> Cow<'_, str> {
    let text = decode(bytes);
    if text.contains('\n') { text } else { text.replace('\r', "\n").into() }
}

/// A file is binary if it has a NUL near its start, and that start does not read as text otherwise.
/// So source with a NUL in a string is text, and so is UTF-16 with a byte-order mark.
pub fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(8000)];
    if Encoding::for_bom(bytes).is_some() || !start.contains(&0) {
        return false;
    }
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    let is_utf8 = std::str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    let weight = if is_utf8 { 10 } else { 100 };
    controls * weight > start.len()
}

/// At most `bytes` of the text, with an ellipsis if any was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)]).into()
}

/// The words of the text, separated by single spaces.
pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Splits a text into identifiers and plain words.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether `text` has the letters of `passage` in a row. Case, spacing, numbers and punctuation are ignored, so a
/// passage is found even where it runs over several numbered lines of a comment.
pub fn has_words_of(text: &str, passage: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    letters(text).contains(&letters(passage))
}

/// Whether a character is Chinese or Japanese. Those scripts put no space between words, so each character counts as a
/// word.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Whether a lower-case word is an English stop word, such as "the" or "with".
pub fn is_filler(word: &str) -> bool {
    const FILLER: &str = "a all also an and any are as at be because been being but by can could did do does for from had \
    has have if in instead into is it its may might no not of on only or should so than that the then there these \
    this those to was were when which while will with would";
    FILLER.split(' ').any(|filler| filler == word)
}

/// Whether a character could move the cursor, end the line or reorder it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces every unprintable character with its escape sequence.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Like `escape_controls`, for a line of code: tabs become spaces.
pub fn escape_controls_in_code(line: &str) -> String {
    escape_controls(&line.replace('\t', "    "))
}

/// Wraps text in a Markdown code block that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Compiles a pattern that is written in the source.
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is a tested constant")
}

/// Formats a count with its noun: "1 file", "2 files".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Keeps the first lines that fit in `max_bytes`, and replaces the rest with a line that counts them.
pub fn lines_that_fit(mut lines: Vec<String>, max_bytes: usize) -> Vec<String> {
    let mut used = 0;
    if let Some(first_out) = lines.iter().position(|line| {
        used += line.len() + 1;
        used > max_bytes
    }) {
        let rest = lines.split_off(first_out).len();
        lines.push(format!("and {rest} more"));
    }
    lines
}

/// Lists at most `max_items` items and counts the rest: "a, b and 3 more".
pub fn list_truncated(mut items: impl Iterator<Item = String>, max_items: usize) -> String {
    let named = items.by_ref().take(max_items).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}

/// Joins the last `max_lines` non-empty lines of a program's output into one line.
pub fn last_lines(printed: &str, max_lines: usize) -> String {
    let lines: Vec<_> = printed.lines().map(collapse_whitespace).filter(|line| !line.is_empty()).collect();
    clip(&lines[lines.len().saturating_sub(max_lines)..].join("; "), 800).into_owned()
}

/// Formats a number of bytes: "12 KB", "3.4 MB".
pub fn size(bytes: usize) -> String {
    match bytes {
        ..1000 => count(bytes, "byte"),
        1000..1_000_000 => format!("{} KB", bytes / 1000),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// SHA-256 in hexadecimal.
pub fn digest(text: &str) -> String {
    digest_of(text.as_bytes())
}

pub fn digest_of(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> = "\u{feff}café".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["café".as_bytes(), b"\xef\xbb\xbfcaf\xc3\xa9", b"caf\xe9", &utf16] {
            assert!(!is_binary(saved));
            assert_eq!(decode(saved), "café");
        }
        assert!(is_binary(b"\x89PNG\0") && !is_binary(b"const end = '\0';\n"));
    }

    #[test]
    fn an_older_encoding_keeps_its_words() {
        for (encoding, source) in [
            (encoding_rs::GBK, "# 计算订单的总价，跳过空的条目\ndef total(): pass\n"),
            (encoding_rs::SHIFT_JIS, "// 注文の合計を計算します\nint total();\n"),
            (encoding_rs::WINDOWS_1251, "# Считает итоговую сумму заказа\n"),
            (encoding_rs::WINDOWS_1252, "# Größe und Café\n"),
        ] {
            assert_eq!(decode(&encoding.encode(source).0), source);
        }
    }

    #[test]
    fn clipping_never_splits_a_character() {
        assert_eq!(clip("ééé", 3), "é…");
        assert_eq!(clip("abc", 3), "abc");
    }

    #[test]
    fn a_fence_outgrows_any_inside_it() {
        assert_eq!(fenced("a\n````\n"), "`````\na\n````\n`````");
    }
}
