//! A test's name, and the ways in which a run of it can end.

use std::collections::BTreeMap;
use std::fmt;

use bugjury_core::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Written `PATH::NAME`, with the path from the top of the repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(with = "String")]
pub struct TestId {
    pub file: String,
    pub name: String,
}

impl TestId {
    /// A title that is made from a test's input may hold a NUL, which no command can be given.
    pub fn new(file: impl Into<String>, name: impl Into<String>) -> Self {
        Self { file: file.into(), name: name.into().replace('\0', r"\0") }
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.file, self.name)
    }
}

impl From<TestId> for String {
    fn from(test: TestId) -> Self {
        test.to_string()
    }
}

impl TryFrom<String> for TestId {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match written.split_once("::") {
            Some((file, name)) if !file.is_empty() && !written.contains('\0') => Ok(Self::new(file, name)),
            _ => Err(format!("`{written}` does not name a test as PATH::NAME")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestClass {
    /// Exactly the named test ran, and a check written in the test failed. Only this class reproduces a bug,
    /// unless a person says that a crash is the bug.
    Assertion,
    Passed,
    Skipped,
    /// Something was raised or panicked, in the code under test or by its own assertions, or the process ended.
    Exception,
    AbsentSymbol,
    BuildError,
    CollectionError,
    NothingCollected,
    /// It ran out of time, or printed without end.
    Timeout,
    Flaky,
    OtherTestsRan,
}

bugjury_core::display_as_in_json!(TestClass);

impl TestClass {
    /// Whether the test was tried and went wrong, in the same way if it was run twice.
    pub fn is_red(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped | Self::NothingCollected | Self::Flaky | Self::OtherTestsRan)
    }

    /// What the class means, and what a test's author can do about it.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Assertion => "A check in the test failed.",
            Self::Passed => "It passed.",
            Self::Skipped => "It was skipped, or is marked as expected to fail.",
            Self::Exception => "It crashed. To reproduce a crash, catch it in the test and assert that there was none.",
            Self::AbsentSymbol => "It uses a name that the code does not have. Test through what exists.",
            Self::BuildError => "It does not build.",
            Self::CollectionError => "Its file could not be loaded.",
            Self::NothingCollected => "The runner found no test of that name.",
            Self::Timeout => {
                "It did not end. To reproduce a hang, give the call a deadline in the test and assert on that."
            }
            Self::Flaky => "Two runs of it ended differently.",
            Self::OtherTestsRan => "The name does not pick out exactly one test.",
        }
    }
}

/// How one test ended when it was run alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestRun {
    /// The command that was run, from the top of the checkout, without the arguments that only ask for a report.
    pub command: String,
    pub class: TestClass,
    pub excerpt: String,
    /// A dependency that the test could not load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
    /// If the project's own code raised, what it raised and in which file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash: Option<String>,
}

impl TestRun {
    pub fn of(command: String, TestResult { class, excerpt, missing, crash, .. }: TestResult) -> Self {
        Self { command, class, excerpt, missing, crash }
    }

    pub fn result(&self) -> TestResult {
        let Self { class, excerpt, missing, crash, .. } = self.clone();
        TestResult { class, excerpt, missing, crash, is_marked: false }
    }
}

/// How the tests of some files ended.
#[derive(Clone, Debug, Default)]
pub struct TestResults {
    pub tests: BTreeMap<TestId, TestResult>,
    /// Failures of whole files, such as a build error, by path. Some tests of such a file may be missing from `tests`.
    pub faults: BTreeMap<String, TestResult>,
}

/// How one test, or one whole file, ended.
#[derive(Clone, Debug, PartialEq)]
pub struct TestResult {
    pub class: TestClass,
    pub excerpt: String,
    pub missing: Option<String>,
    pub crash: Option<String>,
    /// Whether the runner says that the test was skipped by an unconditional marker. For a skip, `excerpt` holds the
    /// reason.
    pub is_marked: bool,
}

