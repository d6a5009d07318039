//! Checks that a sealed variant really uses different inputs from its reproduction.
//!
//! If a variant changes one argument and keeps another, it passes a fix that special-cases the argument that it kept.

use std::sync::Arc;

use bugjury_core::error::Result;
use bugjury_core::git::{Tree, origin};
use bugjury_core::text::{collapse_whitespace, pattern};
use bugjury_testrun::{TestId, layout, source};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::calls_in_test::{self, Argument, CallInTest};

/// What a variant's author says of the reproduction's inputs. One that it leaves out counts as free.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InputMarks {
    /// The name of the function or method that the visible test is about.
    pub call: Option<String>,
    /// Each literal argument that the visible test gives to it.
    pub inputs: Vec<MarkedInput>,
}

#[derive(Deserialize, JsonSchema)]
pub struct MarkedInput {
    /// As the visible test writes it.
    pub value: String,
    /// The words of the statement that allow this value alone. Null if the input is free.
    pub fixed_by: Option<String>,
}

impl InputMarks {
    /// Returns the last part of the name in `call`.
    fn call_name(&self) -> Option<&str> {
        self.call.as_deref()?.split('(').next()?.rsplit(['.', ':']).next().map(str::trim)
    }
}

struct TestCalls {
    /// The text of the test's file.
    file: Arc<str>,
    in_test: Vec<CallInTest>,
    in_file: Vec<CallInTest>,
}

impl TestCalls {
    fn of(tree: &Tree, test: &TestId) -> Result<Self> {
        let file = tree.text(&test.file)?.unwrap_or_default();
        let in_test = layout::definition(&file, test).map(|(_, code)| calls_in_test::calls(&code, &file));
        Ok(Self { in_test: in_test.unwrap_or_default(), in_file: calls_in_test::calls(&file, &file), file })
    }

    fn is_helper(&self, name: &str) -> bool {
        !is_part_of_the_runner(name) && definition_of(name).is_match(&self.file)
    }

    /// Returns whether the test gives its literals to helpers of its own file, and leaves the call of `name` to them.
    fn only_wraps(&self, name: &str) -> bool {
        let mut with_literals = self.in_test.iter().filter(|call| has_literals(call));
        self.in_test.iter().all(|call| call.name != name)
            && self.in_file.iter().any(|call| call.name == name)
            && with_literals.any(|call| self.is_helper(&call.name))
    }

    /// Returns the test's calls that give literals to `name` or to a helper. There are none unless its file calls `name`.
    fn through_helpers(mut self, name: &str) -> Vec<CallInTest> {
        let reaches_it = self.in_file.iter().any(|call| call.name == name);
        let mut calls = std::mem::take(&mut self.in_test);
        calls.retain(|call| reaches_it && has_literals(call) && (call.name == name || self.is_helper(&call.name)));
        calls
    }
}

fn has_literals(call: &CallInTest) -> bool {
    call.arguments.iter().any(|argument| !argument.literals.is_empty())
}

/// Returns a pattern for the definition of a function or a class with this name, in any language.
fn definition_of(name: &str) -> Regex {
    let name = regex::escape(name);
    pattern(&format!(
        r"\b(?:def|fn|func|function|fun|sub|class|struct)\b[ *]*(?:\([^)\n]*\) *|self\.)?{name}\b|\b{name} *[=:] *(?:async *)?(?:function|\(|\w+ *=>)|\b{name}\([^()\n]*\)[^\n;()]*\{{"
    ))
}

