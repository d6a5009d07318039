//! Reads and edits YAML front matter. It is read by a parser but edited line by line, so a person's layout survives.

use std::collections::HashSet;
use std::ops::Range;

use bugjury_core::error::Result;
use bugjury_core::text;
use serde::de::DeserializeOwned;

/// The error says why a file could not be read, worded to fit into a longer message.
pub type ParseResult<T> = Result<T, String>;

/// Returns the byte range between the two `---` lines, and the offset at which the body starts.
fn locate(file: &str) -> ParseResult<(Range<usize>, usize)> {
    let mut lines = line_spans(file, 0..file.len()).skip_while(|line| file[line.clone()].trim().is_empty());
    let opening = lines.next().filter(|line| file[line.clone()].trim() == "---");
    let opening = opening.ok_or("it does not start with a `---` line")?;
    let closing = lines.find(|line| matches!(file[line.clone()].trim_end(), "---" | "..."));
    let closing = closing.ok_or("its front matter has no closing `---` line")?;
    Ok((opening.end..closing.start, closing.end))
}

fn line_spans(file: &str, within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    file[within.clone()].split_inclusive('\n').scan(within.start, |at, line| {
        *at += line.len();
        Some(*at - line.len()..*at)
    })
}

pub fn body(file: &str) -> &str {
    locate(file).map_or(file, |(_, body)| &file[body..])
}

/// Parses a file's front matter. Keys may be in any letter case.
pub fn read<T: DeserializeOwned>(file: &str) -> ParseResult<T> {
    let (matter, _) = locate(file)?;
    if file[matter.clone()].lines().any(|line| line.starts_with("<<<<<<<")) {
        return Err("it has a merge conflict".into());
    }
    let mut keys = HashSet::new();
    if let Some((key, _)) =
        file[matter.clone()].lines().filter_map(parse_entry).find(|(key, _)| !keys.insert(key.to_lowercase()))
    {
        return Err(format!("it has `{}` twice", key.to_lowercase()));
    }
    // Blank lines stand in for those above, so that the parser's line numbers are the file's.
    let mut yaml = "\n".repeat(file[..matter.start].lines().count());
    for line in file[matter].split_inclusive('\n') {
        match parse_entry(line) {
            // People write `title: Crash: empty cart` or `title: Fix #12`, and mean all of it.
            Some((key, value)) if key.eq_ignore_ascii_case("title") && needs_quotes(value) => {
                yaml += &format!("title: {}\n", scalar(value));
            }
            Some((key, _)) => {
                yaml += &format!("{}{}", key.to_lowercase(), line[key.len()..].replacen(":\u{a0}", ": ", 1))
            }
            None => yaml += line,
        }
    }
    serde_saphyr::from_str(&yaml).map_err(|cause| format!("its front matter is not valid: {}", cause.without_snippet()))
}

/// The key and the value of a line at the top level.
fn parse_entry(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end();
    (!key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_')).then(|| (key, value.trim_ascii()))
}

/// Whether an unquoted value has characters that YAML would not read as plain text.
fn needs_quotes(value: &str) -> bool {
    let starts_with_syntax = value.starts_with(['`', '[', '{', '*', '@', '!', '&', '%', '#']);
    !value.starts_with(['"', '\'', '|', '>'])
        && (starts_with_syntax || value.contains(": ") || value.ends_with(':') || value.contains(" #"))
}

/// The file with one top-level key set to `yaml`, and every other byte as it was.
pub fn set(file: &str, key: &str, yaml: &str) -> ParseResult<String> {
    let (matter, _) = locate(file)?;
    let newline = if file[..matter.start].ends_with("\r\n") { "\r\n" } else { "\n" };
    let mut lines = line_spans(file, matter.clone());
    let found = lines.find_map(|line| {
        Some((parse_entry(&file[line.clone()]).filter(|(name, _)| name.eq_ignore_ascii_case(key))?, line))
    });
    let (replaced, key, comment) = match found {
        Some(((key, value), line)) => {
            let continued = lines.take_while(|next| {
                let next = &file[next.clone()];
                next.starts_with([' ', '\t', '-']) && !next.trim_start().starts_with('#')
            });
            let comment = value.find(" #").filter(|_| !value.starts_with(['"', '\''])).map_or("", |at| &value[at..]);
            (line.start..continued.last().unwrap_or(line).end, key, comment)
        }
        None => (matter.end..matter.end, key, ""),
    };
    let line = format!("{key}:{}{yaml}{comment}\n", if yaml.starts_with('\n') { "" } else { " " });
    Ok([&file[..replaced.start], &line.replace('\n', newline), &file[replaced.end..]].concat())
}

/// The file with `body` in place of its own, and its front matter as it was.
fn set_body(file: &str, body: &str) -> ParseResult<String> {
    let (matter, start) = locate(file)?;
    let newline = if file[..matter.start].ends_with("\r\n") { "\r\n" } else { "\n" };
    let body = if body.is_empty() { "\n".to_owned() } else { format!("\n\n{body}\n") };
    Ok([file[..start].trim_ascii_end(), &body.replace('\n', newline)].concat())
}

/// Like `set`, but keeps the bytes of a file in any ASCII-compatible or invalid encoding. UTF-16 becomes UTF-8.
pub fn set_in_bytes(file: &[u8], key: &str, yaml: &str) -> ParseResult<Vec<u8>> {
    edit_bytes(file, yaml, |file, yaml| set(file, key, yaml))
}

/// Replaces a file's body, and keeps the bytes of its front matter as `set_in_bytes` does.
pub fn set_body_in_bytes(file: &[u8], body: &str) -> ParseResult<Vec<u8>> {
    edit_bytes(file, body, set_body)
}

/// Calls `edit` with the file as text, and with the `new` text that is to go into it.
fn edit_bytes(file: &[u8], new: &str, edit: impl Fn(&str, &str) -> ParseResult<String>) -> ParseResult<Vec<u8>> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    if file.starts_with(b"\xff\xfe") || file.starts_with(b"\xfe\xff") || !file.contains(&b'\n') {
        return edit(&text::decode_saved(file), new).map(String::into_bytes);
    }
    // Each byte is mapped to the character with the same number and back, so it is unchanged.
    let widen = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let (bom, rest) = file.split_at(if file.starts_with(BOM) { BOM.len() } else { 0 });
    let edited = edit(&widen(rest), &widen(new.as_bytes()))?;
    Ok(bom.iter().copied().chain(edited.chars().map(|c| c as u8)).collect())
}

/// Formats any text as a one-line YAML string, which every parser reads back the same.
pub fn scalar(text: &str) -> String {
    const RESERVED: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./():,".contains(c))
        && !(text.ends_with([' ', ':']) || text.contains(": ") || RESERVED.contains(&&*text.to_lowercase()));
    if is_plain {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_one_value_and_no_other_byte() {
        let file = "---\r\n# mine\r\nStatus: open # for now\r\ntags:\r\n- a\r\nowner: x\r\n---\r\nstatus: body\r\n";
        assert_eq!(set(file, "status", "done").unwrap(), file.replace("open", "done"));
        assert_eq!(set(file, "tags", "[b]").unwrap(), file.replace("tags:\r\n- a", "tags: [b]"));
        assert_eq!(set(file, "new", "1").unwrap(), file.replace("x\r\n", "x\r\nnew: 1\r\n"));
        assert_eq!(set_body(file, "a\nb").unwrap(), file.replace("status: body", "\r\na\r\nb"));
        assert_eq!(set_body("---\ntitle: a\n---", "b").unwrap(), "---\ntitle: a\n---\n\nb\n");
    }
}
