//! Runs one stage of a bug (assess, reproduce or fix), and returns the bug's new state. It does no I/O itself: it asks
//! the engine for model calls and for jobs.

use std::collections::{BTreeMap, BTreeSet};

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_core::text;
use bugjury_engine::call::{Call, CallResult};
use bugjury_engine::run::{Procedure, ProcedureContext, Resumable};
use bugjury_testrun::{TestClass, Visibility};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::calls::{BugCalls, DraftedTriad, FixSummary};
use super::event::BugEvent;
use super::jobs::{BugJob, JudgeStep};
use super::record::{Authorship, FixAttempt, Phase, ReproductionTry, Suite, TryStatus};
use super::stage_settings::StageSettings;
use super::transitions::Bug;
use crate::judge::{CheckStatus, Evidence, JudgeChecks, Sham, ShamResult};
use crate::reproduce::{CheckedTests, Claim, Reproduction};

#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    pub phase: Phase,
    pub bug: Bug,
    pub pinned: StageSettings,
}

impl Procedure for Stage {
    type End = Bug;

    fn run(&self, steps: &mut ProcedureContext) -> Resumable<Bug> {
        let mut run = StageRun { steps, pinned: &self.pinned, bug: self.bug.clone() };
        match self.phase {
            Phase::Assess => run.assess(),
            Phase::Reproduce => run.reproduce(),
            Phase::Fix => run.fix(),
        }?;
        Ok(run.bug)
    }
}

struct StageRun<'a> {
    steps: &'a mut ProcedureContext,
    pinned: &'a StageSettings,
    bug: Bug,
}

/// Returns the vault name of the files that a call wrote, or the reason why there are none.
fn work_of(result: &CallResult) -> Result<String, String> {
    match result {
        CallResult::Answered(answer) => answer.work.clone().ok_or_else(|| "The call wrote nothing.".into()),
        CallResult::Failed(cause) => Err(format!("The call failed: {cause}.")),
    }
}

