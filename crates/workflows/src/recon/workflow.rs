//! Runs a recon's scouts and then its verifier. It does no I/O itself: it asks the engine for model calls and for jobs.

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_engine::call::CallResult;
use bugjury_engine::run::{Procedure, ProcedureContext, Resumable};

use super::calls::{self, ScoutAnswer, ScoutResult, VerifierAnswer};
use super::citations::Citations;
use super::plan::ReconPlan;

/// The results that the run has gathered so far.
#[derive(Clone, Debug, Default)]
pub struct ReconResults {
    pub scouts: Vec<ScoutResult>,
    /// The verifier's answer with its checked citations, or why it gave none.
    pub verification: Option<Result<(VerifierAnswer, Citations), String>>,
}

impl Procedure for ReconPlan {
    type End = ReconResults;

    /// Always returns results, even while calls are pending, so that a run that is stopped can report what it has.
    fn run(&self, steps: &mut ProcedureContext) -> Resumable<ReconResults> {
        let sent: Vec<_> = (0..self.tasks.len()).map(|position| self.scout(steps, position)).collect();
        let all_are_back = sent.iter().all(Result::is_ok);
        let scouts: Vec<_> = sent.into_iter().map(Result::unwrap_or_default).collect();
        let has_notes = scouts.iter().any(|scout| scout.answer.is_some());
        let verification = (all_are_back && has_notes).then(|| self.verify(steps, &scouts).ok()).flatten();
        Ok(ReconResults { scouts, verification })
    }
}

impl ReconPlan {
    fn scout(&self, steps: &mut ProcedureContext, position: usize) -> Resumable<ScoutResult> {
        let mut result = steps.call(calls::scout(self, position, None))?;
        if let Err(shortfall) = parse_scout_answer(&result) {
            result = steps.call(calls::scout(self, position, Some(&shortfall)))?;
        }
        let name = calls::scout_name(position);
        let answer = match parse_scout_answer(&result) {
            Ok(answer) => answer,
            Err(cause) => return Ok(ScoutResult { failure: Some(cause), ..ScoutResult::default() }),
        };
        let citations: Citations = steps.job(format!("check-{name}"), &answer.notes)?;
        let event = Event::Scouted { scout: name.clone(), cited: citations.sound, miscited: citations.faults.len() };
        steps.emit_once(name, event);
        let opened = if let CallResult::Answered(raw) = result { raw.opened } else { None };
        Ok(ScoutResult { answer: Some(answer), failure: None, opened, citations })
    }

    fn verify(
        &self,
        steps: &mut ProcedureContext,
        scouts: &[ScoutResult],
    ) -> Resumable<Result<(VerifierAnswer, Citations), String>> {
        Ok(match steps.call(calls::verifier(self, scouts))?.parse::<VerifierAnswer>() {
            Ok((verification, _)) => {
                let citations = steps.job("check-verifier".into(), &verification.answer)?;
                Ok((verification, citations))
            }
            Err(cause) => Err(cause),
        })
    }
}

fn parse_scout_answer(result: &CallResult) -> Result<ScoutAnswer, String> {
    let (answer, _) = result.parse::<ScoutAnswer>()?;
    if answer.notes.contains(char::is_alphanumeric) { Ok(answer) } else { Err("its notes were empty".into()) }
}
