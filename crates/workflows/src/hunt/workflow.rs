//! The hunt as a state machine. Finders search while juries judge what they find. Then one synthesis call merges the
//! confirmed bugs, and with `--prove` each of them gets a test.

use std::collections::{BTreeSet, HashMap};

use bugjury_core::event::{Event, Role};
use bugjury_core::git::Location;
use bugjury_engine::call::{Answer, CallResult, Outcome};
use bugjury_engine::run::{Effect, Step, Workflow};

use super::calls::{self, HuntCalls};
use super::candidate::Candidate;
use super::candidate_pool::{CandidatePool, FinderAnswer};
use super::fleet::{Finder, FinderResult, Fleet, Pass};
use super::jury::{Jury, JuryReason, Vote};
use super::known_findings::KnownFindings;
use super::plan::HuntPlan;
use super::proof::Proof;
use super::prover;
use super::report::{CallFailure, ConfirmedBug, DropReason};
use super::synthesis::Synthesis;

pub struct Hunt {
    pub(super) plan: HuntPlan,
    pub(super) fleet: Fleet,
    pub(super) pool: CandidatePool,
    /// The jury of each candidate, in the same order as the candidates.
    pub(super) cases: Vec<JuryCase>,
    /// The shards for which a scanner answered.
    pub(super) scanned: BTreeSet<usize>,
    /// The shards for which an analyst answered.
    pub(super) analysed: BTreeSet<usize>,
    /// The bugs in the backlog and in the earlier hunt. A bug that repeats one of them takes its id.
    pub(super) known: KnownFindings,
    pub(super) failures: Vec<CallFailure>,
    pub(super) synthesis: Option<Synthesis>,
    calls: HuntCalls,
    /// The candidate and the seat of each pending juror call, by call id.
    votes: HashMap<String, (usize, usize)>,
    has_concluded: bool,
    /// The finished proofs, by bug id.
    pub(super) proofs: HashMap<String, Proof>,
    /// The bug that each pending test author's call or proof job is for, by the id of the call or job.
    proving: HashMap<String, ConfirmedBug>,
    authors_asked: usize,
}

pub(super) struct JuryCase {
    pub jury: Jury,
    shard: usize,
    pub reason: JuryReason,
}

impl Workflow for Hunt {
    fn step(&mut self, outcomes: &[Outcome]) -> Step {
        let mut step = Step::default();
        // An earlier hunt's retrials are the first candidates.
        for number in self.cases.len()..self.pool.candidates.len() {
            self.open_jury(number, 0, JuryReason::Pushed, &mut step);
        }
        for outcome in outcomes {
            if let Some(finder) = self.fleet.finish(&outcome.call) {
                self.handle_finder_answer(&finder, outcome, &mut step);
            } else if let Some((number, seat)) = self.votes.remove(&outcome.call) {
                let vote = self.parse::<Vote>(outcome, Role::Vote);
                self.cases[number].jury.record(seat, vote.map(|(vote, _)| vote));
                self.poll_jury(number, &mut step);
            } else if let Some(bug) = self.proving.remove(&outcome.call) {
                self.handle_proof_step(bug, outcome, &mut step);
            } else {
                self.synthesis = self.parse(outcome, Role::Synthesis).map(|(synthesis, _)| synthesis);
                self.prove(&mut step);
            }
        }
        // Slots are filled only after all of this step's answers are handled, so that each new finder knows every
        // candidate.
        let finders = self
            .fleet
            .refill(&self.plan, self.pool.candidates.len())
            .into_iter()
            .map(|finder| Effect::Call(self.calls.finder(&finder, &self.pool)));
        step.effects.splice(0..0, finders);
        if self.fleet.is_idle() && self.votes.is_empty() && !self.has_concluded {
            self.conclude(&mut step);
        }
        step
    }
}

impl Hunt {
    pub fn new(plan: HuntPlan) -> Self {
        let retrials = plan.earlier.iter().flat_map(|earlier| &earlier.retrials).filter(|_| !plan.shards.is_empty());
        let candidates = retrials.map(|retrial| retrial.candidate.clone()).collect();
        let open = plan.settled.iter().filter(|it| it.reason == DropReason::Duplicate && !it.ids.is_empty());
        Self {
            calls: HuntCalls::new(&plan),
            pool: CandidatePool { candidates, already_judged: KnownFindings::of(&plan.settled), dropped: Vec::new() },
            known: KnownFindings::of(plan.filed.iter().chain(open)),
            plan,
            fleet: Fleet::default(),
            proofs: HashMap::new(),
            proving: HashMap::new(),
            cases: Vec::new(),
            scanned: BTreeSet::new(),
            analysed: BTreeSet::new(),
            authors_asked: 0,
            failures: Vec::new(),
            synthesis: None,
            votes: HashMap::new(),
            has_concluded: false,
        }
    }

