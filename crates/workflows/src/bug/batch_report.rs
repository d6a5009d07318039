//! The report on several bugs that are worked on side by side, with one next step for them all.

use bugjury_core::error::{Error, Exit};
use schemars::JsonSchema;
use serde::Serialize;

use super::joint_check::JointCheck;
use super::record::BugOutcome;
use super::report::BugReport;
use crate::judge::CheckStatus;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BatchReport {
    pub bugs: Vec<BugReport>,
    /// What stopped the work on any of the bugs. The others went on.
    pub problems: Vec<BatchProblem>,
    /// The result of judging the fixes together. Null unless two or more wait to land.
    pub together: Option<JointCheck>,
    /// The command to type next. Each bug has its own too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BatchProblem {
    /// Null if it stopped the judging of the fixes together.
    pub bug: Option<String>,
    pub error: Error,
}

/// The report on one bug, or on the batch that it belongs to.
pub enum BugsResult {
    One(Box<BugReport>),
    Several(Box<BatchReport>),
}

impl BatchReport {
    pub(super) fn of(bugs: Vec<BugReport>, problems: Vec<BatchProblem>, together: Option<JointCheck>) -> Self {
        let mut report = Self { bugs, problems, together, next: None };
        report.next = report.next_step();
        report
    }

    /// Returns the bugs whose tests wait for a yes.
    pub fn awaiting_confirmation(&self) -> impl Iterator<Item = &BugReport> {
        self.bugs.iter().filter(|bug| bug.outcome == BugOutcome::AwaitingConfirmation)
    }

    fn has_failed_together(&self) -> bool {
        self.together.as_ref().is_some_and(|check| check.status == CheckStatus::Failed)
    }

    fn next_step(&self) -> Option<String> {
        let (names, digests): (Vec<_>, String) = self
            .awaiting_confirmation()
            .map(|bug| (bug.name.as_str(), format!(" --digest {}", bug.digest.as_deref().unwrap_or_default())))
            .unzip();
        let mut to_land = self.bugs.iter().filter(|bug| bug.commit.is_some() && !bug.landed && bug.conflict.is_none());
        match to_land.next() {
            _ if !names.is_empty() => Some(format!("bugjury bug confirm {}{digests}", names.join(" "))),
            // Once one has landed, each of the others is judged on top of it, and can be made again there.
            Some(first) if self.has_failed_together() => first.next.clone(),
            Some(_) => Some("bugjury bug land --all".into()),
            None => self.bugs.iter().find_map(|bug| bug.next.clone()),
        }
    }

    pub fn exit(&self) -> Exit {
        let has = |exit| self.bugs.iter().any(|bug| bug.outcome.exit() == exit);
        if has(Exit::Waiting) {
            Exit::Waiting
        } else if has(Exit::Negative) || self.has_failed_together() {
            Exit::Negative
        } else if self.problems.is_empty() {
            Exit::Done
        } else {
            Exit::Incomplete
        }
    }
}
