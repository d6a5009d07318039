//! The C and C++ ecosystem, whose tests are built by CMake and registered with CTest.

mod build;
mod ctest;
mod framework;
mod scripts;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::ctest::CTest;
use self::framework::{Framework, has_main};
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::runner::{RunnerChoice, ScriptSupport};
use crate::source::{LineRange, UsageGraph, is_test, locate_nested, matches_in_code, nearest_folder_with};
use crate::toolchain::Toolchain;

pub struct CMake;

fn holds_tests(source: &str) -> bool {
    Framework::of(source).is_some() || has_main(source)
}

impl Ecosystem for CMake {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["CTest"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::CMakeScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        Ok(build::top_of(tree, file).filter(|_| TOOLCHAIN.owns(file)).map(|folder| RunnerChoice::new(&CTest, folder)))
    }

    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool> {
        Ok(tree.text(path)?.is_none_or(|text| holds_tests(&text)))
    }

    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        locate_nested(lines, &[name], |name| {
            let pair = name.replacen(r"\.", r"\s*,\s*", 1);
            format!(r#"^\s*\w*(?:TEST|SCENARIO)\w*\s*\(.*(?:"{name}"|\b{pair}\s*\))"#)
        })
    }

    fn is_built_by_another(&self, tree: &Tree, path: &str) -> bool {
        build::top_of(tree, path).is_none() || nearest_folder_with(tree, path, &["Cargo.toml", "go.mod"]).is_some()
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        // This matches a function, with the class that it belongs to, or a variable. A macro's name has no small letter.
        static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?mx) ^ (?: [A-Za-z_] [^(){};=\n]*? \b )?? (?: (\w+) (?:<[^>\n]*>)? ::~? )?
                (?: main\b | operator\W+? | (\w*[a-z]\w*) ) \s* (?: \( [^;{}]* \) [^;{}()]* [{:] | (?:\[\w*\])* \ *= )",
            )
        });
        let files: Vec<_> = TOOLCHAIN.files_in(texts).collect();
        graph.link_by_names("C", &files, &DEFINITION);
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        let is_built = |path: &str| !reach.with_embedded || build::top_of(reach.before, path).is_some();
        let is_run = |path: &str| is_built(path) && !build::is_vendored(path);
        let tests =
            reach.files_of(&TOOLCHAIN).filter(|(path, text)| is_test(path) && holds_tests(text) && is_run(path));
        Ok(tests.map(|(path, _)| path.to_owned()).collect())
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:^|/)(?:cmake(?:user)?presets\.json|(?:gtest|gmock|catch2)/.*|catch\.hpp)$"));
        &FILES
    }

    /// A fix may add a source file to a list, or take one out, and may change the project's version.
    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        static FREE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?m)^\s*#[^\[\]\n]*$|"?[\w${}/.-]+\.(?:c|cc|cpp|cxx|h|hh|hpp|hxx)\b"?|\bVERSION\s+[\d.]+"#)
        });
        let deciding = || FREE.replace_all(text, "").split_whitespace().collect::<String>().into();
        (name == "cmakelists.txt" || name.ends_with(".cmake")).then(deciding)
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?m)^\s*#\s*(?:define|undef)\s+(?:(?:EXPECT|ASSERT)_(?:EQ|NE|TRUE|FALSE|STREQ|THAT)|REQUIRE|CHECK|assert|NDEBUG)\b",
            )
        });
        OVERRIDE.find_iter(source).map(|found| found.as_str().trim().to_owned()).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\bUnitTest::GetInstance\b|"(?:GTEST_|CTEST_)\w*""#));
        matches_in_code(&PROBE, source)
    }
}
