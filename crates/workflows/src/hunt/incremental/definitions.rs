//! Finds the top-level definitions in one file, and groups those that are connected through the names they use.

use std::collections::HashSet;

use bugjury_core::git::diff::{DiffLine, LineKind};
use bugjury_core::text;
use bugjury_engine::index::{FileFacts, Symbol, SymbolKind};

pub struct Definitions<'a> {
    facts: &'a FileFacts,
    lines: Vec<&'a str>,
}

/// A set of definitions that can affect each other.
#[derive(Default)]
pub struct DefinitionGroup<'a> {
    pub names: HashSet<&'a str>,
    /// Every word of their code.
    pub words: HashSet<&'a str>,
}

impl<'a> Definitions<'a> {
    pub fn of(facts: &'a FileFacts, text: &'a str) -> Self {
        Self { facts, lines: text.lines().collect() }
    }

    /// Returns the top-level definition that contains `line`, or that a decorator on that line belongs to.
    fn at(&self, line: usize) -> Option<&'a Symbol> {
        let is_decorator = |text: &&&str| text.starts_with('@') || text.starts_with("#[");
        let below = self.lines.iter().skip(line.checked_sub(1)?).take_while(is_decorator).count();
        self.facts.around(line + below).filter(|symbol| symbol.kind != SymbolKind::Module).last()
    }

    /// Returns the names whose meaning a changed line can alter.
    pub fn touched_by(&self, changed: &'a DiffLine) -> Vec<&'a str> {
        // A removed line has the number of the line after it, and may have belonged to the definition on either side.
        let near = if changed.mark == LineKind::Added { changed.number } else { changed.number - 1 }..=changed.number;
        let mut names: Vec<_> = near.filter_map(|line| self.at(line)).map(|symbol| symbol.name.as_str()).collect();
        if names.is_empty() || (changed.mark != LineKind::Added && !changed.text.starts_with(char::is_whitespace)) {
            names.extend(text::words(&changed.text));
        }
        names
    }

    /// Returns the definition at `line`, together with every definition that refers to it, that it refers to, or that
    /// shares a variable with it, transitively. Returns `None` if the line is in no definition.
    pub fn group_at(&self, line: usize) -> Option<DefinitionGroup<'a>> {
        let start = self.at(line)?.name.as_str();
        let mut variables = HashSet::new();
        // All statements outside any definition count as one definition with an empty name.
        let mut others = std::collections::BTreeMap::<_, HashSet<_>>::new();
        for (number, text) in (1..).zip(&self.lines) {
            let enclosing = self.at(number);
            if enclosing.is_none_or(|symbol| symbol.kind == SymbolKind::Value) {
                variables.extend(text.split_once('=').into_iter().flat_map(|(target, _)| text::words(target)));
            }
            if enclosing.is_some() || text.contains(['(', '=']) {
                others
                    .entry(enclosing.map_or("", |symbol| symbol.name.as_str()))
                    .or_default()
                    .extend(text::words(text));
            }
        }
        let mut group = DefinitionGroup::default();
        let mut next = others.remove_entry(start);
        while let Some((name, words)) = next {
            group.names.insert(name);
            group.words.extend(words);
            let joins =
                |word: &&str| group.names.contains(word) || (variables.contains(word) && group.words.contains(word));
            let found = others.iter().find(|(name, words)| group.words.contains(*name) || words.iter().any(joins));
            next = found.map(|(name, _)| *name).and_then(|name| others.remove_entry(name));
        }
        Some(group)
    }
}

#[cfg(test)]
mod tests {
    use bugjury_engine::index::IndexedFile;

    use super::*;

    #[test]
    fn calls_and_shared_variables_join_definitions() {
        let text = "cache = {}\n\ndef fill():\n    cache[1] = check()\n\ndef check():\n    return 1\n\n\
                    def read():\n    return cache[1]\n\ndef alone():\n    return 2\n";
        let file = IndexedFile::of("a.py", text);
        let definitions = Definitions::of(&file.facts, text);
        let has = |line, name| definitions.group_at(line).unwrap().names.contains(name);
        assert_eq!(["fill", "check", "alone"].map(|name| has(10, name)), [true, true, false]);
        assert!(!has(13, "read"));
    }
}
