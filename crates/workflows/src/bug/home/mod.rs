//! Reads and writes a bug's home: the committed files that hold its triad. The home is wherever the project already
//! keeps its specs (Spec Kit or OpenSpec), or else in `.bugjury/bugs`.

mod assessment;
mod detect;
mod filed;
mod openspec;
mod plain;
mod section;
mod speckit;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, FileContents, Repo, Texts, Tree};
use bugjury_core::{files, text};

use super::record::HomeKind;
use super::transitions::Bug;
use super::triad;

pub use assessment::{ASSESS_COMMAND, assessment_folder, check_assessment};
pub use detect::detect;
pub use filed::{FiledBug, standalone_id};

/// Returns whether `path` holds the settings of bugjury or Spec Kit, or a bug's description. No fix may change these.
pub fn is_ours(path: &str) -> bool {
    let path = path.to_lowercase();
    path.starts_with(".bugjury/") || path.starts_with(".specify/") || holds_bugs(&path)
}

fn holds_bugs(path: &str) -> bool {
    let is_shared = (path.starts_with("openspec/") || path.starts_with("specs/")) && path.contains("bugfixes/");
    path.ends_with(".md") && (is_shared || path.starts_with(plain::FOLDER) || path.starts_with(assessment::FOLDER))
}

fn filed(texts: &Texts) -> Vec<FiledBug> {
    let all = [plain::filed(texts), openspec::filed(texts), speckit::filed(texts), assessment::filed(texts)];
    all.into_iter().flatten().filter(|filed| triad::check_slug(&filed.slug).is_ok()).collect()
}

/// Returns the bugs that are filed in any home in `tree`.
pub fn filed_in(tree: &Tree) -> Result<Vec<FiledBug>> {
    Ok(filed(&tree.texts(holds_bugs)?))
}

/// The files of all homes. Each is read from the working tree, or from HEAD if the working tree lacks it.
pub struct Homes {
    texts: Texts,
    /// The names of the entries in `specs/`.
    features: Vec<String>,
}

impl Homes {
    pub fn read(repo: &Repo) -> Result<Self> {
        let mut texts = Tree::open(repo, &repo.head()?)?.texts(holds_bugs)?;
        let folders = [plain::FOLDER, assessment::FOLDER, "openspec", "specs"].map(|top| repo.root.join(top));
        for folder in folders.iter().filter(|folder| !folder.is_symlink()) {
            for path in files::walk(folder).map(ignore::DirEntry::into_path) {
                let name = path.strip_prefix(&repo.root).unwrap_or(&path).to_string_lossy().into_owned();
                if let Some(file) = holds_bugs(&name).then(|| FileContents::read(&path).ok()).flatten().flatten() {
                    texts.insert(name, text::decode_saved(&file.bytes).into());
                }
            }
        }
        plain::check_versions(&texts)?;
        let features = files::entries(&repo.root.join("specs")).unwrap_or_default();
        Ok(Self {
            texts,
            features: features.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect(),
        })
    }

    pub fn filed(&self) -> Vec<FiledBug> {
        filed(&self.texts)
    }

    /// Chooses a new bug's id and folder. `taken` holds the ids of recorded bugs, which may not be filed yet.
    pub fn allocate_id(&self, kind: HomeKind, slug: &str, taken: &[String]) -> (String, String) {
        match kind {
            HomeKind::Plain => (standalone_id(slug), format!("{}/{slug}", plain::FOLDER)),
            HomeKind::SpeckitBug => (standalone_id(slug), assessment_folder(slug)),
            HomeKind::Openspec => openspec::allocate_id(&self.texts, taken),
            HomeKind::Speckit => speckit::allocate_id(&self.texts, &self.features, taken),
        }
    }

