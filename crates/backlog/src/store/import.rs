//! Imports a backlog from the build-loop tool. Its files are copied with secrets masked, and our hash is added beside
//! build-loop's own.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::front_matter::{self, ParseResult};
use super::identity::finding_hash;
use super::item::{self, Item, ItemStatus, Provenance};
use super::read::{self, Backlog, BacklogContents, UnreadableFile};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ImportReport {
    /// The ids of the items that were imported, open or closed.
    pub backlog: Vec<String>,
    /// The ids of the proposals that were imported.
    pub review: Vec<String>,
    /// How many were here already.
    pub skipped_dup: usize,
    /// The ids of the items and proposals that were closed, since another is the same finding.
    pub duplicates: Vec<String>,
    pub problems: Vec<UnreadableFile>,
}

/// The top-level fields of a build-loop proposal. build-loop has other kinds of proposal, with no hash.
#[derive(Deserialize)]
struct ImportedProposal {
    finding_hash: Option<String>,
    source: Option<String>,
}

impl Backlog {
    /// Imports the backlog at `folder`, which is the project, its `.build-loop` folder, or the `backlog` folder in
    /// that.
    pub fn import(&self, folder: &Path) -> Result<ImportReport> {
        let store = find_store(folder)?;
        let source_folders = [ItemStatus::Open, ItemStatus::Done, ItemStatus::Proposed]
            .map(|status| (store.join(status.folder()), status));
        let BacklogContents { items, problems } = BacklogContents::of(source_folders)?;
        let mut writer = self.writer()?;
        let mut imported = ImportReport { problems, ..ImportReport::default() };
        for item in items {
            if writer.has_id(&item.id) {
                imported.skipped_dup += 1;
                continue;
            }
            let name = item.path.file_stem().unwrap_or_default().to_string_lossy();
            let file = read::read(&item.path)
                .and_then(|file| adapt(&item, secret::mask(&file)).map_err(|why| item::invalid(&item.path, &why)));
            match file.and_then(|file| writer.create(&name, &file, item.status)) {
                Ok(added) if added.status.is_proposal() => imported.review.push(added.id),
                Ok(added) => imported.backlog.push(added.id),
                Err(error) => imported.problems.push(UnreadableFile::at(&item.path, error)),
            }
        }
        imported.duplicates = writer.close_duplicates().map_err(Error::after_changes)?;
        writer.finish().map(|()| imported)
    }
}

fn find_store(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize().map_err(Error::io("enter", folder))?;
    let above = folder.parent().filter(|_| folder.ends_with("backlog"));
    let mut stores = [folder.join(".build-loop"), folder.clone()].into_iter().chain(above.map(Path::to_owned));
    let has = |store: &Path, status: ItemStatus| store.join(status.folder()).is_dir();
    stores
        .find(|store| {
            [ItemStatus::Open, ItemStatus::Done, ItemStatus::Proposed].into_iter().any(|status| has(store, status))
        })
        .ok_or_else(|| {
            let message =
                format!("{} holds no build-loop backlog. Name the folder with `.build-loop` in it.", folder.display());
            Error::new(Code::InputInvalid, message)
        })
}

/// Adds the front matter fields that bugjury needs to an imported file.
fn adapt(item: &Item, mut file: String) -> ParseResult<String> {
    if item.status.is_proposal() && item.provenance.reference.is_none() {
        let ImportedProposal { finding_hash, source } = front_matter::read(&file)?;
        let provenance = Provenance { source, reference: finding_hash.map(|hash| format!("finding-hash:{hash}")) };
        file = front_matter::set(&file, "provenance", &provenance.yaml())?;
        file = front_matter::set(&file, "area", "audit")?;
        file = front_matter::set(&file, "status", &item.status.to_string())?;
    }
    let aliases = [&item.aliases[..], &[finding_hash(item.file.as_deref(), &item.title)]].concat();
    front_matter::set(&file, "aliases", &item::list(&aliases))
}
