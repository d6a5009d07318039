//! Works out a run's progress from its events. It reads no prompt, so it is cheap enough to call twice a second.

use std::collections::HashMap;

use bugjury_core::config::Limits;
use bugjury_core::error::{Error, Result};
use bugjury_core::event::{Event, Role, RunKind, Spend};
use bugjury_core::finding::{JuryVerdict, Severity};
use bugjury_engine::call::{CallResult, Outcome};
use bugjury_engine::context::CommandContext;
use bugjury_engine::journal::{self, RunLog};
use bugjury_engine::run::{LIMITS, stored_report, test_progress};
use bugjury_workflows::hunt::HuntInputs;
use bugjury_workflows::hunt::report::{ConfirmedBug, HuntReport, UnconfirmedFinding};
use bugjury_workflows::recon::ReconInputs;
use bugjury_workflows::recon::report::ReconReport;
use serde::Serialize;

use super::higher_limit::HigherLimit;
use super::run_history::{RunStatus, RunSummary, summarise};

#[derive(Serialize)]
pub struct RunOverview {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub limits: Option<Limits>,
    /// If the run has stopped at a limit, a higher one with which it could go on.
    pub higher_limit: Option<HigherLimit>,
    /// The `tests_running` event of the tests that it is running now.
    #[serde(skip)]
    pub tests: Option<Event>,
    /// The id of the bug that the run works on.
    pub bug: Option<String>,
    #[serde(skip)]
    pub report: Option<HuntReport>,
    #[serde(skip)]
    pub recon: Option<ReconReport>,
    #[serde(flatten)]
    pub progress: RunProgress,
}

/// Times are milliseconds of the run's own clock, which stands still between a stop and a resume.
#[derive(Default, Serialize)]
pub struct RunProgress {
    pub elapsed_ms: u64,
    pub calls: Vec<CallSpan>,
    pub juries: Vec<JurySummary>,
    /// Why the run last stopped, unless it has been resumed since.
    pub stopped: Option<Error>,
    #[serde(skip)]
    pub spending: Vec<(u64, Spend)>,
    #[serde(skip)]
    pub events: Vec<(u64, Event)>,
}

#[derive(Serialize)]
pub struct CallSpan {
    pub call: String,
    pub role: Role,
    pub model: String,
    pub state: CallState,
    pub from_ms: u64,
    pub to_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CallState {
    Open,
    Suspended,
    Failed,
    Answered,
    Upheld,
    Refuted,
}

#[derive(Clone, Serialize)]
pub struct JurySummary {
    pub candidate: usize,
    pub file: String,
    pub line: Option<usize>,
    pub title: String,
    pub severity: Severity,
    /// `None` while the jury is still voting, as is `vote`.
    pub verdict: Option<JuryVerdict>,
    pub vote: Option<String>,
}

impl CallSpan {
    /// For a juror's call, returns the candidate's number and the juror's seat.
    pub fn seat(&self) -> Option<(usize, usize)> {
        let (candidate, seat) = self.call.strip_prefix("vote-")?.split_once('-')?;
        Some((candidate.parse().ok()?, seat.parse().ok()?))
    }
}

impl RunProgress {
    /// Replays a run's events. `now` is given only for a run that is still at work.
    fn of(events: Vec<(i64, Event)>, now: Option<i64>) -> Self {
        let mut progress = Self::default();
        let mut positions = HashMap::new();
        let mut last = None;
        for (at, event) in events {
            // The time before a resume is a pause, unless the run is relayed: a host agent does its work between
            // bugjury's commands.
            let ends_a_pause = matches!(event, Event::RunStarted { relayed: false, .. });
            progress.advance_clock(last.replace(at).filter(|_| !ends_a_pause), at);
            progress.apply_event(&event, &mut positions);
            progress.events.push((progress.elapsed_ms, event));
        }
        now.into_iter().for_each(|now| progress.advance_clock(last, now));
        progress
            .calls
            .iter_mut()
            .filter(|span| span.state == CallState::Open)
            .for_each(|it| it.to_ms = progress.elapsed_ms);
        progress
    }

    fn advance_clock(&mut self, since: Option<i64>, until: i64) {
        self.elapsed_ms += since.map_or(0, |since| (until - since).try_into().unwrap_or(0));
    }

