//! Finds each `file:line` in a model's prose, and checks the file, the line and the symbol that is said to be there.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::{Arc, LazyLock};

use bugjury_core::error::Result;
use bugjury_core::git::Change;
use bugjury_core::paths::file_name;
use bugjury_core::text::{self, count, pattern};
use bugjury_engine::index::{self, FileFacts, Language, SymbolKind, has_word};
use bugjury_engine::run::Worker;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A symbol may be this many lines off, as when its decorator or its comment is cited.
const NEAR: usize = 2;
/// A citation with no folder, such as `mod.rs:12`, is checked against at most this many files of that name.
const MAX_FILES_PER_NAME: usize = 50;

const SYMBOL: &str = r"`((?:[\w$~]+(?:\.|::|#|->))*)([A-Za-z_$~][\w$]*)!?(?:\([^`]*\))?`";
static LINES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?::L?|#L)([0-9]{1,9})(?:[-–]L?([0-9]{1,9}))?"));
static SYMBOL_BEFORE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{SYMBOL}\**,? (?:\(?(?:is )?(?:defined |declared )?(?:at|in) |\()[`*\[]*$")));
static SYMBOL_AFTER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^`? \({SYMBOL}\)")));

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Citations {
    /// How many citations are correct.
    pub sound: usize,
    /// The files that the correct citations name.
    pub files: BTreeSet<String>,
    /// A sentence for each wrong citation.
    pub faults: Vec<String>,
}

#[derive(Debug, PartialEq)]
struct Citation<'a> {
    written: &'a str,
    /// The files that the written path may refer to.
    files: Vec<&'a str>,
    lines: RangeInclusive<usize>,
    symbol: Option<&'a str>,
}

/// The worker for a recon's jobs. Each job's input is a text whose citations are to be checked.
pub struct CitationChecker(pub Arc<Change>);

impl Worker for CitationChecker {
    fn work(&self, input: &Value) -> Result<Value> {
        let snapshot = &self.0.head;
        let paths = PathIndex::new(snapshot.entries().map(|entry| entry.path.as_str()));
        let citations = paths.cited_in(input.as_str().unwrap_or_default());
        let named: BTreeSet<_> = citations.iter().flat_map(|citation| &citation.files).collect();
        let entries: Vec<_> = named.into_iter().filter_map(|path| snapshot.get(path)).collect();
        let indexed = index::index_files(snapshot, &entries)?;
        let facts: HashMap<_, _> = indexed.iter().map(|file| (file.path.as_str(), &file.facts)).collect();
        let mut findings = HashMap::new();
        snapshot.each_text(&entries, |entry, text| {
            let lines: Vec<_> = text.lines().collect();
            for (nth, citation) in citations.iter().enumerate().filter(|(_, c)| c.files.contains(&&*entry.path)) {
                findings.insert((nth, entry.path.clone()), fault(citation, &lines, facts[&*entry.path]));
            }
            ControlFlow::Continue(())
        })?;
        let mut checked = Citations::default();
        for (nth, citation @ Citation { written, files, lines, .. }) in citations.iter().enumerate() {
            let found = |file: &str| findings.get(&(nth, file.to_owned()));
            if let Some(file) = files.iter().find(|file| found(file) == Some(&None)) {
                checked.sound += 1;
                checked.files.insert((*file).to_owned());
                continue;
            }
            let fault = match citation.files.first() {
                Some(file) => found(file).cloned().flatten().unwrap_or("that file is not text".into()),
                None => "there is no such file".to_owned(),
            };
            checked.faults.push(format!("{}:{}: {fault}.", text::escape_controls(written), lines.start()));
        }
        Ok(json!(checked))
    }
}

/// Returns what is wrong with a citation of the file that has these `lines`, or `None` if it is correct.
fn fault(Citation { lines: cited, symbol, .. }: &Citation, lines: &[&str], facts: &FileFacts) -> Option<String> {
    if *cited.start() == 0 || *cited.start() > lines.len() || *cited.end() > lines.len() + NEAR {
        return Some(format!("that file has {}", count(lines.len(), "line")));
    }
    let symbol = (*symbol)?;
    let first = *cited.start();
    let last = (*cited.end()).min(lines.len());
    let near = &lines[first.saturating_sub(NEAR + 1)..(last + NEAR).min(lines.len())];
    if near.iter().any(|line| has_word(line, symbol)) || facts.around(first).any(|enclosing| enclosing.name == symbol) {
        return None;
    }
    Some(match facts.symbols.iter().find(|known| known.name == symbol && known.kind != SymbolKind::Impl) {
        Some(known) => format!("`{symbol}` is not there, but at line {}", known.line),
        None if lines.iter().any(|line| has_word(line, symbol)) => format!("`{symbol}` is not at that line"),
        None => format!("`{symbol}` is not in that file"),
    })
}

struct PathIndex<'a> {
    by_name: HashMap<&'a str, Vec<&'a str>>,
    extensions: HashSet<&'a str>,
}

impl<'a> PathIndex<'a> {
    fn new(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        paths.for_each(|path| by_name.entry(file_name(path)).or_default().push(path));
        Self { extensions: by_name.keys().filter_map(|name| Some(name.rsplit_once('.')?.1)).collect(), by_name }
    }

    /// Returns the citations in `prose`, without duplicates.
    fn cited_in(&self, prose: &'a str) -> Vec<Citation<'a>> {
        let mut citations = Vec::new();
        let mut seen = HashSet::new();
        for found in LINES.captures_iter(prose) {
            let before = &prose[..found.get_match().start()];
            let after = &prose[found.get_match().end()..];
            let before = before.strip_suffix('`').unwrap_or(before);
            let Some((written, files)) = self.path_at_end_of(before) else { continue };
            let lead = &before[..before.len() - written.len()];
            let lead = &lead[lead.floor_char_boundary(lead.len().saturating_sub(300))..];
            let named = SYMBOL_AFTER.captures(after).or_else(|| SYMBOL_BEFORE.captures(lead));
            // A file's name in backticks looks like a method's.
            let is_file = |named: &regex::Captures| self.by_name.contains_key(&*format!("{}{}", &named[1], &named[2]));
            let symbol = named.filter(|named| !is_file(named)).and_then(|named| Some(named.get(2)?.as_str()));
            let number = |group| found.get(group).and_then(|digits| digits.as_str().parse::<usize>().ok());
            let first = number(1).unwrap_or_default();
            let lines = first..=number(2).unwrap_or(first).max(first);
            if seen.insert((written, lines.clone(), symbol)) {
                citations.push(Citation { written, files, lines, symbol });
            }
        }
        citations
    }

    /// Returns the path at the end of `before`, and the files that it may refer to. Returns `None` if the text is part
    /// of a time, a host and port, or a URL.
    fn path_at_end_of(&self, before: &'a str) -> Option<(&'a str, Vec<&'a str>)> {
        let is_plain = |c: char| c.is_alphanumeric() || "/._-\\@+".contains(c);
        let near = before.char_indices().rev().take(500).take_while(|(_, c)| *c != '\n');
        // A path may hold spaces and brackets, so try every place where it could begin, longest first.
        let breaks = near.filter(|(_, c)| !is_plain(*c)).map(|(at, c)| at + c.len_utf8()).take(12);
        let line_start = before.len() - before.rsplit('\n').next()?.len();
        let possible_paths: Vec<_> = breaks.chain([line_start]).map(|start| &before[start..]).collect();
        let known = possible_paths
            .iter()
            .rev()
            .map(|written| (*written, self.files_matching(written)))
            .find(|(_, f)| !f.is_empty());
        let word = possible_paths[0];
        let is_file =
            Language::of(word).is_some() || word.rsplit_once('.').is_some_and(|(_, end)| self.extensions.contains(end));
        known.or((is_file && !word.starts_with("//")).then(|| (word, Vec::new())))
    }

    fn files_matching(&self, written: &str) -> Vec<&'a str> {
        let written = written.replace('\\', "/");
        let written = written.trim_start_matches("./");
        let named = self.by_name.get(file_name(written)).into_iter().flatten().copied();
        let ends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|start| start.ends_with('/'));
        // A host agent may write the absolute path in its own copy of the code.
        let is_whole = |path: &&str| {
            *path == written || (written.starts_with('/') && !written.starts_with("//") && ends(written, path))
        };
        match named.clone().filter(is_whole).max_by_key(|path| path.len()) {
            Some(path) => vec![path],
            None => named.filter(|path| ends(path, written)).take(MAX_FILES_PER_NAME).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use bugjury_engine::index::IndexedFile;
    use proptest::prelude::*;

    use super::*;

    const PATHS: [&str; 5] = ["src/a.py", "src/x/mod.rs", "src/y/mod.rs", "web/[id]/my page.ts", "Makefile"];

    fn found(prose: &str) -> String {
        let shown = |Citation { written, files, lines, symbol }: &Citation| {
            let files = if files.is_empty() { format!("no {written}") } else { files.join("|") };
            format!("{files} {lines:?} {}", symbol.unwrap_or("-"))
        };
        PathIndex::new(PATHS.into_iter()).cited_in(prose).iter().map(shown).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn citations_are_found_as_models_write_them() {
        for (prose, expected) in [
            ("`sign` at src/a.py:3.", "src/a.py 3..=3 sign"),
            ("- **`Auth.sign(key)`** (`./src/a.py:3-9`) signs", "src/a.py 3..=9 sign"),
            ("`sign` is defined in a.py#L3", "src/a.py 3..=3 sign"),
            ("see src/a.py:3 (`a::sign`), twice: src/a.py:3 (`sign`)", "src/a.py 3..=3 sign"),
            ("`sign` calls it, and src/a.py:3 `checks`", "src/a.py 3..=3 -"),
            ("`a.py` at src/a.py:3", "src/a.py 3..=3 -"),
            ("in web/[id]/my page.ts:2 and Makefile:1", "web/[id]/my page.ts 2..=2 -; Makefile 1..=1 -"),
            ("mod.rs:4, /cache/head/src/y/mod.rs:5", "src/x/mod.rs|src/y/mod.rs 4..=4 -; src/y/mod.rs 5..=5 -"),
            ("`f` at lib/a.py:1 and src/gone.go:2", "no lib/a.py 1..=1 f; no src/gone.go 2..=2 -"),
            ("at 12:30 on localhost:80, example.com:443, 10.0.0.1:80 or https://x.rs:80/a, items[a:2]", ""),
        ] {
            assert_eq!(found(prose), expected, "{prose}");
        }
    }

    #[test]
    fn a_symbol_must_be_at_its_line_or_around_it() {
        let text = "import os\n\n\n\ndef sign(key):\n    a = 1\n    b = 2\n    c = 3\n    return os.hash(key)\n";
        let facts = IndexedFile::of("a.py", text).facts;
        let lines = text.lines().collect::<Vec<_>>();
        for (cited, symbol, expected) in [
            (5..=5, Some("sign"), None),
            (9..=9, Some("sign"), None),
            (9..=9, Some("hash"), None),
            (1..=9, Some("key"), None),
            (1..=1, Some("sign"), Some("`sign` is not there, but at line 5")),
            (1..=1, Some("hash"), Some("`hash` is not at that line")),
            (5..=5, Some("sig"), Some("`sig` is not in that file")),
            (10..=10, None, Some("that file has 9 lines")),
            (0..=0, None, Some("that file has 9 lines")),
            (2..=90, None, Some("that file has 9 lines")),
        ] {
            let citation = Citation { written: "a.py", files: Vec::new(), lines: cited, symbol };
            assert_eq!(fault(&citation, &lines, &facts).as_deref(), expected, "{citation:?}");
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(500))]
        #[test]
        fn a_citation_is_found_amid_any_prose(before in r"[a-z é`(:/\n]{0,40}", after in r"([ .,)`\n][a-z é`(]{0,20})?") {
            let cited = found(&format!("{before} src/a.py:7{after}"));
            prop_assert!(cited.starts_with("src/a.py 7..=7"), "{}", cited);
        }
    }
}
