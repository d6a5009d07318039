//! How a script ended on one side, and what the two sides together show.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::output;
use super::script::Experiment;
use crate::result::{TestClass, TestId, TestRun};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScriptEnding {
    /// It printed a `BUG:` line, and exited with a status other than 0.
    Bug,
    /// It printed no `BUG:` line, and exited with 0.
    Passed,
    /// It broke for want of a name or a file that the change adds. Only a run at the base can end so.
    LacksNewCode,
    /// It ended in any other way, which shows nothing.
    Broke,
}

/// How a script ended on one side, in every run that it had there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScriptRun {
    /// The exit status. Null if the script was stopped, or never started.
    pub exit: Option<i32>,
    /// Both streams, with secrets masked. The middle of a long output is left out.
    pub output: String,
    pub ending: ScriptEnding,
    /// A sentence that says why the script broke, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExperimentStatus {
    /// The script sees the fault with the change, and right behaviour without it.
    Regression,
    /// The script sees the fault, and the code that it needs is new or there is no base.
    Reproduced,
    /// The script sees the fault without the change too.
    BothSides,
    NotShown,
}

bugjury_core::display_as_in_json!(ExperimentStatus);

/// An experiment, with what the program saw when it ran it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExperimentResult {
    pub status: ExperimentStatus,
    #[serde(flatten)]
    pub script: Experiment,
    /// The project's own test that `command` runs, if it is no script that a model wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<TestId>,
    /// Null if there is no base, or if the script was refused.
    pub base: Option<ScriptRun>,
    pub head: ScriptRun,
}

impl ScriptRun {
    /// Classes a script that ran to its end and left the code alone.
    pub(super) fn exited(exit: Option<i32>, says_bug: bool, output: String) -> Self {
        let run = Self { exit, output, ending: ScriptEnding::Passed, note: None };
        match (exit, says_bug) {
            (Some(0), false) => run,
            (Some(0), true) => run.broke("It printed `BUG:`, but exited with 0."),
            // A shell reports a signal as 128 and its number.
            (None | Some(129..=159), _) => run.broke("A signal ended it."),
            (Some(_), true) => Self { ending: ScriptEnding::Bug, ..run },
            (Some(exit), false) => run.broke(format!("It exited with {exit}, and printed no `BUG:` line.")),
        }
    }

    pub(super) fn not_started(why: String) -> Self {
        Self { exit: None, output: String::new(), ending: ScriptEnding::Broke, note: Some(why) }
    }

    pub(super) fn broke(self, why: impl Into<String>) -> Self {
        Self { ending: ScriptEnding::Broke, note: Some(why.into()), ..self }
    }

    pub(super) fn lacking(self, name: &str) -> Self {
        Self { ending: ScriptEnding::LacksNewCode, note: Some(format!("The change adds `{name}`.")), ..self }
    }

    /// Combines two runs on one side. They count only if they agree.
    pub(super) fn and(self, second: &Self) -> Self {
        if self.ending == second.ending { self } else { self.broke("Two runs of it ended differently.") }
    }

    /// Returns at most `max_lines` lines of the output, with its `BUG:` lines among them.
    pub fn short_output(&self, max_lines: usize) -> String {
        output::shortened(&self.output, max_lines)
    }

    /// Returns the few lines that say what the script got, or why it broke. `other` is the run on the other side.
    pub fn key_lines(&self, other: Option<&Self>) -> Vec<String> {
        let printed = |max_lines| output::key_lines(&self.output, other.map_or("", |run| &run.output), max_lines);
        let lines = match self.ending {
            ScriptEnding::Bug | ScriptEnding::Passed => printed(3),
            ScriptEnding::LacksNewCode => Vec::from_iter(self.note.clone()),
            ScriptEnding::Broke => self.note.iter().cloned().chain(printed(1)).collect(),
        };
        if lines.is_empty() { vec![format!("(no output, exit {})", self.exit.unwrap_or_default())] } else { lines }
    }
}

impl ExperimentStatus {
    /// `base` is `None` if there is no base to compare.
    pub fn of(head: ScriptEnding, base: Option<ScriptEnding>) -> Self {
        match (head, base) {
            (ScriptEnding::Bug, Some(ScriptEnding::Passed)) => Self::Regression,
            (ScriptEnding::Bug, Some(ScriptEnding::LacksNewCode) | None) => Self::Reproduced,
            (ScriptEnding::Bug, Some(ScriptEnding::Bug)) => Self::BothSides,
            _ => Self::NotShown,
        }
    }

