//! Collects a file's definitions, imports and names in one walk over its syntax tree. If the file has a syntax error,
//! the rest of it is still read.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::facts::FileFacts;
use super::grammars::NodeMeaning;
use super::import_paths::{self, text_of};
use super::language::Language;
use super::symbol::{Symbol, SymbolKind};
use super::terms;

/// A value that is bound deeper in the syntax tree than this counts as local, and is not indexed.
const MAX_VALUE_DEPTH: usize = 3;
const MAX_NAME_BYTES: usize = 200;
const FUNCTION_KINDS: [&str; 4] = ["arrow_function", "function_expression", "generator_function", "lambda"];

#[derive(Default)]
pub struct SyntaxParser {
    parser: Parser,
}

impl SyntaxParser {
    pub fn facts(&mut self, language: Language, text: &str) -> FileFacts {
        let mut walk =
            SyntaxWalk { language, text, facts: FileFacts::default(), enclosing: Vec::new(), imported_until: 0 };
        self.visit(language, text, |node, meaning, depth| walk.visit_node(node, meaning, depth));
        let mut facts = walk.facts;
        facts.names.sort_unstable();
        facts.names.dedup();
        facts.names.shrink_to_fit();
        facts.imports.sort_unstable();
        facts.imports.dedup();
        let main = facts.symbols.iter().find(|symbol| symbol.name == "main" && symbol.is_callable());
        facts.start = match language {
            Language::Python => {
                let is_guard = |line: &str| line.starts_with("if __name__") && line.contains("__main__");
                text.contains("__main__").then(|| text.lines().position(is_guard)).flatten().map(|at| at as u32 + 1)
            }
            Language::Java => main.map(|main| main.line),
            _ => main.filter(|main| main.kind == SymbolKind::Function).map(|main| main.line),
        };
        facts
    }

    /// Calls `found` with each name in the code and its line. Comments and strings are skipped.
    pub fn each_name<'a>(&mut self, language: Language, text: &'a str, mut found: impl FnMut(&'a str, usize)) {
        self.visit(language, text, |node, meaning, _| {
            if meaning == NodeMeaning::Name {
                found(text_of(node, text), node.start_position().row + 1);
            }
        });
    }

    fn visit(&mut self, language: Language, text: &str, mut visit: impl FnMut(Node, NodeMeaning, usize)) {
        let Some(tree) = self.parse(language, text) else { return };
        let meanings = language.grammar().meanings();
        let mut cursor = tree.walk();
        let mut depth = 0;
        loop {
            let node = cursor.node();
            match meanings.get(usize::from(node.kind_id())) {
                None | Some(NodeMeaning::None) => {}
                Some(meaning) => visit(node, *meaning, depth),
            }
            if cursor.goto_first_child() {
                depth += 1;
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                depth -= 1;
            }
        }
    }

    /// Parses a text, or gives up, since error recovery can take very long. The limit counts steps and not time, so
    /// every machine gives up on the same files.
    fn parse(&mut self, language: Language, text: &str) -> Option<Tree> {
        self.parser.set_language(&(language.grammar().load)()).ok()?;
        let mut steps_left = 0..100 + text.len() / 10;
        let mut on_progress = |_: &_| steps_left.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
        self.parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut on_progress)))
    }
}

struct SyntaxWalk<'a> {
    language: Language,
    text: &'a str,
    facts: FileFacts,
    /// The symbols that the walk is inside: each one's position and last byte.
    enclosing: Vec<(u32, usize)>,
    /// The byte at which the last import ends. A path that is nested in an import is not another import.
    imported_until: usize,
}

