//! The backlog and its review queue: a Markdown file for each item. Nothing else writes them.
//!
//! An item's `status` is the source of truth, and decides its folder. So a change is an edit and then a move. If a
//! crash or a person does only the edit, `sync` does the move.

mod changes;
mod commands;
mod duplicates;
mod filing;
mod follow_code;
mod front_matter;
mod identity;
mod import;
mod item;
mod lookup;
mod read;
mod sync;
mod working_code;
mod writer;

pub use changes::{ItemChange, ItemEdit};
pub use commands::{BacklogCommands, ItemFilter, ItemList, ItemWithBody};
pub use filing::FilingResult;
pub use identity::{build_loop_hash, finding_hash, hunt_reference, id_key, normalise};
pub use import::ImportReport;
pub use item::{Item, ItemDraft, ItemStatus, Priority, Provenance};
pub use read::{Backlog, UnreadableFile, items_in};
pub use sync::SyncReport;
pub use writer::BacklogWriter;
