//! The languages that have a grammar, and what each grammar's nodes mean to the index.
//!
//! The grammars' own tag queries miss calls, imports and some definitions, and take as long to run as the parse.

use std::sync::OnceLock;

use NodeMeaning::{Binds, Defines, Imports};

use super::SymbolKind::{Function, Impl, Macro, Method, Module, Type, Value};
use super::symbol::SymbolKind;
use crate::paths::file_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    C,
    Cpp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NodeMeaning {
    None,
    Name,
    /// With the field that leads to its name.
    Defines(SymbolKind, &'static str),
    /// It defines a function if the second field holds one. If not, it may define a value.
    Binds(&'static str, &'static str),
    /// It may import something.
    Imports,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match file_name(path).rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" | "pyi" | "pyw" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" => Self::Java,
            "c" => Self::C,
            // A header may be either, and this grammar reads both.
            "h" | "hh" | "hpp" | "hxx" | "cc" | "cpp" | "cxx" => Self::Cpp,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        ["Rust", "Python", "JavaScript", "TypeScript", "TSX", "Go", "Java", "C", "C++"][self as usize]
    }

    /// The languages of one family call each other.
    pub fn family(self) -> Self {
        match self {
            Self::TypeScript | Self::Tsx => Self::JavaScript,
            Self::Cpp => Self::C,
            other => other,
        }
    }

    /// Files of one folder see each other's names without an import.
    pub(super) fn shares_folder(self) -> bool {
        matches!(self, Self::Go | Self::Java)
    }

    pub(super) fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
        }
        .into()
    }

    /// By a node's kind id.
    pub(super) fn meanings(self) -> &'static [NodeMeaning] {
        static TABLES: [OnceLock<Vec<NodeMeaning>>; 9] = [const { OnceLock::new() }; 9];
        TABLES[self as usize].get_or_init(|| {
            let grammar = self.grammar();
            let kind = |id| grammar.node_kind_for_id(id).filter(|_| grammar.node_kind_is_named(id));
            (0..grammar.node_kind_count() as u16).map(|id| self.meaning(kind(id).unwrap_or_default())).collect()
        })
    }

    fn meaning(self, kind: &str) -> NodeMeaning {
        let meaning = match self {
            Self::Rust => rust(kind),
            Self::Python => python(kind),
            Self::JavaScript | Self::TypeScript | Self::Tsx => script(kind),
            Self::Go => go(kind),
            Self::Java => java(kind),
            Self::C | Self::Cpp => c(kind),
        };
        let is_compound = ["scoped_", "qualified_", "nested_"].iter().any(|start| kind.starts_with(start));
        let is_name = kind.contains("identifier") && !is_compound;
        meaning.unwrap_or(if is_name { NodeMeaning::Name } else { NodeMeaning::None })
    }
}

fn rust(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_item" | "function_signature_item" => Defines(Function, "name"),
        "struct_item" | "enum_item" | "union_item" | "type_item" | "trait_item" => Defines(Type, "name"),
        "const_item" | "static_item" => Defines(Value, "name"),
        "macro_definition" => Defines(Macro, "name"),
        "mod_item" => Defines(Module, "name"),
        "impl_item" => Defines(Impl, "type"),
        "use_declaration" | "scoped_identifier" | "scoped_type_identifier" => Imports,
        _ => return None,
    })
}

fn python(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_definition" => Defines(Function, "name"),
        "class_definition" => Defines(Type, "name"),
        "assignment" => Binds("left", "right"),
        "import_statement" | "import_from_statement" => Imports,
        _ => return None,
    })
}

fn script(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_declaration" | "generator_function_declaration" | "function_signature" => Defines(Function, "name"),
        "method_definition" | "method_signature" | "abstract_method_signature" => Defines(Method, "name"),
        "class_declaration" | "abstract_class_declaration" | "class" => Defines(Type, "name"),
        "interface_declaration" | "type_alias_declaration" | "enum_declaration" => Defines(Type, "name"),
        "internal_module" => Defines(Module, "name"),
        "variable_declarator" | "public_field_definition" => Binds("name", "value"),
        "field_definition" => Binds("property", "value"),
        "assignment_expression" => Binds("left", "right"),
        "pair" => Binds("key", "value"),
        "import_statement" | "export_statement" | "import_require_clause" | "call_expression" => Imports,
        _ => return None,
    })
}

fn go(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_declaration" => Defines(Function, "name"),
        "method_declaration" | "method_elem" => Defines(Method, "name"),
        "type_spec" | "type_alias" => Defines(Type, "name"),
        "const_spec" | "var_spec" => Defines(Value, "name"),
        "import_spec" => Imports,
        _ => return None,
    })
}

fn java(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "method_declaration" | "constructor_declaration" => Defines(Method, "name"),
        "class_declaration" | "interface_declaration" | "enum_declaration" => Defines(Type, "name"),
        "record_declaration" | "annotation_type_declaration" => Defines(Type, "name"),
        "import_declaration" => Imports,
        _ => return None,
    })
}

fn c(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_definition" => Defines(Function, "declarator"),
        "struct_specifier" | "union_specifier" | "enum_specifier" | "class_specifier" => Defines(Type, "name"),
        "alias_declaration" => Defines(Type, "name"),
        "type_definition" => Defines(Type, "declarator"),
        "init_declarator" => Defines(Value, "declarator"),
        "preproc_def" | "preproc_function_def" => Defines(Macro, "name"),
        "namespace_definition" => Defines(Module, "name"),
        "preproc_include" => Imports,
        _ => return None,
    })
}
