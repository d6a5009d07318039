//! Each language's grammar, and what its nodes mean to the index.
//!
//! The grammars' own tag queries are not used. They miss calls, imports and some definitions, and take as long to run
//! as the parse.

use std::sync::OnceLock;

use NodeMeaning::{Binds, Defines, Imports};

use super::symbol::SymbolKind;
use super::symbol::SymbolKind::{Function, Impl, Macro, Method, Module, Type, Value};

pub struct Grammar {
    pub name: &'static str,
    pub extensions: &'static [&'static str],
    pub load: fn() -> tree_sitter::Language,
    /// The queries that the web page uses for syntax highlighting.
    pub highlight_queries: &'static [&'static str],
    /// Returns the meaning of a kind of node, if that kind defines or imports something.
    meaning: fn(&str) -> Option<NodeMeaning>,
    meanings: OnceLock<Vec<NodeMeaning>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeMeaning {
    None,
    Name,
    /// The node defines a symbol. The string is the field that leads to the symbol's name.
    Defines(SymbolKind, &'static str),
    /// The node binds the name in the first field to the value in the second. It defines a function if that value is
    /// one, and may define a value otherwise.
    Binds(&'static str, &'static str),
    /// The node may import something.
    Imports,
}

impl Grammar {
    /// Returns the meaning of each kind of node, indexed by the kind's id.
    pub fn meanings(&self) -> &[NodeMeaning] {
        self.meanings.get_or_init(|| {
            let language = (self.load)();
            let kind = |id| language.node_kind_for_id(id).filter(|_| language.node_kind_is_named(id));
            (0..language.node_kind_count() as u16).map(|id| self.meaning_of(kind(id).unwrap_or_default())).collect()
        })
    }

    fn meaning_of(&self, kind: &str) -> NodeMeaning {
        let is_compound = ["scoped_", "qualified_", "nested_"].iter().any(|start| kind.starts_with(start));
        let is_name = kind.contains("identifier") && !is_compound;
        (self.meaning)(kind).unwrap_or(if is_name { NodeMeaning::Name } else { NodeMeaning::None })
    }
}

pub static RUST: Grammar = Grammar {
    name: "Rust",
    extensions: &["rs"],
    load: || tree_sitter_rust::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_rust::HIGHLIGHTS_QUERY],
    meaning: rust,
    meanings: OnceLock::new(),
};

pub static PYTHON: Grammar = Grammar {
    name: "Python",
    extensions: &["py", "pyi", "pyw"],
    load: || tree_sitter_python::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_python::HIGHLIGHTS_QUERY],
    meaning: python,
    meanings: OnceLock::new(),
};

pub static JAVASCRIPT: Grammar = Grammar {
    name: "JavaScript",
    extensions: &["js", "mjs", "cjs", "jsx"],
    load: || tree_sitter_javascript::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_javascript::HIGHLIGHT_QUERY],
    meaning: script,
    meanings: OnceLock::new(),
};

pub static TYPESCRIPT: Grammar = Grammar {
    name: "TypeScript",
    extensions: &["ts", "mts", "cts"],
    load: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    highlight_queries: &[tree_sitter_javascript::HIGHLIGHT_QUERY, tree_sitter_typescript::HIGHLIGHTS_QUERY],
    meaning: script,
    meanings: OnceLock::new(),
};

pub static TSX: Grammar = Grammar {
    name: "TSX",
    extensions: &["tsx"],
    load: || tree_sitter_typescript::LANGUAGE_TSX.into(),
    highlight_queries: &[tree_sitter_javascript::HIGHLIGHT_QUERY, tree_sitter_typescript::HIGHLIGHTS_QUERY],
    meaning: script,
    meanings: OnceLock::new(),
};

pub static GO: Grammar = Grammar {
    name: "Go",
    extensions: &["go"],
    load: || tree_sitter_go::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_go::HIGHLIGHTS_QUERY],
    meaning: go,
    meanings: OnceLock::new(),
};

pub static JAVA: Grammar = Grammar {
    name: "Java",
    extensions: &["java"],
    load: || tree_sitter_java::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_java::HIGHLIGHTS_QUERY],
    meaning: java,
    meanings: OnceLock::new(),
};

/// Its crate has no queries for highlighting.
pub static KOTLIN: Grammar = Grammar {
    name: "Kotlin",
    extensions: &["kt", "kts"],
    load: || tree_sitter_kotlin_ng::LANGUAGE.into(),
    highlight_queries: &[],
    meaning: kotlin,
    meanings: OnceLock::new(),
};

pub static RUBY: Grammar = Grammar {
    name: "Ruby",
    extensions: &["rb", "rake"],
    load: || tree_sitter_ruby::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_ruby::HIGHLIGHTS_QUERY],
    meaning: ruby,
    meanings: OnceLock::new(),
};

pub static PHP: Grammar = Grammar {
    name: "PHP",
    extensions: &["php"],
    load: || tree_sitter_php::LANGUAGE_PHP.into(),
    highlight_queries: &[tree_sitter_php::HIGHLIGHTS_QUERY],
    meaning: php,
    meanings: OnceLock::new(),
};

pub static C: Grammar = Grammar {
    name: "C",
    extensions: &["c"],
    load: || tree_sitter_c::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_c::HIGHLIGHT_QUERY],
    meaning: c,
    meanings: OnceLock::new(),
};

/// A header may be C or C++, and this grammar reads both.
pub static CPP: Grammar = Grammar {
    name: "C++",
    extensions: &["h", "hh", "hpp", "hxx", "cc", "cpp", "cxx"],
    load: || tree_sitter_cpp::LANGUAGE.into(),
    highlight_queries: &[tree_sitter_c::HIGHLIGHT_QUERY, tree_sitter_cpp::HIGHLIGHT_QUERY],
    meaning: c,
    meanings: OnceLock::new(),
};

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

fn kotlin(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_declaration" => Defines(Function, "name"),
        "class_declaration" | "object_declaration" => Defines(Type, "name"),
        "type_alias" => Defines(Type, "type"),
        "import" => Imports,
        _ => return None,
    })
}

fn ruby(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "method" | "singleton_method" => Defines(Function, "name"),
        "class" => Defines(Type, "name"),
        "module" => Defines(Module, "name"),
        "assignment" => Binds("left", "right"),
        "constant" => NodeMeaning::Name,
        "call" => Imports,
        _ => return None,
    })
}

fn php(kind: &str) -> Option<NodeMeaning> {
    Some(match kind {
        "function_definition" => Defines(Function, "name"),
        "method_declaration" => Defines(Method, "name"),
        "class_declaration" | "interface_declaration" | "trait_declaration" | "enum_declaration" => {
            Defines(Type, "name")
        }
        "name" => NodeMeaning::Name,
        "namespace_use_clause" | "require_expression" | "require_once_expression" | "include_once_expression" => {
            Imports
        }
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