    fn apply_event(&mut self, event: &Event, positions: &mut HashMap<String, usize>) {
        let now = self.elapsed_ms;
        let mut end = |call: &String, state| {
            if let Some(&at) = positions.get(call) {
                self.calls[at].state = state;
                self.calls[at].to_ms = now;
            }
        };
        match event.clone() {
            Event::CallAnswered { call } => end(&call, CallState::Answered),
            Event::CallFailed { call, .. } => end(&call, CallState::Failed),
            Event::CallSuspended { call } => end(&call, CallState::Suspended),
            Event::CallStarted { call, role, model } => {
                let at = *positions.entry(call.clone()).or_insert(self.calls.len());
                let span = CallSpan { call, role, model, state: CallState::Open, from_ms: now, to_ms: now };
                match self.calls.get_mut(at) {
                    Some(asked_before) => *asked_before = span,
                    None => self.calls.push(span),
                }
            }
            Event::JuryOpened { candidate, file, line, title, severity } => {
                self.juries.push(JurySummary { candidate, file, line, title, severity, verdict: None, vote: None });
            }
            Event::JuryClosed { candidate, verdict, vote, .. } => {
                if let Some(jury) = self.juries.iter_mut().find(|jury| jury.candidate == candidate) {
                    jury.verdict = Some(verdict);
                    jury.vote = Some(vote);
                }
            }
            Event::Spent { spend } => self.spending.push((now, spend)),
            Event::RunStarted { .. } => self.stopped = None,
            Event::RunStopped { cause } => self.stopped = Some(cause),
            _ => {}
        }
    }
}

impl RunOverview {
    pub fn of(log: RunLog) -> Result<Self> {
        let summary = summarise(log, &log.row()?)?;
        let is_at_work = matches!(summary.status, RunStatus::Running | RunStatus::Waiting);
        let mut progress = RunProgress::of(log.events()?, is_at_work.then(journal::now));
        for span in &mut progress.calls {
            if span.state == CallState::Open && !is_at_work {
                span.state = CallState::Suspended;
            } else if (span.state, span.role) == (CallState::Answered, Role::Vote)
                && let Some(Outcome { result: CallResult::Answered(answer), .. }) = log.outcome(&span.call)?
            {
                span.state = if answer.value["refuted"] == true { CallState::Refuted } else { CallState::Upheld };
            }
        }
        let bug = summary.scope.split_once(' ').filter(|_| summary.kind == RunKind::Bug).map(|(_, bug)| bug.to_owned());
        let report = stored_report::<HuntInputs>(log)?;
        let recon = stored_report::<ReconInputs>(log)?;
        let limits: Option<Limits> = log.get(LIMITS)?;
        let reached = progress.stopped.as_ref().zip(limits.as_ref());
        let higher_limit = reached.and_then(|(stopped, limits)| HigherLimit::suggest(stopped, limits));
        let tests = test_progress(log)?.filter(|_| summary.status == RunStatus::Running);
        Ok(Self { summary, limits, higher_limit, tests, bug, report, recon, progress })
    }

    /// Finds the jury of a killed or undecided finding. Returns `None` if the finding was tried in an earlier hunt.
    pub fn jury_of_unconfirmed(&self, finding: &UnconfirmedFinding) -> Option<&JurySummary> {
        let has_claim = |jury: &&JurySummary| {
            (&jury.file, &jury.title) == (&finding.file, &finding.title) && jury.verdict != Some(JuryVerdict::Confirmed)
        };
        // An earlier hunt may have had the finding on another line.
        self.progress.juries.iter().filter(has_claim).max_by_key(|jury| jury.line == finding.line)
    }

    /// Finds the jury that confirmed a bug of the report. Returns `None` for a bug that an earlier hunt left open.
    pub fn jury_of(&self, bug: &ConfirmedBug) -> Option<&JurySummary> {
        let is_match = |jury: &&JurySummary| {
            (jury.verdict, &jury.file, jury.line) == (Some(JuryVerdict::Confirmed), &bug.file, bug.line)
                && jury.vote.as_ref() == Some(&bug.vote)
        };
        // The write-up may have reworded the bug, and then its jury has a title that appears nowhere in the report.
        let is_listed = |jury: &JurySummary| {
            let bugs = self.report.iter().flat_map(|report| report.all_bugs());
            bugs.into_iter().any(|it| it.title == jury.title || it.merged.iter().any(|it| it.title == jury.title))
        };
        let matching_juries = || self.progress.juries.iter().filter(is_match);
        matching_juries()
            .rfind(|jury| jury.title == bug.title)
            .or_else(|| matching_juries().find(|jury| !is_listed(jury)))
    }
}

pub fn load_run_overview(context: &CommandContext, name: &str) -> Result<RunOverview> {
    let (journal, run) = context.find_run(name)?;
    RunOverview::of(journal.log(&run))
}

/// Returns one page of runs, newest first, and the total number of runs.
pub fn runs_page(context: &CommandContext, offset: usize, limit: usize) -> Result<(Vec<RunSummary>, usize)> {
    let journal = context.journal()?;
    let rows = journal.runs()?;
    let page = rows.iter().skip(offset).take(limit).map(|row| summarise(journal.log(&row.id), row));
    Ok((page.collect::<Result<_>>()?, rows.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(relayed: bool) -> Vec<(u64, u64, CallState)> {
        let started = || Event::RunStarted { run: "r".into(), resumed: true, relayed, kind: None };
        let asked = |call: &str| Event::CallStarted { call: call.into(), role: Role::Deep, model: "m".into() };
        let events = vec![
            (1000, started()),
            (1010, asked("a")),
            (1020, asked("b")),
            (1050, Event::CallAnswered { call: "a".into() }),
            (9000, started()),
            (9005, asked("b")),
        ];
        RunProgress::of(events, Some(9100)).calls.iter().map(|span| (span.from_ms, span.to_ms, span.state)).collect()
    }

    #[test]
    fn a_pause_takes_no_time_unless_a_host_agent_worked_in_it() {
        assert_eq!(spans(false), [(10, 50, CallState::Answered), (55, 150, CallState::Open)]);
        assert_eq!(spans(true), [(10, 50, CallState::Answered), (8005, 8100, CallState::Open)]);
    }
}
