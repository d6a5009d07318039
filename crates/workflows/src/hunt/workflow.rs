//! The hunt as a state machine. Finders search while their findings are tried: first by experiment, and then by a jury.
//! One synthesis call then merges the confirmed bugs, and each of them gets a test with `--prove`, and a fix
//! with `--suggest`.

use std::collections::HashMap;

use bugjury_core::event::{Event, Role};
use bugjury_core::finding::JuryVerdict;
use bugjury_core::git::Location;
use bugjury_engine::call::{Answer, CallResult, Outcome};
use bugjury_engine::run::{Effect, Step, Workflow};
use bugjury_testrun::experiment::ExperimentResult;
use serde_json::json;

use super::calls::HuntCalls;
use super::candidate::Candidate;
use super::candidate_pool::{CandidatePool, FinderAnswer};
use super::case::{CaseNeed, JuryCase, JuryReason, Ruling, ScriptAuthor};
use super::fleet::{Finder, FinderResult, Fleet, Pass};
use super::jobs::{self, COMPARE_TESTS};
use super::jury::Jury;
use super::known_findings::KnownFindings;
use super::method::HuntMode;
use super::plan::HuntPlan;
use super::proof::Proof;
use super::report::{CallFailure, ConfirmedBug, DropReason};
use super::suggestions::Suggestions;
use super::synthesis::Synthesis;
use super::test_comparison::TestComparison;
use super::vote::Vote;

pub struct Hunt {
    pub(super) plan: HuntPlan,
    pub(super) fleet: Fleet,
    pub(super) pool: CandidatePool,
    /// The case of each candidate, in the same order as the candidates.
    pub(super) cases: Vec<JuryCase>,
    /// The bugs in the backlog, the earlier hunt and the comments. A bug that repeats one of them takes its id.
    pub(super) known: KnownFindings,
    pub(super) failures: Vec<CallFailure>,
    pub(super) synthesis: Option<Synthesis>,
    /// The result of running the project's tests, in a hunt with no model.
    pub(super) comparison: Option<TestComparison>,
    calls: HuntCalls,
    /// The candidate and the seat of each pending juror call, by call id.
    votes: HashMap<String, (usize, usize)>,
    /// The candidate of each pending experiment, by job id.
    experiments: HashMap<String, usize>,
    /// The cases that have had news in this step, in the order of their last news.
    updated: Vec<usize>,
    has_concluded: bool,
    /// The finished proofs, by bug id.
    pub(super) proofs: HashMap<String, Proof>,
    /// The bug that each pending test author's call or proof job is for, by the id of the call or job.
    proving: HashMap<String, ConfirmedBug>,
    authors_asked: usize,
    pub(super) suggestions: Suggestions,
}

impl Workflow for Hunt {
    fn step(&mut self, outcomes: &[Outcome]) -> Step {
        let mut step = Step::default();
        if outcomes.is_empty() {
            self.begin(&mut step);
        }
        outcomes.iter().for_each(|outcome| self.handle(outcome, &mut step));
        // Cases and finders go on only after all of this step's answers are handled. So a jury sees the experiment of a
        // duplicate that came with its finding, and each new finder knows every candidate.
        while !self.updated.is_empty() {
            let number = self.updated.remove(0);
            self.advance_case(number, &mut step);
        }
        let finders = self
            .fleet
            .refill(&self.plan, self.pool.candidates.len())
            .into_iter()
            .map(|finder| Effect::Call(self.calls.finder(&finder, &self.pool)));
        step.effects.splice(0..0, finders);
        if self.fleet.is_idle() && self.votes.is_empty() && self.experiments.is_empty() && !self.has_concluded {
            self.conclude(&mut step);
        }
        step
    }
}

impl Hunt {
    pub fn new(plan: HuntPlan) -> Self {
        let plan = plan.with_own_effort();
        let open = plan.settled.iter().filter(|it| it.reason == DropReason::Duplicate && !it.ids.is_empty());
        Self {
            calls: HuntCalls::new(&plan),
            pool: CandidatePool { already_judged: KnownFindings::of(&plan.settled), ..CandidatePool::default() },
            known: KnownFindings::of(
                plan.filed.iter().chain(open).chain(plan.conversation.findings(DropReason::Duplicate)),
            ),
            fleet: Fleet::new(&plan),
            plan,
            proofs: HashMap::new(),
            proving: HashMap::new(),
            cases: Vec::new(),
            authors_asked: 0,
            suggestions: Suggestions::default(),
            failures: Vec::new(),
            synthesis: None,
            comparison: None,
            votes: HashMap::new(),
            experiments: HashMap::new(),
            updated: Vec::new(),
            has_concluded: false,
        }
    }

