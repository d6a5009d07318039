//! Works out which file imports which, and how many files refer to each symbol.
//!
//! A name counts as a reference only in a file that can see the definition. So a project's own `get` is not credited
//! with every other use of the name `get`.

use bugjury_core::paths::{file_name, parent_folder};
use fnv::FnvHashMap;
use rayon::prelude::*;

use super::imports::{DeclaredPackage, ImportResolver};
use super::indexed_file::IndexedFile;
use super::language::Language;
use super::symbol::SymbolKind;
use super::terms::{self, Term};

/// The maximum number of re-exported files that are followed from one file's imports.
const MAX_REEXPORTS: usize = 400;

/// The imports and references between files. Both lists are indexed by a file's position.
pub struct ImportGraph {
    /// The positions of the files that each file imports.
    pub imports: Vec<Vec<usize>>,
    /// For each symbol, how many other files refer to it.
    pub references: Vec<Vec<u32>>,
}

/// The unit in which names are looked up: a file, or the folder of a package in a language such as Go. It is identified by the
/// position of its first file.
type NameScope = usize;

impl ImportGraph {
    /// Builds the graph. `files` must be sorted by path.
    pub fn of(files: &[IndexedFile], packages: &[DeclaredPackage]) -> Self {
        let resolver = ImportResolver::new(files, packages);
        let numbered: Vec<_> = files.iter().enumerate().collect();
        let imports_of = |&(own, file): &(usize, &IndexedFile)| {
            let found = file.facts.imports.iter().filter_map(|written| resolver.resolve(file, written));
            distinct(found.filter(|other| *other != own).collect())
        };
        let imports: Vec<_> = numbered.par_iter().map(imports_of).collect();
        let reexports = |(file, imports): (&IndexedFile, &Vec<usize>)| match file_name(&file.path).split_once('.') {
            Some(("__init__" | "index" | "mod" | "lib", _)) => imports.clone(),
            Some((_, "h" | "hh" | "hpp" | "hxx")) => resolver.sources_of(&file.path).chain(imports.clone()).collect(),
            _ => Vec::new(),
        };
        let reexports: Vec<_> = files.iter().zip(&imports).map(reexports).collect();
        let scopes = scopes(files);
        let mut references = Vec::new();
        let mut defined = FnvHashMap::<Term, Vec<(NameScope, usize, usize)>>::default();
        for (position, file) in files.iter().enumerate() {
            references.push(vec![0; file.facts.symbols.len()]);
            for (nth, symbol) in file.facts.symbols.iter().enumerate() {
                // Methods are skipped: without type information we cannot tell which type's method is called.
                let is_local = file.facts.owner(symbol).is_some_and(|owner| {
                    owner.is_callable() || owner.kind == SymbolKind::Impl || owner.name == "tests"
                });
                if !is_local && !matches!(symbol.kind, SymbolKind::Method | SymbolKind::Impl | SymbolKind::Module) {
                    defined.entry(terms::hash(&symbol.name)).or_default().push((scopes[position], position, nth));
                }
            }
        }
        defined.values_mut().for_each(|definitions| definitions.sort_unstable());
        let referred_to = |&(own, file): &(usize, &IndexedFile)| -> Vec<_> {
            let reexported = imports[own].iter().flat_map(|&imported| &reexports[imported]).take(MAX_REEXPORTS);
            let visible_scopes = distinct(
                imports[own]
                    .iter()
                    .chain(reexported)
                    .chain([&own])
                    .map(|&visible_scopes| scopes[visible_scopes])
                    .collect(),
            );
            let is_own = |definitions: &[(NameScope, usize, usize)]| {
                definitions.binary_search_by_key(&(scopes[own], own), |p| (p.0, p.1)).is_ok()
            };
            let named =
                file.facts.names.iter().filter_map(|name| defined.get(name)).filter(|definitions| !is_own(definitions));
            let visible = named.filter_map(|definitions| {
                let in_scope = |scope: &NameScope| {
                    definitions
                        .get(definitions.partition_point(|definition| definition.0 < *scope))
                        .filter(|definition| definition.0 == *scope)
                };
                match definitions.len() {
                    ..=8 => definitions.iter().find(|definition| visible_scopes.binary_search(&definition.0).is_ok()),
                    _ => visible_scopes.iter().find_map(in_scope),
                }
            });
            visible.collect()
        };
        let referred: Vec<_> = numbered.par_iter().flat_map_iter(referred_to).collect();
        for &(_, position, nth) in referred {
            references[position][nth] += 1;
        }
        Self { imports, references }
    }

    /// Returns the total number of references from other files to this file's symbols.
    pub fn reference_count(&self, file: usize) -> u32 {
        self.references[file].iter().sum()
    }
}

fn scopes(files: &[IndexedFile]) -> Vec<NameScope> {
    let mut folders = FnvHashMap::default();
    let scope = |(position, file)| {
        let file: &IndexedFile = file;
        match file.language.filter(|language| Language::shares_folder(*language)) {
            Some(_) => *folders.entry(parent_folder(&file.path)).or_insert(position),
            None => position,
        }
    };
    files.iter().enumerate().map(scope).collect()
}

fn distinct(mut positions: Vec<usize>) -> Vec<usize> {
    positions.sort_unstable();
    positions.dedup();
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_where_its_definition_can_be_seen() {
        let files = [
            ("a.py", "from lib import get\nget()"),
            ("b.py", "def f(d):\n    return d.get(1) # sign"),
            ("c/main.c", "#include \"sign.h\"\nint main() { sign(); }"),
            ("c/sign.c", "void sign() {}"),
            ("c/sign.h", "void sign();"),
            ("go/a.go", "package a\nfunc Used() {}"),
            ("go/b.go", "package a\nfunc b() { Used() }"),
            ("go/other/c.go", "package c\nfunc c() { Used() }"),
            ("lib/__init__.py", "from .store import get"),
            ("lib/store.py", "def get(): pass"),
        ];
        let graph = ImportGraph::of(&files.map(|(path, text)| IndexedFile::of(path, text)), &[]);
        assert_eq!(
            (0..files.len()).map(|file| graph.reference_count(file)).collect::<Vec<_>>(),
            [0, 0, 0, 1, 0, 1, 0, 0, 0, 2]
        );
    }
}
