//! The symbol index: what each file defines, mentions and imports, parsed in parallel and cached by blob.
//!
//! It matches names and does not resolve types. For a file in a language with no grammar, only the words are indexed.

mod build;
mod cache;
mod facts;
mod grammars;
mod graph;
mod import_paths;
mod imports;
mod indexed_file;
mod language;
mod lookup;
mod reader;
mod symbol;
mod syntax;
pub mod terms;

pub use build::index_committed;
pub use facts::{ContentKind, FileFacts};
pub use graph::ImportGraph;
pub use imports::{DeclaredPackage, is_manifest};
pub use indexed_file::IndexedFile;
pub use language::Language;
pub use lookup::{Mention, has_word, index_files, look_up, look_up_distinct};
pub use symbol::{Symbol, SymbolKind};
