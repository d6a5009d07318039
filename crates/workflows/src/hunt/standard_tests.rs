//! Tests whole hunts of the standard effort, with random answers, experiments, failures and arrival orders.

use std::collections::BTreeMap;

use bugjury_core::config::HuntSettings;
use bugjury_core::event::Role;
use bugjury_core::finding::JuryVerdict;
use bugjury_engine::call::{Answer, CallResult, Outcome};
use bugjury_engine::journal::Journal;
use bugjury_engine::run::JournaledWorkflow;
use bugjury_testrun::experiment::{Experiment, ExperimentResult, ScriptEnding, ScriptRun};
use fastrand::Rng;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::plan::HuntPlan;
use super::report::ExperimentsSummary;
use super::tests::{new_record, plan, random_result, report_of};
use super::workflow::Hunt;

/// Gives some of an answer's findings, or its vote, an experiment. Some of those are malformed.
fn with_experiments(mut result: CallResult, rng: &mut Rng) -> CallResult {
    if let CallResult::Answered(Answer { value, .. }) = &mut result {
        let holders = match value.get("bugs") {
            Some(_) => value["bugs"].as_array_mut().unwrap().iter_mut().collect(),
            None => vec![value],
        };
        for holder in holders {
            holder["experiment"] =
                [Value::Null, json!({}), json!({"command": "x"}), json!({"command": "y"})][rng.usize(..4)].take();
        }
    }
    result
}

fn random_experiment(rng: &mut Rng) -> CallResult {
    use ScriptEnding::{Broke, Bug, LacksNewCode, Passed};
    let run = |ending| ScriptRun { exit: None, output: String::new(), ending, note: None };
    let head = run([Bug, Bug, Passed, Broke][rng.usize(..4)]);
    let base = run([Passed, LacksNewCode, Bug, Broke][rng.usize(..4)]);
    let result = (rng.usize(..10) > 0).then(|| ExperimentResult::of(Experiment::default(), head, Some(base)));
    CallResult::Answered(Answer::of(json!(result)))
}

proptest! {
    #![proptest_config(bugjury_core::seeded!(80))]
    #[test]
    fn no_finding_is_lost_and_only_a_script_that_sees_the_fault_shortens_a_jury(
        shards in 1..4usize,
        failure_rate in prop::sample::select(vec![0.0, 0.0, 0.2]),
        seed: u64,
    ) {
        let mut rng = Rng::with_seed(seed);
        let journal = Journal::in_memory().unwrap();
        let log = new_record(&journal);
        let experiments = ExperimentsSummary { enabled: true, reason: None };
        let plan = HuntPlan { experiments, ..plan(HuntSettings::default(), shards) };
        let rebuild = || JournaledWorkflow::rebuild(Hunt::new(plan.clone()), log).unwrap();
        let mut journaled = rebuild();
        let mut raw_findings = 0;
        let mut passes = BTreeMap::<u64, usize>::new();
        loop {
            journaled.advance(&|_| ()).unwrap();
            let job = journaled.next_job().filter(|_| journaled.open_calls().is_empty() || rng.bool());
            let outcome = match (job, rng.choice(journaled.open_calls())) {
                (Some(job), _) => Outcome { call: job.id.clone(), result: random_experiment(&mut rng) },
                (None, Some(call)) => {
                    let result = with_experiments(random_result(call, &mut rng, failure_rate), &mut rng);
                    let answer = result.parse::<Value>().map(|(value, _)| value).unwrap_or_default();
                    raw_findings += answer["bugs"].as_array().map_or(0, Vec::len);
                    *passes.entry(call.subject["shard"].as_u64().unwrap()).or_default() += usize::from(call.role == Role::Deep);
                    Outcome { call: call.id.clone(), result }
                }
                (None, None) => break,
            };
            log.add_to_inbox(&outcome.call.clone(), &outcome).unwrap();
        }

        let hunt = &journaled.workflow;
        let report = report_of(hunt);
        prop_assert_eq!(report.stats.voted + report.dropped.len(), raw_findings);
        prop_assert!(passes.len() == shards && passes.values().all(|passes| *passes >= 1));
        prop_assert!(report.stats.deep_spawned <= shards + report.stats.voted);
        prop_assert!(failure_rate > 0.0 || report.undecided.is_empty());
        for judged in hunt.first_juries().filter(|it| it.case.verdict() == JuryVerdict::Confirmed) {
            let sees_fault = judged.case.experiment.as_ref().is_some_and(|result| result.status.sees_fault());
            let tally = judged.case.jury.tally();
            prop_assert!(tally.starts_with(['4', '5']) || (sees_fault && tally.starts_with(['2', '3'])), "{}", tally);
        }
        prop_assert!(report.bugs.is_sorted_by_key(|bug| (bug.severity, !bug.is_shown())));
        prop_assert_eq!(report_of(&rebuild().workflow), report);
    }
}
