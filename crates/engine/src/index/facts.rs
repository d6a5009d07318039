//! All that the index knows of one file. It depends on the text and the language, never on the path.

use serde::{Deserialize, Serialize};

use super::symbol::{Symbol, SymbolKind};
use super::terms::Term;

/// A file whose lines are this long on average was not laid out by a person.
pub const MINIFIED_LINE_BYTES: usize = 300;
pub const LEAST_MINIFIED_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContentKind {
    #[default]
    Plain,
    /// Its lines are very long. Source like that is not parsed.
    Dense,
    Generated,
    Binary,
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileFacts {
    pub nature: ContentKind,
    /// Of the text, as UTF-8.
    pub bytes: usize,
    /// In the order in which they begin.
    pub symbols: Vec<Symbol>,
    /// The names that its code imports, calls or uses as types and constants, hashed and sorted.
    pub names: Vec<Term>,
    /// As they are written.
    pub imports: Vec<String>,
    /// How often each word occurs, in comments and strings too. Sorted.
    pub terms: Vec<(Term, u16)>,
    /// The line at which it starts when it is run as a program.
    pub start: Option<u32>,
}

bugjury_core::display_as_in_json!(SymbolKind);

impl Symbol {
    pub fn holds(&self, line: usize) -> bool {
        (self.line as usize..=self.last_line as usize).contains(&line)
    }

    pub fn is_callable(&self) -> bool {
        matches!(self.kind, SymbolKind::Function | SymbolKind::Method)
    }
}

impl FileFacts {
    /// The symbols that hold a line, innermost first.
    pub fn around(&self, line: usize) -> impl Iterator<Item = &Symbol> {
        let begun = self.symbols.partition_point(|symbol| symbol.line as usize <= line);
        std::iter::successors(self.symbols[..begun].last(), |symbol| self.owner(symbol))
            .filter(move |symbol| symbol.holds(line))
    }

    pub fn owner(&self, symbol: &Symbol) -> Option<&Symbol> {
        self.symbols.get(symbol.owner? as usize)
    }

    /// As `Cart.total`.
    pub fn full_name(&self, symbol: &Symbol) -> String {
        match self.owner(symbol).filter(|owner| owner.kind != SymbolKind::Module) {
            Some(owner) => format!("{}.{}", owner.name, symbol.name),
            None => symbol.name.clone(),
        }
    }

    pub fn count(&self, term: Term) -> u16 {
        self.terms.binary_search_by_key(&term, |(known, _)| *known).map_or(0, |found| self.terms[found].1)
    }
}
