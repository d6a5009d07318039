//! Matches the names of tests that consist of their own title and the titles of the suites around them.

use super::interface::{RunnerReport, TestSelection};
use crate::result::{TestClass, TestId, TestResult};

/// The separator between a suite's title and its test's.
pub const TITLE_SEPARATOR: &str = " > ";

/// Splits a name into the titles that it may be made of. A title that itself holds a separator is split too, so it
/// still matches.
pub fn titles(name: &str) -> Vec<&str> {
    name.split(TITLE_SEPARATOR).flat_map(|part| part.split(" › ")).flat_map(|part| part.split("::")).collect()
}

/// Escapes a title for the regular expressions of JavaScript, Ruby and PHP. JavaScript's accept a backslash only before
/// their own special characters.
pub fn escaped(title: &str) -> String {
    title.chars().flat_map(|c| r"\^$.|?*+()[]{}/".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Builds the pattern that selects one test, for a runner that matches against all of a test's titles joined by spaces.
pub fn name_pattern(name: &str) -> String {
    format!("(^| ){}$", titles(name).iter().map(|title| escaped(title)).collect::<Vec<_>>().join("(::| . | )"))
}

/// Whether a reported name ends with the titles that were asked for. The ` #2` of a repeated name does not count.
fn may_be_named(name: &str, wanted: &TestId) -> bool {
    let first_of_its_name = name.rsplit_once(" #").map_or(name, |(name, _)| name);
    [name, first_of_its_name].iter().any(|name| titles(name).join(" ").ends_with(&titles(&wanted.name).join(" ")))
}

/// Like `add_results`, for a runner that was told exactly which function to run. Whatever ran is a case of that.
pub fn add_cases(output: &mut RunnerReport, selection: &TestSelection, file: &str, results: Vec<(String, TestResult)>) {
    match selection.only {
        Some(wanted) => {
            let result = results.into_iter().map(|(_, result)| result).min_by_key(|result| rank(result.class));
            result.into_iter().for_each(|result| output.results.add(wanted.clone(), result));
        }
        None => add_results(output, selection, file, results),
    }
}

impl RunnerReport {
    /// If one test was asked for, finds it among the results as `add_results` does. A test that only holds other
    /// tests ends as they do.
    pub fn with_titles_matched(mut self, selection: &TestSelection) -> Self {
        if let Some(wanted) = selection.only {
            let tests = std::mem::take(&mut self.results.tests);
            let results = tests.into_iter().map(|(test, result)| (test.name, result));
            let (named, mut others): (Vec<_>, Vec<_>) = results.partition(|(name, _)| may_be_named(name, wanted));
            others
                .retain(|(name, _)| named.is_empty() && name.starts_with(&format!("{}{TITLE_SEPARATOR}", wanted.name)));
            add_results(&mut self, selection, &wanted.file, named);
            add_cases(&mut self, selection, &wanted.file, others);
        }
        self
    }
}

/// Adds a file's results. A test may be asked for by all its titles, or by as many of the last as make it unique.
pub fn add_results(
    output: &mut RunnerReport,
    selection: &TestSelection,
    file: &str,
    results: Vec<(String, TestResult)>,
) {
    let Some(wanted) = selection.only else {
        for (name, result) in results {
            output.results.add(TestId::new(file, name), result);
        }
        return;
    };
    let normalized = |name: &str| titles(name).join(" ");
    let wanted_name = normalized(&wanted.name);
    let is_exact = |name: &str| normalized(name) == wanted_name;
    let ends_alike =
        |name: &str| name.match_indices(TITLE_SEPARATOR).any(|(at, _)| is_exact(&name[at + TITLE_SEPARATOR.len()..]));
    let has_exact = results.iter().any(|(name, _)| is_exact(name));
    let matching: Vec<_> =
        results.iter().filter(|(name, _)| if has_exact { is_exact(name) } else { ends_alike(name) }).collect();
    match matching[..] {
        [(_, result)] => output.results.add(wanted.clone(), result.clone()),
        _ => results
            .iter()
            .filter(|(_, result)| result.class != TestClass::Skipped)
            .for_each(|(name, result)| output.results.add(TestId::new(file, name), result.clone())),
    }
}

/// Orders the cases of one test, with the one that stands for them all first.
fn rank(class: TestClass) -> u8 {
    match class {
        TestClass::Assertion => 1,
        TestClass::Passed => 2,
        TestClass::Skipped => 3,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class_of(name: &str) -> TestClass {
        let test = TestId::new("a.js", name);
        let mut output = RunnerReport::default();
        let results = [
            ("cart > adds (1)", TestClass::Assertion),
            ("cart > sums", TestClass::Passed),
            ("list > sums", TestClass::Passed),
        ];
        let ran = results.iter().filter(|(full_name, _)| {
            let title = full_name.replace(TITLE_SEPARATOR, " ");
            regex::Regex::new(&name_pattern(name)).unwrap().is_match(&title)
        });
        let ran = ran.map(|(name, class)| (name.to_string(), TestResult::new(*class, ""))).collect();
        add_results(&mut output, &TestSelection { files: &[], only: Some(&test), skip: &[] }, "a.js", ran);
        output.results.result_of_only(&test).class
    }

    #[test]
    fn a_test_that_only_holds_others_ends_as_the_worst_of_them() {
        let test = TestId::new("a.js", "cart");
        let mut output = RunnerReport::default();
        for (name, class) in
            [("cart > a", TestClass::Passed), ("cart > b", TestClass::Assertion), ("mail", TestClass::Timeout)]
        {
            output.results.add(TestId::new("a.js", name), TestResult::new(class, ""));
        }
        let output = output.with_titles_matched(&TestSelection { files: &[], only: Some(&test), skip: &[] });
        assert_eq!(output.results.result_of_only(&test).class, TestClass::Assertion);
    }

    #[test]
    fn a_test_is_named_by_all_its_titles_or_by_enough_of_them() {
        for name in ["cart > adds (1)", "cart adds (1)", "cart::adds (1)", "adds (1)"] {
            assert_eq!(class_of(name), TestClass::Assertion, "{name}");
        }
        assert_eq!((class_of("sums"), class_of("adds")), (TestClass::OtherTestsRan, TestClass::NothingCollected));
    }
}
