//! What counts as a runner's configuration. Whoever may change that decides what a test run means.

mod any_runner;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bugjury_core::config::BugSettings;
use bugjury_core::error::Result;
use bugjury_core::git::{Edits, FileContents, Tree};
use bugjury_core::paths::{file_name, join_path};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use crate::ecosystem::{ECOSYSTEMS, ecosystem_of};

/// The set-up of one tree, as far as some edits could touch it.
pub struct RunnerSetup<'a> {
    before: &'a Tree,
    /// The words of the `[bug]` commands, as paths. Some are scripts that they run.
    commanded: BTreeSet<String>,
    /// The edited files that change the set-up because a runner loads them.
    loaded: Vec<String>,
    /// `[bug] test` is set, so the runner may read files that no list here names.
    has_any_runner: bool,
}

impl<'a> RunnerSetup<'a> {
    pub fn of(before: &'a Tree, edits: &Edits, settings: &BugSettings) -> Result<Self> {
        let commands =
            [&settings.test, &settings.test_file, &settings.setup].into_iter().flatten().chain(&settings.args);
        let words = commands.flat_map(|command| command.split(|c: char| c.is_whitespace() || "'\";&|=()".contains(c)));
        let commanded = words.map(|word| join_path("", word)).collect();
        let mut loaded = Vec::new();
        for ecosystem in ECOSYSTEMS {
            loaded.extend(ecosystem.changed_loaded_files(before, edits, &commanded)?);
        }
        Ok(Self { before, loaded, commanded, has_any_runner: settings.test.is_some() })
    }

    /// Whether one of the edits, which puts `new` at this path, would change how tests are run.
    pub fn is_changed(&self, path: &str, new: Option<&FileContents>) -> Result<bool> {
        let old = self.before.text(path)?.unwrap_or_default();
        let new = new.map(FileContents::text).unwrap_or_default();
        Ok(is_wholly_setup(&path.to_lowercase())
            || self.commanded.contains(path)
            || (self.commanded.contains("make") && path.eq_ignore_ascii_case("makefile"))
            || self.loaded.iter().any(|loaded| loaded == path)
            || setup_part(path, &old) != setup_part(path, &new)
            || ecosystem_of(path)
                .is_some_and(|ecosystem| ecosystem.hijacks(path, &old) != ecosystem.hijacks(path, &new))
            || (self.has_any_runner && setup_part(path, "").is_none() && any_runner::may_configure(self.before, path)?))
    }
}

fn is_wholly_setup(lower_case_path: &str) -> bool {
    static OF_OTHER_RUNNERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|/)(?:phpunit\.xml[.\w]*|\.rspec)$"));
    OF_OTHER_RUNNERS.is_match(lower_case_path)
        || ECOSYSTEMS.iter().any(|ecosystem| ecosystem.setup_files().is_match(lower_case_path))
}

/// For a file that is set-up only in part, returns that part.
fn setup_part(path: &str, text: &str) -> Option<Value> {
    let name = file_name(path).to_lowercase();
    ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.setup_part(&name, text))
}