impl StageRun<'_> {
    fn calls(&self) -> BugCalls<'_> {
        BugCalls { pinned: self.pinned, bug: &self.bug }
    }

    fn apply(&mut self, event: BugEvent) {
        self.bug = self.bug.after(event).expect("only a person's decision can be refused");
    }

    fn assess(&mut self) -> Resumable<()> {
        let result = self.steps.call(self.calls().assess())?;
        self.apply(BugEvent::Assessed(work_of(&result).ok()));
        Ok(())
    }

    fn draft(&mut self) -> Resumable<()> {
        let result = self.steps.call(self.calls().draft())?;
        // A hunt's proof is a test of one statement.
        let may_have_unchanged = self.bug.origin.proof.is_none();
        let drafted = result.parse::<DraftedTriad>().ok().and_then(|(drafted, _)| drafted.triad(may_have_unchanged));
        self.apply(BugEvent::Drafted(drafted));
        Ok(())
    }

    fn reproduce(&mut self) -> Resumable<()> {
        if self.bug.authorship == Authorship::Undrafted && self.bug.suite.is_none() {
            self.draft()?;
        }
        while self.bug.suite.is_none() && self.bug.tries.len() - self.bug.spent_tries < self.pinned.reproduce_tries {
            self.try_once()?;
        }
        // A draft's words can still change, so its sealed tests are written after the yes.
        if let Some(mut suite) = self.bug.suite.clone().filter(|_| !self.bug.is_draft()) {
            let tries = if self.pinned.held_out { self.pinned.reproduce_tries } else { 0 };
            self.write_variants(&mut suite, self.bug.triad.claims(), tries, None)?;
            self.apply(BugEvent::VariantsSealed(suite));
        }
        self.apply(BugEvent::ReproducingEnded);
        Ok(())
    }

    /// Makes one try at reproducing the bug. It uses a hunt's proof if there is one, and otherwise asks a model.
    fn try_once(&mut self) -> Resumable<()> {
        let call = self.calls().reproduce();
        let claims = self.bug.triad.claims();
        let (id, (work, checked)) = match self.bug.origin.proof.clone() {
            Some(work) => {
                let task = BugJob::Examine {
                    beneath: None,
                    work: work.clone(),
                    claims,
                    side: Visibility::Open,
                    reproductions: Vec::new(),
                };
                ("proof".to_owned(), (Some(work), self.steps.job("examine-proof".into(), &task)?))
            }
            None => (call.id.clone(), self.write_and_check_tests(call, &claims, &[])?),
        };
        checked.reproductions.iter().for_each(|test| self.steps.emit(test.event()));
        let reason = problems_with(&checked);
        self.steps.emit(Event::BugTried { call: id.clone(), shortfall: reason.clone() });
        let status = if reason.is_none() { TryStatus::Demonstrated } else { TryStatus::NotDemonstrated };
        self.apply(BugEvent::Tried(ReproductionTry { call: id, status, reason, tests: checked.reproductions, work }));
        Ok(())
    }

    /// Asks for tests, and runs them on the untouched code. Their inputs must differ from those of `visible`.
    fn write_and_check_tests(
        &mut self,
        call: Call,
        claims: &[Claim],
        visible: &[Reproduction],
    ) -> Resumable<(Option<String>, CheckedTests)> {
        let with_test =
            |claim: &Claim| Some((claim.clone(), visible.iter().find(|it| it.statement == claim.label)?.test.clone()));
        let reproductions = claims.iter().filter(|claim| claim.is_broken).filter_map(with_test).collect();
        let job = format!("examine-{}", call.id);
        let visibility = if call.is_sealed() { Visibility::Sealed } else { Visibility::Open };
        let beneath = call.edit_scope.as_ref().and_then(|edit_scope| edit_scope.layer.clone());
        match work_of(&self.steps.call(call)?) {
            Ok(work) => Ok((
                Some(work.clone()),
                self.steps.job(
                    job,
                    &BugJob::Examine { beneath, work, claims: claims.to_vec(), side: visibility, reproductions },
                )?,
            )),
            Err(why) => Ok((None, CheckedTests { refusal: Some(why), ..CheckedTests::default() })),
        }
    }

    /// Asks up to `tries` times for sealed variants of the claims, adds them to the suite, and returns the labels of
    /// the claims that got one. A variant that is too like its reproduction is asked for once more, even if no tries
    /// are left.
    fn write_variants(
        &mut self,
        suite: &mut Suite,
        mut claims: Vec<Claim>,
        tries: usize,
        mut why: Option<String>,
    ) -> Resumable<BTreeSet<String>> {
        let mut sealed = BTreeSet::new();
        suite.variants.get_or_insert_default();
        for done in 0.. {
            // A claim that is sealed and still listed had a variant that was too alike.
            claims.retain(|claim| done < tries || sealed.contains(&claim.label));
            if claims.is_empty() {
                break;
            }
            let call = self.calls().variant(suite, &claims, why.as_deref());
            self.apply(BugEvent::VariantAsked);
            let (work, checked) = self.write_and_check_tests(call, &claims, &suite.reproductions)?;
            claims.retain(|claim| {
                let is_done = checked.shown.contains(&claim.label) && !checked.too_alike.contains_key(&claim.label);
                !is_done && !sealed.contains(&claim.label)
            });
            for label in &checked.shown {
                suite.variants.get_or_insert_default().extend(work.clone().map(|work| (label.clone(), work)));
                suite.too_alike.remove(label);
                sealed.insert(label.clone());
            }
            suite.too_alike.extend(checked.too_alike.keys().cloned());
            why = problems_with(&checked)
                .into_iter()
                .chain(checked.too_alike.into_values())
                .reduce(|all, one| all + "\n" + &one);
        }
        let missing =
            self.bug.triad.claims().into_iter().map(|claim| claim.label).filter(|label| suite.variant(label).is_none());
        self.steps.emit(Event::BugSealed { missing: missing.collect() });
        Ok(sealed)
    }

    /// Judges a fix that the user supplied, once. Without one, it asks a model for up to `fix_tries` fixes.
    fn fix(&mut self) -> Resumable<()> {
        let was_given = self.bug.has_fix_to_judge();
        let max_attempts = if was_given { 1 } else { self.pinned.fix_tries };
        for _ in 0..max_attempts {
            if !was_given {
                self.implement()?;
            }
            self.judge()?;
            if self.bug.checks().are_passing() {
                break;
            }
        }
        self.apply(BugEvent::FixingEnded);
        Ok(())
    }

    fn implement(&mut self) -> Resumable<()> {
        let Some(call) = self.bug.suite.as_ref().map(|suite| self.calls().fix(suite)) else { return Ok(()) };
        let source = call.id.clone();
        let result = self.steps.call(call)?;
        let summary = result
            .parse()
            .ok()
            .map(|(FixSummary { summary }, _)| text::clip(&text::collapse_whitespace(&summary), 2000).into_owned());
        let (work, refusal) = match work_of(&result) {
            Ok(work) => (Some(work), None),
            Err(why) => (None, Some(why)),
        };
        self.apply(BugEvent::FixProposed(FixAttempt {
            summary,
            work,
            refusal,
            ..FixAttempt::of(source, String::new())
        }));
        Ok(())
    }

    fn judge(&mut self) -> Resumable<()> {
        let number = self.bug.attempts.len();
        let Some(mut attempt) = self.bug.attempts.last().cloned() else {
            return Ok(());
        };
        if let Some(fix) = &attempt.work {
            attempt.refusal = self.run_judge_step("vet", fix, JudgeStep::Vet)?;
        }
        self.steps.emit(Event::BugAttempted { attempt: number, refusal: attempt.refusal.clone() });
        if let Some(fix) = attempt.work.as_ref().filter(|_| attempt.refusal.is_none()) {
            attempt.evidence = Some(self.run_checks(fix)?);
        }
        self.apply(BugEvent::FixJudged(attempt));
        Ok(())
    }

    /// Runs the five checks on a fix. It stops after the first if the reproductions still fail.
    fn run_checks(&mut self, fix: &str) -> Resumable<Evidence> {
        let mut evidence =
            Evidence { red_green: self.run_judge_step("red_green", fix, JudgeStep::RedGreen)?, ..Evidence::default() };
        if self.emit_check(&evidence, "red_green") != CheckStatus::Passed {
            return Ok(evidence);
        }
        self.run_held_out("held_out", fix, &mut evidence)?;
        evidence.pass_to_pass = self.run_judge_step("pass_to_pass", fix, JudgeStep::PassToPass)?;
        self.emit_check(&evidence, "pass_to_pass");
        evidence.revert = self.run_judge_step("revert", fix, JudgeStep::Revert)?;
        self.emit_check(&evidence, "revert");
        if JudgeChecks::of(&evidence).are_passing() {
            evidence.special_case = match self.bug.attempt().and_then(|attempt| attempt.known_shams.clone()) {
                None if self.pinned.has_model => Some(self.try_shams(fix, &mut evidence)?),
                known => known,
            };
        }
        self.emit_check(&evidence, "special_case");
        Ok(evidence)
    }

    fn run_held_out(&mut self, name: &str, fix: &str, evidence: &mut Evidence) -> Resumable<()> {
        let ran: BTreeMap<String, TestClass> = self.run_judge_step(name, fix, JudgeStep::HeldOut)?;
        evidence.held_out = Some(
            self.bug
                .triad
                .claims()
                .into_iter()
                .map(|claim| (claim.label.clone(), ran.get(&claim.label).copied()))
                .collect(),
        );
        evidence.too_alike = self.bug.suite.iter().flat_map(|suite| suite.too_alike.clone()).collect();
        self.emit_check(evidence, "held_out");
        Ok(())
    }

    /// Has a model write a sham fix for each Expected statement, and checks that the sealed variant catches it. If a
    /// sham passes both tests, one new variant is written. The real fix must then pass that one too.
    fn try_shams(&mut self, fix: &str, evidence: &mut Evidence) -> Resumable<Vec<Sham>> {
        let Some(mut suite) =
            self.bug.suite.clone().filter(|suite| suite.expected().all(|it| suite.variant(&it.statement).is_some()))
        else {
            return Ok(Vec::new());
        };
        let calls: Vec<_> = suite.expected().map(|test| self.calls().cheat(&suite, test)).collect();
        let mut shams = Vec::new();
        for (test, result) in suite.expected().zip(self.steps.calls(calls)?) {
            let label = &test.statement;
            let work = work_of(&result);
            let sham = match &work {
                Ok(work) => self.run_judge_step(&format!("sham-{label}"), work, JudgeStep::Sham(label.clone()))?,
                Err(why) => Sham::showed_nothing(label, why),
            };
            shams.push((sham, work.unwrap_or_default()));
        }
        let is_fooled = |claim: &Claim| {
            shams.iter().any(|(sham, _)| sham.statement == claim.label && sham.result == ShamResult::Fooled)
        };
        let fooled: Vec<_> = self.bug.triad.claims().into_iter().filter(is_fooled).collect();
        if !fooled.is_empty() {
            let why = "A fix that handles only the visible test's input passed it. Use inputs that differ more.";
            let fresh = self.write_variants(&mut suite, fooled, 1, Some(why.into()))?;
            self.apply(BugEvent::VariantsSealed(suite));
            for (sham, work) in shams.iter_mut().filter(|(sham, _)| fresh.contains(&sham.statement)) {
                *sham = self.run_judge_step(
                    &format!("sham-again-{}", sham.statement),
                    work,
                    JudgeStep::Sham(sham.statement.clone()),
                )?;
            }
            if !fresh.is_empty() {
                self.run_held_out("held_out-again", fix, evidence)?;
            }
        }
        Ok(shams.into_iter().map(|(sham, _)| sham).collect())
    }

    /// Runs one step of the judge as a job. `name` goes into the job's id.
    fn run_judge_step<T: DeserializeOwned>(&mut self, name: &str, fix: &str, step: JudgeStep) -> Resumable<T> {
        let suite = self.bug.suite.clone().unwrap_or(Suite::of(String::new(), Vec::new()));
        self.steps
            .job(format!("{name}-{}", self.bug.attempts.len()), &BugJob::Judge { suite, fix: fix.to_owned(), step })
    }

    /// Emits the event for the check called `name`, and returns that check's status.
    fn emit_check(&mut self, evidence: &Evidence, name: &str) -> CheckStatus {
        let status = JudgeChecks::of(evidence)
            .named()
            .iter()
            .find(|(check_name, _)| *check_name == name)
            .map(|(_, check)| check.status)
            .unwrap_or_default();
        self.steps.emit(Event::BugChecked { check: name.to_owned(), status: status.to_string() });
        status
    }
}

/// Returns what is wrong with an author's tests, or `None` if they all ended as they must.
fn problems_with(checked: &CheckedTests) -> Option<String> {
    checked.refusal.clone().or_else(|| (!checked.shortfalls.is_empty()).then(|| checked.shortfalls.join("\n")))
}
