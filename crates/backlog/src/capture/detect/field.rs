//! Reads a line of the form `Name: value`.

use super::layout::plain;

/// The name, in lower case, and the value of a line such as `**File:** a.py`.
pub fn field(text: &str) -> Option<(String, String)> {
    if !text[..text.floor_char_boundary(32)].contains([':', '：']) {
        return None;
    }
    let text = plain(text);
    let (name, value) = text.split_once([':', '：'])?;
    let name = name.trim_matches(|c: char| !c.is_alphanumeric() && c != '"').to_lowercase();
    let is_known =
        TITLES.into_iter().chain(DESCRIPTIONS).chain(PLACES).chain(OTHERS.split(',')).any(|known| known == name);
    is_known.then(|| (name, value.trim().to_owned()))
}

pub const TITLES: [&str; 5] = ["title", "issue", "finding", "bug", "problem"];

pub const DESCRIPTIONS: [&str; 4] = ["summary", "description", "message", "details"];

pub const PLACES: [&str; 6] = ["file", "files", "location", "path", "where", "affected file"];

pub const OTHERS: &str = "severity,line,lines,category,confidence,cwe,cvss,type,impact,fix,suggestion,recommendation,\
    remediation,status,evidence,id,rule,more info,priority,effort,why";
