//! The Go ecosystem, whose tests run with `go test`.

mod go_test;
mod reach;
mod scripts;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::go_test::GoTestRunner;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport};
use crate::source::{LineRange, UsageGraph, locate_nested, matches_in_code, nearest_folder_with, test_text};
use crate::toolchain::Toolchain;

pub struct Go;

impl Ecosystem for Go {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["Go"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::GoScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        let module = nearest_folder_with(tree, file, &["go.mod"]).filter(|_| TOOLCHAIN.owns(file));
        Ok(module.map(|folder| RunnerChoice::new(&GoTestRunner, folder)))
    }

    /// The command gets the modules that set-up fetched, if it fetched any.
    fn prepare_custom_runner(&self, context: &mut RunnerContext) -> Result<()> {
        let fetched = context.scratch.downloads().join("go");
        if fetched.join("cache").is_dir() {
            context.set_variable("GOMODCACHE", fetched);
        }
        Ok(())
    }

    fn is_really_a_test(&self, _tree: &Tree, path: &str) -> Result<bool> {
        Ok(path.ends_with("_test.go"))
    }

    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        locate_nested(lines, &[name.split('/').next()?], |name| format!(r"^func {name}\("))
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        reach::link(texts, graph);
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        let paths = reach.files_of(&TOOLCHAIN).map(|(path, _)| path);
        Ok(paths.filter(|path| path.ends_with("_test.go")).map(str::to_owned).collect())
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|/)go\.work$"));
        &FILES
    }

    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        let deciding = text.lines().filter(|line| line.contains("=>") || line.starts_with("toolchain"));
        (name == "go.mod").then(|| deciding.map(str::trim).collect())
    }

    /// `TestMain` decides whether a package's tests run at all.
    fn test_overrides(&self, path: &str, source: &str) -> Vec<String> {
        static MAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"func\s+TestMain\s*\("));
        let main = test_text(source, |source, lines| self.locate_test(source, lines, "TestMain"));
        let body = main.filter(|_| path.ends_with("_test.go")).map(|(_, text)| text);
        MAIN.find_iter(source).map(|found| found.as_str().to_owned()).chain(body).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"\btesting\.Testing\(\)|\bflag\.Lookup\("test\.\w+"\)"#));
        matches_in_code(&PROBE, source)
    }
}