/// Returns why the variant is too like the reproduction, or `None` if it differs enough. `tree` has both tests, and
/// `statement` is what they check.
pub fn too_alike(
    tree: &Tree,
    reproduction: &TestId,
    variant: &TestId,
    marks: &InputMarks,
    statement: &str,
) -> Result<Option<String>> {
    let visible = TestCalls::of(tree, reproduction)?;
    let sealed = TestCalls::of(tree, variant)?;
    let (name, visible, sealed) = match marks.call_name().filter(|name| visible.only_wraps(name)) {
        // Each file has helpers of its own, so the inputs are what the tests give to those.
        Some(name) => (name.to_owned(), visible.through_helpers(name), sealed.through_helpers(name)),
        None => {
            let visible = if visible.in_test.is_empty() { visible.in_file } else { visible.in_test };
            let Some(name) = call_under_test(tree, &visible, marks)? else { return Ok(None) };
            let named = |calls: Vec<CallInTest>| calls.into_iter().filter(|call| call.name == name).collect::<Vec<_>>();
            let in_test = Some(named(sealed.in_test)).filter(|matching| !matching.is_empty());
            (name.clone(), named(visible), in_test.unwrap_or_else(|| named(sealed.in_file)))
        }
    };

    let words = collapse_whitespace(statement).to_lowercase();
    let is_quoted =
        |quote: &str| !quote.trim().is_empty() && words.contains(&collapse_whitespace(quote).to_lowercase());
    let fixed = marks.inputs.iter().filter(|input| input.fixed_by.as_deref().is_some_and(is_quoted));
    let fixed: Vec<_> = fixed.flat_map(|input| spellings(&input.value)).collect();
    let kept_by = |call: &CallInTest| visible.iter().find_map(|visible_call| kept_input(visible_call, call, &fixed));
    let kept: Vec<_> = sealed.iter().map(kept_by).collect();
    Ok(match kept.first() {
        None => Some(format!("its test does not call `{name}`, as the visible test does.")),
        Some(_) if kept.contains(&None) => None,
        Some(literal) => Some(format!(
            "its test gives `{name}` the input {} again. Make one call in which every free input differs, or quote in \
             `fixed_by` the words of the statement that fix it.",
            literal.as_deref().unwrap_or_default()
        )),
    })
}

/// Returns the literals that `value` may mean, since an author may write a string with or without its quotes.
fn spellings(value: &str) -> Vec<String> {
    [calls_in_test::literals_in(value), vec![format!("\"{value}\"")]].concat()
}

/// Returns the name of the function under test. It is the one that the author names, if the project defines it, and
/// otherwise the last one that is called with a literal argument.
fn call_under_test(tree: &Tree, calls: &[CallInTest], marks: &InputMarks) -> Result<Option<String>> {
    let sources = tree.texts(|path| origin::is_source(path) && (path.ends_with(".rs") || !source::is_test(path)))?;
    let is_defined = |name: &str| {
        let definition = definition_of(name);
        sources.values().any(|text| definition.is_match(text))
    };
    let candidates: Vec<_> = calls.iter().filter(|call| !is_part_of_the_runner(&call.name)).collect();
    let mut matching: Vec<_> = candidates.iter().copied().filter(|call| is_defined(&call.name)).collect();
    if matching.is_empty() {
        // A default export has whatever name the test gives it.
        matching = candidates;
    }
    matching.retain(|call| has_literals(call));
    let chosen = matching.iter().find(|call| Some(call.name.as_str()) == marks.call_name()).or(matching.last());
    Ok(chosen.map(|call| call.name.clone()))
}

fn is_part_of_the_runner(name: &str) -> bool {
    let names = "if for while switch return it test describe Run parametrize each require import raises approx fail is ok \
        is_deeply equal equals same deepEqual strictEqual deepStrictEqual notEqual throws rejects match plan Equal \
        Error Errorf Fatal Fatalf Logf Sprintf print len range Some Ok Err";
    let is_matcher = ["toBe", "toEqual", "toStrictEqual", "toThrow", "toHave", "toContain", "toMatch"];
    names.split_whitespace().any(|known| known == name)
        || ["assert", "expect"].iter().chain(&is_matcher).any(|start| name.starts_with(start))
}

