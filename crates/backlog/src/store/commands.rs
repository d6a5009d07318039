//! The operations behind `bugjury backlog`: add, list, show, change, import and sync. They need no git.

use std::path::Path;

use bugjury_core::config::Config;
use bugjury_core::dirs;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use schemars::JsonSchema;
use serde::Serialize;

use super::changes::{ItemChange, check_title, parse_place};
use super::import::ImportReport;
use super::item::{Item, ItemDraft, ItemStatus, Priority};
use super::read::{Backlog, UnreadableFile};
use super::sync::SyncReport;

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
    /// Words that must each be in an item's title, file, area or id, or else be its `FILE:LINE`.
    pub search: String,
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
            && self.search.split_whitespace().all(|word| is_found_by(item, &word.to_lowercase()))
    }
}

/// Whether a search for `word`, in lower case, finds the item. `cart.py:7` does not find line 70.
fn is_found_by(item: &Item, word: &str) -> bool {
    let file = item.file.as_deref().unwrap_or_default().to_lowercase();
    let text = [&*item.title, &file, &item.area, &item.id, item.name()].join(" ").to_lowercase();
    match parse_place(word.strip_prefix("./").unwrap_or(word)) {
        (name, line @ Some(_)) => {
            let is_whole = |(at, _): (usize, &str)| !text[at + word.len()..].starts_with(|c: char| c.is_ascii_digit());
            (item.line == line && file.ends_with(name)) || text.match_indices(word).any(is_whole)
        }
        (name, None) => text.contains(name),
    }
}

impl BacklogCommands {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(Backlog { root: dirs::project(folder)? }))
    }

    pub fn add(&self, draft: &ItemDraft) -> Result<ItemWithBody> {
        check_title(&draft.title)?;
        let mut writer = self.0.writer()?;
        let added = with_body(writer.add(draft)?)?;
        writer.finish().map(|()| added)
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
        let change = ItemChange::Close { status, reason: reason.map(str::to_owned) };
        Ok(self.change(&[id.to_owned()], &change, None)?.remove(0))
    }

    /// Makes one change to each of the items, or to none if any id is wrong or any item does not allow it. With `seen`,
    /// an item must still have that stamp.
    pub fn change(&self, ids: &[String], change: &ItemChange, seen: Option<&str>) -> Result<Vec<ItemWithBody>> {
        change.check(ids.len())?;
        // A wrong id must not leave a backlog behind in a project that has none.
        if !self.0.folder().is_dir() {
            return ids.iter().map(|id| self.show(id)).collect();
        }
        let mut writer = self.0.writer()?;
        let mut positions = Vec::new();
        let mut prepared = Vec::new();
        for id in ids {
            let at = writer.contents.find(id)?;
            if !positions.contains(&at) {
                positions.push(at);
                require_stamp(&writer.contents.items[at], seen)?;
                prepared.push(writer.prepare_change(at, change)?);
            }
        }
        let mut changed = Vec::new();
        for one in prepared {
            changed.push(writer.commit(one).and_then(with_body).map_err(|error| with_changes_so_far(error, &changed))?);
        }
        writer.finish().map(|()| changed)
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
}

fn require_stamp(item: &Item, seen: Option<&str>) -> Result<()> {
    if seen.is_none_or(|stamp| stamp == item.stamp) {
        return Ok(());
    }
    let reason = item.reason.as_ref().map(|reason| format!(" (“{reason}”)")).unwrap_or_default();
    let message = format!(
        "{} has changed since you read it, so it was left alone. It is now {}{reason}.",
        item.name(),
        item.status
    );
    Err(Error::new(Code::ItemChanged, message))
}

/// Adds to the error of a failed write which items had been written before it.
fn with_changes_so_far(error: Error, changed: &[ItemWithBody]) -> Error {
    match changed.iter().map(|it| it.item.name()).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => error,
        ids => error.with_advice(format_args!("Only these were changed: {ids}.")).after_changes(),
    }
}

fn with_body(item: Item) -> Result<ItemWithBody> {
    Ok(ItemWithBody { body: item.body()?, item })
}

impl ItemList {
    /// Returns the item in which the hunt's bug with this id was filed.
    pub fn item_for_bug(&self, bug: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.finding_ids().any(|id| id == bug))
    }
}
