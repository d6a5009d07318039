//! A test that is red twice: what a test author hands in, and whether it shows what it claims to.

mod calls_in_test;
mod inputs;
mod project;

use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::error::{Code, Error, Result};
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

/// How a test author is to work, whatever the claims are.
pub const RULES: &str = include_str!("rules.md");
const MOST_FILES: usize = 40;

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Such as `E1`.
    pub label: String,
    pub text: String,
    /// Its test must be red on the untouched code. Otherwise it must be green.
    pub is_broken: bool,
}

/// A statement's test, and how it ended on the untouched code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reproduction {
    pub statement: String,
    pub file: String,
    pub line: Option<usize>,
    pub test: TestId,
    /// Null if the test's name is computed.
    pub code: Option<String>,
    #[serde(flatten)]
    pub trial: TestRun,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckedTests {
    /// Why the work as a whole does not count.
    pub refusal: Option<String>,
    /// The labels of the claims whose tests ended as they must.
    pub shown: BTreeSet<String>,
    /// What is wrong with each of the other tests.
    pub shortfalls: Vec<String>,
    /// For a variant that ended as it must, and keeps an input of its reproduction: which.
    #[serde(default)]
    pub too_alike: BTreeMap<String, String>,
    /// Empty for sealed work.
    pub reproductions: Vec<Reproduction>,
}

impl Reproduction {
    pub fn run(executor: &TestExecutor, edits: &Edits, claim: &Claim, test: TestId, side: Visibility) -> Result<Self> {
        let trial = if claim.is_broken {
            executor.run_twice(edits, &test, side)
        } else {
            executor.run_test(edits, &test, side)
        }?;
        let source = executor.base.with(edits).text(&test.file)?.unwrap_or_default();
        let (line, code) = layout::definition(&source, &test).map(|(line, code)| (line, secret::mask(&code))).unzip();
        Ok(Self { statement: claim.label.clone(), file: test.file.clone(), line, test, code, trial })
    }

    pub fn is_red(&self) -> bool {
        self.trial.class == TestClass::Assertion
    }

    pub fn event(&self) -> Event {
        Event::BugTested {
            statement: self.statement.clone(),
            test: self.test.to_string(),
            class: self.trial.class.to_string(),
        }
    }

    /// What is not installed is no fault of the test's.
    pub fn require_dependencies(&self) -> Result<()> {
        let Some(missing) = &self.trial.missing else { return Ok(()) };
        let message = format!("The tests need {missing}, which is not installed. Install it, or set [bug] setup.");
        Err(Error::new(Code::BugSetup, message))
    }
}

pub fn test_for(work: &AuthoredFiles, label: &str) -> Option<TestId> {
    let AuthoredTests { tests } = AuthoredTests::deserialize(&work.answer).ok()?;
    let test =
        TestId::try_from(tests.into_iter().find(|named| named.statement.trim().eq_ignore_ascii_case(label))?.test)
            .ok()?;
    Some(TestId::new(join_path("", &test.file), test.name))
}

/// Runs an author's tests on the untouched code with `beneath` laid over it. Of sealed work it tells only classes.
pub fn examine(
    executor: &TestExecutor,
    beneath: &Edits,
    work: &AuthoredFiles,
    claims: &[Claim],
    side: Visibility,
) -> Result<CheckedTests> {
    let mut examined = CheckedTests::default();
    if let Some((path, why)) = breach(executor, &executor.base.with(beneath), &work.edits)? {
        let file = if side == Visibility::Open && !path.is_empty() { path.as_str() } else { "A file" };
        return Ok(CheckedTests { refusal: Some(why.replace("{}", file)), ..examined });
    }
    let edits = merge_edits([beneath, &work.edits]);
    for claim in claims {
        let Some(test) = test_for(work, &claim.label).filter(|test| work.edits.contains_key(&test.file)) else {
            examined.shortfalls.push(format!(
                "{}: the answer names no test for it, as PATH::NAME, in a file that was written.",
                claim.label
            ));
            continue;
        };
        let ran = match Reproduction::run(executor, &edits, claim, test, side) {
            Err(error) if error.code == Code::BugSetup && side == Visibility::Sealed => {
                examined.shortfalls.push(format!("{}: its runner could not be set up.", claim.label));
                continue;
            }
            ran => ran?,
        };
        // A package that only the author's own files import is the author's mistake.
        if let Some(name) = ran.trial.missing.as_ref().filter(|_| side == Visibility::Open)
            && !work.edits.values().flatten().any(|file| file.text().contains(name.as_str()))
        {
            ran.require_dependencies()?;
        }
        match (claim.is_broken, ran.trial.class) {
            (true, TestClass::Assertion) | (false, TestClass::Passed) => {
                examined.shown.insert(claim.label.clone());
            }
            (is_broken, class) => examined.shortfalls.push(format!(
                "{}: its test must {} on the untouched code, and ended as {class}. {}",
                claim.label,
                if is_broken { "fail by its own check" } else { "pass" },
                class.advice()
            )),
        }
        examined.reproductions.extend((side == Visibility::Open).then_some(ran));
    }
    Ok(examined)
}

/// Notes each variant that is too like its statement's reproduction. `tree` has both.
pub fn compare_inputs(
    tree: &Tree,
    work: &AuthoredFiles,
    reproductions: &[(Claim, TestId)],
    examined: &mut CheckedTests,
) -> Result<()> {
    let variants = Variants::deserialize(&work.answer).map(|answer| answer.tests).unwrap_or_default();
    let unmarked = InputMarks::default();
    for (claim, reproduction) in reproductions.iter().filter(|(claim, _)| examined.shown.contains(&claim.label)) {
        let Some(variant) = test_for(work, &claim.label) else { continue };
        let own = variants.iter().find(|it| it.named.statement.trim().eq_ignore_ascii_case(&claim.label));
        let marks = own.map_or(&unmarked, |it| &it.marks);
        if let Some(why) = inputs::too_alike(tree, reproduction, &variant, marks, &claim.text)? {
            examined.too_alike.insert(claim.label.clone(), format!("{}: {why}", claim.label));
        }
    }
    Ok(())
}

/// A path, and a sentence with `{}` in its place.
fn breach(executor: &TestExecutor, before: &Tree, edits: &Edits) -> Result<Option<(String, &'static str)>> {
    if edits.is_empty() || edits.len() > MOST_FILES {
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
