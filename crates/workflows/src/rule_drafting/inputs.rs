//! The inputs that are stored when the drafting of rules starts, and how its drafts get into the rules' file.

use std::path::{Path, PathBuf};

use bugjury_core::config;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{RunKind, RunTotals};
use bugjury_core::files;
use bugjury_core::git::Revisions;
use bugjury_engine::context::CommandContext;
use bugjury_engine::model::models::Models;
use bugjury_engine::run::{ProcedureWorkflow, RunInputs};
use serde::{Deserialize, Serialize};

use super::plan::{RuleDraftingPlan, RulesReport};
use crate::review_rules::{self, RULES_FILE};

const PREAMBLE: &str = "# Review rules

Each item of a list below is a rule for bugjury's hunts. The heading above it names the paths that it applies to, as
`.gitignore` patterns. A hunt reads this file as it is at the base of the change.
";

#[derive(Serialize, Deserialize)]
pub struct RuleDraftingInputs {
    pub revisions: Revisions,
    pub models: Models,
    /// The working tree whose rules' file gets the drafts.
    pub root: PathBuf,
    pub plan: RuleDraftingPlan,
}

/// Reads the rules' file of a working tree. It is empty if there is none.
pub fn read_rules_file(root: &Path) -> Result<String> {
    let path = root.join(RULES_FILE);
    if !files::is_inside(root, &path) {
        return Err(Error::new(
            Code::ConfigInvalid,
            format!("{RULES_FILE} leads out of the project. Make it a plain file."),
        ));
    }
    review_rules::decode(&config::read_if_present(&path)?.unwrap_or_default())
}

impl RunInputs for RuleDraftingInputs {
    const KIND: RunKind = RunKind::Rules;
    type Workflow = ProcedureWorkflow<RuleDraftingPlan>;
    type Report = RulesReport;

    fn revisions(&self) -> &Revisions {
        &self.revisions
    }

    fn models(&self) -> Option<&Models> {
        Some(&self.models)
    }

    fn workflow(&self) -> Self::Workflow {
        ProcedureWorkflow::new(self.plan.clone())
    }

    fn report(&self, _: &CommandContext, workflow: &Self::Workflow, totals: RunTotals) -> Result<Option<RulesReport>> {
        Ok(workflow.end.clone().map(|report| RulesReport { run: totals.run, ..report }))
    }

    /// Adds the drafts that the file lacks to its end, with the line endings that it has.
    fn write_files(&self, _: &Self::Workflow, report: &RulesReport) -> Result<()> {
        let old = read_rules_file(&self.root)?;
        let known = review_rules::parse(&old)?;
        let new = report.rules.iter().filter(|draft| !known.contains(&draft.rule()));
        let sections: String = new.map(|draft| format!("\n{}", draft.rule().section(&draft.findings))).collect();
        if sections.is_empty() {
            return Ok(());
        }
        let start = if old.is_empty() {
            PREAMBLE
        } else if old.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        let added = format!("{start}{sections}").replace('\n', if old.contains("\r\n") { "\r\n" } else { "\n" });
        files::replace(&self.root.join(RULES_FILE), old + &added)
    }
}
