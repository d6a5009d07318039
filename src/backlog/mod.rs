//! The backlog and its review queue: a Markdown file for each item. Nothing else writes them.
//!
//! An item's `status` is the truth, and its folder follows from it. So a change is an edit and then a
//! move, and whatever is left between the two, by a crash or by a person, `sync` puts right.

mod code;
mod filing;
mod front_matter;
mod identity;
mod import;
mod item;
mod known;
mod shelf;
mod sync;
mod twins;
mod writer;

pub use filing::Filed;
pub use identity::{build_loop_hash, finding_hash, hunt_reference, id_key, normalise};
pub use import::Imported;
pub use item::{Draft, Item, Priority, Provenance, Status};
pub use shelf::{Backlog, Problem, items_in};
pub use sync::Synced;
pub use writer::Writer;
