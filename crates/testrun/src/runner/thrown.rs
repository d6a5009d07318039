//! Classifies a failure by its text, for runners that report no more than a message and a stack.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

use super::context::RunnerContext;
use super::interface::TestSelection;
use crate::result::{TestClass, TestResult};

static CHECK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Assert(?:ion)?(?:Failed)?Error|ERR_ASSERTION|ComparisonFailure|ExpectationNotMet|^(?:Error: )?(?:expect[(.]|Snapshot |assert\b)",
    )
});
/// Vitest throws a plain `Error` for these.
static MATCHER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^Error: (?:promise (?:resolved|rejected) "|Matcher did not succeed in |expected (?:any )?number of assertion|snapshot function didn't throw)"#,
    )
});
static CRASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\w*(?:Error|Exception)\b(?::| \[|$)"));
static ABSENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"is not a (?:function|constructor)|is not defined|does not provide an export named|Named export .* not found|cannot import name",
    )
});
static UNRESOLVED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:Cannot find (?:module|package) |Failed to (?:load url|resolve import) |No module named )['"]?([^'"\s]+)"#,
    )
});
static TIMED_OUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)Exceeded timeout of|test timed out|Timeout of \d+ms exceeded"));

/// What the runner itself says of a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailureHint {
    /// One of its checks failed.
    Check,
    /// The runner called it a failure rather than an error. Some runners call both a failure.
    Failure,
    Unknown,
}

/// Classifies an error that was thrown while a test ran.
pub fn classify_in_test(
    context: &RunnerContext,
    selection: &TestSelection,
    message: &str,
    hint: FailureHint,
) -> TestResult {
    let plain = console::strip_ansi_codes(message);
    let headline = headline(&plain);
    let source = thrown_in(context, &plain).filter(|file| !selection.files.contains(file) && !context.is_test(file));
    let is_in_test = source.is_none();
    let is_check = hint == FailureHint::Check
        || is_failed_check(&plain)
        || (hint == FailureHint::Failure && !CRASH.is_match(headline));
    match failed_import(context, headline) {
        _ if TIMED_OUT.is_match(headline) && !MATCHER.is_match(headline) => {
            context.test_result(TestClass::Timeout, &own_frames_only(&plain))
        }
        _ if is_check && is_in_test => context.test_result(TestClass::Assertion, &own_frames_only(&plain)),
        Some(Some(missing)) => {
            TestResult { missing: Some(missing), ..context.test_result(TestClass::Exception, &own_frames_only(&plain)) }
        }
        found if is_in_test && (found.is_some() || ABSENT.is_match(headline)) => {
            context.test_result(TestClass::AbsentSymbol, &own_frames_only(&plain))
        }
        found => {
            let result = context.test_result(TestClass::Exception, &own_frames_only(&plain));
            let kind = headline.split([':', ' ']).next().unwrap_or_default();
            source.filter(|_| found.is_none()).map_or(result.clone(), |file| result.crashed(kind, &file))
        }
    }
}

fn headline(message: &str) -> &str {
    message.lines().find(|line| !line.trim().is_empty()).unwrap_or_default().trim()
}

/// Whether an error comes from a failed check. A matcher that a project adds to Vitest has a message of its own, and
/// SuperTest throws a plain `Error`, so these are recognised by their frames.
fn is_failed_check(message: &str) -> bool {
    let thrower = message.lines().find(|line| line.trim_start().starts_with("at ")).unwrap_or_default();
    let is_custom_matcher = thrower.contains(".expectWrapper ") && thrower.contains("/@vitest/expect/");
    let is_of_supertest = headline(message).starts_with("Error: expected ") && message.contains("/supertest/");
    is_custom_matcher || is_of_supertest || CHECK.is_match(headline(message)) || MATCHER.is_match(headline(message))
}

/// Classifies an error that stopped a file from loading, so that its tests never started.
pub fn classify_load_error(context: &RunnerContext, message: &str) -> TestResult {
    let plain = console::strip_ansi_codes(message);
    let (class, missing) = match failed_import(context, &plain) {
        Some(Some(missing)) => (TestClass::CollectionError, Some(missing)),
        found if found.is_some() || plain.contains("export named") || plain.contains("Named export") => {
            (TestClass::AbsentSymbol, None)
        }
        _ => (TestClass::CollectionError, None),
    };
    TestResult { missing, ..context.test_result(class, &own_frames_only(&plain)) }
}

