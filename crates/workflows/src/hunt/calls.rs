//! Builds the model calls of a hunt (finder, juror and synthesis), with their prompts filled in.

use std::collections::BTreeSet;
use std::sync::Arc;

use bugjury_core::event::Role;
use bugjury_core::finding::place;
use bugjury_core::git::DiffSide;
use bugjury_core::text::{self, lines_that_fit};
use bugjury_engine::call::{AnswerCheck, Call, Prompt, Tier, render, schema_of};
use serde_json::{Value, json};

use super::assignments;
use super::candidate::Candidate;
use super::candidate_pool::{CandidatePool, FinderAnswer, PROSE_BYTES};
use super::case::{JuryCase, JuryReason};
use super::experiment;
use super::fleet::{Finder, Pass};
use super::guidance::rule_label;
use super::plan::{HuntPlan, INSTRUCTIONS};
use super::report::ConfirmedBug;
use super::scope::ScopeKind;
use super::shard::Shard;
use super::suggested_fix::LineReplacement;
use super::synthesis::Synthesis;
use super::vote::Vote;
use crate::review_rules::ReviewRule;

pub const SYNTHESIS: &str = "synthesis";

/// The checks of the juror's prompt that each seat begins with, so that five samples of one model do not all make the same
/// mistake. The first two seats can decide by themselves, so they get the checks that most false alarms fail.
const SEATS: [&str; 5] = ["there", "intended", "handled", "matters", "fair"];

pub struct HuntCalls {
    instructions: Arc<str>,
    /// The shared part of the prompt, for each shard.
    contexts: Vec<Arc<str>>,
    whole_files: bool,
    /// Whether the change is divided among several analysts, if analysts get assignments at all.
    has_several_assignments: bool,
    /// The files that appear in any shard.
    files: BTreeSet<String>,
    claims_room: usize,
    may_experiment: bool,
    /// Whether jurors are asked if the author meant it, and if the fault was there before.
    asks_about_origin: bool,
    rules: Vec<ReviewRule>,
}

impl HuntCalls {
    pub fn new(plan: &HuntPlan) -> Self {
        let context = |(shard, number): (&Shard, usize)| {
            render(
                include_str!("prompts/context.md"),
                &json!({"header": plan.header, "diff": shard.diff, "surroundings": shard.surroundings, "shard": number, "shards": plan.shards.len()}),
            )
            .into()
        };
        // With nothing new to hunt there is no shard, and a proof can still send an old bug back to a jury.
        let empty = plan.shards.is_empty().then(Shard::default);
        Self {
            instructions: INSTRUCTIONS.into(),
            contexts: plan.shards.iter().chain(&empty).zip(1..).map(context).collect(),
            has_several_assignments: assignments::divide(&plan.shards).len() > 1,
            whole_files: plan.scope.kind == ScopeKind::Paths,
            files: plan.shards.iter().flat_map(|shard| &shard.parts).map(|part| part.file.clone()).collect(),
            claims_room: plan.claims_room,
            may_experiment: plan.experiments.enabled,
            asks_about_origin: plan.has_current_rules,
            rules: plan.rules.clone(),
        }
    }

    pub fn finder(&self, finder: &Finder, pool: &CandidatePool) -> Call {
        let CandidatePool { candidates: claimed, already_judged, .. } = pool;
        // If the list must be cut, claims in the finder's own files are the ones to keep.
        let judged =
            self.files.iter().flat_map(|file| already_judged.in_file(file)).map(|it| (&it.file, it.line, &it.title));
        let mut claims: Vec<_> =
            claimed.iter().map(|it| (&it.spot.file, it.spot.line, &it.title)).chain(judged).collect();
        claims.sort_by_key(|(file, ..)| !finder.parts.iter().any(|part| part.file == **file));
        let claims = claims.iter().map(|(file, line, title)| format!("{}: {title}", place(file, *line)));
        let rules = render(
            include_str!("prompts/finder_rules.md"),
            &json!({"claimed": lines_that_fit(claims.collect(), self.claims_room), "may_experiment": self.may_experiment}),
        );
        let variables = json!({
            "parts": lines_that_fit(finder.parts.iter().map(ToString::to_string).collect(), self.claims_room),
            "is_one_of_many": self.contexts.len() > 1,
            "is_assigned": finder.assignment.is_some(),
            "has_other_analysts": self.has_several_assignments,
            "most": finder.max_findings(),
            "may_experiment": self.may_experiment,
            "whole_files": self.whole_files,
            "rules": rules,
        });
        let (role, tier, template) = match finder.pass {
            Pass::Rapid => (Role::Rapid, Tier::Fast, include_str!("prompts/rapid.md")),
            Pass::Deep => (Role::Deep, Tier::Deep, include_str!("prompts/deep.md")),
            Pass::Baseline => (Role::Deep, Tier::Deep, include_str!("prompts/baseline.md")),
        };
        let mut schema = schema_of::<FinderAnswer>();
        keep_field_if(&mut schema["properties"]["bugs"]["items"], "experiment", self.may_experiment);
        let subject = json!({"parts": finder.parts, "claimed": claimed.len()});
        Call {
            tier,
            checks: vec![AnswerCheck::Locates { list: "bugs".into() }],
            ..self.call(&finder.id, role, finder.shard, subject, render(template, &variables), schema)
        }
    }

