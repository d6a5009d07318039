//! Writes to the backlog, under a lock that admits one process at a time, so that no finding is filed twice.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::lock::Lock;
use bugjury_core::{files, text};

use super::front_matter::{self, scalar};
use super::item::{self, Item, ItemDraft, ItemStatus};
use super::lookup::ItemLookup;
use super::read::{self, Backlog, BacklogContents, FOLDER_STATUSES, MAX_ITEM_BYTES};
use super::working_code::WorkingCode;

/// The lines of `.bugjury/.gitignore`. The index is generated from the items, and is kept out of git so that it cannot
/// conflict when branches merge.
const IGNORED: [&str; 3] = ["/.no-capture", "/.writing/", "/backlog/INDEX.md"];
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

pub struct BacklogWriter {
    pub(super) backlog: Backlog,
    pub contents: BacklogContents,
    pub(super) lookup: ItemLookup,
    pub(super) code: WorkingCode,
    pub(super) has_followed_renames: bool,
    _lock: Lock,
}

/// A change to one item that has been checked, and is not written yet.
pub(super) struct PreparedChange {
    at: usize,
    item: Item,
    file: Vec<u8>,
}

impl Backlog {
    pub fn writer(&self) -> Result<BacklogWriter> {
        let folder = self.folder();
        let staging = self.staging();
        let lock = staging.join("lock");
        let item_folders = FOLDER_STATUSES.map(|status| folder.join(status.folder()));
        if let Some(outside) = item_folders.iter().chain([&lock]).find(|path| !files::is_inside(&self.root, path)) {
            let message = format!("{} leads out of the project, through a link. Remove the link.", outside.display());
            return Err(Error::new(Code::Io, message));
        }
        std::fs::create_dir_all(&staging).map_err(Error::io("create", &staging))?;
        let held = Lock::within(&lock, LOCK_TIMEOUT)?.ok_or_else(|| {
            Error::new(Code::BacklogBusy, "Another bugjury has held the backlog for a minute. Wait for it, or stop it.")
        })?;
        // Remove the temporary files that a killed writer left behind.
        let is_unfinished =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".tmp"));
        for path in files::entries(&staging)?.iter().filter(is_unfinished) {
            std::fs::remove_file(path).ok();
        }
        let mut writer = BacklogWriter {
            backlog: self.clone(),
            contents: self.read()?,
            lookup: ItemLookup::default(),
            code: WorkingCode::new(self.root.clone()),
            has_followed_renames: false,
            _lock: held,
        };
        writer.update_gitignore()?;
        writer.index_all_items();
        Ok(writer)
    }

    fn staging(&self) -> PathBuf {
        self.folder().join(".writing")
    }
}

impl BacklogWriter {
    pub fn add(&mut self, draft: &ItemDraft) -> Result<Item> {
        let id = new_id();
        self.create(&id, &draft.text(&id, &today()), ItemStatus::Open)
    }

    /// Writes a new file, in the folder for the status that it states.
    pub(super) fn create(&mut self, name: &str, file: &str, default_status: ItemStatus) -> Result<Item> {
        let mut item = Item::parse(Path::new(&format!("{name}.md")), file, default_status)?;
        item.path = self.free_path_for(&item)?;
        self.write(&item.path, file)?;
        self.contents.items.push(item.clone());
        self.index_item(self.contents.items.len() - 1);
        Ok(item)
    }

    pub fn close(&mut self, at: usize, status: ItemStatus, reason: Option<&str>) -> Result<Item> {
        let values = status_values(&self.contents.items[at], status, reason);
        self.change(at, status, &values)
    }

    /// Sets the status and other front matter values of the item at index `at`, and moves it to the folder for that
    /// status.
    pub(super) fn change(&mut self, at: usize, status: ItemStatus, values: &[(&str, String)]) -> Result<Item> {
        self.commit(self.prepare(at, status, values, None)?)
    }

    /// Works out the file that an item has after a change, and refuses one that could not be read or moved.
    pub(super) fn prepare(
        &self,
        at: usize,
        status: ItemStatus,
        values: &[(&str, String)],
        body: Option<&str>,
    ) -> Result<PreparedChange> {
        let path = &self.contents.items[at].path;
        let mut file = read::read_bytes(path)?;
        for (key, value) in [("status", status.to_string()), ("updated", today())].iter().chain(values) {
            file = front_matter::set_in_bytes(&file, key, value).map_err(|why| item::invalid(path, &why))?;
        }
        if let Some(body) = body {
            file = front_matter::set_body_in_bytes(&file, body).map_err(|why| item::invalid(path, &why))?;
        }
        if file.len() as u64 > MAX_ITEM_BYTES {
            return Err(Error::new(Code::Usage, "An item holds at most 1 MiB. Shorten the text."));
        }
        let item = Item::parse(path, &read::decode(&file), status).ok().filter(|changed| changed.status == status);
        let item =
            item.ok_or_else(|| item::invalid(path, "its front matter does not have each key on a line of its own"))?;
        if path.parent() != Some(&self.folder_for(&item)) {
            self.free_path_for(&item)?;
        }
        Ok(PreparedChange { at, item, file })
    }