/// Returns an input that the variant's `call` shares with the reproduction's, and that the statement does not fix.
fn kept_input(visible_call: &CallInTest, call: &CallInTest, fixed: &[String]) -> Option<String> {
    let counterpart = |position: usize, argument: &Argument| {
        let by_keyword =
            call.arguments.iter().find(|other| other.keyword.is_some() && other.keyword == argument.keyword);
        by_keyword.or(call.arguments.get(position))
    };
    visible_call.arguments.iter().enumerate().find_map(|(position, argument)| {
        let mut free = argument.literals.iter().filter(|literal| !fixed.contains(literal));
        let other = counterpart(position, argument)?;
        if argument.is_from_table || other.is_from_table {
            free.find(|literal| other.literals.contains(literal)).cloned()
        } else {
            free.next().filter(|_| argument.literals == other.literals).cloned()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATEMENT: &str = "A discount of over 100 percent on a total of ten gives 0";

    fn check(file: &str, [start, end]: [&str; 2], bodies: [&str; 2], marks: serde_json::Value) -> bool {
        let [visible, sealed] = bodies.map(|body| format!("{start}{body}{end}"));
        let paths = [format!("tests/a_{file}"), format!("tests/b_{file}")];
        let source = "def discount(total, percent): pass\nclass Cart: pass";
        let tree = Tree::of(&[("shop.py", source), (&paths[0], &visible), (&paths[1], &sealed)]);
        let [reproduction, variant] = paths.map(|path| TestId::new(path, "test_it"));
        too_alike(&tree, &reproduction, &variant, &serde_json::from_value(marks).unwrap(), STATEMENT).unwrap().is_none()
    }

    fn differs(visible: &str, sealed: &str, marks: serde_json::Value) -> bool {
        check("test.py", ["def test_it():\n    ", "\n"], [visible, sealed], marks)
    }

    #[test]
    fn every_free_argument_must_differ_in_one_call() {
        let visible = "assert discount(10, 150) == 0";
        for (sealed, expected) in [
            ("assert discount(10, 200) == 0", false),
            ("assert discount(10.0, percent=200) == 0", false),
            ("assert discount(10, 200) == 0 and discount(20, 150) == 0", false),
            ("total = 10\n    assert discount(total, 200) == 0", false),
            ("for total, percent in [(10, 200), (10, 300)]:\n        assert discount(total, percent) == 0", false),
            ("assert 1", false),
            ("assert discount(20, 200) == 0  # not discount(10, 150)", true),
            ("assert discount(150, 10) == 0", true),
            ("assert discount(10, 200) == discount(7, 101) == 0", true),
            ("total = 7\n    got = discount(total, 200)\n    assert got == 0, 10", true),
            ("for total, percent in [(7, 200), (8, 300)]:\n        assert discount(total, percent) == 0", true),
        ] {
            assert_eq!(differs(visible, sealed, serde_json::json!({})), expected, "{sealed}");
        }
    }

    #[test]
    fn an_input_is_fixed_only_by_words_that_the_statement_has() {
        let marked = |words| {
            let marks = serde_json::json!({"call": "shop.discount", "inputs": [{"value": "10", "fixed_by": words}]});
            differs("assert discount(10, 150) == 0", "assert discount(10, 200) == 0", marks)
        };
        assert_eq!(["a total of ten", "a total of 10", " "].map(marked), [true, false, false]);
    }

    #[test]
    fn the_inputs_of_a_test_with_a_helper_are_what_it_gives_that_helper() {
        let test = |helper: &str, arguments: &str| {
            format!("assert {helper}({arguments}) == str(0)\n\n\ndef {helper}(a, b):\n    return str(discount(a, b))")
        };
        let visible = test("outcome", "10, 150");
        let from_visible = |sealed: &str| differs(&visible, sealed, serde_json::json!({"call": "shop.discount"}));
        assert!(from_visible(&test("outcome_v1", "7, 200")) && from_visible("assert discount(7, 200) == 0"));
        assert!(!from_visible(&test("outcome_v1", "10, 200")));
        assert!(!from_visible(&test("outcome_v1", "7, 200").replace("discount", "min")));
    }

    #[test]
    fn set_up_may_be_shared() {
        let test = |percent| format!("cart = Cart('EUR', 10)\n    assert cart.discount({percent}) == 0");
        assert!(differs(&test(150), &test(200), serde_json::json!({})));
        assert!(!differs(&test(150), &test(150), serde_json::json!({})));
    }

    #[test]
    fn the_call_is_found_in_each_languages_checks() {
        for (file, around, body) in [
            ("test.rs", ["#[test]\nfn test_it() {\n    ", "\n}\n"], "assert_eq!(shop::discount(@, 2@), 0);"),
            (
                "test.js",
                ["it('test_it', () => {\n  ", "\n});\n"],
                "const total = @;\n  expect(discount(total, 2@)).toBe(0);",
            ),
            (
                "test.go",
                ["func test_it(t *testing.T) {\n\t", "\n}\n"],
                "if got := discount(@, 2@); got != 0 {\n\t\tt.Errorf(\"%d\", got)\n\t}",
            ),
        ] {
            let with = |total| body.replacen('@', total, 1).replace('@', "00");
            let visible = body.replace('@', "10");
            assert!(check(file, around, [&visible, &with("7")], serde_json::json!({})), "{file}");
            assert!(!check(file, around, [&visible, &with("10")], serde_json::json!({})), "{file}");
        }
    }

    proptest::proptest! {
        #![proptest_config(bugjury_core::seeded!(300))]
        #[test]
        fn a_test_never_differs_from_itself(total in 0..999u32, noise in r#"([a-z]{1,3}|[0-9]|[()\[\]{},=:;'"\#]| for | in ){0,12}"#) {
            let body = format!("assert discount({total}, 150) == 0\n    {noise}");
            let marks = serde_json::json!({"call": "discount"});
            proptest::prop_assert!(!differs(&body, &body, marks));
        }
    }
}
