//! Builds the model calls that reproduce and fix a bug, with their prompts filled in.

use bugjury_core::event::Role;
use bugjury_engine::call::{AnswerCheck, Call, EditScope, Prompt, render, schema_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::home;
use super::record::{FixAttempt, Suite, TryStatus};
use super::stage_settings::StageSettings;
use super::transitions::Bug;
use super::triad::Triad;
use crate::judge::JudgeChecks;
use crate::reproduce::{self, AuthoredTests, Claim, Reproduction, Variants};

#[derive(Deserialize, JsonSchema)]
pub(super) struct FixSummary {
    pub summary: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct DraftedTriad {
    #[schemars(length(max = 600))]
    current: String,
    #[schemars(length(max = 600))]
    expected: String,
    #[schemars(length(max = 600))]
    unchanged: Option<String>,
}

impl DraftedTriad {
    pub fn triad(self, may_have_unchanged: bool) -> Option<Triad> {
        let unchanged = self.unchanged.filter(|statement| may_have_unchanged && !statement.trim().is_empty());
        Triad::new(&self.current, &[self.expected], unchanged.as_slice()).ok()
    }
}

pub(super) struct BugCalls<'a> {
    pub pinned: &'a StageSettings,
    pub bug: &'a Bug,
}

fn render_tests(tests: &[Reproduction]) -> String {
    render(include_str!("prompts/tests.md"), &json!({"tests": tests}))
}

impl BugCalls<'_> {
    /// Builds the call that drafts the statements from the finding.
    pub fn draft(&self) -> Call {
        let origin = &self.bug.origin;
        let variables = json!({"finding": origin.background, "may_have_unchanged": origin.proof.is_none()});
        let prompt = Prompt {
            instructions: include_str!("prompts/draft_instructions.md").trim_end().into(),
            context: reproduce::project(&self.pinned.layout, self.pinned.command.as_deref()).into(),
            task: render(include_str!("prompts/draft.md"), &variables).into(),
        };
        let call = Call::new("draft".into(), Role::Draft, json!(origin.id()), prompt, schema_of::<DraftedTriad>());
        Call { checks: ["current", "expected"].map(|field| AnswerCheck::Says { field: field.into() }).into(), ..call }
    }

    /// Builds the call that writes Spec Kit's `assessment.md`.
    pub fn assess(&self) -> Call {
        let slug = &self.bug.slug;
        let lines = self.bug.triad.lines("");
        let command = self
            .pinned
            .assess_command
            .as_deref()
            .unwrap_or_default()
            .replace("$ARGUMENTS", &format!("{lines}slug={slug}"));
        let variables =
            json!({"slug": slug, "folder": home::assessment_folder(slug), "lines": lines, "command": command});
        self.call(
            "assess".into(),
            Role::Assess,
            render(include_str!("prompts/assess.md"), &variables),
            None,
            &self.bug.triad.claims(),
        )
    }

    /// Builds the call that writes the tests. It is shown every try that a person rejected, and the last try if it
    /// failed.
    pub fn reproduce(&self) -> Call {
        let tries = &self.bug.tries;
        let is_shown = |(position, status): (usize, TryStatus)| {
            status == TryStatus::Rejected || (status == TryStatus::NotDemonstrated && position + 1 == tries.len())
        };
        let earlier: Vec<_> = tries
            .iter()
            .enumerate()
            .filter(|(position, it)| is_shown((*position, it.status)))
            .map(|(_, it)| it)
            .collect();
        let variables = json!({
            "rules": reproduce::RULES,
            "background": self.bug.origin.background,
            "earlier": earlier,
            "slug": self.bug.is_draft().then_some(&self.bug.slug),
        });
        let task = render(include_str!("prompts/reproduce.md"), &variables);
        self.call(format!("reproduce-{}", tries.len() + 1), Role::Reproduce, task, None, &self.bug.triad.claims())
    }

    /// Builds the call that writes sealed variants for `claims`. `shortfall` says what was wrong with the previous
    /// ones.
    pub fn variant(&self, suite: &Suite, claims: &[Claim], shortfall: Option<&str>) -> Call {
        let number = self.bug.variant_calls + 1;
        let variables = json!({
            "labels": claims.iter().map(|claim| &claim.label).collect::<Vec<_>>(), "token": format!("{}{number}", self.pinned.token),
            "rules": reproduce::RULES, "tests": render_tests(&suite.reproductions), "shortfall": shortfall,
        });
        self.call(
            format!("variant-{number}"),
            Role::Variant,
            render(include_str!("prompts/variant.md"), &variables),
            Some(suite),
            &self.bug.triad.claims(),
        )
    }

    /// Builds the call that writes a fix. It is shown why the previous attempt failed.
    pub fn fix(&self, suite: &Suite) -> Call {
        let last = self.bug.attempts.last().and_then(|FixAttempt { summary, refusal, evidence, .. }| {
            let failure = refusal.clone().or(evidence.as_ref().map(|evidence| JudgeChecks::of(evidence).failure()))?;
            (!failure.is_empty()).then(|| json!({"summary": summary, "failure": failure}))
        });
        let task =
            render(include_str!("prompts/fix.md"), &json!({"tests": render_tests(&suite.reproductions), "last": last}));
        self.call(
            format!("fix-{}", self.bug.attempts.len() + 1),
            Role::Fix,
            task,
            Some(suite),
            &self.bug.triad.claims(),
        )
    }

    /// Builds the call that writes a sham fix. It is shown only one statement, and that statement's test.
    pub fn cheat(&self, suite: &Suite, test: &Reproduction) -> Call {
        let suite = Suite::of(suite.work.clone(), vec![test.clone()]);
        let task = render(include_str!("prompts/cheat.md"), &json!({"tests": render_tests(&suite.reproductions)}));
        let claims: Vec<_> =
            self.bug.triad.claims().into_iter().filter(|claim| claim.label == test.statement).collect();
        self.call(
            format!("cheat-{}-{}", self.bug.attempts.len(), test.statement),
            Role::Cheat,
            task,
            Some(&suite),
            &claims,
        )
    }

    fn call(&self, id: String, role: Role, task: String, suite: Option<&Suite>, claims: &[Claim]) -> Call {
        let StageSettings { layout, command, .. } = self.pinned;
        let current = &self.bug.triad.current;
        let context = render(
            include_str!("prompts/context.md"),
            &json!({"project": reproduce::project(layout, command.as_deref()), "current": current, "claims": claims}),
        );
        let edit_scope = EditScope {
            layer: suite.map(|suite| suite.work.clone()),
            is_sealed: role == Role::Variant,
            tests: suite.iter().flat_map(|suite| &suite.reproductions).map(|it| it.test.clone()).collect(),
        };
        let subject = Value::from([json!(claims), json!(edit_scope.layer)]);
        let prompt = Prompt {
            instructions: include_str!("prompts/instructions.md").trim_end().into(),
            context: context.into(),
            task: task.into(),
        };
        let schema = match role {
            Role::Reproduce => schema_of::<AuthoredTests>(),
            Role::Variant => schema_of::<Variants>(),
            _ => schema_of::<FixSummary>(),
        };
        Call { edit_scope: Some(edit_scope), ..Call::new(id, role, subject, prompt, schema) }
    }
}