    pub(super) fn commit(&mut self, PreparedChange { at, item, file }: PreparedChange) -> Result<Item> {
        self.write(&item.path, &file)?;
        self.contents.items[at] = item;
        self.move_to_status_folder(at)?;
        self.index_item(at);
        Ok(self.contents.items[at].clone())
    }

    /// Moves an item to the folder for its status, and says whether it had to.
    pub(super) fn move_to_status_folder(&mut self, at: usize) -> Result<bool> {
        let item = &self.contents.items[at];
        let folder = self.folder_for(&self.contents.items[at]);
        if item.path.parent() == Some(&folder) {
            return Ok(false);
        }
        let target = self.free_path_for(item)?;
        let moved = std::fs::create_dir_all(&folder).and_then(|()| std::fs::rename(&item.path, &target));
        moved.map_err(Error::io("move", &item.path))?;
        self.contents.items[at].path = target;
        Ok(true)
    }

    fn folder_for(&self, item: &Item) -> PathBuf {
        self.backlog.folder().join(item.status.folder())
    }

    /// Returns the path at which an item belongs. Fails if a file is already there.
    fn free_path_for(&self, item: &Item) -> Result<PathBuf> {
        let target = self.folder_for(item).join(item.path.file_name().unwrap_or_default());
        match target.symlink_metadata() {
            Ok(_) => Err(item::invalid(&item.path, &format!("it belongs at {}, which is taken", target.display()))),
            Err(_) => Ok(target),
        }
    }

    pub(super) fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        files::replace_through(&self.backlog.staging(), path, contents)
    }

    fn update_gitignore(&self) -> Result<()> {
        let path = self.backlog.folder().join(".gitignore");
        let found = if path.symlink_metadata().is_ok() { read::read(&path)? } else { String::new() };
        let missing: Vec<_> =
            IGNORED.into_iter().filter(|line| !found.lines().any(|existing| existing.trim() == *line)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        self.write(&path, format!("{}\n{}\n", found.trim_end(), missing.join("\n")).trim_start())
    }

    pub(super) fn has_id(&self, id: &str) -> bool {
        self.lookup.with_id(id).is_some()
    }

    fn index_all_items(&mut self) {
        static REFERENCE: LazyLock<regex::Regex> =
            LazyLock::new(|| text::pattern(r"(?-u)(?:finding-hash|hunt-bug):[0-9a-f-]+"));
        (0..self.contents.items.len()).for_each(|at| self.index_item(at));
        for file in self.contents.problems.iter().filter_map(|problem| read::read(problem.path.as_ref()).ok()) {
            self.lookup.unreadable.extend(REFERENCE.find_iter(&file).map(|found| found.as_str().to_owned()));
        }
    }

    fn index_item(&mut self, at: usize) {
        self.lookup.index_item(at, &self.contents.items[at]);
    }
}

/// Returns the front matter values that go with giving an item another status.
///
/// With no new reason, the reason for which it was closed is kept, and says what it was a reason for. The reason for
/// which it was reopened is removed, so that it does not pass for the reason for closing it.
pub(super) fn status_values(item: &Item, status: ItemStatus, reason: Option<&str>) -> Vec<(&'static str, String)> {
    let reason = match (reason, item.reason.as_ref().filter(|_| item.status != status)) {
        (Some(given), _) => Some(scalar(given)),
        (None, Some(earlier)) if item.status.is_closed() => {
            Some(scalar(&format!("It was {} before: {earlier}", item.status)))
        }
        (None, Some(_)) if matches!(item.status, ItemStatus::Open | ItemStatus::Proposed) => Some("null".into()),
        (None, _) => None,
    };
    let closed_at = match (item.status, status) {
        (_, ItemStatus::Done) => Some(scalar(&format!("{:.3}", jiff::Timestamp::now()))),
        (ItemStatus::Done, _) => Some("null".into()),
        _ => None,
    };
    [("reason", reason), (item::CLOSED_AT, closed_at)].into_iter().filter_map(|(key, it)| Some((key, it?))).collect()
}

/// Returns a random id, so that branches never clash. It starts with a letter, and has no letter that reads as a digit.
fn new_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    const DIGITS: &[u8; 32] = b"abcdefghjkmnpqrstvwxyz0123456789";
    // The standard hasher's keys come from the system's randomness, and not from the clock.
    let bits = RandomState::new().hash_one(());
    let character = |place: u32| {
        let choices = if place == 0 { 16 } else { 32 };
        char::from(DIGITS[(bits >> (place * 6)) as usize % choices])
    };
    (0..10).map(character).collect()
}

fn today() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%d").to_string()
}
