//! Classifies an exception by its kind and by where it was raised, for runners that report both.

use super::context::RunnerContext;
use super::interface::TestSelection;
use crate::result::{TestClass, TestResult};

/// What kind of exception it is, as far as a test's class depends on that.
#[derive(Clone, PartialEq, Eq)]
pub enum ExceptionKind {
    /// It is how the runner's checks fail.
    Check,
    /// It says that a name does not exist.
    UnknownName,
    /// One of the project's own modules could not be loaded.
    FailedImport,
    /// This dependency is not installed.
    MissingDependency(String),
    Timeout,
    Other,
}

pub struct RaisedException {
    /// The name of its type.
    pub name: String,
    pub kind: ExceptionKind,
    /// The innermost file of the tree in its stack. A library's frames do not count: `assertEqual` raises in one, for
    /// the test that called it.
    pub file: Option<String>,
    pub excerpt: String,
}

impl RaisedException {
    /// `otherwise` is the class to use if no rule applies.
    pub fn classify(self, context: &RunnerContext, selection: &TestSelection, otherwise: TestClass) -> TestResult {
        let is_test = |file: &String| selection.files.contains(file) || context.is_test(file);
        let result = |class| TestResult::new(class, &self.excerpt);
        match (&self.kind, &self.file) {
            (ExceptionKind::Timeout, _) => result(TestClass::Timeout),
            (ExceptionKind::MissingDependency(name), _) => {
                TestResult { missing: Some(name.clone()), ..result(otherwise) }
            }
            (ExceptionKind::Check, Some(file)) if is_test(file) => result(TestClass::Assertion),
            (ExceptionKind::UnknownName | ExceptionKind::FailedImport, Some(file)) if is_test(file) => {
                result(TestClass::AbsentSymbol)
            }
            (ExceptionKind::FailedImport, _) => result(otherwise),
            (_, Some(file)) if !is_test(file) && otherwise == TestClass::Exception => {
                result(otherwise).crashed(&self.name, file)
            }
            _ => result(otherwise),
        }
    }
}
