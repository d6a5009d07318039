//! Builds the model calls of a hunt (finder, juror and synthesis), with their prompts filled in.

use std::collections::BTreeSet;
use std::sync::Arc;

use bugjury_core::event::Role;
use bugjury_core::finding::place;
use bugjury_core::git::DiffSide;
use bugjury_core::text::{self, lines_that_fit};
use bugjury_engine::call::{AnswerCheck, Call, Prompt, Tier, render, schema_of};
use serde_json::{Value, json};

use super::candidate::Candidate;
use super::candidate_pool::{CandidatePool, FinderAnswer};
use super::fleet::{Finder, Pass};
use super::jury::{JuryReason, Vote};
use super::plan::{HuntPlan, INSTRUCTIONS};
use super::report::ConfirmedBug;
use super::scope::ScopeKind;
use super::shard::Shard;
use super::synthesis::Synthesis;

pub const SYNTHESIS: &str = "synthesis";

/// Returns the maximum number of new candidates that are taken from one finder's answer.
pub fn max_findings(pass: Pass) -> usize {
    match pass {
        Pass::Rapid => 12,
        Pass::Deep => 3,
    }
}

pub struct HuntCalls {
    instructions: Arc<str>,
    /// The shared part of the prompt, for each shard.
    contexts: Vec<Arc<str>>,
    whole_files: bool,
    /// The files that appear in any shard.
    files: BTreeSet<String>,
    claims_room: usize,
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
            whole_files: plan.scope.kind == ScopeKind::Paths,
            files: plan.shards.iter().flat_map(|shard| &shard.parts).map(|part| part.file.clone()).collect(),
            claims_room: plan.claims_room,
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
            &json!({"claimed": lines_that_fit(claims.collect(), self.claims_room)}),
        );
        let parts = lines_that_fit(finder.parts.iter().map(ToString::to_string).collect(), self.claims_room);
        let max = max_findings(finder.pass);
        let (role, tier, task) = match finder.pass {
            Pass::Rapid => (
                Role::Rapid,
                Tier::Fast,
                render(include_str!("prompts/rapid.md"), &json!({"parts": parts, "most": max, "rules": rules})),
            ),
            Pass::Deep => (
                Role::Deep,
                Tier::Deep,
                render(include_str!("prompts/deep.md"), &json!({"part": parts[0], "most": max, "rules": rules})),
            ),
        };
        let subject = json!({"parts": finder.parts, "claimed": claimed.len()});
        Call {
            tier,
            checks: vec![AnswerCheck::Locates { list: "bugs".into() }],
            ..self.call(&finder.id, role, finder.shard, subject, task, schema_of::<FinderAnswer>())
        }
    }

    /// Builds the call that asks the juror in `seat` to vote on the candidate with this `number`.
    pub fn juror(
        &self,
        number: usize,
        seat: usize,
        candidate: &Candidate,
        (shard, reason): (usize, &JuryReason),
        urgent: bool,
    ) -> Call {
        let Candidate { spot: location, title, description, severity, category, .. } = candidate;
        // Each seat starts with a different check, so that five samples of one model do not all make the same mistake.
        // The first two seats can kill a finding by themselves, so they get the checks that most false alarms fail.
        let first_checks: &[usize] = if self.whole_files { &[1, 2, 3, 4, 5] } else { &[1, 2, 6, 3, 4] };
        let variables = json!({
            "claim": format!("Place: {}\nSeverity: {severity} ({category})\nClaim: {title}\n\n{description}", text::escape_controls(&place(&location.file, location.line))),
            "excerpt": location.excerpt.numbered().map(|(line, code)| format!("{line:>5}   {code}\n")).collect::<String>(),
            "at_base": location.side == DiffSide::Base,
            "whole_files": self.whole_files,
            "is_retrial": matches!(reason, JuryReason::Pushed),
            "green_test": if let JuryReason::GreenTest { test_text, .. } = reason { Some(test_text) } else { None },
            "first_check": first_checks[seat % first_checks.len()],
        });
        let subject = json!({"file": location.file, "line": location.line, "title": title, "description": description});
        let task = render(include_str!("prompts/juror.md"), &variables);
        let call = self.call(&format!("vote-{number}-{seat}"), Role::Vote, shard, subject, task, schema_of::<Vote>());
        Call { seat: Some(seat), urgent, checks: vec![AnswerCheck::Cites { field: "evidence".into() }], ..call }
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

    fn call(&self, id: &str, role: Role, shard: usize, mut subject: Value, task: String, schema: Value) -> Call {
        subject["shard"] = shard.into();
        let prompt = Prompt {
            instructions: self.instructions.clone(),
            context: self.contexts[shard].clone(),
            task: task.trim_end().into(),
        };
        Call::new(id.to_owned(), role, subject, prompt, schema)
    }
}
