//! Masks values that are known to be secret, wherever and in whatever pieces a command prints them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::label::labelled_mask;
use crate::text::pattern;

/// Runners shorten, wrap and escape long values. Any piece of a value that has this many bytes is masked.
const PIECE_BYTES: usize = 10;
/// A value shorter than this is masked only as a whole word, and only if its name says that it is a secret.
const MIN_VALUE_BYTES: usize = 6;
/// Values that many projects use. Masking them would hide nothing, and make failures unreadable.
const COMMON_VALUES: [&str; 9] =
    ["localhost", "127.0.0.1", "0.0.0.0", "development", "production", "staging", "testing", "default", "enabled"];

#[derive(Debug, Default)]
pub struct KnownSecrets {
    pieces: HashSet<[u8; PIECE_BYTES]>,
    /// Values shorter than `PIECE_BYTES`.
    short_values: HashSet<String>,
}

impl KnownSecrets {
    /// Adds a value to mask, and the password in it if it is a URL.
    pub fn add(&mut self, name: &str, value: &str) {
        let value = value.trim();
        let is_long_enough = value.len() >= MIN_VALUE_BYTES || (value.len() >= 3 && is_secret_name(name));
        if is_long_enough && !COMMON_VALUES.contains(&value) {
            self.insert(value);
        }
        self.add_url_passwords(value);
    }

    /// Adds a package manager's setting. Only credentials are masked, since an error needs to name the registry.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        if is_secret_name(name) { self.add(name, value) } else { self.add_url_passwords(value) }
    }

    /// Adds every value of a `.env` file. A line that is not an assignment continues a value, so it is added whole.
    pub fn add_env_file(&mut self, text: &str) {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:export\s+)?([\w.-]+)\s*[=:]\s*([^=].*|)$"));
        for line in text.lines().map(|line| line.trim().trim_start_matches('#').trim()) {
            match ASSIGNMENT.captures(line) {
                Some(found) if !found[2].is_empty() => self.add(&found[1], unquoted(&found[2])),
                Some(found) if found[1].contains('_') || !found[1].contains(char::is_lowercase) => {}
                _ if line.contains(' ') => {}
                _ => self.add("", line.trim_matches(['"', '\''])),
            }
        }
    }

    /// Adds the credentials in a package manager's file, whether that is INI, TOML, YAML, JSON or XML.
    pub fn add_settings_file(&mut self, text: &str) {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"([A-Za-z_][\w-]*)["']?[ \t]*[=:>][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s:<"']+))"#)
        });
        for found in SETTING.captures_iter(text) {
            let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
            // `${NPM_TOKEN}` names a variable, and holds nothing.
            if !value.starts_with('$') {
                self.add_setting(&found[1], value);
            }
        }
        self.add_url_passwords(text);
    }

    fn add_url_passwords(&mut self, text: &str) {
        static USER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://(?:[^\s:/@"']*:)?([^\s/"']{3,})@"#));
        for found in USER.captures_iter(text).filter(|found| &found[1] != "git") {
            self.insert(&found[1]);
            self.insert(&percent_encoding::percent_decode_str(&found[1]).decode_utf8_lossy());
        }
    }

    fn insert(&mut self, value: &str) {
        if value.len() < PIECE_BYTES {
            self.short_values.insert(value.to_owned());
        }
        self.pieces.extend(value.as_bytes().array_windows());
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = String::with_capacity(text.len());
        let mut copied = 0;
        for range in self.ranges(text) {
            masked += &text[copied..range.start];
            masked += &labelled_mask(&text[range.clone()]);
            copied = range.end;
        }
        masked + &text[copied..]
    }

    /// Returns the byte ranges to mask, sorted and not overlapping.
    fn ranges(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for (at, window) in text.as_bytes().array_windows().enumerate() {
            if self.pieces.contains::<[u8; PIECE_BYTES]>(window) {
                found.push(text.floor_char_boundary(at)..text.ceil_char_boundary(at + PIECE_BYTES));
            }
        }
        for value in &self.short_values {
            let is_word = |range: &Range<usize>| {
                !text[..range.start].ends_with(char::is_alphanumeric)
                    && !text[range.end..].starts_with(char::is_alphanumeric)
            };
            let all = text.match_indices(value).map(|(at, _)| at..at + value.len());
            found.extend(all.filter(|range| value.len() >= MIN_VALUE_BYTES || is_word(range)));
        }
        found.sort_by_key(|range| range.start);
        let mut merged: Vec<Range<usize>> = Vec::new();
        for range in found {
            match merged.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => merged.push(range),
            }
        }
        merged
    }
}

/// A value without its quotes or, if it has none, without the comment after it.
fn unquoted(value: &str) -> &str {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside),
        _ => value.split(" #").next().unwrap_or(value),
    }
}

/// Whether the name of a variable or a setting says that its value is a credential.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["token", "secret", "pass", "credential"].iter().any(|part| name.contains(part))
        || ["key", "_auth", "authident", "pwd", "pin"].iter().any(|suffix| name.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::secret::label::{MASK, without_labels};

    fn shown(secrets: &KnownSecrets, text: &str) -> String {
        without_labels(&secrets.mask(text)).replace(MASK, "@")
    }

    #[test]
    fn the_values_of_an_env_file_are_masked_and_its_common_settings_are_not() {
        let mut secrets = KnownSecrets::default();
        secrets.add_env_file(
            "# The shop's settings\r\nexport GREETING=\"plain words only\"\r\nDEBUG=true\r\nHOST=localhost # here\r\n\
             DB_PASS=x9z\r\nURL=postgres://app:p%40ss@db/x\r\nEMPTY=\r\nPEM=\"first-line-of-it\r\nsecond-line-of-it\"\r\n",
        );
        for (printed, expected) in [
            ("got 'plain words only'", "got '@'"),
            ("'plain word...words only' == 3", "'@...@' == 3"),
            ("true at localhost is EMPTY", "true at localhost is EMPTY"),
            ("x9z but not ax9z", "@ but not ax9z"),
            ("wrong password p@ss", "wrong password @"),
            ("first-line-of-it\\nsecond-line-of-it", "@\\n@"),
        ] {
            assert_eq!(shown(&secrets, printed), expected);
        }
    }

    #[test]
    fn of_a_package_managers_settings_only_the_credentials_are_masked() {
        let mut secrets = KnownSecrets::default();
        secrets.add_settings_file(
            "registry=https://packages.example.com/\n//packages.example.com/:_authToken=first-value\n\
             index-url = https://me:second-value@example.com/simple\ntoken = \"third value\"\n<password>fourth-value</password>",
        );
        assert_eq!(
            shown(&secrets, "https://packages.example.com/ first-value second-value third value fourth-value"),
            "https://packages.example.com/ @ @ @ @"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded!(300))]
        #[test]
        fn no_long_piece_of_a_value_is_left(value in "[A-Zé+/]{10,40}", around in "[a-z0-9 é\n]{0,20}", cut in 0..40usize) {
            let mut secrets = KnownSecrets::default();
            secrets.add("NAME", &value);
            let (start, end) = value.split_at(value.floor_char_boundary(cut));
            let masked = secrets.mask(&format!("{around}{start}\n{end}{around}{value}"));
            prop_assert!(value.as_bytes().windows(PIECE_BYTES).all(|piece| memchr::memmem::find(masked.as_bytes(), piece).is_none()));
        }
    }
}
