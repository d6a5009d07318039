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
    let has_exact = results.iter().any(|(name, _)| normalized(name) == wanted_name);
    let is_wanted = |name: &str| match has_exact {
        true => normalized(name) == wanted_name,
        false => name
            .match_indices(TITLE_SEPARATOR)
            .any(|(at, _)| normalized(&name[at + TITLE_SEPARATOR.len()..]) == wanted_name),
    };
    let matching: Vec<_> = results.iter().filter(|(name, _)| is_wanted(name)).collect();
    match matching[..] {
        [(_, result)] => output.results.add(wanted.clone(), result.clone()),
        _ => results
            .iter()
            .filter(|(_, result)| result.class != TestClass::Skipped)
            .for_each(|(name, result)| output.results.add(TestId::new(file, name), result.clone())),
    }
}
