//! The `symbol` tool: where a name is defined, and where it is used.

use bugjury_core::git::Snapshot;
use bugjury_core::text::{self, count, escape_controls};

use super::definition::ToolOutput;
use crate::index::{self, Mention};

const MAX_DEFINITIONS: usize = 40;
const MAX_USES: usize = 80;

/// Lists a name's definitions and uses in the files whose path `within` accepts.
pub fn describe(snapshot: &Snapshot, query: &str, within: impl Fn(&str) -> bool) -> ToolOutput {
    // Of `Cart::total()`, only `total` can be looked up.
    let bare = query.split(['(', '<']).next().unwrap_or_default();
    let name = text::words(bare).last().ok_or("Give a `name`, such as parse_header.")?;
    let lookup = index::look_up(snapshot, &[name], within).map_err(|error| error.message)?;
    let (definitions, uses): (Vec<_>, Vec<_>) = lookup.mentions.iter().partition(|found| found.defines.is_some());
    let mut output =
        format_mentions("definition", &definitions, MAX_DEFINITIONS) + &format_mentions("use", &uses, MAX_USES);
    if lookup.unread_files > 0 {
        output += &format!("{} hold it too. Give a `path` to see them.\n", count(lookup.unread_files, "more file"));
    }
    Ok(output)
}

fn format_mentions(noun: &str, mentions: &[&Mention], limit: usize) -> String {
    let line = |Mention { file, line, code, defines, symbol, .. }: &&Mention| {
        let about = match (defines, symbol) {
            (Some(kind), Some((name, last))) => format!(" ({kind} {name}, to line {last})"),
            (None, Some((enclosing, _))) => format!(" (in {enclosing})"),
            _ => String::new(),
        };
        format!("{}:{line}{about}: {}\n", escape_controls(file), text::clip(code, 200))
    };
    let cut = if mentions.len() > limit { format!(", of which the first {limit}") } else { String::new() };
    format!("{}{cut}:\n{}", count(mentions.len(), noun), mentions.iter().take(limit).map(line).collect::<String>())
}
