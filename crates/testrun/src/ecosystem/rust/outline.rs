//! Parses a Rust file to find its modules and the tests that sit beside its source.

use std::ops::Range;

use tree_sitter::{Node, Parser};

#[derive(Default)]
pub struct RustOutline {
    /// The outermost items that exist only in tests, each with the inline module that holds it.
    regions: Vec<NamedRange>,
    tests: Vec<NamedRange>,
    /// Where the body of each inline module ends.
    bodies: Vec<(String, usize)>,
    pub declarations: Vec<ModDeclaration>,
}

pub struct NamedRange {
    /// A path in the file, such as `tests::adds`.
    pub name: String,
    pub range: Range<usize>,
}

/// A `mod name;` declaration, whose body is in another file.
pub struct ModDeclaration {
    /// The inline modules around it, each followed by `::`.
    pub within: String,
    pub name: String,
    pub path: Option<String>,
}

pub(super) fn parse(source: &str) -> Option<tree_sitter::Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

impl RustOutline {
    pub fn of(source: &str) -> Self {
        let mut outline = Self::default();
        if let Some(tree) = parse(source) {
            outline.read(source, tree.root_node(), "", false);
        }
        outline
    }

    fn read(&mut self, source: &str, block: Node, within: &str, is_in_test: bool) {
        let text = |node: Node| &source[node.byte_range()];
        let mut attributes = Vec::new();
        let mut start = None;
        for item in block.named_children(&mut block.walk()) {
            match item.kind() {
                "attribute_item" => attributes.push(text(item).split_whitespace().collect::<String>()),
                "line_comment" | "block_comment" if !text(item).starts_with("///") => continue,
                "line_comment" => {}
                kind => {
                    let range = start.take().unwrap_or(item.start_byte())..item.end_byte();
                    let name = item.child_by_field_name("name").map_or("", text).trim_start_matches("r#");
                    let attributes = std::mem::take(&mut attributes);
                    let is_test = kind == "function_item" && attributes.iter().any(|attribute| marks_a_test(attribute));
                    let is_region =
                        !is_in_test && (is_test || attributes.iter().any(|attribute| is_test_only(attribute)));
                    if is_region {
                        self.regions.push(NamedRange { name: within.to_owned(), range: range.clone() });
                    }
                    if is_test {
                        self.tests.push(NamedRange { name: format!("{within}{name}"), range });
                    }
                    match item.child_by_field_name("body") {
                        Some(body) if kind == "mod_item" => {
                            let inner = format!("{within}{name}::");
                            self.read(source, body, &inner, is_in_test || is_region);
                            self.bodies.push((inner, source.floor_char_boundary(body.end_byte() - 1)));
                        }
                        None if kind == "mod_item" => {
                            let path = attributes
                                .iter()
                                .find_map(|attribute| attribute.strip_prefix("#[path=\"")?.strip_suffix("\"]"));
                            self.declarations.push(ModDeclaration {
                                within: within.into(),
                                name: name.into(),
                                path: path.map(str::to_owned),
                            });
                        }
                        _ => {}
                    }
                    continue;
                }
            }
            start.get_or_insert(item.start_byte());
        }
    }

    /// Finds a test by its path in the file or the crate, or by any end of that path that is unique.
    pub fn test(&self, name: &str) -> Option<&NamedRange> {
        let ends_with = |long: &str, short: &str| long.ends_with(&format!("::{short}"));
        let mut loose = self.tests.iter().filter(|test| ends_with(&test.name, name) || ends_with(name, &test.name));
        self.tests.iter().find(|test| test.name == name).or_else(|| loose.next().filter(|_| loose.next().is_none()))
    }

    /// Whether a test is at the top level of the file, outside any module, as in a file that holds only tests.
    pub fn has_bare_tests(&self) -> bool {
        self.tests.iter().any(|test| !test.name.contains("::"))
    }

    pub fn is_test_code(&self, offset: usize) -> bool {
        self.regions.iter().any(|region| region.range.contains(&offset))
    }

