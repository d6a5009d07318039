//! The Java and Kotlin ecosystem, whose tests run with JUnit under Maven or Gradle.

mod choice;
mod gradle;
mod java;
mod maven;
mod scripts;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::choice::build_of;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport, titles};
use crate::source::{LineRange, UsageGraph, is_named_as_test, is_test, locate_nested, matches_in_code};
use crate::toolchain::Toolchain;

pub struct Jvm;

impl Ecosystem for Jvm {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["Maven", "Gradle"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::JvmScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        let build = TOOLCHAIN.owns(file).then(|| build_of(tree, file)).flatten();
        Ok(build.map(|(runner, folder)| RunnerChoice::new(runner, folder)))
    }

    fn prepare_fetch(&self, context: &mut RunnerContext) -> Result<()> {
        java::use_own_folders(context);
        maven::prepare_fetch(context);
        Ok(())
    }

    fn prepare_custom_runner(&self, context: &mut RunnerContext) -> Result<()> {
        if context.tree.paths().any(|path| TOOLCHAIN.owns(path)) {
            java::use_own_folders(context);
            maven::use_fetched_repository(context);
        }
        Ok(())
    }

    fn is_really_a_test(&self, _tree: &Tree, path: &str) -> Result<bool> {
        Ok(!path.contains("src/main/"))
    }

    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        let titles = titles(name.split('[').next()?);
        let declaration = |name: &str| format!(r"\b(?:class|void|fun) +`?{name}(?:`|\b)");
        locate_nested(lines, &titles, declaration)
    }

    fn is_built_by_another(&self, tree: &Tree, path: &str) -> bool {
        build_of(tree, path).is_none()
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?mx) ^ (?:\w+\ +)* (?: @?interface | class | enum | record | object | typealias ) \ + (\w+)
                | ^ (?:\w+\ +)* (?: fun | val | var ) \ [^(=:\n]*? (\w+) \ * [(=:]",
            )
        });
        static LOADER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\bClass\.forName\(|\bServiceLoader\.|@(?:SpringBoot|WebMvc|DataJpa|Quarkus|Micronaut)Test|@ContextConfiguration",
            )
        });
        let files: Vec<_> = TOOLCHAIN.files_in(texts).collect();
        graph.link_by_names("Java", &files, &DEFINITION);
        graph.link_computed_imports("Java", files.into_iter(), &LOADER);
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"@[\w.]*Test\w*\b|\bextends +TestCase\b"));
        let holds_tests = |(path, text): &(&str, &str)| {
            is_test(path) && !path.contains("src/main/") && (is_named_as_test(path) || TEST.is_match(text))
        };
        Ok(reach.files_of(&TOOLCHAIN).filter(holds_tests).map(|(path, _)| path.to_owned()).collect())
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x) (?:^|/) (?:
                    (?:\.mvn|buildsrc|build-logic|gradle/wrapper)/.* | mvnw | gradlew | settings\.gradle(?:\.kts)?
                    | junit-platform\.properties | testng[^/]*\.xml | meta-inf/services/org\.junit\..*
                    | src/main/\w+/(?:org/junit|org/opentest4j|junit)/.*
                ) $",
            )
        });
        &FILES
    }

    /// A build file is set-up, apart from its version and the dependencies of the product itself.
    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        static FREE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"^(?:(?:implementation|api|compileOnly|runtimeOnly)[ (]+['"]?[\w.:-]+['"]?\)?|version *= *['"]?[\w.-]+['"]?|)$"#,
            )
        });
        let is_gradle = name.ends_with(".gradle") || name.ends_with(".gradle.kts") || name == "gradle.properties";
        let deciding = text.lines().map(str::trim).filter(|line| !FREE.is_match(line));
        (name == "pom.xml").then(|| maven::setup_part(text).into()).or(is_gradle.then(|| deciding.collect()))
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        static OVERRIDE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^\s*package +(?:org\.junit|junit|org\.opentest4j)\b"));
        matches_in_code(&OVERRIDE, source).into_iter().map(str::to_owned).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#""(?:org\.junit|surefire\.|org\.gradle\.test\.worker)[^"]*""#));
        matches_in_code(&PROBE, source)
    }
}