    fn handle_finder_answer(&mut self, finder: &Finder, outcome: &Outcome, step: &mut Step) {
        let known = self.pool.candidates.len();
        let had_ended = self.fleet.has_ended;
        let answer =
            self.parse::<FinderAnswer>(outcome, if finder.pass == Pass::Rapid { Role::Rapid } else { Role::Deep });
        let raw = answer.as_ref().map(|(findings, _)| findings.bugs.len());
        if let Some((findings, locations)) = answer {
            let covered_shards = if finder.pass == Pass::Rapid { &mut self.scanned } else { &mut self.analysed };
            covered_shards.insert(finder.shard);
            self.pool.add_findings(
                &finder.id,
                findings,
                locations,
                calls::max_findings(finder.pass),
                self.plan.settings.verify_budget,
            );
        }
        let new = known..self.pool.candidates.len();
        let found = match raw {
            _ if !new.is_empty() => FinderResult::New,
            Some(_) if finder.claims < known && self.plan.searches_thoroughly => FinderResult::Outdated,
            _ => FinderResult::Dry,
        };
        self.fleet.count_pass(&self.plan, finder.pass, found);
        let dry_streak = self.fleet.dry_streak;
        let dry_limit = self.plan.settings.dry_streak;
        step.events.extend(raw.map(|raw| Event::Harvested {
            finder: finder.id.clone(),
            raw,
            new: new.len(),
            dry_streak,
            dry_limit,
        }));
        if self.fleet.has_ended && !had_ended {
            step.events.push(Event::SearchEnded);
        }
        new.for_each(|number| self.open_jury(number, finder.shard, JuryReason::Found, step));
    }

    /// Opens a jury for the candidate with this `number`. Its jurors are shown the shard that has the candidate's
    /// location, or else `shard`.
    fn open_jury(&mut self, number: usize, shard: usize, reason: JuryReason, step: &mut Step) {
        let candidate = &self.pool.candidates[number];
        let file = candidate.spot.file.clone();
        let line = candidate.spot.line;
        let shard = self.plan.shard_showing(&file, line).unwrap_or(shard);
        step.events.push(Event::JuryOpened {
            candidate: number,
            file,
            line,
            title: candidate.title.clone(),
            severity: candidate.severity,
        });
        self.cases.push(JuryCase { jury: Jury::new(&self.plan.settings), shard, reason });
        self.poll_jury(number, step);
    }

    /// Asks the jury's next round, or announces its verdict.
    fn poll_jury(&mut self, number: usize, step: &mut Step) {
        let round = self.cases[number].jury.next_round();
        let case = &self.cases[number];
        let candidate = &self.pool.candidates[number];
        let jury = &case.jury;
        for seat in round.clone() {
            let call = self.calls.juror(number, seat, candidate, (case.shard, &case.reason), round.start > 0);
            self.votes.insert(call.id.clone(), (number, seat));
            step.effects.push(Effect::Call(call));
        }
        if !jury.has_pending_votes() {
            let file = candidate.spot.file.clone();
            let line = candidate.spot.line;
            let title = candidate.title.clone();
            step.events.push(Event::JuryClosed {
                candidate: number,
                file,
                line,
                title,
                verdict: jury.verdict(),
                vote: jury.tally(),
            });
            // If this jury killed a merged bug, its members become separate bugs, which have no proof yet.
            if matches!(case.reason, JuryReason::GreenTest { .. }) {
                self.prove(step);
            }
        }
    }

    /// Asks for the synthesis if two or more bugs are confirmed, and otherwise goes straight to the proofs.
    fn conclude(&mut self, step: &mut Step) {
        self.has_concluded = true;
        let survivors = self.survivors();
        if let [worst, _, ..] = &survivors[..] {
            let shard = self.plan.shard_showing(&worst.file, worst.line).unwrap_or(0);
            step.effects.push(Effect::Call(self.calls.synthesis(&survivors, shard)));
        } else {
            self.prove(step);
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
                let job = prover::job(&outcome.call, work.clone(), &bug);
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
            self.open_jury(self.cases.len(), 0, JuryReason::GreenTest { bug: bug.id, test_text }, step);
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
