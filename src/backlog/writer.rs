//! Changes to the backlog, by one process at a time. No finding is filed twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use super::front_matter::{self, scalar};
use super::identity::{id_key, spot_key, title_key};
use super::item::{self, Draft, Item, Priority, Status};
use super::shelf::{self, Backlog, Contents, SHELVES};
use crate::error::{Code, Error, Result};
use crate::lock::Lock;
use crate::{places, text};

/// The index is made from the items. Out of git, it cannot conflict when branches merge.
const IGNORED: [&str; 3] = ["/.no-capture", "/.writing/", "/backlog/INDEX.md"];
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Writer {
    pub(super) backlog: Backlog,
    pub contents: Contents,
    known: HashMap<String, Holder>,
    _lock: Lock,
}

#[derive(Clone, Copy)]
enum Holder {
    /// The position of a proposal that nobody has ruled on.
    Waiting(usize),
    Settled,
}

#[derive(Debug, PartialEq)]
pub enum Filed {
    Item(String),
    Proposal(String),
    Duplicate,
}

impl Backlog {
    pub fn writer(&self) -> Result<Writer> {
        let (folder, staging) = (self.folder(), self.staging());
        let lock = staging.join("lock");
        let written = SHELVES.map(|status| folder.join(status.folder()));
        if let Some(outside) = written.iter().chain([&lock]).find(|path| !places::is_inside(&self.root, path)) {
            let message = format!("{} leads out of the project, through a link. Remove the link.", outside.display());
            return Err(Error::new(Code::Io, message));
        }
        std::fs::create_dir_all(&staging).map_err(Error::io("create", &staging))?;
        let held = Lock::within(&lock, PATIENCE)?.ok_or_else(|| {
            Error::new(Code::BacklogBusy, "Another bugjury has held the backlog for a minute. Wait for it, or stop it.")
        })?;
        // Only a writer that was killed leaves these.
        let is_unfinished =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".tmp"));
        places::entries(&staging)?.iter().filter(is_unfinished).for_each(|path| drop(std::fs::remove_file(path)));
        let mut writer = Writer { backlog: self.clone(), contents: self.read()?, known: HashMap::new(), _lock: held };
        writer.tell_git()?;
        writer.learn_all();
        Ok(writer)
    }

    fn staging(&self) -> PathBuf {
        self.folder().join(".writing")
    }
}

impl Writer {
    /// Adds the finding unless it is known. A waiting proposal that now has a priority becomes an item.
    pub fn file(&mut self, draft: &Draft) -> Result<Filed> {
        let (title, file) = (&draft.title, draft.file.as_deref());
        let names = draft.provenance.reference.iter().chain(&draft.aliases).chain(&draft.clues);
        // Titles that were cut short may differ in what was cut.
        let titles = (!title.ends_with('…')).then(|| [title_key(title, file), spot_key(title, file, draft.line)]);
        let keys = names.map(|name| name.to_lowercase()).chain(titles.into_iter().flatten());
        let holder = keys
            .filter_map(|key| self.known.get(&key).copied())
            .min_by_key(|holder| matches!(holder, Holder::Waiting(_)));
        Ok(match (holder, draft.priority) {
            (Some(Holder::Waiting(at)), Some(priority)) => Filed::Item(self.promote(at, priority, draft)?.id),
            (Some(_), _) => Filed::Duplicate,
            (None, Some(_)) => Filed::Item(self.add(draft)?.id),
            (None, None) => Filed::Proposal(self.add(draft)?.id),
        })
    }

    pub fn add(&mut self, draft: &Draft) -> Result<Item> {
        let id = new_id();
        self.create(&id, &draft.text(&id, &today()), Status::Open)
    }

    /// Writes a new file, in the folder for the status that it states.
    pub(super) fn create(&mut self, name: &str, file: &str, implied: Status) -> Result<Item> {
        let mut item = Item::parse(Path::new(&format!("{name}.md")), file, implied)?;
        item.path = self.vacancy(&item)?;
        self.write(&item.path, file)?;
        self.contents.items.push(item.clone());
        self.learn(self.contents.items.len() - 1);
        Ok(item)
    }

    /// The proposal takes the words and the place of the surer statement, and is known by both.
    fn promote(&mut self, at: usize, priority: Priority, draft: &Draft) -> Result<Item> {
        let waiting = &self.contents.items[at];
        let own = draft.provenance.reference.iter().filter(|its| Some(*its) != waiting.provenance.reference.as_ref());
        let aliases: Vec<_> = waiting.aliases.iter().chain(own).chain(&draft.aliases).cloned().collect();
        let mut values = vec![("priority", priority.to_string()), ("title", scalar(&draft.title))];
        values.extend(draft.file.as_deref().map(|file| ("file", scalar(file))));
        values.extend(draft.line.map(|line| ("line", line.to_string())));
        values.extend((!aliases.is_empty()).then(|| ("aliases", item::list(&aliases))));
        self.change(at, Status::Open, &values)
    }