    fn test_code<'a>(&'a self, source: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.regions.iter().map(|region| (region.name.as_str(), &source[region.range.clone()]))
    }
}

fn marks_a_test(attribute: &str) -> bool {
    let name = attribute.trim_start_matches("#[").split(['(', ']']).next().unwrap_or_default();
    ["test", "rstest", "test_case"].contains(&name.rsplit("::").next().unwrap_or(name))
}

fn is_test_only(attribute: &str) -> bool {
    attribute == "#[cfg(test)]"
        || (attribute.starts_with("#[cfg(all(")
            && ["(all(test,", ",test,", ",test))]"].iter().any(|part| attribute.contains(part)))
}

pub fn have_same_tests(one: &str, other: &str) -> bool {
    let outlines = [one, other].map(RustOutline::of);
    outlines[0].test_code(one).eq(outlines[1].test_code(other))
}

/// Returns the source of `code`, with the tests of `tests` in place of its own. Each test keeps its position if it can.
pub fn graft(code: &str, tests: &str) -> String {
    let code_outline = RustOutline::of(code);
    let tests_outline = RustOutline::of(tests);
    let mut unplaced: Vec<_> = tests_outline.test_code(tests).collect();
    let mut changes = Vec::new();
    for region in &code_outline.regions {
        let replacement =
            unplaced.iter().position(|(within, _)| *within == region.name).map(|at| unplaced.remove(at).1);
        changes.push((region.range.clone(), replacement.unwrap_or_default().to_owned()));
    }
    for (within, text) in unplaced {
        let body = code_outline
            .bodies
            .iter()
            .find(|(name, end)| name == within && !code_outline.is_test_code(*end))
            .map(|(_, end)| *end);
        // Tests are dropped if their module does not exist in `code`.
        changes.extend(body.or(within.is_empty().then_some(code.len())).map(|end| (end..end, format!("\n{text}\n"))));
    }
    changes.sort_by_key(|(range, _)| range.start);
    let mut grafted = code.to_owned();
    changes.into_iter().rev().for_each(|(range, text)| grafted.replace_range(range, &text));
    grafted
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const OLD: &str = "fn f() -> u8 { 1 }\n\n/// Tests.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert!(\"}\" != \"\") }\n}\n";

    #[test]
    fn a_test_is_found_by_any_of_its_names() {
        for name in ["a", "tests::a", "cart::tests::a"] {
            assert_eq!(RustOutline::of(OLD).test(name).unwrap().name, "tests::a");
        }
        assert!(RustOutline::of(OLD).test("f").is_none());
    }

    #[test]
    fn a_graft_takes_the_source_from_one_file_and_the_tests_from_the_other() {
        let new = OLD.replace("{ 1 }", "{ 2 }").replace("#[test]", "#[test] #[ignore]");
        assert_eq!(graft(&new, OLD), OLD.replace("{ 1 }", "{ 2 }"));
        assert!(have_same_tests(&graft("fn f() -> u8 { 3 }\n", OLD), OLD));
        assert!(!have_same_tests(&new, OLD));
    }

    fn file() -> impl Strategy<Value = String> {
        let item = prop_oneof![
            "fn s[a-c]\\(\\) \\{\\}\n",
            "#\\[test\\] fn t[a-c]\\(\\) \\{\\}\n",
            "#\\[cfg\\(test\\)\\] mod m[a-c] \\{ fn h\\(\\) \\{\\} \\}\n"
        ];
        prop::collection::vec(item, 0..5).prop_map(|items| items.concat())
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(128))]
        #[test]
        fn grafting_keeps_all_of_the_source_and_all_of_the_tests(code in file(), tests in file()) {
            let grafted = graft(&code, &tests);
            let source = |text: &str| text.lines().filter(|line| line.starts_with("fn")).collect::<String>();
            prop_assert!(have_same_tests(&grafted, &tests) && source(&grafted) == source(&code), "{grafted}");
        }
    }
}
