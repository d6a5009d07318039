//! Pure functions that turn the evidence into the results of the five checks, and those into a verdict.
//!
//! A fix that is accepted ends with one of three words:
//! - `verified`: all five checks passed, the two that need a model's sealed tests among them. `pass_to_pass` may also
//!   have found no test that reaches the change.
//! - `attested`: the checks that could be made passed, and a person ruled that the tests are right.
//! - `checked`: `bug --check` ran only the three checks that need no model (`red_green`, `pass_to_pass` and `revert`).
//!   This is no verdict, and nothing is recorded.
//!
//! A fix that fails no check but earns none of these awaits a ruling or, under `--check`, is inconclusive.
//! `bug/transitions.rs` sets those outcomes.

use bugjury_core::error::Code;
use bugjury_core::text::count;
use bugjury_testrun::{NotGreenCause, TestClass, TestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{
    Evidence, HeldOut, NeighbourResults, NotCounted, RerunHistory, Sham, ShamResult, TestEvidence, UnrunFile,
};
use crate::reproduce::Reproduction;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    NoneSelected,
    /// The check was not run, or what was run showed nothing.
    #[default]
    NotRun,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct JudgeCheck {
    pub status: CheckStatus,
    /// The result in a sentence.
    pub reason: String,
    /// The tests that the check ran. Sealed tests are named by their statements.
    pub tests: Vec<String>,
    pub failed: Vec<String>,
    pub failures: Vec<TestEvidence>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<RerunHistory>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_green_before: Vec<TestId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrun: Vec<UnrunFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_counted: Vec<NotCounted>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shams: Vec<Sham>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JudgeChecks {
    /// The reproductions failed before the fix, and pass with it.
    pub red_green: JudgeCheck,
    /// The sealed tests pass. They are variants of the reproductions that the fix's author never saw.
    pub held_out: JudgeCheck,
    /// The neighbours, which are the existing tests that can reach the change, still pass.
    pub pass_to_pass: JudgeCheck,
    /// With the fix's source changes taken out, the reproductions fail again.
    pub revert: JudgeCheck,
    /// The sealed tests catch a sham fix, which handles only the inputs of the visible tests.
    pub special_case: JudgeCheck,
}

/// The verdict on a fix: `verified` or `attested`. It can be constructed only from evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FixVerdict {
    is_verified: bool,
}

bugjury_core::display_as_in_json!(CheckStatus);

impl std::fmt::Display for FixVerdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.is_verified { "verified" } else { "attested" })
    }
}

impl FixVerdict {
    /// Returns the verdict that the evidence supports, if any. A person's `ruling` makes up for what the sealed tests
    /// or the neighbours could not show, and gives `attested`. It never overrides a failed check.
    pub fn of_fix(evidence: &Evidence, ruling: Option<&str>) -> Option<Self> {
        let checks = JudgeChecks::of(evidence);
        let is_verified = checks.has_enough_neighbours()
            && [&checks.held_out, &checks.special_case].iter().all(|check| check.status == CheckStatus::Passed);
        (checks.are_passing() && (is_verified || ruling.is_some())).then_some(Self { is_verified })
    }

    /// Returns `attested` for tests that passed from the start and are kept as a guard, or `None` if any did not pass.
    pub fn of_guard(tests: &[Reproduction], _ruling: &str) -> Option<Self> {
        (!tests.is_empty() && tests.iter().all(|test| test.trial.class == TestClass::Passed))
            .then_some(Self { is_verified: false })
    }
}

impl JudgeChecks {
    pub fn of(evidence: &Evidence) -> Self {
        Self {
            red_green: evidence.red_green.as_deref().map(red_green).unwrap_or_default(),
            held_out: evidence.held_out.as_ref().map(|ran| held_out(ran, &evidence.too_alike)).unwrap_or_default(),
            pass_to_pass: evidence.pass_to_pass.as_ref().map(pass_to_pass).unwrap_or_default(),
            revert: evidence.revert.as_deref().map(revert).unwrap_or_default(),
            special_case: evidence.special_case.as_deref().map(special_case).unwrap_or_default(),
        }
    }