    /// Builds the call that asks the juror in `seat` to vote on the candidate with this `number`.
    pub fn juror(&self, number: usize, seat: usize, candidate: &Candidate, case: &JuryCase) -> Call {
        let Candidate { spot: location, title, description, severity, category, .. } = candidate;
        let JuryCase { reason, experiment: result, .. } = case;
        let dissent = case.jury.dissent().map(|(seat, vote)| {
            let tried = case.counter_experiments.get(&seat).map(experiment::for_model);
            format!("{}\n\n{}", text::clip(&vote.evidence, PROSE_BYTES), tried.unwrap_or_default())
        });
        let applying = self.rules.iter().enumerate().filter(|(_, rule)| rule.covers_any([location.file.as_str()]));
        let rules: Vec<_> = applying.map(|(position, _)| rule_label(position)).collect();
        let variables = json!({
            "rules": rules,
            "claim": format!("Place: {}\nSeverity: {severity} ({category})\nClaim: {title}\n\n{description}", text::escape_controls(&place(&location.file, location.line))),
            "excerpt": location.excerpt.numbered().map(|(line, code)| format!("{line:>5}   {code}\n")).collect::<String>(),
            "at_base": location.side == DiffSide::Base,
            "whole_files": self.whole_files,
            "is_retrial": matches!(reason, JuryReason::Pushed),
            "green_test": if let JuryReason::GreenTest { test_text, .. } = reason { Some(test_text) } else { None },
            "first_check": SEATS[seat % SEATS.len()],
            "checks_script": seat < 2,
            "may_experiment": self.may_experiment,
            "experiment": result.as_ref().map(experiment::for_model),
            "status": result.as_ref().map(|result| result.status),
            "is_shown": case.is_shown(),
            "dissent": dissent,
            "replies": case.replies.join("\n"),
            "asks_about_origin": self.asks_about_origin,
        });
        let subject = json!({"file": location.file, "line": location.line, "title": title, "description": description});
        let mut schema = schema_of::<Vote>();
        keep_field_if(&mut schema, "experiment", self.may_experiment);
        schema["properties"]["rule"]["enum"] = rules.iter().map(|label| json!(label)).chain([Value::Null]).collect();
        keep_field_if(&mut schema, "rule", !rules.is_empty());
        keep_field_if(&mut schema, "intended", self.asks_about_origin);
        keep_field_if(&mut schema, "pre_existing", self.asks_about_origin && !self.whole_files);
        let mut checks = vec![AnswerCheck::Cites { field: "evidence".into() }];
        checks.extend(self.asks_about_origin.then(|| AnswerCheck::Quotes { field: "intended".into() }));
        let task = render(include_str!("prompts/juror.md"), &variables);
        let call = self.call(&format!("vote-{number}-{seat}"), Role::Vote, case.shard, subject, task, schema);
        Call { seat: Some(seat), checks, ..call }
    }

    /// Builds the call that summarises the confirmed bugs and groups those that share a root cause.
    pub fn synthesis(&self, survivors: &[ConfirmedBug], shard: usize) -> Call {
        let share = (self.claims_room * 2 / survivors.len()).max(120);
        let describe = |bug: &ConfirmedBug| {
            let place = place(&bug.file, bug.line);
            let claim = text::clip(&bug.description, share);
            let evidence = text::clip(&bug.evidence, share);
            format!(
                "Place: {}\nSeverity: {}\nClaim: {}\n\n{claim}\n\nThe jury's evidence: {evidence}",
                text::escape_controls(&place),
                bug.severity,
                bug.title
            )
        };
        let task = render(
            include_str!("prompts/synthesis.md"),
            &json!({"bugs": survivors.iter().map(describe).collect::<Vec<_>>()}),
        );
        let subject =
            json!({"bugs": survivors.iter().map(|bug| json!([bug.file, bug.line, bug.title])).collect::<Vec<_>>()});
        self.call(SYNTHESIS, Role::Synthesis, shard, subject, task, schema_of::<Synthesis>())
    }

    /// Builds the call that asks for a small fix of `bug`. `refusal` says why the last one was not good enough.
    pub fn suggestion(&self, id: &str, bug: &ConfirmedBug, shard: usize, refusal: Option<&str>) -> Call {
        let variables = json!({
            "finding": bug.for_model(),
            "experiment": bug.experiment.as_ref().map(experiment::for_model),
            "file": bug.file,
            "refusal": refusal,
        });
        let task = render(include_str!("prompts/suggest.md"), &variables);
        self.call(id, Role::Suggest, shard, json!({"bug": bug.id}), task, schema_of::<LineReplacement>())
    }

    fn call(&self, id: &str, role: Role, shard: usize, mut subject: Value, task: String, schema: Value) -> Call {
        subject["shard"] = shard.into();
        let prompt = Prompt {
            instructions: self.instructions.clone(),
            context: self.contexts[shard].clone(),
            task: task.trim_end().into(),
        };
        Call { may_experiment: self.may_experiment, ..Call::new(id.to_owned(), role, subject, prompt, schema) }
    }
}

/// Removes an optional field from an object's schema, unless the call asks for it.
fn keep_field_if(schema: &mut Value, field: &str, is_asked: bool) {
    if let Some(fields) = schema["properties"].as_object_mut() {
        fields.retain(|name, _| is_asked || name != field);
    }
}