impl SyntaxWalk<'_> {
    fn visit_node(&mut self, node: Node, meaning: NodeMeaning, depth: usize) {
        match meaning {
            NodeMeaning::None => {}
            NodeMeaning::Name => {
                let name = text_of(node, self.text);
                let rest = self.text.get(node.end_byte()..).unwrap_or_default();
                // Any other name is most likely a variable's or a method's.
                let is_called = rest.starts_with(['(', '!', '<'])
                    && (self.language == Language::Go || node.kind() != "field_identifier");
                // In Ruby a call needs no brackets.
                if is_called
                    || self.language == Language::Ruby
                    || name.starts_with(char::is_uppercase)
                    || node.start_byte() < self.imported_until
                    || node.kind() == "type_identifier"
                {
                    self.facts.names.push(terms::hash(name));
                }
            }
            NodeMeaning::Imports if node.start_byte() < self.imported_until => {}
            NodeMeaning::Imports => {
                let paths = import_paths::imported_paths(self.language, node, self.text);
                if !paths.is_empty() {
                    self.imported_until = node.end_byte();
                }
                self.facts.imports.extend(paths);
            }
            NodeMeaning::Defines(SymbolKind::Value, _) if depth > MAX_VALUE_DEPTH => {}
            NodeMeaning::Defines(kind, field) => {
                let needs_body = kind == SymbolKind::Module || node.kind().ends_with("_specifier");
                if !needs_body || node.child_by_field_name("body").is_some() {
                    self.define(node, kind, field);
                } else if let (Language::Rust, Some(name)) = (self.language, node.child_by_field_name(field)) {
                    self.facts.imports.push(format!("self::{}", text_of(name, self.text)));
                }
            }
            NodeMeaning::Binds(field, value) => match node.child_by_field_name(value) {
                Some(value) if FUNCTION_KINDS.contains(&value.kind()) => self.define(node, SymbolKind::Function, field),
                Some(value) if text_of(value, self.text).starts_with("require(") => {}
                _ if depth <= MAX_VALUE_DEPTH
                    && node
                        .child_by_field_name(field)
                        .is_some_and(|name| ["identifier", "constant"].contains(&name.kind())) =>
                {
                    self.define(node, SymbolKind::Value, field);
                }
                _ => {}
            },
        }
    }

    fn define(&mut self, node: Node, kind: SymbolKind, field: &str) {
        let Some(name) = node.child_by_field_name(field).and_then(innermost_name) else { return };
        while self.enclosing.pop_if(|(_, end)| *end <= node.start_byte()).is_some() {}
        let owner = self.enclosing.last().map(|(position, _)| *position);
        let kind = match (kind, owner.map(|owner| self.facts.symbols[owner as usize].kind)) {
            (SymbolKind::Function, Some(SymbolKind::Type | SymbolKind::Impl)) => SymbolKind::Method,
            (SymbolKind::Value, Some(SymbolKind::Function | SymbolKind::Method)) => return,
            _ => kind,
        };
        let name_text = text_of(name, self.text);
        let end = node.end_position();
        if name_text.is_empty() || name_text.len() > MAX_NAME_BYTES {
            return;
        }
        let line = name.start_position().row as u32 + 1;
        // A node that includes its line break ends at the start of the next line.
        let last_line = (end.row as u32 + u32::from(end.column > 0)).max(line);
        self.enclosing.push((self.facts.symbols.len() as u32, node.end_byte()));
        self.facts.symbols.push(Symbol { name: name_text.to_owned(), kind, line, last_line, owner });
    }
}

