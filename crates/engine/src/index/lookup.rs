//! Where some names are defined and used. Only the files that hold one of them are indexed.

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

/// So many files are read for their uses. Definitions are found in all.
const MOST_FILES: usize = 200;

#[derive(Debug, PartialEq)]
pub struct Mention {
    pub name: String,
    pub file: String,
    pub line: usize,
    /// Masked.
    pub code: String,
    /// The definition's kind; `None` for a use.
    pub defines: Option<SymbolKind>,
    /// For a definition, its full name and last line. For a use, those of the symbol that holds it.
    pub symbol: Option<(String, usize)>,
}

#[derive(Debug, Default)]
pub struct Lookup {
    /// The files that define a name come first, then other source, then tests, then plain text.
    pub mentions: Vec<Mention>,
    /// Further files that hold a name.
    pub unread_files: usize,
}

/// In the files that `within` picks.
pub fn look_up(snapshot: &Snapshot, names: &[&str], within: impl Fn(&str) -> bool) -> Result<Lookup> {
    read_for(snapshot, names, index_files(snapshot, &holding(snapshot, names, within)?)?)
}

/// In source alone, and only those names that it defines at most so many times.
pub fn look_up_distinct(snapshot: &Snapshot, names: &[&str], most_definitions: usize) -> Result<Lookup> {
    let mut files = index_files(snapshot, &holding(snapshot, names, |path| Language::of(path).is_some())?)?;
    let mut definitions: HashMap<_, _> = names.iter().map(|name| (*name, 0)).collect();
    for symbol in files.iter().flat_map(|file| &file.facts.symbols) {
        definitions.get_mut(&*symbol.name).into_iter().for_each(|count| *count += 1);
    }
    let names: Vec<_> = names.iter().copied().filter(|name| definitions[name] <= most_definitions).collect();
    let mut stems = TermCache::default();
    let whole_names: Vec<_> = names.iter().filter_map(|name| stems.of(name).last().copied()).collect();
    files.retain(|file| whole_names.iter().any(|term| file.facts.count(*term) > 0));
    read_for(snapshot, &names, files)
}

fn read_for(snapshot: &Snapshot, names: &[&str], mut files: Vec<IndexedFile>) -> Result<Lookup> {
    let defines = |file: &IndexedFile| file.facts.symbols.iter().any(|symbol| names.contains(&&*symbol.name));
    files.retain(|file| file.facts.nature != ContentKind::Dense);
    files.sort_by_cached_key(|file| (!defines(file), file.language.is_none(), origin::is_for_tests(&file.path)));
    let unread_files = files.split_off(files.len().min(MOST_FILES)).len();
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

fn holding<'a>(snapshot: &'a Snapshot, names: &[&str], within: impl Fn(&str) -> bool) -> Result<Vec<&'a TreeEntry>> {
    let Ok(searcher) = AhoCorasick::new(names) else { return Ok(Vec::new()) };
    let is_ours = |entry: &&TreeEntry| {
        entry.kind != EntryKind::Link
            && within(&entry.path)
            && origin::by_name(&entry.path, |path| snapshot.get(path).is_some()).is_none()
    };
    let mut holding = Vec::new();
    snapshot.each_bare_text(&snapshot.entries().filter(is_ours).collect::<Vec<_>>(), |entry, text| {
        if searcher.find_overlapping_iter(text).any(|found| stands_alone(text, found.start(), found.end())) {
            holding.extend(snapshot.get(&entry.path));
        }
        ControlFlow::Continue(())
    })?;
    Ok(holding)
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
    text.match_indices(word).any(|(at, _)| stands_alone(text, at, at + word.len()))
}

fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    !text[..start].ends_with(is_in_word) && !text[end..].starts_with(is_in_word)
}
