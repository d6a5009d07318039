//! Tests that are named by their own title and those of the suites around them.

use super::interface::{RunnerReport, TestSelection};
use crate::result::{TestClass, TestId, TestResult};

/// Between a suite's title and its test's.
pub const JOINER: &str = " > ";

/// The titles that a name may be made of. A title can hold a joiner itself, which then matches too.
pub fn titles(name: &str) -> Vec<&str> {
    name.split(JOINER).flat_map(|part| part.split(" › ")).flat_map(|part| part.split("::")).collect()
}

/// Adds a file's results. A test may be asked for by all its titles, or by as many of the last as make it unique.
pub fn add_results(
    output: &mut RunnerReport,
    selection: &TestSelection,
    file: &str,
    results: Vec<(String, TestResult)>,
) {
    let Some(wanted) = selection.only else {
        return results.into_iter().for_each(|(name, ended)| output.results.add(TestId::new(file, name), ended));
    };
    let flat = |name: &str| titles(name).join(" ");
    let whole = flat(&wanted.name);
    let has_exact = results.iter().any(|(name, _)| flat(name) == whole);
    let fits = |name: &str| match has_exact {
        true => flat(name) == whole,
        false => name.match_indices(JOINER).any(|(at, _)| flat(&name[at + JOINER.len()..]) == whole),
    };
    let fitting: Vec<_> = results.iter().filter(|(name, _)| fits(name)).collect();
    match fitting[..] {
        [(_, ended)] => output.results.add(wanted.clone(), ended.clone()),
        _ => results
            .iter()
            .filter(|(_, ended)| ended.class != TestClass::Skipped)
            .for_each(|(name, ended)| output.results.add(TestId::new(file, name), ended.clone())),
    }
}
