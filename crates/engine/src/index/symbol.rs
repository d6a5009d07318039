//! A definition in a source file.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    /// The line of its name.
    pub line: u32,
    pub last_line: u32,
    /// The position of the symbol that holds it.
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
    /// Rust's `impl`, which bears a type's name and does not define it.
    Impl,
}
