//! Checks the tests that a model writes to reproduce a bug. A test counts only if it fails an assertion twice on the
//! untouched code. Both `bug` and `hunt --prove` use this module.

mod calls_in_test;
mod inputs;
mod project;

use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::error::{Code, Result};
use bugjury_core::event::Event;
use bugjury_core::git::{Edits, Tree, merge_edits};
use bugjury_core::paths::{file_name, join_path, parent_folder};
use bugjury_core::{secret, text};
use bugjury_engine::journal::AuthoredFiles;
use bugjury_testrun::layout::{self, RunnerSetup};
use bugjury_testrun::{TestClass, TestExecutor, TestId, TestRun, Visibility, source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::inputs::InputMarks;

pub use project::{layout, project};

/// The part of a test author's prompt that is the same for all claims.
pub const RULES: &str = include_str!("rules.md");
const MAX_FILES: usize = 40;

/// A test author's answer.
#[derive(Deserialize, JsonSchema)]
pub struct AuthoredTests {
    pub tests: Vec<NamedTest>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NamedTest {
    pub statement: String,
    pub test: String,
}

/// The answer of a variant's author.
#[derive(Deserialize, JsonSchema)]
pub struct Variants {
    pub tests: Vec<Variant>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Variant {
    #[serde(flatten)]
    named: NamedTest,
    #[serde(flatten)]
    marks: InputMarks,
}

/// A statement that needs a test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// The statement's label, such as `E1`.
    pub label: String,
    pub text: String,
    /// Whether its test must fail on the untouched code. If not, the test must pass.
    pub is_broken: bool,
}

/// A statement's test, and how it ended on the untouched code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduction {
    pub statement: String,
    pub file: String,
    pub line: Option<usize>,
    pub test: TestId,
    /// The test's source code. Null if the test's name is computed, so that its definition cannot be found.
    pub code: Option<String>,
    #[serde(flatten)]
    pub trial: TestRun,
    /// Whether a person has said that the crash in `crash` is the bug.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crash_is_the_bug: bool,
}

/// The result of running the tests that an author wrote.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckedTests {
    /// Why the author's files were refused without running any test.
    pub refusal: Option<String>,
    /// The labels of the claims whose tests ended as they must.
    pub shown: BTreeSet<String>,
    /// What is wrong with each of the other tests.
    pub shortfalls: Vec<String>,
    /// For each variant that ended as it must but reuses an input of its reproduction, a sentence that names the input.
    #[serde(default)]
    pub too_alike: BTreeMap<String, String>,
    /// The tests and their results. Empty for sealed tests, which must not be revealed.
    pub reproductions: Vec<Reproduction>,
}

impl Reproduction {
    pub fn run(
        executor: &TestExecutor,
        edits: &Edits,
        claim: &Claim,
        test: TestId,
        visibility: Visibility,
    ) -> Result<Self> {
        let test_run = if claim.is_broken {
            executor.run_twice(edits, &test, visibility)
        } else {
            executor.run_test(edits, &test, visibility)
        }?;
        let source = executor.base.with(edits).text(&test.file)?.unwrap_or_default();
        let (line, code) = layout::definition(&source, &test).map(|(line, code)| (line, secret::mask(&code))).unzip();
        let statement = claim.label.clone();
        Ok(Self { statement, file: test.file.clone(), line, test, code, trial: test_run, crash_is_the_bug: false })
    }

    pub fn is_red(&self) -> bool {
        self.trial.class == TestClass::Assertion || self.crash_is_the_bug
    }

    /// Returns the crash that must come back when the fix is taken out, if that is how the test shows the bug.
    pub fn expected_crash(&self) -> Option<&String> {
        self.trial.crash.as_ref().filter(|_| self.crash_is_the_bug)
    }

    pub fn event(&self) -> Event {
        Event::BugTested {
            statement: self.statement.clone(),
            test: self.test.to_string(),
            class: self.trial.class.to_string(),
        }
    }

    /// Fails if the test lacked a package or was denied something, since that is not the test's fault. `edits` add the
    /// test, and `authored` is the part of them that a model wrote.
    pub fn require_setup(&self, executor: &TestExecutor, edits: &Edits, authored: &Edits) -> Result<()> {
        executor.setup_fault((edits, authored), &self.test, &self.trial.result(), Visibility::Open)?.map_or(Ok(()), Err)
    }
}

