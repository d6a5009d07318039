//! Publishes a hunt's report to the backlog and to the pull request.
//!
//! A failure here never loses the report. `runs resume` retries what failed, and does nothing twice.

mod backlog;
mod comments;
mod dismissals;

use std::collections::HashSet;
use std::path::Path;

use bugjury_core::error::{Error, Exit, Result};
use bugjury_core::finding::Severity;
use bugjury_core::git::{Change, Revisions};
use bugjury_core::text::count;
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge::{self, post_review};
use bugjury_engine::journal::RunLog;
use bugjury_engine::run::{Run, RunEnd};

use self::backlog::{FilingCounts, file_bugs};
use super::inputs::HuntInputs;
use super::report::HuntReport;

/// The key of the journal entry which records that all of a run's bugs are in the backlog.
const FILED: &str = "filed";

/// A hunt's report, with the other facts that decide the exit status.
pub struct HuntResult {
    pub report: HuntReport,
    pub fail_on: Option<Severity>,
    /// The error, if the report could not be posted on its pull request.
    pub post_error: Option<Error>,
}

impl HuntResult {
    pub fn exit(&self) -> Exit {
        match self.report.exit(self.fail_on) {
            Exit::Done if self.post_error.is_some() => Exit::Incomplete,
            exit => exit,
        }
    }
}

pub async fn publish(
    context: &CommandContext<'_>,
    run: &Run<'_, HuntInputs>,
    end: RunEnd<HuntReport>,
) -> RunEnd<HuntResult> {
    let mut post_error = None;
    if let RunEnd::Reported(report) = &end {
        if let Some(root) = &run.inputs.backlog {
            file_in_backlog(context, run.log(), Path::new(root), report);
        }
        post_error = post(context, run.inputs.post, report).await;
    }
    end.map(|report| HuntResult { report, fail_on: run.inputs.fail_on, post_error })
}

fn file_in_backlog(context: &CommandContext, log: RunLog, root: &Path, report: &HuntReport) {
    if log.has(FILED).unwrap_or(false) {
        return;
    }
    let mut repo = context.repo.clone();
    if root.is_dir() {
        repo.root = root.to_owned();
    }
    let file = || -> Result<FilingCounts> {
        let started = jiff::Timestamp::from_millisecond(log.row()?.created_at).unwrap_or_default();
        let counts = file_bugs(&repo, report, started)?;
        if report.stopped.is_none() {
            log.put(FILED, &true)?;
        }
        Ok(counts)
    };
    match file() {
        Ok(FilingCounts { new, reopened }) => {
            if new > 0 {
                context.notice(format!("Filed {} in the backlog.", count(new, "new bug")));
            }
            if reopened > 0 {
                context.notice(format!("Reopened {} in the backlog, whose bug is back.", count(reopened, "item")));
            }
        }
        Err(error) => context.notice(format!(
            "The bugs are not all in the backlog. {error} `bugjury runs resume {}` files them.",
            log.run
        )),
    }
}

/// Posts the report on a pull request, if one is given. Returns the reason if it could not be posted.
pub async fn post(context: &CommandContext<'_>, pull: Option<u64>, report: &HuntReport) -> Option<Error> {
    let number = pull?;
    let posting = async {
        let revisions = Revisions { base: report.scope.base.clone(), head: report.scope.head.clone() };
        let review = report.review(&Change::open(&context.repo, &revisions)?)?;
        let summary = |commented: &HashSet<&str>, room| report.summary_comment(|id| commented.contains(id), room);
        let forge = forge::of(&context.repo)?;
        post_review(&*forge, number, &review, summary).await.map(|()| forge.request_name(number))
    };
    match (posting.await, &report.run) {
        (Ok(name), _) => {
            context.notice(format!("Posted on {name}."));
            None
        }
        (Err(error), Some(run)) => {
            Some(error.with_advice(format_args!("`bugjury runs resume {run}` posts again, and repeats no comment.")))
        }
        (Err(error), None) => Some(error),
    }
}