impl TestResult {
    pub fn new(class: TestClass, excerpt: impl Into<String>) -> Self {
        Self { class, excerpt: excerpt.into(), missing: None, crash: None, is_marked: false }
    }

    pub fn timed_out() -> Self {
        Self::new(TestClass::Timeout, "It was stopped at the time limit. --test-timeout gives it more.")
    }

    /// Records that the project's own code raised `what` in `place`.
    pub fn crashed(self, what: &str, place: &str) -> Self {
        Self { crash: Some(format!("{what} in {place}")), ..self }
    }
}

impl TestResults {
    /// Returns a test's result. A test that was not reported gets its file's failure, or else `NothingCollected`.
    pub fn of(&self, test: &TestId) -> TestResult {
        let found = self.tests.get(test).or(self.faults.get(&test.file));
        found.cloned().unwrap_or(TestResult::new(TestClass::NothingCollected, ""))
    }

    pub fn is_green(&self, test: &TestId) -> bool {
        self.tests.get(test).is_some_and(|result| result.class == TestClass::Passed)
    }

    /// Adds a result. If the name is taken, it gets a suffix such as ` #2`.
    pub fn add(&mut self, test: TestId, result: TestResult) {
        let numbered = (2..).map(|n| TestId::new(&test.file, format!("{} #{n}", test.name)));
        let unused = [test.clone()].into_iter().chain(numbered).find(|id| !self.tests.contains_key(id));
        if let Some(id) = unused {
            self.tests.insert(id, result);
        }
    }

    /// Records a failure of each of these files as a whole.
    pub fn fault(&mut self, files: &[String], result: &TestResult) {
        self.faults.extend(files.iter().map(|file| (file.clone(), result.clone())));
    }

    /// Returns the result of a run that was asked for this test alone. It is a pass only if no file failed and no other
    /// test ran.
    pub fn result_of_only(&self, test: &TestId) -> TestResult {
        let others = self.tests.iter().filter(|(id, result)| *id != test && result.class != TestClass::Skipped);
        let others: Vec<_> = others.take(20).map(|(id, _)| id.to_string()).collect();
        match self.faults.values().next() {
            Some(fault) if self.tests.get(test).is_none_or(|result| result.class != TestClass::Assertion) => {
                fault.clone()
            }
            Some(fault) if fault.class == TestClass::Timeout => fault.clone(),
            _ if !others.is_empty() => {
                TestResult::new(TestClass::OtherTestsRan, format!("These ran:\n{}", others.join("\n")))
            }
            _ => self.of(test),
        }
    }
}

/// Whether the author of a fix may see a test. A sealed test leaves nothing behind that an open one could find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Open,
    Sealed,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]
        #[test]
        fn a_test_has_passed_only_if_it_alone_was_reported_as_passed(
            reported in prop::collection::vec(("[ab]", prop::sample::select(vec![TestClass::Passed, TestClass::Assertion, TestClass::Skipped])), 0..4),
            is_cut_short: bool,
        ) {
            let mut results = TestResults::default();
            reported.iter().for_each(|(name, class)| results.add(TestId::new("t", name), TestResult::new(*class, "")));
            if is_cut_short {
                results.fault(&["t".into()], &TestResult::new(TestClass::Exception, ""));
            }
            if results.result_of_only(&TestId::new("t", "a")).class == TestClass::Passed {
                let ran: Vec<_> = reported.iter().filter(|(_, class)| *class != TestClass::Skipped).collect();
                prop_assert!(!is_cut_short && ran == [&("a".to_owned(), TestClass::Passed)]);
            }
        }

        #[test]
        fn a_name_survives_being_written(file in "[a-z/. ]{1,9}", name in r"[ -~\x00]{0,20}") {
            let test = TestId::new(file, name);
            prop_assert_eq!(TestId::try_from(test.to_string()), Ok(test));
        }
    }
}
