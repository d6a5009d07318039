//! The part of a hunt that gets each shown bug a suggested fix. A fix that is refused is asked for once more.

use std::collections::{HashMap, HashSet};

use bugjury_core::event::Event;
use bugjury_core::text::{self, collapse_whitespace};
use bugjury_engine::call::Outcome;
use bugjury_engine::run::{Effect, Step};

use super::calls::HuntCalls;
use super::jobs;
use super::plan::HuntPlan;
use super::report::ConfirmedBug;
use super::suggested_fix::{LineReplacement, SuggestedFix};
use super::suggestion_check::SuggestionResult;

const MAX_BUGS: usize = 10;
const MAX_TRIES: usize = 2;
const MAX_FEEDBACK_BYTES: usize = 4000;
const MAX_NOTICE_BYTES: usize = 200;

#[derive(Default)]
pub struct Suggestions {
    /// The fixes that passed their checks, by bug id.
    pub good: HashMap<String, SuggestedFix>,
    asked_for: HashSet<String>,
    /// What each pending call or job is for, by its id.
    pending: HashMap<String, SuggestionTry>,
}

struct SuggestionTry {
    bug: ConfirmedBug,
    /// The bug's number among those that were asked for, and the number of the try. Both count from 1.
    numbers: (usize, usize),
    /// The fix, once a call has proposed one and a job is judging it.
    proposed: Option<LineReplacement>,
}

impl Suggestions {
    /// Asks for a fix of each of the bugs that could have one and has not been asked for.
    pub fn ask(&mut self, bugs: Vec<ConfirmedBug>, calls: &HuntCalls, plan: &HuntPlan, step: &mut Step) {
        for bug in bugs.into_iter().filter(|bug| bug.wants_suggestion()) {
            if self.asked_for.len() < MAX_BUGS && self.asked_for.insert(bug.id.clone()) {
                let attempt = SuggestionTry { bug, numbers: (self.asked_for.len(), 1), proposed: None };
                self.call(attempt, None, calls, plan, step);
            }
        }
    }

    pub fn awaits(&self, id: &str) -> bool {
        self.pending.contains_key(id)
    }

    pub fn handle(&mut self, outcome: &Outcome, calls: &HuntCalls, plan: &HuntPlan, step: &mut Step) {
        let Some(SuggestionTry { bug, numbers: (number, nth), proposed }) = self.pending.remove(&outcome.call) else {
            return;
        };
        let why_not = match (proposed, bug.failing_experiment()) {
            (None, Some(experiment)) => match outcome.result.parse::<LineReplacement>() {
                Ok((lines, _)) if lines.replacement.is_some() => {
                    let job = jobs::suggestion(&outcome.call, &bug.file, lines.clone(), experiment.script.clone());
                    self.pending
                        .insert(job.id.clone(), SuggestionTry { bug, numbers: (number, nth), proposed: Some(lines) });
                    return step.effects.push(Effect::Job(job));
                }
                Ok(_) => "No fix fits in one run of the changed lines.".to_owned(),
                Err(cause) => format!("The call failed: {cause}."),
            },
            (proposed, _) => match outcome.result.parse().map(|(result, _)| result) {
                Ok(SuggestionResult::Good(fix)) => return drop(self.good.insert(bug.id, fix)),
                Ok(SuggestionResult::Refused(why)) if nth < MAX_TRIES => {
                    let feedback =
                        format!("{}\n\n{}", serde_json::json!(proposed), text::clip(&why, MAX_FEEDBACK_BYTES));
                    let again = SuggestionTry { bug, numbers: (number, nth + 1), proposed: None };
                    return self.call(again, Some(&feedback), calls, plan, step);
                }
                Ok(SuggestionResult::Refused(why) | SuggestionResult::Impossible(why)) | Err(why) => why,
            },
        };
        let why_not = text::clip(&collapse_whitespace(&why_not), MAX_NOTICE_BYTES).into_owned();
        step.events.push(Event::notice(format!("No fix is suggested for {}. {why_not}", bug.id)));
    }

    fn call(
        &mut self,
        attempt: SuggestionTry,
        refusal: Option<&str>,
        calls: &HuntCalls,
        plan: &HuntPlan,
        step: &mut Step,
    ) {
        let SuggestionTry { bug, numbers: (number, nth), .. } = &attempt;
        let id = format!("suggest-{number}-{nth}");
        let shard = plan.shard_showing(&bug.file, bug.line).unwrap_or(0);
        step.effects.push(Effect::Call(calls.suggestion(&id, bug, shard, refusal)));
        self.pending.insert(id, attempt);
    }
}
