//! The one call that drafts rules, and the checks that each of its drafts must pass.

use bugjury_core::event::Role;
use bugjury_core::text::collapse_whitespace;
use bugjury_engine::call::{Call, Prompt, render, schema_of};
use bugjury_engine::run::{Procedure, ProcedureContext, Resumable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::review_rules::{RULES_FILE, ReviewRule, StatedReason, path_matcher};

#[derive(Clone, Serialize, Deserialize)]
pub struct RuleDraftingPlan {
    pub reasons: Vec<StatedReason>,
    pub existing: Vec<ReviewRule>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DraftedRule {
    #[schemars(length(min = 1, max = 600))]
    pub text: String,
    #[schemars(length(min = 1, max = 8))]
    pub paths: Vec<String>,
    /// The ids of the findings whose reasons it comes from.
    pub findings: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct DraftedRules {
    #[schemars(length(max = 30))]
    rules: Vec<DraftedRule>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RulesReport {
    /// Null if there was no new reason, so that no model was asked.
    pub run: Option<String>,
    /// The rules' file, relative to the repository's root.
    pub file: String,
    /// How many reasons the model was shown.
    pub reasons: usize,
    /// The rules that were added to the file.
    pub rules: Vec<DraftedRule>,
    /// A sentence for each draft that was left out.
    pub refused: Vec<String>,
    /// Why the model gave no answer, if it gave none.
    pub failure: Option<String>,
}

impl DraftedRule {
    pub fn rule(&self) -> ReviewRule {
        ReviewRule { paths: self.paths.clone(), text: self.text.clone() }
    }
}

impl Procedure for RuleDraftingPlan {
    type End = RulesReport;

    fn run(&self, steps: &mut ProcedureContext) -> Resumable<RulesReport> {
        let mut report = self.empty_report();
        match steps.call(self.call())?.parse() {
            Err(cause) => report.failure = Some(cause),
            Ok((DraftedRules { rules }, _)) => {
                for draft in rules {
                    let draft = DraftedRule { text: collapse_whitespace(&draft.text), ..draft };
                    match self.fault_of(&draft, &report.rules) {
                        Some(fault) => report.refused.push(format!("“{}” {fault}.", draft.text)),
                        None => report.rules.push(draft),
                    }
                }
            }
        }
        Ok(report)
    }
}

impl RuleDraftingPlan {
    pub fn empty_report(&self) -> RulesReport {
        let reasons = self.reasons.len();
        RulesReport {
            run: None,
            file: RULES_FILE.into(),
            reasons,
            rules: Vec::new(),
            refused: Vec::new(),
            failure: None,
        }
    }

    fn call(&self) -> Call {
        let prompt = Prompt {
            instructions: include_str!("prompts/instructions.md").trim_end().into(),
            context: format!("The project keeps its review rules in `{RULES_FILE}`.").into(),
            task: render(include_str!("prompts/task.md"), &json!(self)).into(),
        };
        let subject = self.reasons.iter().map(|it| json!(it.id)).collect();
        Call::new("rules".into(), Role::Rules, subject, prompt, schema_of::<DraftedRules>())
    }

    /// Returns what is wrong with a draft, in words that follow its text.
    fn fault_of(&self, draft: &DraftedRule, accepted: &[DraftedRule]) -> Option<&'static str> {
        let rule = draft.rule();
        let sources: Option<Vec<_>> =
            draft.findings.iter().map(|id| self.reasons.iter().find(|it| it.id == *id)).collect();
        let is_plain = |pattern: &String| {
            !pattern.is_empty() && pattern.trim() == pattern && !pattern.contains(|c: char| c.is_control() || c == '`')
        };
        match sources.filter(|sources| !sources.is_empty()) {
            None => Some("comes from no reason that was given"),
            _ if rule.text.is_empty() => Some("says nothing"),
            _ if !rule.paths.iter().all(is_plain) || path_matcher(&rule.paths).is_err() => Some("has a bad pattern"),
            Some(sources) if sources.iter().flat_map(|it| it.file.as_deref()).any(|file| !rule.covers_any([file])) => {
                Some("does not cover the files of its own findings")
            }
            _ if self.existing.contains(&rule) || accepted.iter().any(|other| other.rule() == rule) => {
                Some("is there already")
            }
            _ => None,
        }
    }
}
