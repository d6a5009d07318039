//! Collects the project's written conventions that apply to the changed files: what it tells its coding agents and its
//! other reviewers.

use std::collections::{BTreeSet, VecDeque};

use bugjury_core::error::Result;
use bugjury_core::git::{EntryKind, Snapshot};
use bugjury_core::paths::{join_path, parent_folder};
use bugjury_core::{secret, text};
use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;

const WITH_IMPORTS: &str = "CLAUDE.md";
const NAMES: [&str; 5] =
    [WITH_IMPORTS, "AGENTS.md", "REVIEW.md", ".cursor/BUGBOT.md", ".github/copilot-instructions.md"];
/// Claude Code follows imports no further than this either.
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_FILES: usize = 40;

#[derive(Debug, Serialize)]
pub struct Convention {
    pub path: String,
    /// The folder that it applies to, with a slash at its end. It is empty for the root.
    pub folder: String,
    pub text: String,
    /// Whether the text was truncated to fit the prompt.
    pub is_cut: bool,
}

/// Reads those files at the root and in each path's parent folders, outermost first. Their texts are truncated to
/// about `room` bytes in total.
pub fn gather<'a>(snapshot: &Snapshot, paths: impl Iterator<Item = &'a str>, room: usize) -> Result<Vec<Convention>> {
    let mut folders = BTreeSet::from([(0, "")]);
    for path in paths {
        folders.extend(path.match_indices('/').zip(1..).map(|((slash, _), depth)| (depth, &path[..=slash])));
    }
    let mut found: Vec<Convention> = Vec::new();
    for (_, folder) in folders {
        let mut to_read =
            VecDeque::from(NAMES.map(|name| (format!("{folder}{name}"), (name == WITH_IMPORTS).then_some(0))));
        while let Some((path, depth)) = to_read.pop_front().filter(|_| found.len() < MAX_FILES) {
            // One file is often a link to another, a copy of it, or imported by it.
            let is_new =
                |text: &String| found.iter().all(|known| known.text != *text || !folder.starts_with(&known.folder));
            let Some(text) = read(snapshot, &path)?.filter(|text| !text.trim().is_empty() && is_new(text)) else {
                continue;
            };
            if let Some(depth) = depth.filter(|depth| *depth < MAX_IMPORT_DEPTH) {
                // An import may also be one of the names, and its own imports count only if it is read as an import.
                let imported = imports(&text, parent_folder(&path)).into_iter().rev();
                imported.for_each(|path| to_read.push_front((path, Some(depth + 1))));
            }
            found.push(Convention { path, folder: folder.to_owned(), text, is_cut: false });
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

/// Returns the paths that a file in `folder` imports by `@path`. One in a span or a block of code is no import.
fn imports(text: &str, folder: &str) -> Vec<String> {
    let mut prose = text.to_owned();
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
            prose.replace_range(range.clone(), &" ".repeat(range.len()));
        }
    }
    let written = prose.split_whitespace().filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
    let relative = written
        .map(|path| path.trim_end_matches(['.', ',', ';', ':', ')']))
        .filter(|path| !path.starts_with(['/', '~']));
    relative.map(|path| join_path(folder, path)).collect()
}

/// Reads a file. A symbolic link is followed one step, and only to another file in the snapshot.
fn read(snapshot: &Snapshot, path: &str) -> Result<Option<String>> {
    let text_of = |path: &str| if secret::is_env_file(path) { Ok(None) } else { snapshot.text(path) };
    let text = match (text_of(path)?, snapshot.get(path)) {
        (Some(target), Some(entry)) if entry.kind == EntryKind::Link && target.starts_with('/') => None,
        (Some(target), Some(entry)) if entry.kind == EntryKind::Link => {
            text_of(&join_path(parent_folder(path), &target))?
        }
        (text, _) => text,
    };
    Ok(text.map(|text| text.replace("\r\n", "\n")))
}
