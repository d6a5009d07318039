//! The `ScriptSupport` trait, which says how an experiment's script is run in one ecosystem.

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use regex::Regex;

use super::context::RunnerContext;
use super::interface::Readiness;

pub trait ScriptSupport: Sync {
    /// The programs that run its scripts, with white space between them. The first also names the set-up.
    fn programs(&self) -> &'static str;

    /// Tells a model how to write and start a script.
    fn advice(&self) -> &'static str;

    /// Returns the folder of the project that holds a file, or `None` if there is no project to set up.
    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str>;

    /// Finds the dependencies, and sets the variables that make a script use the checkout's code. `changed` lists the
    /// changed files of this project.
    fn prepare(&self, context: &mut RunnerContext, changed: &[String]) -> Result<Readiness>;

    /// Fetches the missing dependencies with the toolchain's own package manager.
    fn fetch(&self, _context: &mut RunnerContext) -> Result<()> {
        Ok(())
    }

    /// Returns a shell line that only compiles what `command` runs, so that compiling has a time limit of its own.
    fn compile_command(&self, _command: &str) -> Option<String> {
        None
    }

    /// Whether two checkouts cannot share its build cache, because that goes by the files' dates or is locked in use.
    fn needs_own_build_cache(&self) -> bool {
        false
    }

    /// Matches an error that says that a name or a file does not exist. The group that takes part holds that name.
    fn missing_name(&self) -> &'static Regex;
}
