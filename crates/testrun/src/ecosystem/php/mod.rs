//! The PHP ecosystem, whose tests run with PHPUnit.

mod composer;
mod phpunit;
mod scripts;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::phpunit::PhpUnit;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::runner::{RunnerChoice, ScriptSupport, titles};
use crate::source::{LineRange, UsageGraph, is_named_as_test, is_test, locate_nested, matches_in_code};
use crate::toolchain::Toolchain;

pub struct Php;

impl Ecosystem for Php {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["PHPUnit"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::PhpScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        Ok(TOOLCHAIN.owns(file).then(|| RunnerChoice::new(&PhpUnit, composer::project_of(tree, file))))
    }

    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool> {
        Ok(tree.text(path)?.is_none_or(|text| text.contains("TestCase") || !text.contains("class ")))
    }

    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        let method = titles(name.split(" with data set ").next()?).pop()?;
        locate_nested(lines, &[method], |name| format!(r"\bfunction +{name} *\("))
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?m)^\s*(?:(?:abstract|final|readonly) +)*(?:class|interface|trait|enum|function|const) +&?(\w+)|\bdefine\(['"](\w+)"#,
            )
        });
        static LOADER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\bnew +[$(]|\$\w+::|\b(?:class_exists|ReflectionClass)\( *\$|\b(?:Kernel|Web)TestCase\b|\bFoundation\\Testing",
            )
        });
        let files: Vec<_> = TOOLCHAIN.files_in(texts).collect();
        graph.link_by_names("PHP", &files, &DEFINITION);
        graph.link_computed_imports("PHP", files.into_iter(), &LOADER);
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        static CONCRETE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^\s*(?:final )?class \w+\s+extends\b"));
        static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bfunction +test|@test\b|#\[Test\]"));
        let holds_tests = |(path, text): &(&str, &str)| match is_named_as_test(path) {
            true => !text.contains("abstract class") || CONCRETE.is_match(text),
            false => is_test(path) && CONCRETE.is_match(text) && TEST.is_match(text),
        };
        Ok(reach.files_of(&TOOLCHAIN).filter(holds_tests).map(|(path, _)| path.to_owned()).collect())
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?:^|/)(?:phpunit[.\w-]*\.xml[.\w]*|tests?/bootstrap\.php|vendor/(?:autoload\.php|(?:composer|bin|phpunit)/.*))$",
            )
        });
        &FILES
    }

    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        (name == "composer.json").then(|| {
            let manifest: Value = serde_json::from_str(text).unwrap_or_default();
            let keys = ["scripts", "require-dev", "autoload-dev", "config"];
            keys.iter().map(|key| &manifest[key]).chain([&manifest["autoload"]["files"]]).cloned().collect()
        })
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bnamespace +PHPUnit\b"));
        matches_in_code(&OVERRIDE, source).into_iter().map(str::to_owned).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\bPHPUNIT_COMPOSER_INSTALL\b|\bclass_exists\([^)]*PHPUnit|\brunningUnitTests\(")
        });
        matches_in_code(&PROBE, source)
    }
}
