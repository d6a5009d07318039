//! A git repository, read through the `git` program.
//!
//! Only `commits` and `landing` change the user's working tree, index or branches. The rest adds only objects, for a
//! snapshot of uncommitted work, and refs under `refs/bugjury/`.

mod attributes;
mod blobs;
mod change;
mod changed_file;
mod checkout;
mod checkout_inspection;
mod citation;
mod command;
mod commit_info;
mod commits;
pub mod diff;
mod edits;
mod hidden_changes;
mod history;
mod ignored;
mod landing;
pub mod notebook;
pub mod origin;
mod patch;
mod private_repo;
mod refs;
mod region;
mod renames;
mod repo;
mod snapshot;
mod tree;
mod uncommitted;

pub use blobs::{BlobContent, MAX_FILE_BYTES};
pub use change::{Change, Revisions};
pub use changed_file::ChangedFile;
pub use checkout::{Checkout, CheckoutManifest};
pub use checkout_inspection::CheckoutInspection;
pub use citation::{DiffSide, Excerpt, Location};
pub use commit_info::CommitInfo;
pub use edits::{Edits, FileContents, merge_edits};
pub use hidden_changes::HiddenChange;
pub use region::Region;
pub use renames::Renames;
pub use repo::{Repo, git_version};
pub use snapshot::{EntryKind, Snapshot, TreeEntry};
pub use tree::{Texts, Tree};
pub use uncommitted::Uncommitted;
