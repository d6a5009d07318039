//! Judges a suggested fix: the bug's experiment must pass with it, and the neighbours must stay green.

use std::sync::Arc;

use bugjury_core::error::{Code, Result};
use bugjury_core::git::{Change, DiffSide, Edits, FileContents, Revisions, Tree};
use bugjury_core::secret;
use bugjury_core::text::{count, is_unprintable};
use bugjury_testrun::experiment::{Experiment, ExperimentRunner, ExperimentSettings, Repetition, ScriptEnding};
use bugjury_testrun::{TestActivity, layout};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::diff_lines::is_in_diff;
use super::suggested_fix::{AppliedLines, LineReplacement, SuggestedFix};
use crate::judge::{CheckStatus, Evidence, Judge, JudgeChecks};

const MAX_REPLACEMENT_BYTES: usize = 8000;
const FEEDBACK_LINES: usize = 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuggestionResult {
    Good(SuggestedFix),
    /// The fix is at fault, for a reason that its author can be told.
    Refused(String),
    /// No fix could be offered for this bug, for this reason.
    Impossible(String),
}

pub struct SuggestionChecker {
    pub change: Arc<Change>,
    pub settings: ExperimentSettings,
    pub cancel: CancellationToken,
    pub activity: TestActivity,
}

impl SuggestionChecker {
    pub fn check(&self, file: &str, lines: &LineReplacement, script: &Experiment) -> Result<SuggestionResult> {
        match self.apply_and_run(file, lines, script) {
            // A suggestion is an extra, so whatever keeps it from being judged must not stop the hunt.
            Err(error) if error.code != Code::Interrupted => Ok(SuggestionResult::Impossible(error.message)),
            result => result,
        }
    }

    fn apply_and_run(&self, file: &str, lines: &LineReplacement, script: &Experiment) -> Result<SuggestionResult> {
        let head = Tree::open(&self.change.repo, &self.change.revisions.head)?;
        let contents = head.file(file)?.unwrap_or_default();
        // What a forge makes of any other file is not known, so it might not be what was judged.
        let Some(old) =
            str::from_utf8(&contents.bytes).ok().filter(|text| !text.contains('\r') && !file.ends_with(".ipynb"))
        else {
            return Ok(SuggestionResult::Impossible("Its file is not plain UTF-8 text with Unix line endings.".into()));
        };
        let applied = match lines.apply_to(old) {
            Ok(applied) => applied,
            Err(why) => return Ok(SuggestionResult::Refused(why)),
        };
        if let Some(why) = self.refusal(file, old, &applied)? {
            return Ok(SuggestionResult::Refused(why));
        }
        let fix = Edits::from([(
            file.to_owned(),
            Some(FileContents { bytes: applied.file.clone().into_bytes(), ..contents }),
        )]);
        self.run(&head, file, fix, applied, script)
    }

    /// Returns the reason to refuse a fix without running it.
    fn refusal(&self, file: &str, old: &str, applied: &AppliedLines) -> Result<Option<String>> {
        let AppliedLines { first_line, last_line, replacement, file: new } = applied;
        for line in (*first_line..=*last_line).filter(|_| self.change.revisions.base.is_some()) {
            if !is_in_diff(&self.change, file, DiffSide::Head, line)? {
                return Ok(Some(format!("Line {line} is more than three lines away from any changed line.")));
            }
        }
        Ok(if replacement.len() > MAX_REPLACEMENT_BYTES {
            Some("It is too long for a suggestion.".into())
        } else if replacement.contains("[masked secret") || secret::mask(replacement) != *replacement {
            Some("It holds a secret, or the mask of one. Leave that line out.".into())
        } else if replacement.contains(|c| is_unprintable(c) && !matches!(c, '\n' | '\t')) {
            Some("It holds a control character.".into())
        } else {
            layout::new_probe(file, old, new)
                .map(|probe| format!("The code would act differently in tests, by `{probe}`."))
        })
    }

    fn run(
        &self,
        head: &Tree,
        file: &str,
        fix: Edits,
        applied: AppliedLines,
        script: &Experiment,
    ) -> Result<SuggestionResult> {
        let repo = &self.change.repo;
        let sandbox = self.settings.sandbox()?;
        let fixed = head.with(&fix).record("A suggested fix")?;
        let tree = repo.describe(&fixed)?.tree;
        let with_fix = Change::open(repo, &Revisions { base: self.change.revisions.base.clone(), head: fixed })?;
        let runner = ExperimentRunner::open(&with_fix, vec![file.to_owned()], &self.settings, &sandbox, &self.cancel)?;
        let ran = runner.run(script, Repetition::Twice)?.0.head;
        drop(runner);
        if ran.ending != ScriptEnding::Passed {
            let output = ran.short_output(FEEDBACK_LINES);
            return Ok(SuggestionResult::Refused(format!("The script does not pass with it:\n{output}")));
        }

        let executor = self.settings.executors(&self.change, &sandbox, &self.cancel)?.0.reporting_to(&self.activity);
        let judge = Judge {
            executor: &executor,
            frozen: Edits::new(),
            expected: Vec::new(),
            crashes: Default::default(),
            unchanged: Vec::new(),
            fix,
        };
        let checks = JudgeChecks::of(&Evidence { pass_to_pass: Some(judge.pass_to_pass()?), ..Evidence::default() });
        let neighbours = match checks.pass_to_pass.status {
            CheckStatus::Failed => return Ok(SuggestionResult::Refused(checks.failure())),
            CheckStatus::NotRun => return Ok(SuggestionResult::Impossible(checks.pass_to_pass.reason)),
            CheckStatus::NoneSelected => "no existing test reaches this file".to_owned(),
            CheckStatus::Passed => {
                format!(
                    "the project's tests that reach this file stayed green ({})",
                    count(checks.pass_to_pass.tests.len(), "test")
                )
            }
        };
        let AppliedLines { first_line, last_line, replacement, .. } = applied;
        let checks =
            format!("With this fix alone, the experiment passed twice, and {neighbours}. No person has confirmed it.");
        Ok(SuggestionResult::Good(SuggestedFix {
            first_line,
            last_line,
            replacement,
            commit: head.commit.clone(),
            tree,
            checks,
        }))
    }
}
