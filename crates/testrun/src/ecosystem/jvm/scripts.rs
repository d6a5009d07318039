//! Prepares the Java and Kotlin scripts of experiments, which are JUnit tests that the project's build runs.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use super::choice::build_of;
use crate::runner::{Readiness, RunnerContext, ScriptSupport};

pub struct JvmScripts;

impl ScriptSupport for JvmScripts {
    fn programs(&self) -> &'static str {
        "java mvn gradle"
    }

    fn advice(&self) -> &'static str {
        "Java and Kotlin: write a JUnit test `ProbeTest` beside the project's own, in the package under test, and print \
         with `System.out.println`. Run `mvn -q test -Dtest=ProbeTest` or `gradle test --tests '*ProbeTest'`, never a \
         wrapper. Both are already offline."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        build_of(tree, file).map(|(_, folder)| folder)
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        let build = build_of(context.tree, &format!("{}/", context.folder)).map(|(runner, _)| runner);
        build.map_or(Ok(Ok(())), |runner| runner.prepare(context))
    }

    /// Gradle locks its cache, and a process in another sandbox could not ask for that lock.
    fn needs_own_build_cache(&self) -> bool {
        true
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"symbol: +\w+ +(\w+)|package ([\w.]+) does not exist|[Uu]nresolved reference:? '?(\w+)"#)
        });
        &MISSING
    }
}
