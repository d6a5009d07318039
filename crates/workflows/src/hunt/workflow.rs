//! The hunt as a state machine: search, with juries beside it, then one synthesis, then the proofs.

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
    pub(super) harvest: CandidatePool,
    /// One for each candidate, in the same order.
    pub(super) trials: Vec<JuryCase>,
    /// The shards for which a scanner answered.
    pub(super) scanned: BTreeSet<usize>,
    /// Those for which an analyst did.
    pub(super) analysed: BTreeSet<usize>,
    /// The bugs that the backlog and the earlier hunt have, whose ids a bug that repeats one keeps.
    pub(super) known: KnownFindings,
    pub(super) failures: Vec<CallFailure>,
    pub(super) synthesis: Option<Synthesis>,
    calls: HuntCalls,
    /// The candidate and seat of each vote that is out.
    votes: HashMap<String, (usize, usize)>,
    has_concluded: bool,
    /// By a bug's id.
    pub(super) proofs: HashMap<String, Proof>,
    /// The bug of each test author's call, and of each job, that is out.
    proving: HashMap<String, ConfirmedBug>,
    authors_asked: usize,
}

pub(super) struct JuryCase {
    pub jury: Jury,
    shard: usize,
    pub occasion: JuryReason,
}

impl Workflow for Hunt {
    fn step(&mut self, outcomes: &[Outcome]) -> Step {
        let mut step = Step::default();
        // An earlier hunt's retrials are the first candidates.
        (self.trials.len()..self.harvest.candidates.len())
            .for_each(|number| self.open_jury(number, 0, JuryReason::Pushed, &mut step));
        for outcome in outcomes {
            if let Some(finder) = self.fleet.land(&outcome.call) {
                self.harvest(&finder, outcome, &mut step);
            } else if let Some((number, seat)) = self.votes.remove(&outcome.call) {
                let vote = self.parse::<Vote>(outcome, Role::Vote);
                self.trials[number].jury.record(seat, vote.map(|(vote, _)| vote));
                self.poll_jury(number, &mut step);
            } else if let Some(bug) = self.proving.remove(&outcome.call) {
                self.examine(bug, outcome, &mut step);
            } else {
                self.synthesis = self.parse(outcome, Role::Synthesis).map(|(synthesis, _)| synthesis);
                self.prove(&mut step);
            }
        }
        // Slots are filled once the whole step is harvested, so that each new finder knows every claim.
        let finders = self
            .fleet
            .refill(&self.plan, self.harvest.candidates.len())
            .into_iter()
            .map(|finder| Effect::Call(self.calls.finder(&finder, &self.harvest)));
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
            harvest: CandidatePool { candidates, settled: KnownFindings::of(&plan.settled), dropped: Vec::new() },
            known: KnownFindings::of(plan.filed.iter().chain(open)),
            plan,
            fleet: Fleet::default(),
            proofs: HashMap::new(),
            proving: HashMap::new(),
            trials: Vec::new(),
            scanned: BTreeSet::new(),
            analysed: BTreeSet::new(),
            authors_asked: 0,
            failures: Vec::new(),
            synthesis: None,
            votes: HashMap::new(),
            has_concluded: false,
        }
    }

    fn harvest(&mut self, finder: &Finder, outcome: &Outcome, step: &mut Step) {
        let known = self.harvest.candidates.len();
        let had_ended = self.fleet.has_ended;
        let answer =
            self.parse::<FinderAnswer>(outcome, if finder.pass == Pass::Rapid { Role::Rapid } else { Role::Deep });
        let raw = answer.as_ref().map(|(findings, _)| findings.bugs.len());
        if let Some((findings, spots)) = answer {
            if finder.pass == Pass::Rapid { &mut self.scanned } else { &mut self.analysed }.insert(finder.shard);
            self.harvest.sift(
                &finder.id,
                findings,
                spots,
                calls::most_findings(finder.pass),
                self.plan.settings.verify_budget,
            );
        }
        let new = known..self.harvest.candidates.len();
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
        step.events.extend((self.fleet.has_ended && !had_ended).then_some(Event::SearchEnded));
        new.for_each(|number| self.open_jury(number, finder.shard, JuryReason::Found, step));
    }

    /// Its jurors get the shard that shows its place, or else this one.
    fn open_jury(&mut self, number: usize, shard: usize, occasion: JuryReason, step: &mut Step) {
        let candidate = &self.harvest.candidates[number];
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
        self.trials.push(JuryCase { jury: Jury::new(&self.plan.settings), shard, occasion });
        self.poll_jury(number, step);
    }

    /// Asks the jury's next round, or announces its verdict.
    fn poll_jury(&mut self, number: usize, step: &mut Step) {
        let round = self.trials[number].jury.next_round();
        let trial = &self.trials[number];
        let candidate = &self.harvest.candidates[number];
        let jury = &trial.jury;
        for seat in round.clone() {
            let call = self.calls.juror(number, seat, candidate, (trial.shard, &trial.occasion), round.start > 0);
            self.votes.insert(call.id.clone(), (number, seat));
            step.effects.push(Effect::Call(call));
        }
        if !jury.is_out() {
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
            // The bugs that were merged into one that is now killed stand alone, and have no proof yet.
            if matches!(trial.occasion, JuryReason::GreenTest { .. }) {
                self.prove(step);
            }
        }
    }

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

    fn prove(&mut self, step: &mut Step) {
        let Some(briefing) = &self.plan.briefing else { return };
        let is_first_round = self.authors_asked == 0;
        for (position, bug) in (1..).zip(self.bugs()) {
            if bug.proof.is_some() || self.proving.values().any(|out| out.id == bug.id) {
                continue;
            }
            self.authors_asked = if is_first_round { position } else { self.authors_asked + 1 };
            let call = briefing.call(self.authors_asked, &bug);
            self.proving.insert(call.id.clone(), bug);
            step.effects.push(Effect::Call(call));
        }
    }

    /// An author's work goes to a job, and that job's result is the proof.
    fn examine(&mut self, bug: ConfirmedBug, outcome: &Outcome, step: &mut Step) {
        let proof = match &outcome.ending {
            CallResult::Answered(Answer { work: Some(work), .. }) => {
                let job = prover::job(&outcome.call, work.clone(), &bug);
                self.proving.insert(job.id.clone(), bug);
                return step.effects.push(Effect::Job(job));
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
        if let Some(shown) = green_test {
            self.harvest.candidates.push(Candidate::of(&bug));
            self.open_jury(self.trials.len(), 0, JuryReason::GreenTest { bug: bug.id, shown }, step);
        }
    }

    fn parse<'a, T: serde::de::DeserializeOwned>(
        &mut self,
        outcome: &'a Outcome,
        role: Role,
    ) -> Option<(T, &'a [Option<Location>])> {
        outcome
            .ending
            .parse()
            .map_err(|cause| self.failures.push(CallFailure { call: outcome.call.clone(), role, cause }))
            .ok()
    }
}