/// Returns `Some` if an import failed. The inner value is the package's name, or `None` if the import was of the
/// project's own code.
fn failed_import(context: &RunnerContext, message: &str) -> Option<Option<String>> {
    let name = UNRESOLVED.captures(message)?[1].to_owned();
    let is_own = name.starts_with(['.', '/', '~', '#']) || name.starts_with("@/") || is_own_module(context, &name);
    Some((!is_own).then_some(name))
}

/// Returns the project's innermost file in the last stack trace. An earlier trace belongs to an error that the test
/// caught.
fn thrown_in(context: &RunnerContext, message: &str) -> Option<String> {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\(|at (?:async )?)(?:file://)?([^(]*?|/.*?):\d+:\d+\)?$"));
    let is_frame = |line: &&str| line.trim_start().starts_with("at ");
    let mut stack: Vec<_> = message.lines().rev().skip_while(|line| !is_frame(line)).take_while(is_frame).collect();
    // Jest puts the trace of a caught error straight before the last one, and only indents it further.
    let indent = |frame: &&str| frame.len() - frame.trim_start().len();
    let last_indent = stack.first().map(indent);
    stack.retain(|frame| Some(indent(frame)) <= last_indent);
    stack.iter().rev().find_map(|frame| {
        let path = context.absolute_path(context.folder).join(&PLACE.captures(frame)?[1]).display().to_string();
        context
            .tree_path_of(&path)
            .or_else(|| context.tree_path_of(&percent_encoding::percent_decode_str(&path).decode_utf8_lossy()))
    })
}

/// Removes the stack frames of the runtime, of installed packages and of bugjury's own helpers.
fn own_frames_only(message: &str) -> String {
    let is_noise = |line: &&str| {
        line.trim_start().starts_with("at ")
            && ["node:", "node_modules", "<anonymous>)", "/kit/"].iter().any(|mark| line.contains(mark))
    };
    message.lines().filter(|line| !is_noise(line)).collect::<Vec<_>>().join("\n")
}

/// Whether a Python module that could not be imported is one of the project's own.
pub fn is_own_module(context: &RunnerContext, module: &str) -> bool {
    let top = module.split('.').next().unwrap_or(module);
    context
        .tree
        .paths()
        .any(|path| path.ends_with(".py") && path.trim_end_matches(".py").split('/').any(|part| part == top))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_matcher_that_fails_is_a_check_whatever_it_throws() {
        for message in [
            "Error: promise resolved \"1\" instead of rejecting",
            "Error: promise resolved \"{\n  a: 1\n}\" instead of rejecting",
            "Error: promise rejected \"TypeError: x is not a function\" instead of resolving",
            "Error: Matcher did not succeed in time.",
            "Error: expected number of assertions to be 1, but got 0",
            "Error: expected any number of assertion, but got none",
            "Error: snapshot function didn't throw",
            "Error: not even\n    at Proxy.expectWrapper (file:///node_modules/@vitest/expect/dist/index.js:1745:12)",
            "Error: expect(received).rejects.toThrow()\n\nReceived promise resolved instead of rejected",
            "Error: expect.hasAssertions()",
            "Error: expected 200 \"OK\", got 404\n    at Test._assertStatus (/node_modules/supertest/lib/test.js:252:14)",
        ] {
            assert!(is_failed_check(message), "{message}");
        }
        for message in
            ["Error: promise rejected", "TypeError: expect.poll is not a function", "Error: expected a number"]
        {
            assert!(!is_failed_check(message), "{message}");
        }
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]

        #[test]
        fn only_the_headline_of_an_error_says_whether_it_is_a_failed_check(
            blank in "[ \n]{0,3}",
            rest in r"(AssertionError|expect\(x\)|\n|    at f \(/a.js:1:2\)|é|[ -~]){0,10}",
        ) {
            let crash = format!("{blank}TypeError: x is null\n{rest}");
            let check = format!("{blank}AssertionError: 1 == 2\n{rest}");
            prop_assert_eq!((is_failed_check(&crash), is_failed_check(&check)), (false, true));
            prop_assert!(own_frames_only(&crash).contains("TypeError: x is null"));
        }
    }
}
