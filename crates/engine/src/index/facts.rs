//! What the index knows about one file. The facts depend on the file's text and language, never on its path.

use serde::{Deserialize, Serialize};

use super::symbol::{Symbol, SymbolKind};
use super::terms::Term;

/// A file whose average line is longer than this counts as minified.
pub const MINIFIED_LINE_BYTES: usize = 300;
/// A file that is smaller than this never counts as minified.
pub const MIN_MINIFIED_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContentKind {
    #[default]
    Plain,
    /// The file has very long lines, as minified code does. It is not parsed.
    Dense,
    Generated,
    Binary,
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileFacts {
    pub nature: ContentKind,
    /// The size of the text in UTF-8.
    pub bytes: usize,
    /// The file's definitions, in the order in which they begin.
    pub symbols: Vec<Symbol>,
    /// The names that the file's code imports, calls or uses as types and constants, hashed and sorted.
    pub names: Vec<Term>,
    /// The file's imports, as written in the source.
    pub imports: Vec<String>,
    /// How often each word occurs, including in comments and strings. The list is sorted by term.
    pub terms: Vec<(Term, u16)>,
    /// The line of the file's entry point, if it can be run as a program.
    pub start: Option<u32>,
}

bugjury_core::display_as_in_json!(SymbolKind);

impl Symbol {
    /// Returns whether the line is within the symbol's definition.
    pub fn contains_line(&self, line: usize) -> bool {
        (self.line as usize..=self.last_line as usize).contains(&line)
    }

    pub fn is_callable(&self) -> bool {
        matches!(self.kind, SymbolKind::Function | SymbolKind::Method)
    }
}

impl FileFacts {
    /// Returns the symbols that contain a line, innermost first.
    pub fn around(&self, line: usize) -> impl Iterator<Item = &Symbol> {
        let begun = self.symbols.partition_point(|symbol| symbol.line as usize <= line);
        std::iter::successors(self.symbols[..begun].last(), |symbol| self.owner(symbol))
            .filter(move |symbol| symbol.contains_line(line))
    }

    /// Returns the symbol that directly contains this one.
    pub fn owner(&self, symbol: &Symbol) -> Option<&Symbol> {
        self.symbols.get(symbol.owner? as usize)
    }

    /// Returns the symbol's name qualified by its owner's, such as `Cart.total`.
    pub fn full_name(&self, symbol: &Symbol) -> String {
        match self.owner(symbol).filter(|owner| owner.kind != SymbolKind::Module) {
            Some(owner) => format!("{}.{}", owner.name, symbol.name),
            None => symbol.name.clone(),
        }
    }

    /// Returns how often a term occurs in the file.
    pub fn count(&self, term: Term) -> u16 {
        self.terms.binary_search_by_key(&term, |(known, _)| *known).map_or(0, |found| self.terms[found].1)
    }
}