/// Returns the test that an author's answer names for the statement with this label.
pub fn test_for(work: &AuthoredFiles, label: &str) -> Option<TestId> {
    let AuthoredTests { tests } = AuthoredTests::deserialize(&work.answer).ok()?;
    let test =
        TestId::try_from(tests.into_iter().find(|named| named.statement.trim().eq_ignore_ascii_case(label))?.test)
            .ok()?;
    Some(TestId::new(join_path("", &test.file), test.name))
}

/// Runs an author's tests on the untouched code, with the edits in `beneath` applied first. For sealed tests, the
/// result says only how each ended, and reveals no code or output.
pub fn check_tests(
    executor: &TestExecutor,
    beneath: &Edits,
    work: &AuthoredFiles,
    claims: &[Claim],
    visibility: Visibility,
) -> Result<CheckedTests> {
    let mut checked = CheckedTests::default();
    if let Some((path, why)) = find_forbidden_file(executor, &executor.base.with(beneath), &work.edits)? {
        let file = if visibility == Visibility::Open && !path.is_empty() { path.as_str() } else { "A file" };
        return Ok(CheckedTests { refusal: Some(why.replace("{}", file)), ..checked });
    }
    let edits = merge_edits([beneath, &work.edits]);
    for claim in claims {
        let Some(test) = test_for(work, &claim.label).filter(|test| work.edits.contains_key(&test.file)) else {
            checked.shortfalls.push(format!(
                "{}: the answer names no test for it, as PATH::NAME, in a file that was written.",
                claim.label
            ));
            continue;
        };
        let ran = match Reproduction::run(executor, &edits, claim, test, visibility) {
            Err(error) if error.code == Code::BugSetup && visibility == Visibility::Sealed => {
                checked.shortfalls.push(format!("{}: its runner could not be set up.", claim.label));
                continue;
            }
            ran => ran?,
        };
        if visibility == Visibility::Open {
            ran.require_setup(executor, &edits, &work.edits)?;
        }
        match (claim.is_broken, ran.trial.class) {
            (true, TestClass::Assertion) | (false, TestClass::Passed) => {
                checked.shown.insert(claim.label.clone());
            }
            (is_broken, class) => checked.shortfalls.push(format!(
                "{}: its test must {} on the untouched code, and ended as {class}. {}",
                claim.label,
                if is_broken { "fail by its own check" } else { "pass" },
                class.advice()
            )),
        }
        if visibility == Visibility::Open {
            checked.reproductions.push(ran);
        }
    }
    Ok(checked)
}

/// Records each variant that is too like its statement's reproduction. `tree` must have both tests.
pub fn compare_inputs(
    tree: &Tree,
    work: &AuthoredFiles,
    reproductions: &[(Claim, TestId)],
    checked: &mut CheckedTests,
) -> Result<()> {
    let variants = Variants::deserialize(&work.answer).map(|answer| answer.tests).unwrap_or_default();
    let unmarked = InputMarks::default();
    for (claim, reproduction) in reproductions.iter().filter(|(claim, _)| checked.shown.contains(&claim.label)) {
        let Some(variant) = test_for(work, &claim.label) else { continue };
        let entry = variants.iter().find(|it| it.named.statement.trim().eq_ignore_ascii_case(&claim.label));
        let marks = entry.map_or(&unmarked, |it| &it.marks);
        if let Some(why) = inputs::too_alike(tree, reproduction, &variant, marks, &claim.text)? {
            checked.too_alike.insert(claim.label.clone(), format!("{}: {why}", claim.label));
        }
    }
    Ok(())
}

/// Finds the first file that a test author may not write. Returns its path, and a message with `{}` in place of the
/// path.
fn find_forbidden_file(
    executor: &TestExecutor,
    before: &Tree,
    edits: &Edits,
) -> Result<Option<(String, &'static str)>> {
    if edits.is_empty() || edits.len() > MAX_FILES {
        return Ok(Some((String::new(), "The author wrote no file, or more than 40.")));
    }
    let setup = RunnerSetup::of(before, edits, &executor.settings)?;
    for (path, file) in edits {
        let makes_a_package = file_name(path) == "__init__.py" && before.has_folder(parent_folder(path));
        let why = match file {
            _ if before.has(path) => "{} was there already. Tests go in new files, and nothing else may change.",
            _ if makes_a_package || setup.is_changed(path, file.as_ref())? => {
                "{} sets a runner up, which a test may not."
            }
            _ if !source::is_test(path) || !before.admits(path) => "{} is not named or placed as a test is.",
            Some(file) if text::is_binary(&file.bytes) => "{} is binary, and a person must be able to read every test.",
            _ => continue,
        };
        return Ok(Some((path.clone(), why)));
    }
    Ok(None)
}