    /// Returns each check with its name.
    pub fn named(&self) -> [(&'static str, &JudgeCheck); 5] {
        let Self { red_green, held_out, pass_to_pass, revert, special_case } = self;
        [
            ("red_green", red_green),
            ("held_out", held_out),
            ("pass_to_pass", pass_to_pass),
            ("revert", revert),
            ("special_case", special_case),
        ]
    }

    /// Returns whether the three checks that need no model were made, and no check failed. `pass_to_pass` counts
    /// as made even if too few of its tests could run: `has_enough_neighbours` tells that case apart.
    pub fn are_passing(&self) -> bool {
        [&self.red_green, &self.revert].iter().all(|check| check.status != CheckStatus::NotRun)
            && (self.has_enough_neighbours() || !self.pass_to_pass.not_counted.is_empty())
            && self.named().iter().all(|(_, check)| check.status != CheckStatus::Failed)
    }

    /// Returns false if `pass_to_pass` was not run, or if too few of its tests could be run.
    pub fn has_enough_neighbours(&self) -> bool {
        self.pass_to_pass.status != CheckStatus::NotRun
    }

    /// Returns the error code to report if the `revert` check failed, or if a sham fix passed the sealed tests.
    pub fn code(&self) -> Option<Code> {
        let is_weak = self.special_case.shams.iter().any(|sham| sham.result == ShamResult::Fooled);
        (self.revert.status == CheckStatus::Failed)
            .then_some(Code::BugNotDiscriminating)
            .or((is_weak && self.are_passing()).then_some(Code::BugReproWeak))
    }

    /// Describes the failed checks, for the prompt of the next attempt.
    pub fn failure(&self) -> String {
        let failed = self.named().into_iter().filter(|(_, check)| check.status == CheckStatus::Failed);
        let detail = |ran: &TestEvidence| format!("\n\n{} ended as {}:\n{}", ran.test, ran.class, ran.excerpt);
        let lines = failed.map(|(name, check)| {
            format!("{name}: {}{}", check.reason, check.failures.iter().take(5).map(detail).collect::<String>())
        });
        lines.collect::<Vec<_>>().join("\n\n")
    }
}

fn check(
    status: CheckStatus,
    reason: impl Into<String>,
    tests: impl IntoIterator<Item = impl ToString>,
    failures: Vec<TestEvidence>,
) -> JudgeCheck {
    JudgeCheck {
        status,
        reason: reason.into(),
        tests: tests.into_iter().map(|test| test.to_string()).collect(),
        failed: failures.iter().map(|ran| ran.test.to_string()).collect(),
        failures,
        ..JudgeCheck::default()
    }
}

fn red_green(runs: &[TestEvidence]) -> JudgeCheck {
    let failures: Vec<_> = runs.iter().filter(|ran| ran.class != TestClass::Passed).cloned().collect();
    let (status, reason) = match failures.len() {
        _ if runs.is_empty() => return JudgeCheck::default(),
        0 => (CheckStatus::Passed, format!("{} went from red to green.", count(runs.len(), "reproduction"))),
        failed => {
            (CheckStatus::Failed, format!("{failed} of {} did not turn green.", count(runs.len(), "reproduction")))
        }
    };
    check(status, reason, runs.iter().map(|ran| &ran.test), failures)
}

fn revert(runs: &[TestEvidence]) -> JudgeCheck {
    let tests = runs.iter().map(|ran| &ran.test);
    if runs.iter().any(TestEvidence::shows_the_bug) {
        return check(CheckStatus::Passed, "Without the source changes, the bug is back.", tests, Vec::new());
    }
    check(
        CheckStatus::Failed,
        "Without the source changes no reproduction is red, so they are not what turned it green.",
        tests,
        runs.to_vec(),
    )
}

fn pass_to_pass(found: &NeighbourResults) -> JudgeCheck {
    let NeighbourResults { flaky, not_green_before, unrun, not_counted, .. } = found.clone();
    let total = count(found.tests.len(), "neighbour");
    let all = found.tests.len() + not_counted.len();
    let missing = not_counted.iter().filter(|test| test.cause == NotGreenCause::Missing).count();
    let (status, mut reason) = match (found.broken.len(), flaky.len()) {
        (0, _) if all == 0 => (CheckStatus::NoneSelected, "No test can reach the change.".to_owned()),
        (0, _) if found.tests.is_empty() => {
            (CheckStatus::NotRun, "No neighbour was green before the fix, so this shows too little.".to_owned())
        }
        (0, _) if missing * 4 > all => {
            let reason = format!(
                "{total} stayed green, but {missing} of {all} could not run for something that the checkout or the \
                 sandbox lacked, so this shows too little."
            );
            (CheckStatus::NotRun, reason)
        }
        (0, 0) => (CheckStatus::Passed, format!("{total} stayed green.")),
        (0, flaky) => (CheckStatus::Passed, format!("Of {total}, none broke and {flaky} proved flaky.")),
        (broken, _) => {
            (CheckStatus::Failed, format!("{broken} of {total} broke, vanished, or were skipped or rewritten."))
        }
    };
    if !not_counted.is_empty() {
        let skipped = not_counted.iter().filter(|test| test.class == TestClass::Skipped).count();
        reason += &format!(" Not counted: {} red and {skipped} skipped before the fix.", not_counted.len() - skipped);
    }
    JudgeCheck {
        flaky,
        not_green_before,
        unrun,
        not_counted,
        ..check(status, reason, &found.tests, found.broken.clone())
    }
}

fn held_out(variants: &HeldOut, too_alike: &[String]) -> JudgeCheck {
    let labels_where = |fits: fn(Option<TestClass>) -> bool| {
        variants.iter().filter(|(_, class)| fits(**class)).map(|(label, _)| label.clone()).collect::<Vec<_>>()
    };
    let ran = labels_where(|class| class.is_some());
    let failed = labels_where(|class| class.is_some_and(|class| class != TestClass::Passed));
    let missing = labels_where(|class| class.is_none());
    let (status, reason) = if !failed.is_empty() {
        (CheckStatus::Failed, format!("The sealed test of {}, on other inputs, did not pass.", failed.join(", ")))
    } else if ran.is_empty() {
        (CheckStatus::NotRun, "There are no sealed tests.".to_owned())
    } else if !missing.is_empty() {
        (CheckStatus::NotRun, format!("There is no sealed test of {}.", missing.join(", ")))
    } else if !too_alike.is_empty() {
        (
            CheckStatus::NotRun,
            format!(
                "The sealed test of {} passed, but its inputs are too like the visible test's.",
                too_alike.join(", ")
            ),
        )
    } else {
        (
            CheckStatus::Passed,
            format!("{} passed, on inputs that the fix's author never saw.", count(ran.len(), "sealed test")),
        )
    };
    JudgeCheck { failed, ..check(status, reason, ran, Vec::new()) }
}

fn special_case(shams: &[Sham]) -> JudgeCheck {
    let doubt = |sham: &Sham| match sham.result {
        ShamResult::SeenThrough => None,
        ShamResult::Fooled => {
            Some(format!("A sham fix passed every test of {}, so those tests are weak.", sham.statement))
        }
        ShamResult::ShowedNothing => Some(format!(
            "The sham fix for {} showed nothing: {}",
            sham.statement,
            sham.reason.as_deref().unwrap_or_default()
        )),
    };
    let (status, reason) = match shams.iter().filter_map(doubt).collect::<Vec<_>>() {
        _ if shams.is_empty() => return JudgeCheck::default(),
        doubts if doubts.is_empty() => {
            (CheckStatus::Passed, "The sealed tests saw through a sham fix for each statement.".to_owned())
        }
        doubts => (CheckStatus::NotRun, doubts.join(" ")),
    };
    JudgeCheck { shams: shams.to_vec(), ..check(status, reason, shams.iter().map(|sham| &sham.statement), Vec::new()) }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::option::weighted;
    use proptest::prelude::*;

    use super::*;

    fn class(usual: TestClass) -> impl Strategy<Value = TestClass> {
        prop_oneof![8 => Just(usual), 1 => prop::sample::select(vec![TestClass::Passed, TestClass::Assertion, TestClass::Skipped, TestClass::Timeout])]
    }

    fn runs(usual: TestClass) -> impl Strategy<Value = Vec<TestEvidence>> {
        vec(class(usual).prop_map(|class| TestEvidence::new(&TestId::new("t", "a"), class, "")), 0..3)
    }

    fn evidence() -> impl Strategy<Value = Evidence> {
        let result = prop_oneof![6 => Just(ShamResult::SeenThrough), 1 => Just(ShamResult::Fooled), 1 => Just(ShamResult::ShowedNothing)];
        let shams = vec(result.prop_map(|result| Sham { statement: "E1".into(), result, reason: None }), 0..3);
        let not_counted = prop::sample::select(vec![
            NotGreenCause::Missing,
            NotGreenCause::Platform,
            NotGreenCause::Marker,
            NotGreenCause::Other,
        ])
        .prop_map(|cause| NotCounted {
            test: TestId::new("t", "b"),
            class: TestClass::Skipped,
            cause,
            reason: String::new(),
        });
        let neighbours = (weighted(0.1, runs(TestClass::Assertion)), 0..8usize, vec(not_counted, 0..3)).prop_map(
            |(broken, green, not_counted)| NeighbourResults {
                tests: vec![TestId::new("t", "a"); green],
                broken: broken.unwrap_or_default(),
                not_counted,
                ..Default::default()
            },
        );
        let variants = btree_map("E[12]", weighted(0.9, class(TestClass::Passed)), 0..3);
        (
            weighted(0.9, runs(TestClass::Passed)),
            weighted(0.9, variants),
            weighted(0.9, neighbours),
            weighted(0.9, runs(TestClass::Assertion)),
            weighted(0.9, shams),
            weighted(0.1, Just("E1".to_owned())),
        )
            .prop_map(|(red_green, held_out, pass_to_pass, revert, special_case, too_alike)| Evidence {
                too_alike: Vec::from_iter(too_alike),
                red_green,
                held_out,
                pass_to_pass,
                revert,
                special_case,
            })
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(3000))]
        #[test]
        fn verified_takes_all_five_and_a_ruling_overrides_no_failure(evidence in evidence(), is_ruled: bool) {
            let Evidence { red_green, held_out, pass_to_pass, revert, special_case, too_alike } = evidence.clone();
            let is_enough = pass_to_pass.as_ref().is_some_and(|NeighbourResults { tests, not_counted, .. }| {
                let missing = not_counted.iter().filter(|test| test.cause == NotGreenCause::Missing).count();
                not_counted.is_empty() || (!tests.is_empty() && missing as f64 <= (tests.len() + not_counted.len()) as f64 / 4.0)
            });
            let green = red_green.unwrap_or_default();
            let variants = held_out.unwrap_or_default();
            let shams = special_case.unwrap_or_default();
            let is_sound = !green.is_empty()
                && green.iter().all(|ran| ran.class == TestClass::Passed)
                && pass_to_pass.is_some_and(|found| found.broken.is_empty())
                && revert.unwrap_or_default().iter().any(|ran| ran.class == TestClass::Assertion)
                && variants.values().flatten().all(|class| *class == TestClass::Passed);
            let is_whole = is_enough && too_alike.is_empty() && !variants.is_empty() && variants.values().all(Option::is_some)
                && !shams.is_empty() && shams.iter().all(|sham| sham.result == ShamResult::SeenThrough);
            let expected = if is_sound && is_whole { Some("verified") } else { (is_sound && is_ruled).then_some("attested") };
            let verdict = FixVerdict::of_fix(&evidence, is_ruled.then_some("why")).map(|verdict| verdict.to_string());
            prop_assert_eq!(verdict.as_deref(), expected);
        }
    }
}