    /// Commits the triad to the current branch, and nothing else with it. A second call makes no further commit.
    /// `assessed` holds the files that the prompt of Spec Kit's bug extension wrote.
    pub fn file(&self, repo: &Repo, bug: &Bug, assessed: Edits) -> Result<()> {
        let sections = match bug.home.kind {
            HomeKind::Plain => plain::sections(bug),
            HomeKind::Openspec => openspec::sections(bug),
            HomeKind::Speckit => speckit::sections(bug, &self.texts),
            HomeKind::SpeckitBug => assessment::sections(bug, &self.texts, &assessed),
        };
        let head = Tree::open(repo, &repo.head()?)?;
        // HEAD, the index and the working tree each get our sections separately, so that the user's staged and unstaged
        // edits to these files stay as they are.
        let version = |read: &dyn Fn(&str) -> Result<Option<Vec<u8>>>| -> Result<Edits> {
            let mut edits = assessed.clone();
            for section in &sections {
                let old = edits
                    .get(&section.file)
                    .cloned()
                    .flatten()
                    .map_or_else(|| read(&section.file), |file| Ok(Some(file.bytes)))?;
                edits.insert(section.file.clone(), Some(FileContents::of(section.put_into(old.as_deref()))));
            }
            Ok(edits)
        };
        let committed = version(&|path| Ok(head.file(path)?.map(|file| file.bytes)))?;
        let read_back = filed_in(&head.with(&committed))?.into_iter().find(|filed| filed.slug == bug.slug);
        if read_back.and_then(|filed| filed.triad).as_ref() != Some(&bug.triad)
            || committed.keys().any(|path| !head.admits(path))
        {
            let message = format!(
                "Written to {} and read again, the statements would not be the same. Reword them, or pass --home plain.",
                bug.home.path
            );
            return Err(Error::new(Code::BugAssessmentDrift, message));
        }
        let staged = version(&|path| repo.file_at("", path))?;
        let working = version(&|path| Ok(FileContents::read(&repo.root.join(path))?.map(|file| file.bytes)))?;
        repo.put(&working)?;
        repo.stage(&staged)?;
        let trailers = bug.origin_trailers();
        let message = format!("bug: {}\n{}{trailers}", bug.triad.title(), if trailers.is_empty() { "" } else { "\n" });
        let commit = head.with(&committed).record(&message)?;
        if repo.describe(&commit)?.tree == repo.describe(&head.commit)?.tree {
            return Ok(());
        }
        repo.move_ref("HEAD", Some(&head.commit), &commit)
    }
}

/// Returns the edit that ticks the bug's box in its `tasks.md`. It is empty if there is no such box.
pub fn tick_task(tree: &Tree, bug: &Bug) -> Result<Edits> {
    let path = format!("{}/tasks.md", bug.home.path);
    let open = format!("- [ ] {} ", bug.id.rsplit('/').next().unwrap_or_default());
    let tick = |mut file: FileContents| {
        let at = memchr::memmem::find(&file.bytes, format!("\n{open}").as_bytes())?;
        file.bytes[at + 4] = b'x';
        Some((path.clone(), Some(file)))
    };
    Ok(tree.file(&path)?.and_then(tick).into_iter().collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::bug::event::BugEvent;
    use crate::bug::record::Home;
    use crate::bug::triad::tests::triad;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(48))]
        #[test]
        fn every_home_gives_back_each_bug_as_it_was_last_worded(triads in prop::collection::vec((0..3usize, triad()), 1..5)) {
            for kind in [HomeKind::Plain, HomeKind::Openspec, HomeKind::Speckit, HomeKind::SpeckitBug] {
                let mut homes = Homes { texts: Texts::new(), features: Vec::new() };
                let mut bugs = std::collections::BTreeMap::new();
                for (number, triad) in &triads {
                    let slug = ["a", "a-2", "b"][*number];
                    let (id, path) = homes.allocate_id(kind, slug, &[]);
                    let bug = bugs.entry(slug).or_insert(Bug::new(id, slug.into(), Home { kind, path, reason: String::new() }, triad.clone(), Default::default()));
                    *bug = bug.after(BugEvent::Reworded(triad.clone())).unwrap();
                    let sections = match kind {
                        HomeKind::Plain => plain::sections(bug),
                        HomeKind::Openspec => openspec::sections(bug),
                        HomeKind::Speckit => speckit::sections(bug, &homes.texts),
                        HomeKind::SpeckitBug => assessment::sections(bug, &homes.texts, &Edits::new()),
                    };
                    for section in sections {
                        let text = section.put_into(homes.texts.get(&section.file).map(|text| text.as_bytes()));
                        prop_assert_eq!(&section.put_into(Some(text.as_bytes())), &text);
                        homes.texts.insert(section.file, text.into());
                    }
                }
                let mut read: Vec<_> = homes.filed().into_iter().map(|filed| (filed.slug, filed.id, filed.triad)).collect();
                read.sort_by(|a, b| a.0.cmp(&b.0));
                prop_assert_eq!(read, bugs.into_values().map(|bug| (bug.slug.clone(), bug.id.clone(), Some(bug.triad.clone()))).collect::<Vec<_>>());
            }
        }
    }
}
