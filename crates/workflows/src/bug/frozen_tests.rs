//! Keeps a fix from changing the tests that judge it, and converts a user's patch into a fix.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, Tree};
use bugjury_core::text;
use bugjury_engine::journal::Vault;
use bugjury_testrun::layout::{self, RunnerSetup};
use bugjury_testrun::{TestExecutor, TestId, source};

use super::home;
use super::record::Suite;

pub const MAX_PATCH_BYTES: usize = 8 << 20;

/// The tests and test files that a fix must not change.
#[derive(Default)]
pub struct FrozenTests {
    pub edits: Edits,
    pub tests: Vec<TestId>,
    /// The paths of the sealed tests' files.
    sealed: Vec<String>,
}

impl FrozenTests {
    pub fn new(edits: Edits, tests: Vec<TestId>) -> Self {
        Self { edits, tests, sealed: Vec::new() }
    }

    pub fn of(suite: &Suite, vault: &Vault) -> Result<Self> {
        let mut frozen =
            Self::new(vault.edits(&suite.work)?, suite.reproductions.iter().map(|it| it.test.clone()).collect());
        for work in suite.variants.iter().flat_map(|variants| variants.values()) {
            frozen.sealed.extend(vault.edits(work)?.into_keys());
        }
        Ok(frozen)
    }

    /// Returns the reason to refuse this fix without judging it, or `None` if it can be judged.
    pub fn refusal_reason(&self, executor: &TestExecutor, fix: &Edits) -> Result<Option<Error>> {
        let before = executor.base.with(&self.edits);
        let after = before.with(fix);
        let setup = RunnerSetup::of(&before, fix, &executor.settings)?;
        for (path, file) in fix {
            // The file system may be case-insensitive.
            let is_same_path = |other: &String| other.to_lowercase() == path.to_lowercase();
            let tampers = |what: &str| {
                Ok(Some(Error::new(Code::BugCandidateJudge, format!("The fix changes {path}, which {what}."))))
            };
            if file.as_ref().is_some_and(|file| !after.admits(path) || text::is_binary(&file.bytes)) {
                return Ok(Some(unusable(&format!("{path} is binary, or lies behind a link or in a submodule"))));
            } else if self.sealed.iter().any(is_same_path) {
                return Ok(Some(Error::new(
                    Code::BugCandidateJudge,
                    "The fix has a file in the place of a sealed test.",
                )));
            } else if self.edits.keys().chain(self.tests.iter().map(|test| &test.file)).any(is_same_path)
                && !self.leaves_tests_unchanged(&before, &after, path)?
            {
                if source::is_test(path) && !self.tests.iter().any(|test| is_same_path(&test.file)) {
                    return tampers(&format!("is frozen as a test, since {}", source::why_test(path)));
                }
                return tampers("holds a frozen test");
            } else if home::is_ours(path) {
                return tampers("holds bugjury's settings or a bug's description");
            } else if setup.is_changed(path, file.as_ref())? {
                return tampers("decides how tests are run");
            }
            let old = before.text(path)?.unwrap_or_default();
            let new = after.text(path)?.unwrap_or_default();
            if let Some(probe) = layout::new_probe(path, &old, &new) {
                return tampers(&format!("would then act differently in tests, by `{probe}`"));
            }
        }
        Ok(None)
    }

    /// Returns whether the fix leaves the tests in `path` unchanged. In a file that holds both tests and source, only
    /// the tests are frozen.
    fn leaves_tests_unchanged(&self, before: &Tree, after: &Tree, path: &str) -> Result<bool> {
        let (Some(old), Some(new)) = (before.file(path)?, after.file(path)?) else { return Ok(false) };
        let Some(inline) = layout::inline_tests(before, path)? else { return Ok(false) };
        let is_same = |test: &TestId| match [&old, &new]
            .map(|file| layout::definition(&file.text(), test).map(|(_, code)| code))
        {
            [None, _] => inline.have_same_tests(&old.text(), &new.text()),
            [old, new] => old == new,
        };
        Ok(old.executable == new.executable && self.tests.iter().filter(|test| test.file == path).all(is_same))
    }

    /// Converts a patch into edits to the base with the tests added, or fails if the fix is refused. The patch may have
    /// been made with or without the tests in place.
    pub fn fix_from_patch(&self, executor: &TestExecutor, patch: &[u8]) -> Result<Edits> {
        if patch.len() > MAX_PATCH_BYTES {
            return Err(unusable("it is over 8 MiB"));
        }
        if text::pattern(r"(?mR)^(?:GIT binary patch|Binary files .* differ)$").is_match(&text::decode(patch)) {
            return Err(unusable("it has binary content"));
        }
        let before = executor.base.with(&self.edits);
        let mut fix = match before.apply(patch)? {
            Err(why) if !self.edits.is_empty() => executor.base.apply(patch)?.map_err(|_| why),
            applied => applied,
        }
        .map_err(|why| unusable(&why))?;
        for (path, file) in fix.clone() {
            if before.file(&path)? == file {
                fix.remove(&path);
            }
        }
        self.refusal_reason(executor, &fix)?
            .map_or(Ok(fix), |refusal| Err(refusal.with_advice("Take that part out of the patch.")))
    }
}

fn unusable(why: &str) -> Error {
    let why = why.trim_end_matches('.');
    Error::new(
        Code::BugCandidateApply,
        format!("The fix cannot be applied: {why}. It must be a text patch to HEAD, as `git diff` writes."),
    )
}