    pub fn accept(&mut self, at: usize, priority: Priority) -> Result<Item> {
        self.change(at, Status::Open, &[("priority", priority.to_string())])
    }

    pub fn close(&mut self, at: usize, status: Status, reason: Option<&str>) -> Result<Item> {
        self.change(at, status, &Vec::from_iter(reason.map(|reason| ("reason", scalar(reason)))))
    }

    pub(super) fn change(&mut self, at: usize, status: Status, values: &[(&str, String)]) -> Result<Item> {
        let path = self.contents.items[at].path.clone();
        let mut file = shelf::read_bytes(&path)?;
        for (key, value) in [("status", status.to_string()), ("updated", today())].iter().chain(values) {
            file = front_matter::set_in_bytes(&file, key, value).map_err(|why| item::invalid(&path, &why))?;
        }
        let changed = Item::parse(&path, &text::decode(&file), status).ok().filter(|changed| changed.status == status);
        let changed = changed.ok_or_else(|| item::invalid(&path, "its front matter is not one key to a line"))?;
        self.write(&path, &file)?;
        self.contents.items[at] = changed;
        self.shelve(at)?;
        self.learn(at);
        Ok(self.contents.items[at].clone())
    }

    /// Moves an item to the folder for its status, and says whether it had to.
    pub(super) fn shelve(&mut self, at: usize) -> Result<bool> {
        let (item, folder) = (&self.contents.items[at], self.folder_for(&self.contents.items[at]));
        if item.path.parent() == Some(&folder) {
            return Ok(false);
        }
        let target = self.vacancy(item)?;
        let moved = std::fs::create_dir_all(&folder).and_then(|()| std::fs::rename(&item.path, &target));
        moved.map_err(Error::io("move", &item.path))?;
        self.contents.items[at].path = target;
        Ok(true)
    }

    fn folder_for(&self, item: &Item) -> PathBuf {
        self.backlog.folder().join(item.status.folder())
    }

    fn vacancy(&self, item: &Item) -> Result<PathBuf> {
        let target = self.folder_for(item).join(item.path.file_name().unwrap_or_default());
        match target.symlink_metadata() {
            Ok(_) => Err(item::invalid(&item.path, &format!("it belongs at {}, which is taken", target.display()))),
            Err(_) => Ok(target),
        }
    }

    pub(super) fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        places::replace_through(&self.backlog.staging(), path, contents)
    }

    fn tell_git(&self) -> Result<()> {
        let path = self.backlog.folder().join(".gitignore");
        let found = if path.symlink_metadata().is_ok() { shelf::read(&path)? } else { String::new() };
        let missing: Vec<_> =
            IGNORED.into_iter().filter(|line| !found.lines().any(|its| its.trim() == *line)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        self.write(&path, format!("{}\n{}\n", found.trim_end(), missing.join("\n")).trim_start())
    }

    pub(super) fn has_id(&self, id: &str) -> bool {
        self.known.contains_key(&id_key(id))
    }

    fn learn_all(&mut self) {
        static REFERENCE: LazyLock<regex::Regex> =
            LazyLock::new(|| text::pattern(r"(?-u)(?:finding-hash|hunt-bug):[0-9a-f-]+"));
        (0..self.contents.items.len()).for_each(|at| self.learn(at));
        // A slip in an edit must not bring the finding back.
        for file in self.contents.problems.iter().filter_map(|problem| shelf::read(problem.path.as_ref()).ok()) {
            self.known.extend(REFERENCE.find_iter(&file).map(|found| (found.as_str().to_owned(), Holder::Settled)));
        }
    }

    fn learn(&mut self, at: usize) {
        let item = &self.contents.items[at];
        let (title, file, is_waiting) = (&item.title, item.file.as_deref(), item.status == Status::Proposed);
        let is_live = item.status.is_open() || is_waiting;
        let names = item.provenance.reference.iter().chain(&item.aliases).map(|name| name.to_lowercase());
        let keys = names
            .chain([id_key(&item.id)])
            .chain(is_live.then(|| title_key(title, file)))
            .chain((is_live || item.provenance.reference.is_some()).then(|| spot_key(title, file, item.line)));
        for key in keys {
            let holder = self.known.entry(key).or_insert(Holder::Waiting(at));
            if !is_waiting {
                *holder = Holder::Settled;
            }
        }
    }
}

/// Random, so that branches never clash. It starts with a letter, and has no letter that reads as a digit.
fn new_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    const DIGITS: &[u8; 32] = b"abcdefghjkmnpqrstvwxyz0123456789";
    // The standard hasher's keys come from the system's randomness, and not from the clock.
    let bits = RandomState::new().hash_one(());
    (0..10).map(|place| char::from(DIGITS[(bits >> (place * 6)) as usize % if place == 0 { 16 } else { 32 }])).collect()
}

fn today() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%d").to_string()
}
