//! Checks the tests and fixes that a user supplies, before anything is recorded.

use std::path::Path;

use bugjury_core::config::BugSettings;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, FileContents};
use bugjury_core::paths::{self, join_path};
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge;
use bugjury_engine::journal::Vault;
use bugjury_testrun::{TestExecutor, TestId};

use super::event::BugEvent;
use super::frozen_tests::FrozenTests;
use super::options::{BugOptions, executor_for};
use super::record::{PendingPatch, Suite};
use super::transitions::Bug;
use super::triad::Triad;
use super::{home, user_tests};
use crate::reproduce::Reproduction;

/// The file name under which a patch is stored in the vault.
pub const PATCH: &str = "patch";

#[derive(Default)]
pub struct UserInput {
    /// The tests as `PATH::NAME`, one for each Expected statement.
    pub tests: Vec<String>,
    /// Whether a crash of the project's code in one of the tests is the bug.
    pub crashes: bool,
    pub candidate: Option<UserPatch>,
}

pub enum UserPatch {
    Patch { name: String, bytes: Vec<u8> },
    Pull(u64),
}

/// The user's tests and fix, after they have passed `check_input`.
#[derive(Default)]
pub struct CheckedInput {
    pub tests: Option<(Edits, Vec<Reproduction>)>,
    /// The fix: where it came from, the patch, and the edits that it makes.
    pub fix: Option<(String, Vec<u8>, Edits)>,
    pub executor: Option<TestExecutor>,
    left_out: Vec<String>,
}

impl UserInput {
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && self.candidate.is_none()
    }
}

impl CheckedInput {
    /// Stores the tests and the patch in the vault, and returns the bug with them added.
    pub fn add_to(&self, mut bug: Bug, vault: &Vault) -> Result<Bug> {
        if let (Some((edits, reproductions)), Some(executor)) = (&self.tests, &self.executor) {
            bug = bug.after(BugEvent::TestsGiven {
                suite: Suite::of(vault.put_edits(edits.clone())?, reproductions.clone()),
                base: executor.base.commit.clone(),
                left_out: self.left_out.clone(),
                sandbox: executor.sandbox.clone(),
                settings: executor.settings.clone(),
            })?;
        }
        if let Some((source, patch, _)) = &self.fix {
            let work = vault.put_edits(Edits::from([(PATCH.to_owned(), Some(FileContents::of(patch.clone())))]))?;
            bug = bug.after(BugEvent::PatchGiven(PendingPatch { work, source: source.clone() }))?;
        }
        Ok(bug)
    }
}

/// Checks that the user's tests fail on the untouched code, and that their patch applies and may be judged. `earlier`
/// is the base commit and the tests that the bug already has, if any.
pub async fn check_input(
    context: &CommandContext<'_>,
    triad: &Triad,
    input: &UserInput,
    earlier: Option<(String, FrozenTests)>,
    settings: &BugSettings,
    options: &BugOptions<'_>,
) -> Result<CheckedInput> {
    if input.is_empty() {
        return Ok(CheckedInput::default());
    }
    let tests = input.tests.iter().map(|test| test_named(context, test)).collect::<Result<Vec<_>>>()?;
    let (base, mut frozen) = earlier
        .filter(|_| tests.is_empty())
        .map_or_else(|| context.repo.head().map(|head| (head, FrozenTests::default())), Ok)?;
    let executor = executor_for(context, &base, settings, options.no_sandbox)?;
    if !tests.is_empty() {
        frozen = FrozenTests::new(user_tests::collect_edits(&executor, triad, &tests)?, tests.clone());
    }
    let patch = match &input.candidate {
        Some(UserPatch::Patch { name, bytes }) => Some((name.clone(), bytes.clone())),
        Some(UserPatch::Pull(number)) => {
            let pull = forge::of(&context.repo)?.pull_request_patch(*number).await?;
            Some((format!("{} at {}", pull.label, text::clip(&pull.head, 64)), pull.diff))
        }
        None => None,
    };
    let fix = patch
        .map(|(source, patch)| frozen.fix_from_patch(&executor, &patch).map(|edits| (source, patch, edits)))
        .transpose()?;
    let mut checked = CheckedInput { fix, ..CheckedInput::default() };
    if !tests.is_empty() {
        checked.left_out = uncommitted_files(context, &frozen.edits)?;
        checked
            .left_out
            .retain(|path| checked.fix.as_ref().is_none_or(|(source, ..)| paths::file_name(path) != source));
        context.notice(format!("Running {} on the untouched code.", text::count(tests.len(), "test")));
        let reproductions = context
            .with_test_progress(|| user_tests::demonstrate(&executor, triad, &tests, &frozen.edits, input.crashes))?;
        reproductions.iter().for_each(|it| (context.sink)(&it.event()));
        checked.tests = Some((frozen.edits, reproductions));
    }
    Ok(CheckedInput { executor: Some(executor), ..checked })
}

/// Returns the files whose uncommitted changes are not all in `taken`.
pub fn uncommitted_files(context: &CommandContext, taken: &Edits) -> Result<Vec<String>> {
    let is_taken = |path: &String| {
        taken
            .get(path)
            .is_some_and(|file| FileContents::read(&context.repo.root.join(path)).is_ok_and(|now| now == *file))
    };
    Ok(context.repo.dirty_paths(false)?.into_iter().filter(|path| !is_taken(path) && !home::is_ours(path)).collect())
}

/// Parses `PATH::NAME`. The path is relative to the current folder or, if no file is there, to the repository's root.
fn test_named(context: &CommandContext, written: &str) -> Result<TestId> {
    let unnamed = |why| Error::new(Code::BugTestNotFound, format!("{why}, as in tests/test_cart.py::test_total."));
    let TestId { file, name } = TestId::try_from(written.to_owned()).map_err(unnamed)?;
    let here = context.folder.join(&file);
    let inner = here.strip_prefix(&context.repo.root).ok().filter(|_| here.exists()).unwrap_or(Path::new(&file));
    Ok(TestId::new(if inner.is_absolute() { file.clone() } else { join_path("", &inner.to_string_lossy()) }, name))
}
