//! A definition in a source file.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    /// The line on which the symbol's name appears.
    pub line: u32,
    pub last_line: u32,
    /// The position, in the file's list of symbols, of the symbol that contains this one.
    pub owner: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SymbolKind {
    Function,
    Method,
    Type,
    Value,
    Macro,
    Module,
    /// A Rust `impl` block, which is named after a type but does not define it.
    Impl,
}