/// Finds the name within a declarator or a qualified name: the `f` of `*a::f(int)`, `exports.f` or `f<T>`.
fn innermost_name(mut node: Node) -> Option<Node> {
    loop {
        let inner = ["declarator", "name", "property", "attribute", "type"];
        node = match inner.iter().find_map(|field| node.child_by_field_name(field)) {
            Some(inner) => inner,
            None if node.kind().ends_with("_declarator") => node.named_child(0)?,
            None => {
                let kind = node.kind();
                let is_name =
                    kind.contains("identifier") || kind.ends_with("name") || ["constant", "setter"].contains(&kind);
                return is_name.then_some(node);
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::index::indexed_file::IndexedFile;

    fn defined(path: &str, text: &str) -> String {
        let facts = IndexedFile::of(path, text).facts;
        let shown =
            facts.symbols.iter().map(|s| format!("{} {} {}-{}", s.kind, facts.full_name(s), s.line, s.last_line));
        shown.collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn each_language_gives_its_definitions() {
        for (path, text, expected) in [
            (
                "a.rs",
                "struct A;\nimpl<T> B for a::A<T> {\n#[inline]\nfn f() { const L: u8 = 1; }\n}\nmod m;\nstatic S: u8 = 1;\nmacro_rules! go { () => {} }",
                "type A 1-1, impl A 2-5, method A.f 4-4, value S 7-7, macro go 8-8",
            ),
            (
                "a.py",
                "LIMIT = 3\nclass A:\n    x = 1\n    @property\n    async def f(self):\n        y = 2\n\ndef g(): pass\n",
                "value LIMIT 1-1, type A 2-6, method A.f 5-6, function g 8-8",
            ),
            (
                "a.js",
                "const fs = require('fs'), N = 1;\nexport const f = async () => { const x = 1 };\nclass A { m() {} p = () => 1 }\nexports.g = function () {};\nuse({ h() {}, i: () => 1, j: 2 })",
                "value N 1-1, function f 2-2, type A 3-3, method A.m 3-3, method A.p 3-3, function g 4-4, method h 5-5, function i 5-5",
            ),
            (
                "a.ts",
                "interface I { m(): void }\ntype T = 1;\nexport function f<A>(a: A) {}\nexport abstract class C {}\nenum E {}",
                "type I 1-1, method I.m 1-1, type T 2-2, function f 3-3, type C 4-4, type E 5-5",
            ),
            ("a.tsx", "const View = () => <p>{a}</p>;", "function View 1-1"),
            (
                "a.go",
                "package a\ntype T struct{}\nfunc (t *T) M() {\nvar l int\n}\nfunc F() {}\nvar (\nV = 1\n)",
                "type T 2-2, method M 3-5, function F 6-6, value V 8-8",
            ),
            (
                "A.java",
                "class A {\nA() {}\n@Override\nint f() {}\nrecord R() {}\n}",
                "type A 1-6, method A.A 2-2, method A.f 4-4, type A.R 5-5",
            ),
            (
                "a.c",
                "#define M 1\nstruct s { int a; };\ntypedef struct s *t;\nint proto(void);\nstatic char *\nf(struct s *a) { int l = 1; }\nint g = 1;",
                "macro M 1-1, type s 2-2, type t 3-3, function f 6-6, value g 7-7",
            ),
            (
                "a.cpp",
                "namespace n {\nclass C { ~C() {} };\nconst int &C::f() const {}\ntemplate <class T> T g(T a) {}\n}",
                "module n 1-5, type C 2-2, method C.~C 2-2, function f 3-3, function g 4-4",
            ),
            (
                "a.kt",
                "package a\nclass A {\n    fun f() = 1\n}\nobject O\nfun main() {}\n",
                "type A 2-4, method A.f 3-3, type O 5-5, function main 6-6",
            ),
            (
                "a.rb",
                "LIMIT = 3\nmodule Shop\n  class A::B\n    def f?; x = 1; end\n    def self.g; end\n  end\nend\n",
                "value LIMIT 1-1, module Shop 2-7, type B 3-6, method B.f? 4-4, method B.g 5-5",
            ),
            (
                "a.php",
                "<?php\nnamespace A;\nfinal class C {\npublic function m() {}\n}\nfunction f() {}",
                "type C 3-5, method C.m 4-4, function f 6-6",
            ),
            ("a.lua", "function f() end", ""),
        ] {
            assert_eq!(defined(path, text), expected, "{path}");
        }
    }

    #[test]
    fn a_syntax_error_costs_only_its_own_part() {
        let found = defined("a.py", "def good():\n    pass\n\nx = = ) 1\n\ndef later():\n    pass\n");
        assert!(found.contains("function good 1-2") && found.contains("function later 6-7"), "{found}");
    }

    #[test]
    fn deep_nesting_overflows_no_stack() {
        let text = format!("x = {}1{};\nfunction f() {{}}", "[\n".repeat(50_000), "]".repeat(50_000));
        assert_eq!(defined("a.js", &text), "value x 1-50001, function f 50002-50002");
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(200))]
        #[test]
        fn any_text_gives_symbols_that_lie_on_its_lines(
            text in r"(fn |def |class |func |struct |function |import |use |#include |[a-cé]{1,2}|[(){}:;=<>,.'\n ]|\n  ){0,60}",
            extension in prop::sample::select(&["rs", "py", "js", "ts", "tsx", "go", "java", "kt", "rb", "php", "c", "cpp"][..]),
        ) {
            let facts = IndexedFile::of(&format!("a.{extension}"), &text).facts;
            for symbol in &facts.symbols {
                prop_assert!(text.lines().nth(symbol.line as usize - 1).is_some_and(|line| line.contains(symbol.name.lines().next().unwrap())));
                prop_assert!(symbol.line <= symbol.last_line);
            }
        }
    }
}
