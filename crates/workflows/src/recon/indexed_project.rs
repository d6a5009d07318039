//! Selects and indexes the files that a recon covers, and counts those that it leaves out.

use std::collections::BTreeMap;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::origin::{self, Attributes, FileOrigin};
use bugjury_core::git::{EntryKind, Repo, Snapshot, TreeEntry, Uncommitted};
use bugjury_core::paths::{extension, strip_folder};
use bugjury_engine::index::{self, ContentKind, DeclaredPackage, ImportGraph, IndexedFile, is_manifest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_FILES: usize = 500_000;
const PROSE_EXTENSIONS: [&str; 5] = [".md", ".mdx", ".rst", ".txt", ".adoc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Ignored,
    Vendored,
    /// Generated files, including lock files and minified files.
    Generated,
    Binary,
    TooLarge,
    Secret,
    Link,
    /// A submodule, or another repository inside this one. Each counts as one file.
    Submodule,
}

bugjury_core::display_as_in_json!(LeftOut);

pub struct IndexedProject {
    pub commit: String,
    pub snapshot: Snapshot,
    /// The indexed files, sorted by path.
    pub files: Vec<IndexedFile>,
    pub packages: Vec<DeclaredPackage>,
    pub graph: ImportGraph,
    /// The paths that the user asked about. If it is empty, the whole tree is covered.
    pub paths: Vec<String>,
    pub left_out: BTreeMap<LeftOut, usize>,
}

impl IndexedProject {
    /// Indexes the current working tree. `on_start` is called first with the number of files that will be indexed.
    pub fn build(repo: &Repo, mut paths: Vec<String>, on_start: impl Fn(usize)) -> Result<Self> {
        if paths.iter().any(String::is_empty) {
            paths.clear();
        }
        let (work, ignored) = rayon::join(|| repo.freeze_working_tree(), || repo.ignored_files());
        let work = work?;
        let mut filter = FileFilter { paths: &paths, left_out: BTreeMap::new() };
        let snapshot = Snapshot::open(repo, Some(&work.commit))?;
        filter.count_unseen(&work, &snapshot, &ignored?);
        let entries: Vec<_> = snapshot.entries().filter(|entry| filter.is_requested(&entry.path)).collect();
        let attributes = repo.attributes(&work.commit, &snapshot, &entries)?;
        let is_kept = |entry: &&TreeEntry| filter.keeps_name(entry, &snapshot, &attributes);
        let entries: Vec<_> = entries.into_iter().filter(is_kept).collect();
        if entries.len() > MAX_FILES {
            let message = format!("There are {} files, and the limit is {MAX_FILES}. Name a folder.", entries.len());
            return Err(Error::new(Code::DiffTooLarge, message));
        }
        on_start(entries.len());
        let mut files = index::index_committed(repo, &entries)?;
        files.retain(|file| filter.keeps_text(file));
        if files.is_empty() {
            return Err(filter.no_files_error(repo, &snapshot));
        }
        let manifests = snapshot.texts(files.iter().map(|file| file.path.as_str()).filter(|path| is_manifest(path)))?;
        let packages: Vec<_> = manifests.iter().filter_map(|(path, text)| DeclaredPackage::read(path, text)).collect();
        let graph = ImportGraph::of(&files, &packages);
        let left_out = filter.left_out;
        Ok(Self { commit: work.commit, snapshot, files, packages, graph, paths, left_out })
    }

    /// Counts, by extension, the source files in a language that the index cannot parse.
    pub fn unindexed(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        for file in self.files.iter().filter(|file| file.language.is_none() && origin::is_source(&file.path)) {
            *counts.entry(extension(&file.path).to_lowercase()).or_default() += 1;
        }
        counts
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }
}

pub fn is_plain_text(path: &str) -> bool {
    !path.contains('.') || PROSE_EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

/// Formats the counts of files that were left out, as in "3 binary, 1 too large".
pub fn reasons(left_out: &BTreeMap<LeftOut, usize>) -> String {
    let each = left_out.iter().map(|(reason, files)| format!("{files} {}", reason.to_string().replace('_', " ")));
    each.collect::<Vec<_>>().join(", ")
}

struct FileFilter<'a> {
    paths: &'a [String],
    left_out: BTreeMap<LeftOut, usize>,
}

impl FileFilter<'_> {
    fn is_requested(&self, path: &str) -> bool {
        let is_in = |asked: &String| asked == path || strip_folder(asked, path).is_some();
        !origin::is_ours(path) && (self.paths.is_empty() || self.paths.iter().any(is_in))
    }

    fn is_named(&self, path: &str) -> bool {
        self.paths.iter().any(|asked| asked == path)
    }

    /// Returns true if there is no reason to leave a file out. Otherwise it counts the file under that reason.
    fn keeps(&mut self, reason_to_omit: Option<LeftOut>) -> bool {
        let Some(reason) = reason_to_omit else { return true };
        *self.left_out.entry(reason).or_default() += 1;
        false
    }

    /// Counts the files that are in the working tree but not in the snapshot.
    fn count_unseen(&mut self, work: &Uncommitted, snapshot: &Snapshot, ignored: &[String]) {
        let lists = [
            (ignored, LeftOut::Ignored),
            (&work.secret, LeftOut::Secret),
            (&work.binary, LeftOut::Binary),
            (&work.too_large, LeftOut::TooLarge),
            (&work.repositories, LeftOut::Submodule),
        ];
        let hidden = snapshot.hidden.iter().map(|entry| {
            (&entry.path, if entry.kind == EntryKind::Submodule { LeftOut::Submodule } else { LeftOut::Secret })
        });
        let untracked = lists.into_iter().flat_map(|(paths, reason)| paths.iter().map(move |path| (path, reason)));
        for (path, reason) in untracked.chain(hidden) {
            self.keeps(self.is_requested(path).then_some(reason));
        }
    }

    /// Decides from a file's path whether to keep it. A file or a vendored folder that the user names explicitly is
    /// kept.
    fn keeps_name(&mut self, entry: &TreeEntry, snapshot: &Snapshot, attributes: &Attributes) -> bool {
        let within =
            self.paths.iter().filter_map(|asked| strip_folder(asked, &entry.path)).min_by_key(|rest| rest.len());
        let by_name = |path| origin::by_name(path, |other| snapshot.get(other).is_some());
        let by_name = by_name(&entry.path).and_then(|origin| within.map_or(Some(origin), by_name));
        let origin = attributes.origin(&entry.path, by_name).filter(|_| !self.is_named(&entry.path));
        self.keeps(match origin {
            _ if entry.kind == EntryKind::Link => Some(LeftOut::Link),
            Some(FileOrigin::Vendored) => Some(LeftOut::Vendored),
            Some(FileOrigin::Lock | FileOrigin::Generated) => Some(LeftOut::Generated),
            None => None,
        })
    }

    fn keeps_text(&mut self, file: &IndexedFile) -> bool {
        self.keeps(match file.facts.nature {
            ContentKind::Binary => Some(LeftOut::Binary),
            ContentKind::TooLarge => Some(LeftOut::TooLarge),
            ContentKind::Dense if is_plain_text(&file.path) => None,
            ContentKind::Dense | ContentKind::Generated if !self.is_named(&file.path) => Some(LeftOut::Generated),
            _ => None,
        })
    }

    fn no_files_error(&self, repo: &Repo, snapshot: &Snapshot) -> Error {
        let place = if self.paths.is_empty() { repo.root.display().to_string() } else { self.paths.join(", ") };
        let holds_a_path = |entry: &&TreeEntry| self.paths.iter().any(|asked| asked.starts_with(&entry.path));
        let cause = match snapshot.hidden.iter().filter(|entry| entry.kind == EntryKind::Submodule).find(holds_a_path) {
            Some(module) => format!("{} is a submodule. Run recon inside it, with -C.", module.path),
            None if self.left_out.is_empty() => "It has no file. Name a folder with code in it.".to_owned(),
            None => format!("All of it is left out ({}). Name a folder with code in it.", reasons(&self.left_out)),
        };
        Error::new(Code::ReconEmpty, format!("There is nothing to map in {place}. {cause}"))
    }
}