    /// Takes the first step. An earlier hunt's retrials are the first candidates.
    fn begin(&mut self, step: &mut Step) {
        if matches!(self.plan.mode, HuntMode::Tests { .. }) && self.plan.experiments.enabled {
            step.effects.push(Effect::Job(jobs::test_comparison()));
        }
        let retrials = self.plan.earlier.iter().flat_map(|earlier| earlier.retrials.clone());
        for retrial in retrials.filter(|_| !self.plan.shards.is_empty()).collect::<Vec<_>>() {
            self.pool.candidates.push(retrial.candidate);
            let case = self.open_case(0, JuryReason::Pushed, step);
            if let Some(result) = retrial.was.as_ref().and_then(ConfirmedBug::failing_experiment) {
                case.offer(
                    ScriptAuthor::EarlierHunt { was_open: !retrial.was_fixed && !retrial.has_new_reply },
                    json!(result.script),
                );
            }
        }
    }

    fn handle(&mut self, outcome: &Outcome, step: &mut Step) {
        if let Some(finder) = self.fleet.finish(&outcome.call) {
            self.handle_finder_answer(&finder, outcome, step);
        } else if let Some((number, seat)) = self.votes.remove(&outcome.call) {
            let vote = self.parse::<Vote>(outcome, Role::Vote);
            let vote = vote.map(|(vote, _)| vote.weighed(&self.pool.candidates[number], &self.plan.intent));
            self.update_case(number).record_vote(seat, vote);
        } else if let Some(number) = self.experiments.remove(&outcome.call) {
            let result = outcome.result.parse::<Option<ExperimentResult>>().ok().and_then(|(result, _)| result);
            step.events.extend(result.iter().map(|result| Event::ExperimentRan {
                candidate: number,
                title: self.pool.candidates[number].title.clone(),
                status: result.status.to_string(),
            }));
            self.update_case(number).finish_experiment(result);
        } else if let Some(bug) = self.proving.remove(&outcome.call) {
            self.handle_proof_step(bug, outcome, step);
        } else if self.suggestions.awaits(&outcome.call) {
            self.suggestions.handle(outcome, &self.calls, &self.plan, step);
        } else if outcome.call == COMPARE_TESTS {
            self.handle_comparison(outcome, step);
        } else {
            self.synthesis = self.parse(outcome, Role::Synthesis).map(|(synthesis, _)| synthesis);
            self.follow_up(step);
        }
    }

    fn handle_finder_answer(&mut self, finder: &Finder, outcome: &Outcome, step: &mut Step) {
        let known = self.pool.candidates.len();
        let had_ended = self.fleet.has_ended;
        let answer =
            self.parse::<FinderAnswer>(outcome, if finder.pass == Pass::Rapid { Role::Rapid } else { Role::Deep });
        let raw = answer.as_ref().map(|(findings, _)| findings.bugs.len());
        let budget = self.fleet.jury_budget(&self.plan, finder);
        let experiments = answer.map(|(findings, locations)| {
            self.pool.add_findings(&finder.id, findings, locations, finder.max_findings(), budget)
        });
        let new = self.pool.candidates.len() - known;
        let found = match raw {
            None => FinderResult::Failed,
            Some(_) if new > 0 => FinderResult::New,
            Some(_) if finder.claims < known && self.plan.has_current_rules => FinderResult::Outdated,
            Some(_) => FinderResult::Dry,
        };
        self.fleet.count_pass(&self.plan, finder, found);
        let dry_streak = self.fleet.dry_streak;
        let dry_limit = self.plan.settings.dry_limit().unwrap_or(0);
        step.events.extend(raw.map(|raw| Event::Harvested {
            finder: finder.id.clone(),
            raw,
            new,
            dry_streak,
            dry_limit,
        }));
        if self.fleet.has_ended && !had_ended {
            step.events.push(Event::SearchEnded);
        }
        for _ in 0..new {
            let ruling = (finder.pass == Pass::Baseline).then_some(Ruling::Unjudged);
            self.open_case(finder.shard, JuryReason::Found, step).ruling = ruling;
        }
        for (number, script) in experiments.into_iter().flatten() {
            self.update_case(number).offer(ScriptAuthor::Finder, script);
        }
    }

