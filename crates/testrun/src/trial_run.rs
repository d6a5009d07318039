//! Runs a small one of a project's own test files, to learn whether its tests can be run at all.

use std::collections::BTreeMap;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Edits;
use bugjury_core::text::{self, collapse_whitespace};
use schemars::JsonSchema;
use serde::Serialize;

use crate::ecosystem::ecosystem_of;
use crate::executor::TestExecutor;
use crate::layout;
use crate::result::{TestClass, TestId, TestResult, Visibility};

/// A file may hold no test, or only tests that need a service. This many are tried.
const MAX_FILES: usize = 3;

#[derive(Debug, Serialize, JsonSchema)]
pub struct TrialRun {
    pub runner: &'static str,
    /// The interpreter or the toolchain that the runner used.
    pub environment: Option<String>,
    /// A test that ran to its end.
    pub test: TestId,
    pub class: TestClass,
}

impl TestExecutor {
    /// Tries the runner that has the most test files. Returns `None` if the project has no tests, and fails with
    /// `BUG-SETUP` if none of those that were tried could be run.
    pub fn trial_run(&self) -> Result<Option<TrialRun>> {
        let all = layout::test_files(&self.base, &self.settings)?;
        let texts = self.base.texts_of(all.iter().map(String::as_str))?;
        let mut by_runner = BTreeMap::<_, Vec<_>>::new();
        for file in &all {
            if let Some(choice) = self.runner_for(&self.base, file)? {
                by_runner.entry(choice.runner.name()).or_default().push((file, choice));
            }
        }
        let Some((runner, mut files)) = by_runner.into_iter().max_by_key(|(_, files)| files.len()) else {
            return all.first().map_or(Ok(None), |file| Err(crate::executor::unknown_runner(file)));
        };
        files.sort_by_key(|(file, _)| {
            texts.get(*file).map(|text| (layout::declared_tests(text).is_empty(), text.len()))
        });
        let untouched = Edits::new();
        let mut problems = Vec::new();
        for (file, choice) in files.into_iter().take(MAX_FILES) {
            let results = self.run_files(&untouched, std::slice::from_ref(file), Visibility::Open)?;
            let program = ecosystem_of(file).map_or("", |ecosystem| ecosystem.toolchain().program);
            let environment = self.in_checkout(&self.base, &choice, Visibility::Open, |context| {
                Ok(context.on_path(program).map(|path| context.sanitize(&path.to_string_lossy())))
            })?;
            let has_run = |result: &TestResult| matches!(result.class, TestClass::Passed | TestClass::Assertion);
            let ran = results.tests.iter().filter(|(_, result)| has_run(result));
            if let Some((test, result)) = ran.min_by_key(|(_, result)| result.class != TestClass::Passed) {
                return Ok(Some(TrialRun { runner, environment, test: test.clone(), class: result.class }));
            }
            let test = results.tests.keys().next().cloned().unwrap_or_else(|| TestId::new(file, ""));
            let result = results.of(&test);
            let cause = match self.setup_fault((&untouched, &untouched), &test, &result, Visibility::Open)? {
                Some(fault) => fault.message,
                None => format!(
                    "It ended as {}: {} Give the tests what they lack with [bug] setup, share, env or args.",
                    result.class,
                    text::clip(&collapse_whitespace(&result.excerpt), 600)
                ),
            };
            let environment = environment.map(|path| format!(" and {path}")).unwrap_or_default();
            problems.push(format!("No test of {file} could be run with {runner}{environment}. {cause}"));
        }
        Err(Error::new(Code::BugSetup, problems.swap_remove(0)))
    }
}
