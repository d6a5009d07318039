//! Reads the backlog's folders. It takes no lock, since files are always replaced atomically.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Snapshot;
use bugjury_core::paths::parent_folder;
use bugjury_core::{files, text};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::front_matter;
use super::item::{self, Item, ItemStatus};

pub(super) const MAX_ITEM_BYTES: u64 = 1 << 20;
/// One status for each folder, in the order in which items move, so that a reader misses no item that is being moved.
pub(super) const FOLDER_STATUSES: [ItemStatus; 4] =
    [ItemStatus::Proposed, ItemStatus::Rejected, ItemStatus::Open, ItemStatus::Done];

#[derive(Clone)]
pub struct Backlog {
    pub root: PathBuf,
}

/// A file that could not be used, and was left unchanged.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnreadableFile {
    pub path: String,
    #[serde(flatten)]
    pub error: Error,
}

impl UnreadableFile {
    pub(super) fn at(path: &Path, error: Error) -> Self {
        Self { path: path.display().to_string(), error }
    }
}

#[derive(Default)]
pub struct BacklogContents {
    /// Items and proposals, most urgent first and then oldest first.
    pub items: Vec<Item>,
    pub problems: Vec<UnreadableFile>,
}

impl Backlog {
    pub fn folder(&self) -> PathBuf {
        self.root.join(".bugjury")
    }

    /// Each folder of items, with the status of a file in it that states none.
    pub fn folders(&self) -> [(PathBuf, ItemStatus); FOLDER_STATUSES.len()] {
        FOLDER_STATUSES.map(|status| (self.folder().join(status.folder()), status))
    }

    pub fn read(&self) -> Result<BacklogContents> {
        BacklogContents::of(self.folders())
    }
}

/// Returns the items in a commit, skipping those that cannot be parsed.
pub fn items_in(snapshot: &Snapshot) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for status in [ItemStatus::Open, ItemStatus::Done] {
        let folder = format!(".bugjury/{}", status.folder());
        let paths = snapshot.entries().map(|entry| entry.path.as_str());
        let texts = snapshot.texts(paths.filter(|path| parent_folder(path) == folder && is_item(path.as_ref())))?;
        let texts = Vec::from_iter(texts);
        let parse = |(path, text): &(String, String)| Item::parse(path.as_ref(), text, status).ok();
        items.extend(texts.par_iter().filter_map(parse).collect::<Vec<_>>());
    }
    Ok(items)
}

impl BacklogContents {
    /// Reads the items in these folders. Each folder comes with the status for a file in it that states none.
    pub(super) fn of(folders: impl IntoIterator<Item = (PathBuf, ItemStatus)>) -> Result<Self> {
        let mut files = Vec::new();
        for (folder, default_status) in folders {
            files.extend(
                files::entries(&folder)?.into_iter().filter(|path| is_item(path)).map(|path| (path, default_status)),
            );
        }
        let parse = |(path, default_status): &(PathBuf, ItemStatus)| {
            read(path)
                .and_then(|file| Item::parse(path, &file, *default_status))
                .map_err(|error| UnreadableFile::at(path, error))
        };
        let parsed: Vec<_> = files.par_iter().with_min_len(32).map(parse).collect();
        let mut contents = Self::default();
        for file in parsed {
            match file {
                Ok(item) => contents.items.push(item),
                // Another process moved it since its folder was listed.
                Err(problem) if Path::new(&problem.path).symlink_metadata().is_err() => {}
                Err(problem) => contents.problems.push(problem),
            }
        }
        contents.sort();
        Ok(contents)
    }

    pub(super) fn sort(&mut self) {
        self.items.sort_by(|a, b| (a.priority, &a.created, &a.id).cmp(&(b.priority, &b.created, &b.id)));
    }

    /// The position of the item whose id or finding's id is `part`, or else of the only one whose id holds it, or else of
    /// the only one whose finding's id does.
    pub fn find(&self, part: &str) -> Result<usize> {
        let wanted = part.trim().to_lowercase();
        let tests: [&dyn Fn(&Item) -> bool; 5] = [
            &|item| item.id.to_lowercase() == wanted,
            &|item| item.name() == wanted,
            &|item| item.duplicate_of.is_none() && item.finding_ids().any(|id| id == wanted),
            &|item| !wanted.is_empty() && item.id.to_lowercase().contains(&wanted),
            &|item| !wanted.is_empty() && item.name().contains(&wanted),
        ];
        let mut matches = tests.iter().map(|test| (0..self.items.len()).filter(|at| test(&self.items[*at])).collect());
        let positions: Vec<_> = matches.find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default();
        match positions[..] {
            [only] => Ok(only),
            [] => {
                let is_named = |problem: &&UnreadableFile| {
                    let name = Path::new(&problem.path).file_stem().unwrap_or_default().to_string_lossy();
                    name.to_lowercase().contains(&wanted)
                };
                let unknown = format!("No item has an id with `{part}` in it. See `bugjury backlog list --all`.");
                let unreadable = self.problems.iter().find(is_named).map(|problem| problem.error.clone());
                Err(unreadable.unwrap_or(Error::new(Code::ItemUnknown, unknown)))
            }
            ref several => {
                let paths: Vec<_> =
                    several.iter().take(5).map(|at| self.items[*at].path.display().to_string()).collect();
                let message = format!(
                    "`{part}` is in the ids of {} items: {}. Give more of the id or, if they share it, change one.",
                    several.len(),
                    paths.join(", ")
                );
                Err(Error::new(Code::ItemAmbiguous, message))
            }
        }
    }
}

impl Item {
    pub fn body(&self) -> Result<String> {
        Ok(front_matter::body(&read(&self.path)?).replace("\r\n", "\n").trim_matches('\n').to_owned())
    }
}

/// Whether a file is an item. Hidden files are not, since editors keep their locks and swap files under such names.
fn is_item(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with(".md") && !name.starts_with('.') && name != "readme.md"
}

pub(super) fn read(path: &Path) -> Result<String> {
    Ok(decode(&read_bytes(path)?))
}

/// Decodes the front matter and the body separately. The values that we write into the front matter are UTF-8, whatever
/// encoding an editor has saved the body in.
pub(super) fn decode(bytes: &[u8]) -> String {
    let (front_matter, body) = bytes.split_at(memchr::memmem::find(bytes, b"\n---").unwrap_or(0));
    [front_matter, body].map(text::decode_saved).concat()
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    // A link in a repository could lead to a private file, or to a device that never ends.
    let metadata = path.symlink_metadata().map_err(Error::io("read", path))?;
    if !metadata.is_file() || metadata.len() > MAX_ITEM_BYTES {
        return Err(item::invalid(path, "it is not a plain file of at most 1 MiB"));
    }
    std::fs::read(path).map_err(Error::io("read", path))
}