    /// Makes a confirmed bug of each test that the change broke.
    fn handle_comparison(&mut self, outcome: &Outcome, step: &mut Step) {
        let comparison = outcome.result.parse().map_or_else(TestComparison::impossible, |(comparison, _)| comparison);
        for broken in &comparison.broken {
            if self.pool.add_distinct(broken.candidate(), self.plan.settings.jury_budget().max(1)) {
                let case = self.open_case(0, JuryReason::Found, step);
                case.ruling = Some(Ruling::TestFails);
                case.experiment = Some(broken.experiment.clone());
            }
        }
        self.comparison = Some(comparison);
    }

    /// Opens the case of the first candidate that has none. Its jurors are shown the shard that has the candidate's
    /// location, or else `shard`.
    fn open_case(&mut self, shard: usize, reason: JuryReason, step: &mut Step) -> &mut JuryCase {
        let number = self.cases.len();
        let Candidate { spot: Location { file, line, .. }, title, severity, .. } = self.pool.candidates[number].clone();
        let shard = self.plan.shard_showing(&file, line).unwrap_or(shard);
        step.events.push(Event::JuryOpened { candidate: number, file, line, title, severity });
        let replies = self.replies_to(number, &reason);
        self.cases.push(JuryCase::new(Jury::new(&self.plan.settings), shard, reason));
        self.cases[number].replies = replies;
        self.update_case(number)
    }

    /// Returns the replies to the comment that the candidate with this `number` has, or would get.
    fn replies_to(&self, number: usize, reason: &JuryReason) -> Vec<String> {
        let candidate = &self.pool.candidates[number];
        let id = match reason {
            _ if self.plan.conversation.replies.is_empty() => return Vec::new(),
            JuryReason::Found => self.known.repeated_by(candidate).first().and_then(|(it, _)| it.ids.first().cloned()),
            JuryReason::Pushed => {
                self.plan.earlier.as_ref().and_then(|it| Some(it.retrials.get(number)?.was.as_ref()?.id.clone()))
            }
            JuryReason::GreenTest { bug, .. } => Some(bug.clone()),
        };
        self.plan.conversation.replies_to(&id.unwrap_or_else(|| candidate.code_id()), self.plan.claims_room)
    }

    /// Returns a case for changing, and notes that it must be advanced at the end of the step.
    fn update_case(&mut self, number: usize) -> &mut JuryCase {
        self.updated.retain(|other| *other != number);
        self.updated.push(number);
        &mut self.cases[number]
    }

    /// Starts a case's next experiment or round of votes, or announces its verdict.
    fn advance_case(&mut self, number: usize, step: &mut Step) {
        match self.cases[number].next_need(self.plan.experiments.enabled) {
            CaseNeed::Experiment(nth, script) => {
                let job = jobs::experiment(format!("experiment-{number}-{nth}"), script);
                self.experiments.insert(job.id.clone(), number);
                step.effects.push(Effect::Job(job));
            }
            CaseNeed::Votes(round) => {
                for seat in round.clone() {
                    let mut call = self.calls.juror(number, seat, &self.pool.candidates[number], &self.cases[number]);
                    call.urgent = round.start > 0;
                    self.votes.insert(call.id.clone(), (number, seat));
                    step.effects.push(Effect::Call(call));
                }
            }
            CaseNeed::Waiting => {}
            CaseNeed::Nothing => self.close_case(number, step),
        }
    }

