//! Builds the model calls of a recon (scouts and verifier), and defines the types of their answers.

use std::sync::Arc;

use bugjury_core::event::Role;
use bugjury_core::finding::Confidence;
use bugjury_core::text::{self, lines_that_fit};
use bugjury_engine::call::{AnswerCheck, Call, Prompt, Tier, render, schema_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::citations::Citations;
use super::partition::Territory;
use super::plan::ReconPlan;
use super::report::VerifierVerdict;
use super::survey::Survey;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScoutAnswer {
    pub notes: String,
    pub summary: String,
    pub confidence: Confidence,
    pub uncertain: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerifierAnswer {
    pub verdict: VerifierVerdict,
    pub answer: String,
    pub corrections: Vec<String>,
    pub thin: Vec<String>,
    pub confidence: Confidence,
}

pub fn scout_name(position: usize) -> String {
    format!("scout-{:02}", position + 1)
}

/// Builds the call for the scout of the territory at `position`. For a retry, `shortfall` says why the first call
/// failed.
pub fn scout(plan: &ReconPlan, position: usize, shortfall: Option<&str>) -> Call {
    let region = &plan.partition.territories[position].region;
    let (id, task) = match (scout_name(position), &plan.tasks[position]) {
        (name, task) if shortfall.is_some() => {
            (name + "-retry", render(include_str!("prompts/retry.md"), &json!({"task": task, "shortfall": shortfall})))
        }
        (name, task) => (name, task.clone()),
    };
    let subject = json!({"territory": text::digest(&json!(region).to_string())});
    let call = call(plan, id, Role::Scout, subject, task, schema_of::<ScoutAnswer>());
    Call { tier: Tier::Fast, region: Some(Arc::new(region.clone())), ..call }
}

pub fn verifier(plan: &ReconPlan, scouts: &[ScoutResult]) -> Call {
    let room = plan.notes_room / scouts.len();
    let each = |(position, (result, territory)): (usize, (&ScoutResult, &Territory))| {
        let answer = result.answer.as_ref().map(|answer| {
            json!({
                "notes": text::clip(&answer.notes, room * 2 / 3), "is_cut": answer.notes.len() > room * 2 / 3,
                "confidence": answer.confidence, "uncertain": lines_that_fit(answer.uncertain.clone(), room / 12).join("\n"),
            })
        });
        let paths = territory.region.paths.iter().map(|path| text::escape_controls(path)).collect();
        json!({
            "name": scout_name(position), "files": territory.files, "account": answer, "opened": result.opened,
            "paths": lines_that_fit(paths, (room / 12).min(2000)).join("\n"),
            "faults": lines_that_fit(result.citations.faults.clone(), room / 12).join("\n"),
        })
    };
    let variables = json!({
        "mode": plan.question.mode,
        "scouts": scouts.iter().zip(&plan.partition.territories).enumerate().map(each).collect::<Vec<_>>(),
        "index": plan.survey.as_ref().map(Survey::to_markdown).map(|words| text::clip(&words, room / 12).into_owned()),
    });
    let subject = json!({"notes": scouts.iter().map(|result| result.answer.is_some()).collect::<Vec<_>>()});
    let task = render(include_str!("prompts/verifier.md"), &variables);
    let call = call(plan, "verifier".into(), Role::Verifier, subject, task, schema_of::<VerifierAnswer>());
    Call { checks: vec![AnswerCheck::Says { field: "answer".into() }], ..call }
}

fn call(plan: &ReconPlan, id: String, role: Role, mut subject: Value, task: String, schema: Value) -> Call {
    subject["question"] = json!(plan.question);
    let prompt = Prompt {
        instructions: include_str!("prompts/instructions.md").trim_end().into(),
        context: render(include_str!("prompts/context.md"), &json!({"question": plan.question.text})).into(),
        task: task.trim_end().into(),
    };
    Call::new(id, role, subject, prompt, schema)
}

/// The result of scouting one territory.
#[derive(Clone, Debug, Default)]
pub struct ScoutResult {
    pub answer: Option<ScoutAnswer>,
    /// Why there is no answer, after both tries have failed.
    pub failure: Option<String>,
    /// How many files its scout read, if that is known.
    pub opened: Option<usize>,
    pub citations: Citations,
}
