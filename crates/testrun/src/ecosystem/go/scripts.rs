//! Prepares the Go scripts of experiments.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{parent_folder, strip_folder};
use bugjury_core::text::pattern;
use regex::Regex;

use super::go_test::{GoTestRunner, compile_line};
use crate::runner::{CommandLine, Readiness, Runner, RunnerContext, ScriptSupport};
use crate::source::nearest_folder_with;

pub struct GoScripts;

impl ScriptSupport for GoScripts {
    fn programs(&self) -> &'static str {
        "go"
    }

    fn advice(&self) -> &'static str {
        "Go: write `probe_test.go` in the package's own folder, where it can reach private names, and run \
         `go test -v -run TestProbe ./FOLDER`. Print with `t.Fatalf(\"BUG: …\")` and `t.Logf`."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        nearest_folder_with(tree, file, &["go.mod"])
    }

    /// This also compiles the changed packages and all that they use. What is left to compile for a script is small.
    fn prepare(&self, context: &mut RunnerContext, changed: &[String]) -> Result<Readiness> {
        let readiness = GoTestRunner.prepare(context)?;
        // Go would otherwise answer the second run of a test from its cache.
        context.variables.entry("GOFLAGS".into()).or_default().push(" -count=1");
        if readiness.is_ok() {
            let folders = changed.iter().filter_map(|file| strip_folder(context.folder, file)).map(parent_folder);
            let packages: BTreeSet<_> = folders.map(|folder| format!("./{folder}")).collect();
            context.build(&compile_line(packages))?;
            // A package with no tests does not use these, and a script that is a test does.
            context.build(&CommandLine::of(["go", "build", "testing", "testing/internal/testdeps"]))?;
        }
        Ok(readiness)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        GoTestRunner.fetch(context)
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x)
                  (?: undefined: | has\ no\ field\ or\ method | unknown\ field ) \ ([\w.]+)
                | (?: provides | providing ) \ package\ ([\w./-]+) | package\ ([\w./-]+)\ is\ not\ in\ (?:std|GOROOT)",
            )
        });
        &MISSING
    }
}