    fn close_case(&mut self, number: usize, step: &mut Step) {
        let case = &mut self.cases[number];
        let candidate = self.pool.candidates[number].clone();
        let verdict = case.verdict();
        if case.announced.replace(verdict) != Some(verdict) {
            let Candidate { spot: Location { file, line, .. }, title, .. } = candidate.clone();
            step.events.push(Event::JuryClosed {
                candidate: number,
                file,
                line,
                title,
                verdict,
                vote: case.jury.tally(),
            });
        }
        match case.reason {
            // Jurors who only read must not have the last word on a fault that a script has shown since.
            JuryReason::Found if verdict == JuryVerdict::Killed && case.has_late_evidence && !case.is_superseded => {
                case.is_superseded = true;
                let evidence = case.experiment.clone();
                let shard = case.shard;
                self.pool.candidates.push(candidate);
                let again = self.open_case(shard, JuryReason::Found, step);
                evidence.into_iter().for_each(|result| again.weigh(ScriptAuthor::Finder, result));
            }
            // If this jury killed a merged bug, its members become separate bugs, which have no proof yet.
            JuryReason::GreenTest { .. } => self.follow_up(step),
            JuryReason::Found | JuryReason::Pushed => {}
        }
    }

    /// Asks for the synthesis if two or more bugs are confirmed and a jury has sat, and otherwise goes straight to the proofs.
    fn conclude(&mut self, step: &mut Step) {
        self.has_concluded = true;
        let survivors = self.survivors();
        if let [worst, _, ..] = &survivors[..]
            && self.cases.iter().any(|case| case.ruling.is_none())
        {
            let shard = self.plan.shard_showing(&worst.file, worst.line).unwrap_or(0);
            step.effects.push(Effect::Call(self.calls.synthesis(&survivors, shard)));
        } else {
            self.follow_up(step);
        }
    }

    /// Asks for what the confirmed bugs still lack.
    fn follow_up(&mut self, step: &mut Step) {
        self.prove(step);
        if self.plan.suggests {
            self.suggestions.ask(self.bugs(), &self.calls, &self.plan, step);
        }
    }

    /// Asks for a test of each bug that has no proof yet. It does nothing without `--prove`.
    fn prove(&mut self, step: &mut Step) {
        let Some(project_summary) = &self.plan.briefing else { return };
        let is_first_round = self.authors_asked == 0;
        for (position, bug) in (1..).zip(self.bugs()) {
            if bug.proof.is_some() || self.proving.values().any(|out| out.id == bug.id) {
                continue;
            }
            self.authors_asked = if is_first_round { position } else { self.authors_asked + 1 };
            let call = project_summary.call(self.authors_asked, &bug);
            self.proving.insert(call.id.clone(), bug);
            step.effects.push(Effect::Call(call));
        }
    }

    /// Handles a step of a proof. A test author's answer starts a job that runs the test, and that job's result is the
    /// proof. If the test passed, the bug goes before a second jury.
    fn handle_proof_step(&mut self, bug: ConfirmedBug, outcome: &Outcome, step: &mut Step) {
        let proof = match &outcome.result {
            CallResult::Answered(Answer { work: Some(work), .. }) => {
                let job = jobs::proof(&outcome.call, work.clone(), &bug);
                self.proving.insert(job.id.clone(), bug);
                step.effects.push(Effect::Job(job));
                return;
            }
            _ => self.parse(outcome, Role::Prove).map(|(proof, _)| proof),
        };
        let proof = proof.unwrap_or_else(|| Proof::not_demonstrated("The test's author failed.".into()));
        step.events.push(Event::ProofEnded {
            bug: bug.id.clone(),
            title: bug.title.clone(),
            status: proof.status.to_string(),
        });
        let green_test = proof.green_test();
        self.proofs.insert(bug.id.clone(), proof);
        if let Some(test_text) = green_test {
            self.pool.candidates.push(Candidate::of(&bug));
            let case = self.open_case(0, JuryReason::GreenTest { bug: bug.id, test_text }, step);
            bug.experiment.into_iter().for_each(|result| case.weigh(ScriptAuthor::Finder, result));
        }
    }

    /// Parses a call's answer. If that fails, it records the failure and returns `None`.
    fn parse<'a, T: serde::de::DeserializeOwned>(
        &mut self,
        outcome: &'a Outcome,
        role: Role,
    ) -> Option<(T, &'a [Option<Location>])> {
        outcome
            .result
            .parse()
            .map_err(|cause| self.failures.push(CallFailure { call: outcome.call.clone(), role, cause }))
            .ok()
    }
}