    /// Whether the experiment shows a fault that the change brought in.
    pub fn is_shown(self) -> bool {
        matches!(self, Self::Regression | Self::Reproduced)
    }

    /// Whether the script said `BUG:` in a way that counts.
    pub fn sees_fault(self) -> bool {
        self != Self::NotShown
    }
}

impl ExperimentResult {
    pub fn of(script: Experiment, head: ScriptRun, base: Option<ScriptRun>) -> Self {
        let status = ExperimentStatus::of(head.ending, base.as_ref().map(|run| run.ending));
        Self { status, script, test: None, base, head }
    }

    /// Returns the result of a script that could not be run, for the reason `why`.
    pub fn refused(script: Experiment, why: String) -> Self {
        Self::of(script, ScriptRun::not_started(why), None)
    }

    /// Describes a run of one of the project's own tests as an experiment. A test says that it sees a fault by failing,
    /// and not by a `BUG:` line.
    pub fn of_test(test: TestId, run: &TestRun, passed_at_base: bool) -> Self {
        let passed =
            ScriptRun { exit: Some(0), output: "The test passes.".into(), ending: ScriptEnding::Passed, note: None };
        let failed = ScriptRun { exit: Some(1), output: run.excerpt.clone(), ending: ScriptEnding::Bug, note: None };
        let head = match run.class {
            TestClass::Passed => passed.clone(),
            _ if run.missing.is_some() || !run.class.is_red() => failed.broke(run.class.advice()),
            _ => failed,
        };
        let script = Experiment { command: run.command.clone(), ..Experiment::default() };
        Self { test: Some(test), ..Self::of(script, head, passed_at_base.then_some(passed)) }
    }

    /// Lists the runs, each with the word for its side.
    pub fn sides(&self) -> Vec<(&'static str, &ScriptRun)> {
        match &self.base {
            Some(base) => vec![("before", base), ("after", &self.head)],
            None => vec![("now", &self.head)],
        }
    }

    /// Lists the few lines that say what the script got, each side with its word.
    pub fn key_lines(&self) -> Vec<(&'static str, Vec<String>)> {
        self.sides().into_iter().map(|(side, run)| (side, run.key_lines(self.opposite_of(side)))).collect()
    }

    fn opposite_of(&self, side: &str) -> Option<&ScriptRun> {
        self.sides().into_iter().find(|(other, _)| *other != side).map(|(_, run)| run)
    }

    /// Describes both sides for a model, in about `max_bytes`.
    pub fn transcript(&self, max_bytes: usize) -> String {
        let describe = |(side, run): (&str, &ScriptRun)| {
            let exit = run.exit.map_or("no exit status".to_owned(), |exit| format!("exit {exit}"));
            let verdict = if run.ending == ScriptEnding::Broke { " The script broke." } else { "" };
            let note = run.note.as_ref().map(|note| format!(" {note}")).unwrap_or_default();
            let output =
                output::fitted(&run.output, self.opposite_of(side).map_or("", |run| &run.output), max_bytes / 2);
            format!("--- {side}: {exit}.{verdict}{note}\n{output}\n")
        };
        format!("{}--- status: {}", self.sides().into_iter().map(describe).collect::<String>(), self.status)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(2000))]
        #[test]
        fn a_status_needs_both_runs_on_both_sides(
            runs in prop::array::uniform4((prop::sample::select(vec![Some(0), Some(1), Some(101), Some(137), None]), any::<bool>())),
        ) {
            let [a, b, c, d] = runs.map(|(exit, says_bug)| ScriptRun::exited(exit, says_bug, String::new()));
            let status = ExperimentResult::of(Experiment::default(), a.and(&b), Some(c.and(&d))).status;
            let sees_bug = |runs: &[_]| runs.iter().all(|run| matches!(run, (Some(1 | 101), true)));
            let expected = match (sees_bug(&runs[..2]), &runs[2..]) {
                (true, [(Some(0), false), (Some(0), false)]) => ExperimentStatus::Regression,
                (true, base) if sees_bug(base) => ExperimentStatus::BothSides,
                _ => ExperimentStatus::NotShown,
            };
            prop_assert_eq!(status, expected);
        }
    }
}
