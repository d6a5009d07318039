//! Renders the description of the project that a test author is shown.

use bugjury_core::git::Tree;
use bugjury_core::paths::parent_folder;
use bugjury_core::{secret, text};
use bugjury_engine::call::render;
use serde_json::json;

const MAX_LISTED_FILES: usize = 400;

/// Renders the project's part of the prompt. `command` is its `[bug] test` setting.
pub fn project(layout: &str, command: Option<&str>) -> String {
    render(include_str!("project.md"), &json!({"layout": layout, "command": command})).trim_end().to_owned()
}

/// Lists the project's files or, if there are many, its folders.
pub fn layout(tree: &Tree) -> String {
    let paths: Vec<_> =
        tree.paths().filter(|path| !path.starts_with(".bugjury/") && !secret::is_env_file(path)).collect();
    if paths.len() <= MAX_LISTED_FILES {
        return paths.iter().map(|path| text::escape_controls(path) + "\n").collect();
    }
    let mut folders = std::collections::BTreeMap::<_, usize>::new();
    for path in paths {
        *folders.entry(parent_folder(path).split('/').take(3).collect::<Vec<_>>().join("/")).or_default() += 1;
    }
    folders
        .iter()
        .take(MAX_LISTED_FILES)
        .map(|(folder, files)| format!("{}/ ({})\n", text::escape_controls(folder), text::count(*files, "file")))
        .collect()
}
