//! Decides whether a push can have changed a verdict about code that the push did not edit. It follows the names that
//! files use, and answers yes when it is unsure.

use std::collections::{HashMap, HashSet};

use bugjury_core::error::Result;
use bugjury_core::git::diff::{DiffLine, FileDiff, LineKind};
use bugjury_core::git::{Snapshot, origin};
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::text;
use bugjury_engine::index::terms::{self, Term};
use bugjury_engine::index::{self, IndexedFile, Language};

use super::definitions::Definitions;
use super::movement::CodeMovement;

pub struct Influence<'a> {
    head: &'a Snapshot,
    /// Whether the push changed settings, data, a dependency or code that we cannot parse. Any code may depend on
    /// those.
    reaches_all: bool,
    /// The diffs of the source files in which more than comments changed.
    changed: Vec<&'a FileDiff>,
    files: Vec<IndexedFile>,
    /// For the hash of each name, the indexes in `files` of the files that use it.
    users: HashMap<Term, Vec<usize>>,
    /// For each changed file: the file itself, and every file that uses it directly or indirectly.
    dependents_of_changed: HashMap<&'a str, HashSet<String>>,
}

impl<'a> Influence<'a> {
    pub fn of(movement: &'a CodeMovement) -> Result<Self> {
        let head = &movement.since.head;
        let mut influence = Self {
            head,
            reaches_all: false,
            changed: Vec::new(),
            files: Vec::new(),
            users: HashMap::new(),
            dependents_of_changed: HashMap::new(),
        };
        for path in movement.since.files.iter().map(|file| file.path()).filter(|path| can_matter(path)) {
            match movement.diff(path).filter(|_| Language::of(path).is_some()) {
                Some(diff) if diff.hunks.is_empty() || changed_code(diff).next().is_some() => {
                    influence.changed.push(diff)
                }
                Some(_) => {}
                None => influence.reaches_all |= !origin::is_for_tests(path),
            }
        }
        if influence.reaches_all || influence.changed.is_empty() {
            return Ok(influence);
        }
        let entries: Vec<_> = head.entries().filter(|entry| Language::of(&entry.path).is_some()).collect();
        influence.files = index::index_files(head, &entries)?;
        for (position, file) in influence.files.iter().enumerate() {
            let imported = file.facts.imports.iter().flat_map(|import| import.split(['/', '.', ':'])).map(terms::hash);
            for name in file.facts.names.iter().copied().chain(imported) {
                influence.users.entry(name).or_default().push(position);
            }
        }
        for diff in influence.changed.clone() {
            // A name that the push removed is missing from the index, but other files may still use it.
            let removed = diff.hunks.iter().flatten().filter(|line| matches!(line.mark, LineKind::Removed(_)));
            let defining = removed.filter(|line| !line.text.starts_with(char::is_whitespace));
            let gone = defining.filter_map(|line| text::words(line.text.split(['(', '=']).next()?).last());
            let dependents = influence.dependents(&diff.path, gone.map(terms::hash).collect());
            influence.dependents_of_changed.insert(&diff.path, dependents);
        }
        Ok(influence)
    }

    /// Returns whether the push can affect the code at `line`, which is a line number at the new head. Two files can
    /// affect each other if one uses the other, or if a third uses both.
    pub fn reaches(&self, file: &str, line: Option<usize>) -> Result<bool> {
        if self.reaches_all || (Language::of(file).is_none() && !self.changed.is_empty()) {
            return Ok(true);
        }
        let dependents = if self.changed.is_empty() { HashSet::new() } else { self.dependents(file, Vec::new()) };
        for diff in &self.changed {
            let is_reached = match diff.path == file {
                true => self.reaches_within(diff, line)?,
                // A test uses the source, and never the other way round.
                false if origin::is_for_tests(&diff.path) && !origin::is_for_tests(file) => false,
                false => !self.dependents_of_changed[diff.path.as_str()].is_disjoint(&dependents),
            };
            if is_reached {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn indexed(&self, path: &str) -> Option<&IndexedFile> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|position| &self.files[position])
    }

    /// Returns `path` and the source files that use it, directly or indirectly. `names` are extra names to treat as
    /// defined in `path`.
    fn dependents(&self, path: &str, mut names: Vec<Term>) -> HashSet<String> {
        let mut found = HashSet::from([path.to_owned()]);
        let mut seen = HashSet::new();
        names.extend(self.names_of(path));
        // In these languages, the files of a folder see each other with no import.
        if [".go", ".java", ".c", ".h"].iter().any(|extension| path.ends_with(extension)) {
            found.insert(format!("{}/", parent_folder(path)));
        }
        while let Some(name) = names.pop() {
            for user in self.users.get(&name).into_iter().flatten().map(|position| &self.files[*position]) {
                if (!origin::is_for_tests(&user.path) || origin::is_for_tests(path)) && found.insert(user.path.clone())
                {
                    names.extend(self.names_of(&user.path).filter(|name| seen.insert(*name)));
                }
            }
        }
        found
    }

    /// Returns the names by which other code can refer to a file: its module's name, and the names that it defines.
    fn names_of(&self, path: &str) -> impl Iterator<Item = Term> {
        let stem = file_name(path).split('.').next().unwrap_or_default();
        let is_named_after_folder = ["__init__", "index", "mod", "lib"].contains(&stem) || path.ends_with(".go");
        let module = if is_named_after_folder { file_name(parent_folder(path)) } else { stem };
        let symbols = self.indexed(path).into_iter().flat_map(|file| &file.facts.symbols);
        symbols.map(|symbol| terms::hash(&symbol.name)).chain([terms::hash(module)])
    }

    /// Returns whether `diff` can affect the code at `line` of the same file. Two definitions can affect each other if
    /// a chain of names connects them, or if another file uses both.
    fn reaches_within(&self, diff: &FileDiff, line: Option<usize>) -> Result<bool> {
        let (Some(file), Some(line)) = (self.indexed(&diff.path), line) else { return Ok(true) };
        let text = self.head.text(&diff.path)?.unwrap_or_default();
        let definitions = Definitions::of(&file.facts, &text);
        let Some(group) = definitions.group_at(line) else { return Ok(true) };
        let users = |name: &str| self.users.get(&terms::hash(name)).into_iter().flatten();
        let is_elsewhere = |position: &&usize| {
            self.files[**position].path != diff.path && !origin::is_for_tests(&self.files[**position].path)
        };
        let callers: HashSet<_> = group.names.iter().flat_map(|name| users(name)).filter(is_elsewhere).collect();
        let mut touched = changed_code(diff).flat_map(|changed| definitions.touched_by(changed));
        Ok(touched.any(|name| group.words.contains(name) || users(name).any(|user| callers.contains(user))))
    }
}

fn can_matter(path: &str) -> bool {
    let is_picture =
        [".png", ".jpg", ".jpeg", ".gif", ".svg", ".ico"].iter().any(|extension| path.ends_with(extension));
    !origin::is_ours(path) && !origin::is_prose(path) && !is_picture && !path.ends_with(".gitignore")
}

/// Returns the changed lines that are neither blank nor comments.
fn changed_code(diff: &FileDiff) -> impl Iterator<Item = &DiffLine> {
    let is_code = |text: &str| {
        !text.is_empty() && !text.starts_with("# ") && !text.starts_with("// ") && !text.starts_with("/// ")
    };
    diff.hunks.iter().flatten().filter(move |line| line.is_changed() && is_code(line.text.trim()))
}
