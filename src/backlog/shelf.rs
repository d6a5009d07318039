//! Reading the backlog's folders. It takes no lock: every file is whole at every moment.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::front_matter;
use super::item::{self, Item, Status};
use crate::error::{Code, Error, Result};
use crate::repo::{Snapshot, folder_of};
use crate::{places, process, text};

const MAX_ITEM_BYTES: u64 = 1 << 20;
/// One for each folder, in the order in which items move, so that a reader misses none that is moving.
pub(super) const SHELVES: [Status; 4] = [Status::Proposed, Status::Rejected, Status::Open, Status::Done];

#[derive(Clone)]
pub struct Backlog {
    pub root: PathBuf,
}

/// A file that was left alone.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub path: String,
    #[serde(flatten)]
    pub error: Error,
}

impl Problem {
    pub(super) fn at(path: &Path, error: Error) -> Self {
        Self { path: path.display().to_string(), error }
    }
}

#[derive(Default)]
pub struct Contents {
    /// Items and proposals, most urgent first and then oldest first.
    pub items: Vec<Item>,
    pub problems: Vec<Problem>,
}

impl Backlog {
    pub fn folder(&self) -> PathBuf {
        self.root.join(".bugjury")
    }

    /// Each folder of items, with the status of a file in it that states none.
    pub fn shelves(&self) -> [(PathBuf, Status); SHELVES.len()] {
        SHELVES.map(|status| (self.folder().join(status.folder()), status))
    }

    pub fn read(&self) -> Result<Contents> {
        Contents::of(self.shelves())
    }
}

/// The items that a commit has, less those that cannot be read.
pub fn items_in(snapshot: &Snapshot) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for status in [Status::Open, Status::Done] {
        let folder = format!(".bugjury/{}", status.folder());
        let paths = snapshot.entries().map(|entry| entry.path.as_str());
        let texts = snapshot.texts(paths.filter(|path| folder_of(path) == folder && is_item(path.as_ref())))?;
        let texts = Vec::from_iter(texts);
        let parse = |(path, text): &(String, String)| Item::parse(path.as_ref(), text, status).ok();
        items.extend(process::in_parts(&texts, |texts| texts.iter().filter_map(parse).collect()));
    }
    Ok(items)
}

impl Contents {
    /// Each folder comes with the status of a file in it that states none.
    pub(super) fn of(folders: impl IntoIterator<Item = (PathBuf, Status)>) -> Result<Self> {
        let mut files = Vec::new();
        for (folder, implied) in folders {
            files
                .extend(places::entries(&folder)?.into_iter().filter(|path| is_item(path)).map(|path| (path, implied)));
        }
        let parse = |(path, implied): &(PathBuf, Status)| {
            read(path).and_then(|file| Item::parse(path, &file, *implied)).map_err(|error| Problem::at(path, error))
        };
        let share = (files.len() / std::thread::available_parallelism().map_or(1, usize::from)).max(32) + 1;
        let parsed: Vec<_> = std::thread::scope(|scope| {
            let readers: Vec<_> =
                files.chunks(share).map(|files| scope.spawn(|| files.iter().map(parse).collect::<Vec<_>>())).collect();
            readers.into_iter().flat_map(|reader| reader.join().expect("a reader panicked")).collect()
        });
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

    /// The position of the item whose id is `part`, or else of the only one whose id holds it.
    pub fn find(&self, part: &str) -> Result<usize> {
        let wanted = part.trim().to_lowercase();
        let matching = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
            (0..self.items.len()).filter(|at| test(&self.items[*at].id.to_lowercase())).collect()
        };
        let exact = Some(matching(&|id| id == wanted)).filter(|exact| !exact.is_empty() || wanted.is_empty());
        match exact.unwrap_or_else(|| matching(&|id| id.contains(&wanted)))[..] {
            [only] => Ok(only),
            [] => {
                let is_named = |problem: &&Problem| {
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

/// Editors keep their locks and swap files under hidden names.
fn is_item(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with(".md") && !name.starts_with('.') && name != "readme.md"
}

pub(super) fn read(path: &Path) -> Result<String> {
    Ok(decode(&read_bytes(path)?))
}

/// The values that we write into the front matter are UTF-8, whatever an editor has saved the body in.
pub(super) fn decode(bytes: &[u8]) -> String {
    let (front_matter, body) = bytes.split_at(memchr::memmem::find(bytes, b"\n---").unwrap_or(0));
    [front_matter, body].map(text::decode_saved).concat()
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    // A link in a repository could lead to a private file, or to a device that never ends.
    let found = path.symlink_metadata().map_err(Error::io("read", path))?;
    if !found.is_file() || found.len() > MAX_ITEM_BYTES {
        return Err(item::invalid(path, "it is not a plain file of at most 1 MiB"));
    }
    std::fs::read(path).map_err(Error::io("read", path))
}
