//! One candidate's way to a verdict: its experiments are run first, and its jury is then asked, round by round.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bugjury_core::finding::JuryVerdict;
use bugjury_testrun::experiment::{Experiment, ExperimentResult, ExperimentStatus, ScriptEnding};
use serde_json::Value;

use super::jury::Jury;
use super::vote::Vote;

/// Why a candidate goes before a jury.
pub enum JuryReason {
    /// A finder in this hunt proposed it.
    Found,
    /// A push may have changed an earlier hunt's verdict.
    Pushed,
    /// The test that was meant to prove the bug with the id `bug` has passed. `test_text` is shown to the jurors.
    GreenTest { bug: String, test_text: String },
}

/// Who wrote an experiment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScriptAuthor {
    /// The candidate's finder, or one whose finding was a duplicate of it.
    Finder,
    Juror {
        seat: usize,
        refuted: bool,
    },
    /// It showed the bug in an earlier hunt, which left that bug open or found it fixed.
    EarlierHunt {
        was_open: bool,
    },
}

/// A verdict that needs no jury.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    /// An open bug's experiment still sees the fault.
    StillThere,
    /// A bug's experiment now passes.
    Gone,
    /// One of the project's tests passed before the change, and fails with it.
    TestFails,
    /// The baseline reports whatever its one call says.
    Unjudged,
}

/// What a case needs next.
pub enum CaseNeed {
    /// The experiment with this number, counted within the case, must be run.
    Experiment(usize, Experiment),
    Votes(Range<usize>),
    /// It waits for an experiment or for votes that were asked for already.
    Waiting,
    Nothing,
}

pub struct JuryCase {
    pub jury: Jury,
    /// The shard that its jurors are shown.
    pub shard: usize,
    pub reason: JuryReason,
    pub ruling: Option<Ruling>,
    /// What people have replied to the candidate's comment on the pull request.
    pub replies: Vec<String>,
    /// The experiment that says the most of the fault.
    pub experiment: Option<ExperimentResult>,
    /// The experiment of each refuting juror that gave one, by seat.
    pub counter_experiments: BTreeMap<usize, ExperimentResult>,
    /// Whether a finder's experiment showed the fault only after jurors had been asked.
    pub has_late_evidence: bool,
    /// Whether the candidate has been given a new case, so that this one no longer counts.
    pub is_superseded: bool,
    /// The verdict that was last announced in an event.
    pub announced: Option<JuryVerdict>,
    untried: VecDeque<(ScriptAuthor, Value)>,
    running: Option<ScriptAuthor>,
    experiments_started: usize,
}

impl JuryCase {
    pub fn new(jury: Jury, shard: usize, reason: JuryReason) -> Self {
        Self {
            jury,
            shard,
            reason,
            ruling: None,
            replies: Vec::new(),
            experiment: None,
            counter_experiments: BTreeMap::new(),
            has_late_evidence: false,
            is_superseded: false,
            announced: None,
            untried: VecDeque::new(),
            running: None,
            experiments_started: 0,
        }
    }

    pub fn verdict(&self) -> JuryVerdict {
        match self.ruling {
            Some(Ruling::Gone) => JuryVerdict::Killed,
            Some(Ruling::StillThere | Ruling::TestFails | Ruling::Unjudged) => JuryVerdict::Confirmed,
            None => self.jury.verdict(),
        }
    }

    pub fn is_shown(&self) -> bool {
        self.experiment.as_ref().is_some_and(|result| result.status.is_shown())
    }

    /// Queues an experiment as a model wrote it.
    pub fn offer(&mut self, author: ScriptAuthor, script: Value) {
        self.untried.push_back((author, script));
    }

    /// Records a seat's vote, and queues its experiment. `None` means that the juror's call failed.
    pub fn record_vote(&mut self, seat: usize, mut vote: Option<Vote>) {
        if let Some(vote) = &mut vote
            && let Some(script) = vote.experiment.take()
        {
            self.offer(ScriptAuthor::Juror { seat, refuted: vote.refuted }, script.into());
        }
        self.jury.record(seat, vote);
    }

    /// Records the result of the experiment that was running. `None` means that it could not be run.
    pub fn finish_experiment(&mut self, result: Option<ExperimentResult>) {
        if let Some((author, result)) = self.running.take().zip(result) {
            self.weigh(author, result);
        }
    }

    /// Takes an experiment's result into account.
    pub fn weigh(&mut self, author: ScriptAuthor, result: ExperimentResult) {
        match (author, result.head.ending) {
            (ScriptAuthor::EarlierHunt { .. }, ScriptEnding::Passed) => self.ruling = Some(Ruling::Gone),
            (ScriptAuthor::EarlierHunt { was_open: true }, ScriptEnding::Bug) => self.ruling = Some(Ruling::StillThere),
            (ScriptAuthor::Juror { seat, refuted: true }, _) => {
                drop(self.counter_experiments.insert(seat, result.clone()))
            }
            _ => {}
        }
        let is_jurors = matches!(author, ScriptAuthor::Juror { .. });
        if result.status.is_shown() || (result.status.sees_fault() && !is_jurors && !self.jury.has_begun()) {
            self.jury.shorten();
        }
        let is_better = match &self.experiment {
            Some(best) => rank(result.status) > rank(best.status),
            None => !is_jurors || result.status.sees_fault(),
        };
        if is_better {
            self.has_late_evidence |=
                author == ScriptAuthor::Finder && result.status.is_shown() && self.jury.has_begun();
            self.experiment = Some(result);
        }
    }

    /// Returns what the case needs next, and takes it as asked for. No round of votes starts while an experiment is to
    /// be run, since its result decides who is asked and what they see.
    pub fn next_need(&mut self, may_experiment: bool) -> CaseNeed {
        while self.running.is_none()
            && let Some((author, given)) = self.untried.pop_front()
        {
            let is_refutation = matches!(author, ScriptAuthor::Juror { refuted: true, .. });
            let is_killed = self.verdict() == JuryVerdict::Killed;
            let is_of_use = if is_refutation { !is_killed } else { !self.is_shown() };
            match Experiment::parse(&given) {
                _ if !may_experiment || !is_of_use => {}
                Ok(script) => {
                    self.running = Some(author);
                    self.experiments_started += 1;
                    return CaseNeed::Experiment(self.experiments_started - 1, script);
                }
                Err(refusal) => self.weigh(author, ExperimentResult::refused(Experiment::default(), refusal.message)),
            }
        }
        if self.running.is_some() || self.jury.has_pending_votes() {
            return CaseNeed::Waiting;
        }
        let round = if self.ruling.is_some() { 0..0 } else { self.jury.next_round() };
        if round.is_empty() { CaseNeed::Nothing } else { CaseNeed::Votes(round) }
    }
}

fn rank(status: ExperimentStatus) -> u8 {
    u8::from(status.sees_fault()) + u8::from(status.is_shown())
}
