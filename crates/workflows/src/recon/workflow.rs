//! A recon from its scouts to its verifier, with no I/O.

use bugjury_core::error::Result;
use bugjury_core::event::Event;
use bugjury_engine::call::CallResult;
use bugjury_engine::run::{Procedure, ProcedureContext, Resumable};

use super::calls::{self, ScoutAnswer, ScoutResult, VerifierAnswer};
use super::citations::Citations;
use super::plan::ReconPlan;

/// As far as the run has come.
#[derive(Clone, Debug, Default)]
pub struct ReconResults {
    pub scouts: Vec<ScoutResult>,
    /// The verifier's answer with its checked citations, or why it gave none.
    pub ruling: Option<Result<(VerifierAnswer, Citations), String>>,
}

impl Procedure for ReconPlan {
    type End = ReconResults;

    /// It always has an end, so that a run that is stopped can report what it has.
    fn run(&self, steps: &mut ProcedureContext) -> Resumable<ReconResults> {
        let sent: Vec<_> = (0..self.tasks.len()).map(|position| self.scout(steps, position)).collect();
        let all_are_back = sent.iter().all(Result::is_ok);
        let scouts: Vec<_> = sent.into_iter().map(Result::unwrap_or_default).collect();
        let has_notes = scouts.iter().any(|scouted| scouted.account.is_some());
        let ruling = (all_are_back && has_notes).then(|| self.verify(steps, &scouts).ok()).flatten();
        Ok(ReconResults { scouts, ruling })
    }
}

impl ReconPlan {
    fn scout(&self, steps: &mut ProcedureContext, position: usize) -> Resumable<ScoutResult> {
        let mut ending = steps.call(calls::scout(self, position, None))?;
        if let Err(shortfall) = account_in(&ending) {
            ending = steps.call(calls::scout(self, position, Some(&shortfall)))?;
        }
        let (name, account) = match account_in(&ending) {
            Ok(account) => (calls::scout_name(position), account),
            Err(cause) => return Ok(ScoutResult { failure: Some(cause), ..ScoutResult::default() }),
        };
        let citations: Citations = steps.job(format!("check-{name}"), &account.notes)?;
        let told = Event::Scouted { scout: name.clone(), cited: citations.sound, miscited: citations.faults.len() };
        steps.emit_once(name, told);
        let opened = if let CallResult::Answered(answer) = ending { answer.opened } else { None };
        Ok(ScoutResult { account: Some(account), failure: None, opened, citations })
    }

    fn verify(
        &self,
        steps: &mut ProcedureContext,
        scouts: &[ScoutResult],
    ) -> Resumable<Result<(VerifierAnswer, Citations), String>> {
        Ok(match steps.call(calls::verifier(self, scouts))?.parse::<VerifierAnswer>() {
            Ok((ruling, _)) => {
                let citations = steps.job("check-verifier".into(), &ruling.answer)?;
                Ok((ruling, citations))
            }
            Err(cause) => Err(cause),
        })
    }
}

fn account_in(ending: &CallResult) -> Result<ScoutAnswer, String> {
    let (account, _) = ending.parse::<ScoutAnswer>()?;
    if account.notes.contains(char::is_alphanumeric) { Ok(account) } else { Err("its notes were empty".into()) }
}
