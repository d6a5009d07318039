//! Decides what counts as a runner's configuration. A fix that could change it could make any test pass.

mod any_runner;

use std::collections::BTreeSet;

use bugjury_core::config::BugSettings;
use bugjury_core::error::Result;
use bugjury_core::git::{Edits, FileContents, Tree};
use bugjury_core::paths::{file_name, join_path};
use serde_json::Value;

use crate::ecosystem::{ECOSYSTEMS, ecosystem_of};

/// The runner configuration of one tree, as far as a set of edits could affect it.
pub struct RunnerSetup<'a> {
    before: &'a Tree,
    /// The words of the `[bug]` commands, each read as a path. Some of them are scripts that the commands run.
    command_paths: BTreeSet<String>,
    /// The edited files that change the set-up because a runner loads them.
    loaded: Vec<String>,
    /// Whether `[bug] test` is set, in which case the runner may read files that no list here names.
    has_custom_runner: bool,
}

impl<'a> RunnerSetup<'a> {
    pub fn of(before: &'a Tree, edits: &Edits, settings: &BugSettings) -> Result<Self> {
        let commands =
            [&settings.test, &settings.test_file, &settings.setup].into_iter().flatten().chain(&settings.args);
        let words = commands.flat_map(|command| command.split(|c: char| c.is_whitespace() || "'\";&|=()".contains(c)));
        let command_paths = words.map(|word| join_path("", word)).collect();
        let mut loaded = Vec::new();
        for ecosystem in ECOSYSTEMS {
            loaded.extend(ecosystem.changed_loaded_files(before, edits, &command_paths)?);
        }
        Ok(Self { before, loaded, command_paths, has_custom_runner: settings.test.is_some() })
    }

    /// Whether one of the edits, which puts `new` at this path, would change how tests are run.
    pub fn is_changed(&self, path: &str, new: Option<&FileContents>) -> Result<bool> {
        let old = self.before.text(path)?.unwrap_or_default();
        let new = new.map(FileContents::text).unwrap_or_default();
        Ok(is_wholly_setup(&path.to_lowercase())
            || self.command_paths.contains(path)
            || (self.command_paths.contains("make") && path.eq_ignore_ascii_case("makefile"))
            || self.loaded.iter().any(|loaded| loaded == path)
            || setup_part(path, &old) != setup_part(path, &new)
            || ecosystem_of(path)
                .is_some_and(|ecosystem| ecosystem.test_overrides(path, &old) != ecosystem.test_overrides(path, &new))
            || (self.has_custom_runner
                && setup_part(path, "").is_none()
                && any_runner::may_configure(self.before, path)?))
    }
}

fn is_wholly_setup(lower_case_path: &str) -> bool {
    ECOSYSTEMS.iter().any(|ecosystem| ecosystem.setup_files().is_match(lower_case_path))
}

/// Returns the part of a file that configures a runner, if the file also holds other things.
fn setup_part(path: &str, text: &str) -> Option<Value> {
    let name = file_name(path).to_lowercase();
    ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.setup_part(&name, text))
}
