//! The files that a recon is about, indexed, and those that it leaves out.

use std::collections::BTreeMap;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::origin::{self, Attributes, FileOrigin};
use bugjury_core::git::{EntryKind, Repo, Snapshot, TreeEntry, Uncommitted};
use bugjury_core::paths::strip_folder;
use bugjury_engine::index::{self, ContentKind, DeclaredPackage, ImportGraph, IndexedFile, is_manifest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_FILES: usize = 500_000;
const PROSE_ENDINGS: [&str; 5] = [".md", ".mdx", ".rst", ".txt", ".adoc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    Ignored,
    Vendored,
    /// Lock files and minified ones too.
    Generated,
    Binary,
    TooLarge,
    Secret,
    Link,
    /// Or another repository inside this one. Each counts as one.
    Submodule,
}

bugjury_core::display_as_in_json!(LeftOut);

pub struct IndexedProject {
    pub commit: String,
    pub snapshot: Snapshot,
    /// In order of path.
    pub files: Vec<IndexedFile>,
    pub packages: Vec<DeclaredPackage>,
    pub graph: ImportGraph,
    /// The paths that were asked for. With none, it is the whole tree.
    pub paths: Vec<String>,
    pub left_out: BTreeMap<LeftOut, usize>,
}

impl IndexedProject {
    /// Of the working tree as it is now. `starting` is told how many files will be indexed.
    pub fn draw(repo: &Repo, mut paths: Vec<String>, starting: impl Fn(usize)) -> Result<Self> {
        if paths.iter().any(String::is_empty) {
            paths.clear();
        }
        let (work, ignored) = rayon::join(|| repo.freeze_working_tree(), || repo.ignored_files());
        let work = work?;
        let mut sieve = FileFilter { paths: &paths, left_out: BTreeMap::new() };
        let snapshot = Snapshot::open(repo, Some(&work.commit))?;
        sieve.count_unseen(&work, &snapshot, &ignored?);
        let entries: Vec<_> = snapshot.entries().filter(|entry| sieve.is_requested(&entry.path)).collect();
        let attributes = repo.attributes(&work.commit, &snapshot, &entries)?;
        let is_kept = |entry: &&TreeEntry| sieve.keeps_name(entry, &snapshot, &attributes);
        let entries: Vec<_> = entries.into_iter().filter(is_kept).collect();
        if entries.len() > MOST_FILES {
            let message = format!("There are {} files, and the limit is {MOST_FILES}. Name a folder.", entries.len());
            return Err(Error::new(Code::DiffTooLarge, message));
        }
        starting(entries.len());
        let mut files = index::index_committed(repo, &entries)?;
        files.retain(|file| sieve.keeps_text(file));
        if files.is_empty() {
            return Err(sieve.nothing_left(repo, &snapshot));
        }
        let manifests = snapshot.texts(files.iter().map(|file| file.path.as_str()).filter(|path| is_manifest(path)))?;
        let packages: Vec<_> = manifests.iter().filter_map(|(path, text)| DeclaredPackage::read(path, text)).collect();
        let graph = ImportGraph::of(&files, &packages);
        let left_out = sieve.left_out;
        Ok(Self { commit: work.commit, snapshot, files, packages, graph, paths, left_out })
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }
}

pub fn is_prose(path: &str) -> bool {
    !path.contains('.') || PROSE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// As "3 binary, 1 too large".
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

    fn keeps(&mut self, unless: Option<LeftOut>) -> bool {
        unless.map(|reason| *self.left_out.entry(reason).or_default() += 1).is_none()
    }

    /// What is in the working tree and not in the snapshot.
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

    /// What is named outright is kept, be it a file or a vendored folder.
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
            ContentKind::Dense if is_prose(&file.path) => None,
            ContentKind::Dense | ContentKind::Generated if !self.is_named(&file.path) => Some(LeftOut::Generated),
            _ => None,
        })
    }

    fn nothing_left(&self, repo: &Repo, snapshot: &Snapshot) -> Error {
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
