//! Tells a neighbour that a fix broke from one that is flaky, by running it again on both trees.

use std::collections::BTreeSet;

use bugjury_core::error::Result;
use bugjury_testrun::{TestClass, TestResults};

use super::evidence::{RerunHistory, TestEvidence};

/// How many times a suspect test is run with the fix, and as many without. A test that fails half the time will pass
/// every run without the fix and fail every run with it once in 256 times.
const RUNS: usize = 4;
/// The number of runs once a test has both passed and failed on the same code.
const RUNS_IF_MIXED: usize = 10;

/// Runs the `suspects` repeatedly, and returns the history of each. They have passed once without the fix, and not
/// passed once with it. `run` runs the given files, with the fix if its second argument is true.
///
/// Whole files are run, not single tests: a test that the fix breaks through another would pass alone.
pub fn run_again(
    suspects: Vec<TestEvidence>,
    run: impl Fn(&[String], bool) -> Result<TestResults>,
) -> Result<Vec<(TestEvidence, RerunHistory)>> {
    let is_slow = suspects.iter().any(|ran| ran.class == TestClass::Timeout);
    let start =
        |ran: TestEvidence| (ran.clone(), RerunHistory { test: ran.test, before: vec![true], after: vec![false] });
    let mut suspects: Vec<_> = suspects.into_iter().map(start).collect();
    loop {
        let is_open = |runs: &RerunHistory| match (is_slow, runs.is_mixed()) {
            (true, false) => runs.before.len() < 2,
            (true, true) | (false, false) => runs.before.len() < RUNS,
            (false, true) => runs.before.len() < RUNS_IF_MIXED && !runs.is_cleared(),
        };
        let mut open: Vec<_> = suspects.iter_mut().map(|(_, runs)| runs).filter(|runs| is_open(runs)).collect();
        if open.is_empty() {
            return Ok(suspects);
        }
        let files = Vec::from_iter(open.iter().map(|runs| runs.test.file.clone()).collect::<BTreeSet<_>>());
        let after = run(&files, true)?;
        let before = run(&files, false)?;
        for runs in &mut open {
            runs.after.push(after.is_green(&runs.test));
            runs.before.push(before.is_green(&runs.test));
        }
    }
}

impl RerunHistory {
    fn is_mixed(&self) -> bool {
        self.after.contains(&true) || self.before.contains(&false)
    }

    /// Returns whether the test can no longer count as broken, however further runs end.
    fn is_cleared(&self) -> bool {
        (self.after.contains(&true) && self.before.contains(&false)) || greens(&self.after) * 2 > RUNS_IF_MIXED
    }

    /// Returns whether the fix broke the test. It did if the test always passed before and fails at least half the time
    /// with the fix, or if it mostly passed before and never passes with the fix.
    pub fn is_broken(&self) -> bool {
        let before = greens(&self.before);
        let after = greens(&self.after);
        (before == self.before.len() && after * 2 <= self.after.len()) || (after == 0 && before * 2 > self.before.len())
    }
}

fn greens(runs: &[bool]) -> usize {
    runs.iter().filter(|is_green| **is_green).count()
}

#[cfg(test)]
mod tests {
    use bugjury_testrun::{TestId, TestResult};

    use super::*;

    /// Each pattern gives the results of the runs after the first, and repeats. `g` is a pass.
    fn is_broken(before: &str, after: &str) -> bool {
        let test = TestId::new("t", "a");
        let counts = std::cell::RefCell::new([0, 0]);
        let run = |_: &[String], is_fixed: bool| {
            let pattern = [before, after][usize::from(is_fixed)];
            let count = &mut counts.borrow_mut()[usize::from(is_fixed)];
            let class = if pattern.as_bytes()[*count % pattern.len()] == b'g' {
                TestClass::Passed
            } else {
                TestClass::Assertion
            };
            *count += 1;
            Ok(TestResults { tests: [(test.clone(), TestResult::new(class, ""))].into(), ..TestResults::default() })
        };
        let suspect = TestEvidence::new(&test, TestClass::Assertion, "");
        run_again(vec![suspect], run).unwrap()[0].1.is_broken()
    }

    #[test]
    fn flakiness_excuses_a_fix_only_if_the_test_is_no_worse_for_it() {
        for (before, after, expected) in [
            ("g", "r", true),
            ("g", "rg", true),
            ("rggggg", "r", true),
            ("g", "g", false),
            ("rg", "gr", false),
            ("r", "r", false),
        ] {
            assert_eq!(is_broken(before, after), expected, "{before} {after}");
        }
    }
}
