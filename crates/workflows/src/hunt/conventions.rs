//! Collects the project's written rules (`CLAUDE.md` and `AGENTS.md`) that apply to the changed files.

use std::collections::BTreeSet;

use bugjury_core::error::Result;
use bugjury_core::git::{EntryKind, Snapshot};
use bugjury_core::text;
use serde::Serialize;

const NAMES: [&str; 2] = ["CLAUDE.md", "AGENTS.md"];
const MAX_FILES: usize = 40;

#[derive(Debug, Serialize)]
pub struct Convention {
    pub path: String,
    pub text: String,
    /// Whether the text was truncated to fit the prompt.
    pub is_cut: bool,
}

/// Reads the rule files at the root and in each path's parent folders, outermost first. Their texts are truncated to
/// about `room` bytes in total.
pub fn gather<'a>(snapshot: &Snapshot, paths: impl Iterator<Item = &'a str>, room: usize) -> Result<Vec<Convention>> {
    let mut folders = BTreeSet::from([(0, "")]);
    for path in paths {
        folders.extend(path.match_indices('/').zip(1..).map(|((slash, _), depth)| (depth, &path[..=slash])));
    }
    let mut found: Vec<Convention> = Vec::new();
    for (_, folder) in folders {
        let mut before = None;
        for path in NAMES.map(|name| format!("{folder}{name}")) {
            // One of the two is often a link to the other, or a copy of it.
            let text =
                read(snapshot, folder, &path)?.filter(|text| !text.trim().is_empty() && Some(text) != before.as_ref());
            if let Some(text) = text.filter(|_| found.len() < MAX_FILES) {
                before = Some(text.clone());
                found.push(Convention { path, text, is_cut: false });
            }
        }
    }
    // The shortest files take their share first, so that the space they do not need goes to the longer ones.
    let mut by_size: Vec<_> = found.iter_mut().collect();
    by_size.sort_by_key(|convention| convention.text.len());
    let mut room = room;
    let count = by_size.len();
    for (position, convention) in by_size.into_iter().enumerate() {
        let share = room / (count - position);
        room -= convention.text.len().min(share);
        convention.is_cut = convention.text.len() > share;
        convention.text = text::clip(&convention.text, share).into_owned();
    }
    Ok(found)
}

/// Reads a file. A symbolic link is followed one step, and only to another file in the snapshot.
fn read(snapshot: &Snapshot, folder: &str, path: &str) -> Result<Option<String>> {
    let text = match (snapshot.text(path)?, snapshot.get(path)) {
        (Some(target), Some(entry)) if entry.kind == EntryKind::Link => {
            let mut parts = Vec::new();
            for part in folder.split_terminator('/').chain(target.split('/')).filter(|part| *part != ".") {
                if part != ".." {
                    parts.push(part);
                } else if parts.pop().is_none() {
                    return Ok(None);
                }
            }
            snapshot.text(&parts.join("/"))?
        }
        (text, _) => text,
    };
    Ok(text.map(|text| text.replace("\r\n", "\n")))
}
