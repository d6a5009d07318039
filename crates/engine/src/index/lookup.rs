//! Looks up where names are defined and used. Only the files that contain one of the names are indexed.

use std::collections::HashMap;
use std::ops::ControlFlow;

use aho_corasick::AhoCorasick;
use bugjury_core::error::Result;
use bugjury_core::git::{BlobContent, EntryKind, Snapshot, TreeEntry, origin};

use super::build::index_committed;
use super::facts::{ContentKind, FileFacts};
use super::indexed_file::IndexedFile;
use super::language::Language;
use super::reader::FactsReader;
use super::symbol::{Symbol, SymbolKind};
use super::syntax::SyntaxParser;
use super::terms::TermCache;

/// The maximum number of files that are read for mentions. Files that define one of the names are read first.
const MAX_FILES: usize = 200;

/// One definition or use of a name.
#[derive(Debug, PartialEq)]
pub struct Mention {
    pub name: String,
    pub file: String,
    pub line: usize,
    /// The line of code, with secrets masked.
    pub code: String,
    /// The definition's kind; `None` for a use.
    pub defines: Option<SymbolKind>,
    /// The full name and last line of the symbol that is defined here or, for a use, of the symbol that contains it.
    pub symbol: Option<(String, usize)>,
}

#[derive(Debug, Default)]
pub struct Lookup {
    /// Mentions in files that define one of the names come first, then those in other source files, tests and plain
    /// text.
    pub mentions: Vec<Mention>,
    /// The number of further files that contain a name but were not read.
    pub unread_files: usize,
}

/// Finds the mentions of `names` in the files whose path `within` accepts.
pub fn look_up(snapshot: &Snapshot, names: &[&str], within: impl Fn(&str) -> bool) -> Result<Lookup> {
    collect_mentions(snapshot, names, index_files(snapshot, &files_containing(snapshot, names, within)?)?)
}

/// Finds mentions in source files only, and skips any name that has more than `max_definitions` definitions.
pub fn look_up_distinct(snapshot: &Snapshot, names: &[&str], max_definitions: usize) -> Result<Lookup> {
    let mut files = index_files(snapshot, &files_containing(snapshot, names, |path| Language::of(path).is_some())?)?;
    let mut definitions: HashMap<_, _> = names.iter().map(|name| (*name, 0)).collect();
    for symbol in files.iter().flat_map(|file| &file.facts.symbols) {
        if let Some(count) = definitions.get_mut(&*symbol.name) {
            *count += 1;
        }
    }
    let names: Vec<_> = names.iter().copied().filter(|name| definitions[name] <= max_definitions).collect();
    let mut stems = TermCache::default();
    let whole_names: Vec<_> = names.iter().filter_map(|name| stems.of(name).last().copied()).collect();
    files.retain(|file| whole_names.iter().any(|term| file.facts.count(*term) > 0));
    collect_mentions(snapshot, &names, files)
}

fn collect_mentions(snapshot: &Snapshot, names: &[&str], mut files: Vec<IndexedFile>) -> Result<Lookup> {
    let defines = |file: &IndexedFile| file.facts.symbols.iter().any(|symbol| names.contains(&&*symbol.name));
    files.retain(|file| file.facts.nature != ContentKind::Dense);
    files.sort_by_cached_key(|file| (!defines(file), file.language.is_none(), origin::is_for_tests(&file.path)));
    let unread_files = files.split_off(files.len().min(MAX_FILES)).len();
    let texts = snapshot.texts(files.iter().map(|file| file.path.as_str()))?;
    let mut syntax = SyntaxParser::default();
    let mut mentions = Vec::new();
    for (file, text) in files.iter().filter_map(|file| Some((file, texts.get(&file.path)?))) {
        let lines = text.lines().collect::<Vec<_>>();
        let mut found = Vec::new();
        match file.language {
            Some(language) => syntax.each_name(language, text, |name, line| {
                found.extend(names.contains(&name).then_some((line, name)));
            }),
            None => (1..).zip(&lines).for_each(|(line, code)| {
                found.extend(names.iter().filter(|name| has_word(code, name)).map(|name| (line, *name)));
            }),
        }
        found.dedup();
        mentions.extend(found.into_iter().map(|(line, name)| mention(file, name, line, &lines)));
    }
    Ok(Lookup { mentions, unread_files })
}

/// Indexes files as the snapshot has them, which includes any edits that are laid over it.
pub fn index_files(snapshot: &Snapshot, entries: &[&TreeEntry]) -> Result<Vec<IndexedFile>> {
    let (edited, committed): (Vec<&TreeEntry>, Vec<_>) = entries.iter().partition(|entry| entry.blob.is_empty());
    let mut files = index_committed(snapshot.repo(), &committed)?;
    snapshot.each_text(&edited, |entry, text| {
        let language = Language::of(&entry.path);
        let facts = FactsReader::default().read(language, &BlobContent::Text(text));
        files.push(IndexedFile { path: entry.path.clone(), language, facts });
        ControlFlow::Continue(())
    })?;
    Ok(files)
}

/// Returns the files that contain one of the names as a whole word.
fn files_containing<'a>(
    snapshot: &'a Snapshot,
    names: &[&str],
    within: impl Fn(&str) -> bool,
) -> Result<Vec<&'a TreeEntry>> {
    let Ok(searcher) = AhoCorasick::new(names) else { return Ok(Vec::new()) };
    let is_searched = |entry: &&TreeEntry| {
        entry.kind != EntryKind::Link
            && within(&entry.path)
            && origin::by_name(&entry.path, |path| snapshot.get(path).is_some()).is_none()
    };
    let mut matching = Vec::new();
    snapshot.each_unmasked_text(&snapshot.entries().filter(is_searched).collect::<Vec<_>>(), |entry, text| {
        if searcher.find_overlapping_iter(text).any(|found| is_whole_word(text, found.start(), found.end())) {
            matching.extend(snapshot.get(&entry.path));
        }
        ControlFlow::Continue(())
    })?;
    Ok(matching)
}

fn mention(IndexedFile { path, facts, .. }: &IndexedFile, name: &str, line: usize, lines: &[&str]) -> Mention {
    let defined = definition(facts, name, line);
    let symbol = defined.or_else(|| facts.around(line).next());
    Mention {
        name: name.to_owned(),
        file: path.clone(),
        line,
        code: lines.get(line - 1).map_or("", |code| code.trim()).to_owned(),
        defines: defined.map(|symbol| symbol.kind),
        symbol: symbol.map(|symbol| (facts.full_name(symbol), symbol.last_line as usize)),
    }
}

fn definition<'a>(facts: &'a FileFacts, name: &str, line: usize) -> Option<&'a Symbol> {
    let later = &facts.symbols[facts.symbols.partition_point(|symbol| (symbol.line as usize) < line)..];
    later.iter().take_while(|symbol| symbol.line as usize == line).find(|symbol| symbol.name == name)
}

pub fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| is_whole_word(text, at, at + word.len()))
}

fn is_whole_word(text: &str, start: usize, end: usize) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    !text[..start].ends_with(is_in_word) && !text[end..].starts_with(is_in_word)
}
