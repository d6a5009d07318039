//! Updates everything that is derived from the items: their folders, the index page and the mirror, which is a copy of
//! the backlog that outlasts the project's own.

use std::path::Path;

use bugjury_core::error::{Error, Result};
use bugjury_core::finding::place;
use bugjury_core::markdown::{code, prose};
use bugjury_core::text::count;
use bugjury_core::{dirs, files};
use schemars::JsonSchema;
use serde::Serialize;

use super::item::{Item, ItemStatus};
use super::read::{self, UnreadableFile};
use super::writer::BacklogWriter;

const INDEX: &str = "INDEX.md";

#[derive(Debug, Serialize, JsonSchema)]
pub struct SyncReport {
    /// The ids of the closed items that were moved to the archive.
    pub archived: Vec<String>,
    /// The ids of other files that were moved to the folder for their status.
    pub moved: Vec<String>,
    /// The ids of the items and proposals that were closed, since another is the same finding.
    pub duplicates: Vec<String>,
    /// The ids of the items whose code is in another file or on another line now.
    pub followed: Vec<String>,
    pub open: usize,
    pub index: String,
    pub mirror: String,
    pub problems: Vec<UnreadableFile>,
}

impl BacklogWriter {
    /// Moves items to their folders, updates their places, closes duplicates, and writes the index and the mirror.
    /// `mirror_root` is the folder that holds every project's mirror.
    pub fn sync(mut self, mirror_root: &Path) -> Result<SyncReport> {
        let mut archived = Vec::new();
        let mut moved = Vec::new();
        for at in 0..self.contents.items.len() {
            let was_moved = self.move_to_status_folder(at);
            let item = &self.contents.items[at];
            match was_moved {
                Ok(true) if matches!(item.status, ItemStatus::Done | ItemStatus::Dropped) => {
                    archived.push(item.id.clone())
                }
                Ok(true) => moved.push(item.id.clone()),
                Ok(false) => {}
                Err(error) => self.contents.problems.push(UnreadableFile::at(&item.path, error)),
            }
        }
        let mut followed = self.follow_renames().map_err(Error::after_changes)?;
        followed.extend(self.follow_lines().map_err(Error::after_changes)?);
        let duplicates = self.close_duplicates().map_err(Error::after_changes)?;
        let mirror = dirs::of_project(mirror_root, &self.backlog.root).join("backlog");
        self.write_index().and_then(|()| self.copy_to(&mirror)).map_err(Error::after_changes)?;
        Ok(SyncReport {
            archived,
            moved,
            duplicates,
            followed,
            open: self.contents.items.iter().filter(|item| item.status.is_open()).count(),
            index: self.backlog.folder().join("backlog").join(INDEX).display().to_string(),
            mirror: mirror.display().to_string(),
            problems: self.contents.problems,
        })
    }

    /// Ends a writer's work, with the index up to date.
    pub fn finish(mut self) -> Result<()> {
        self.write_index().map_err(Error::after_changes)
    }

    fn write_index(&mut self) -> Result<()> {
        self.contents.sort();
        let path = self.backlog.folder().join("backlog").join(INDEX);
        let index = render_index(&self.contents.items, "items/");
        if read::read(&path).is_ok_and(|existing| existing == index) { Ok(()) } else { self.write(&path, &index) }
    }

    /// Copies the items to the mirror. An item that has left the project, by a change of branch or by mistake, stays in
    /// the mirror.
    fn copy_to(&self, mirror: &Path) -> Result<()> {
        let write = |path: &Path, file: &[u8]| match read::read_bytes(path) {
            Ok(existing) if existing == file => Ok(()),
            _ => files::replace(path, file),
        };
        for item in self.contents.items.iter().filter(|item| !item.status.is_proposal()) {
            let name = item.path.file_name().unwrap_or_default();
            let open = mirror.join(name);
            let closed = mirror.join("archive").join(name);
            let (target, outdated) = if item.status.is_open() { (open, closed) } else { (closed, open) };
            write(&target, &read::read_bytes(&item.path)?)?;
            std::fs::remove_file(outdated).ok();
        }
        write(&mirror.join(INDEX), render_index(&self.contents.items, "").as_bytes())
    }
}

fn render_index(items: &[Item], folder: &str) -> String {
    let row = |item: &Item| {
        let name = item.path.file_name().unwrap_or_default().as_encoded_bytes();
        let name = percent_encoding::percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string();
        let cells = [
            item.priority.map(|priority| priority.to_string()).unwrap_or_default(),
            format!("[{}]({folder}{})", prose(&item.id), name.replace("%2E", ".").replace("%2D", "-")),
            item.status.to_string(),
            prose(&item.area),
            prose(&item.title),
            item.file.as_ref().map(|file| code(&place(file, item.line))).unwrap_or_default(),
        ];
        // In a table, a bar ends the cell even inside code.
        format!("| {} |\n", cells.map(|cell| cell.replace("\\|", "|").replace('|', "\\|")).join(" | "))
    };
    let rows: Vec<_> = items.iter().filter(|item| item.status.is_open()).map(row).collect();
    format!(
        "# Backlog\n\n{}, and {} to review. bugjury rewrites this page: edit the items.\n\n\
         | Priority | Id | Status | Area | Title | Place |\n|---|---|---|---|---|---|\n{}",
        count(rows.len(), "open item"),
        count(items.iter().filter(|item| item.status == ItemStatus::Proposed).count(), "proposal"),
        rows.concat()
    )
}
