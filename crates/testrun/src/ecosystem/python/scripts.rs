//! Prepares the Python scripts of experiments. They need an interpreter, and no test runner.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use super::{interpreter, packages};
use crate::runner::{Readiness, RunnerContext, ScriptSupport};

pub struct PythonScripts;

impl ScriptSupport for PythonScripts {
    fn programs(&self) -> &'static str {
        "python python3 pytest"
    }

    fn advice(&self) -> &'static str {
        "Python: write `probe.py`, and run `python3 probe.py`. The project is importable by its usual name."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        Some(interpreter::project_of(tree, file))
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        // This keeps the two streams in order, and keeps what a script printed before it was stopped.
        context.set_variable("PYTHONUNBUFFERED", "1");
        interpreter::prepare(context, interpreter::NO_RUNNER)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        packages::install(context)
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x)
                  (?: No\ module\ named | cannot\ import\ name | has\ no\ attribute | unexpected\ keyword\ argument
                    | No\ such\ file\ or\ directory: | can't\ open\ file | invalid\ choice: ) \ '([^'\n]+)'
                | NameError:\ name\ '(\w+)' | AttributeError:\ (\w+)(?m:$)
                | (?: No\ such\ (?:option|command):? | unrecognized\ arguments: ) \ '?([\w-]+)",
            )
        });
        &MISSING
    }
}
