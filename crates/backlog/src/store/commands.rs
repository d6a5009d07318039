//! The operations behind `bugjury backlog`: add, list, show, close, accept, import and sync. They need no git.

use std::path::Path;

use bugjury_core::config::Config;
use bugjury_core::dirs;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use bugjury_core::finding::Severity;
use schemars::JsonSchema;
use serde::Serialize;

use super::identity::hunt_reference;
use super::import::ImportReport;
use super::item::{Item, ItemDraft, ItemStatus, Priority};
use super::read::{Backlog, UnreadableFile};
use super::sync::SyncReport;
use super::writer::BacklogWriter;

const MAX_TITLE_BYTES: usize = 2000;

pub struct BacklogCommands(Backlog);

#[derive(Debug, Serialize, JsonSchema)]
pub struct ItemList {
    /// The items, most urgent first.
    pub items: Vec<Item>,
    /// Files that could not be read.
    pub problems: Vec<UnreadableFile>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ItemWithBody {
    #[serde(flatten)]
    pub item: Item,
    /// The item's body, in Markdown.
    pub body: String,
}

/// Selects items. An empty list does not restrict them.
#[derive(Default)]
pub struct ItemFilter {
    /// Whether closed items are included.
    pub all: bool,
    pub priorities: Vec<Priority>,
    pub statuses: Vec<ItemStatus>,
    pub areas: Vec<String>,
}

impl ItemFilter {
    pub fn admits(&self, item: &Item) -> bool {
        let by_status = match self.statuses[..] {
            [] => item.status.is_open() || (self.all && !item.status.is_proposal()),
            _ => self.statuses.contains(&item.status),
        };
        by_status
            && (self.priorities.is_empty() || item.priority.is_some_and(|priority| self.priorities.contains(&priority)))
            && (self.areas.is_empty() || self.areas.iter().any(|area| area.to_lowercase() == item.area))
    }
}

impl BacklogCommands {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Backlog { root: dirs::project(folder)? }))
    }

    pub fn add(&self, draft: &ItemDraft) -> Result<ItemWithBody> {
        if draft.title.trim().is_empty() || draft.title.len() > MAX_TITLE_BYTES {
            return Err(Error::new(Code::Usage, "A title needs some text, and at most 2,000 bytes of it."));
        }
        self.write(|writer| writer.add(draft))
    }

    pub fn list(&self, filter: &ItemFilter) -> Result<ItemList> {
        let mut contents = self.0.read()?;
        contents.items.retain(|item| filter.admits(item));
        Ok(ItemList { items: contents.items, problems: contents.problems })
    }

    pub fn show(&self, id: &str) -> Result<ItemWithBody> {
        let mut contents = self.0.read()?;
        with_body(contents.items.swap_remove(contents.find(id)?))
    }

    /// Marks an item done or dropped, or a proposal rejected.
    pub fn close(&self, id: &str, status: ItemStatus, reason: Option<&str>) -> Result<ItemWithBody> {
        self.change(id, status.is_proposal(), |writer, at| writer.close(at, status, reason))
    }

    /// Turns a proposal into an open item.
    pub fn accept(&self, id: &str, severity: Severity) -> Result<ItemWithBody> {
        self.change(id, true, |writer, at| writer.accept(at, severity.into()))
    }

    pub fn import(&self, folder: &Path) -> Result<ImportReport> {
        self.0.import(folder)
    }

    pub fn sync(&self, sink: EventSink) -> Result<SyncReport> {
        let config = Config::of_project(&self.0.root)?;
        config.warnings.iter().for_each(|warning| sink(&Event::notice(warning)));
        let mirror_root = match config.backlog.mirror.filter(|folder| !folder.as_os_str().is_empty()) {
            Some(folder) => match folder.strip_prefix("~") {
                Ok(below) => dirs::home()?.join(below),
                Err(_) => self.0.root.join(folder),
            },
            None => dirs::state()?,
        };
        self.0.writer()?.sync(&mirror_root)
    }

    fn change(
        &self,
        id: &str,
        expects_proposal: bool,
        change: impl FnOnce(&mut BacklogWriter, usize) -> Result<Item>,
    ) -> Result<ItemWithBody> {
        // A wrong id must not leave a backlog behind in a project that has none.
        if !self.0.folder().is_dir() {
            return self.show(id);
        }
        self.write(|writer| {
            let at = writer.contents.find(id)?;
            let Item { id, status, .. } = &writer.contents.items[at];
            let message = match (status.is_proposal(), expects_proposal) {
                (true, false) => format!("{id} is a proposal. Use `bugjury backlog accept` or `reject`."),
                (false, true) => format!("{id} is an item already. Use `bugjury backlog done` or `drop`."),
                _ => return change(writer, at),
            };
            Err(Error::new(Code::Usage, message))
        })
    }

    fn write(&self, work: impl FnOnce(&mut BacklogWriter) -> Result<Item>) -> Result<ItemWithBody> {
        let mut writer = self.0.writer()?;
        let with_body = with_body(work(&mut writer)?)?;
        writer.finish().map(|()| with_body)
    }
}

fn with_body(item: Item) -> Result<ItemWithBody> {
    Ok(ItemWithBody { body: item.body()?, item })
}

impl ItemList {
    /// Returns the item in which the hunt's bug with this id was filed.
    pub fn item_for_bug(&self, bug: &str) -> Option<&Item> {
        let reference = hunt_reference(bug);
        self.items
            .iter()
            .find(|item| item.provenance.reference.iter().chain(&item.aliases).any(|name| *name == reference))
    }

    /// Returns the items that pass the filter, and have each of the words in their title, file, area or id.
    pub fn search(&self, filter: &ItemFilter, words: &str) -> Vec<&Item> {
        let words: Vec<_> = words.split_whitespace().map(str::to_lowercase).collect();
        let has_words = |item: &Item| {
            let all = [&item.title, item.file.as_deref().unwrap_or_default(), &item.area, &item.id];
            let all = all.join(" ").to_lowercase();
            words.iter().all(|word| all.contains(word))
        };
        self.items.iter().filter(|item| filter.admits(item) && (words.is_empty() || has_words(item))).collect()
    }
}
