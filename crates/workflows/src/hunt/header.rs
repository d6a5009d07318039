//! Renders the text that comes before the diff in every prompt: the changed files, the author's intent, the project's
//! rules, and how to write an experiment.

use bugjury_core::error::Result;
use bugjury_core::event::{Event, EventSink};
use bugjury_core::git::Change;
use bugjury_core::text::{self, lines_that_fit};
use bugjury_engine::call::render;
use bugjury_testrun::experiment::advice_for;
use serde_json::json;

use super::conventions;
use super::diffs::ScopeDiffs;
use super::guidance::rule_label;
use super::incremental::EarlierHunt;
use super::method::HuntMethod;
use super::scope::ScopeKind;

pub struct Header {
    pub text: String,
    /// The author's words that are in `text`.
    pub intent: String,
}

impl Header {
    /// `budget` is the size, in bytes, of all that calls share.
    pub fn of(
        diffs: &ScopeDiffs,
        earlier: Option<&EarlierHunt>,
        change: &Change,
        method: &HuntMethod,
        budget: usize,
        sink: EventSink,
    ) -> Result<Self> {
        let scope = &diffs.scope;
        let hunted = diffs.files.iter().map(|diff| format!("{} ({})", text::escape_controls(&diff.path), diff.summary));
        let skipped = scope
            .skipped
            .iter()
            .map(|skipped| format!("{} (not shown: {})", text::escape_controls(&skipped.file), skipped.reason));

        let intent = method.intent.fitting(budget / 6);

        // The conventions are those of the base, so that a change cannot rewrite what it is judged by.
        let rules = if scope.base.is_some() { &change.base } else { &change.head };
        let paths = scope.files.iter().flat_map(|path| [path, change.old_path(path)]);
        let conventions = conventions::gather(rules, paths, budget / 5)?;
        for cut in conventions.iter().filter(|convention| convention.is_cut) {
            sink(&Event::notice(format!("Only the start of {} fits the prompt.", cut.path)));
        }
        let variables = json!({
            "label": text::clip(&scope.label, 300),
            "whole_files": scope.kind == ScopeKind::Paths,
            "files": lines_that_fit(hunted.chain(skipped).collect(), budget / 10).join("\n"),
            "intent": intent,
            "experiment_advice": method.experiments.enabled.then(|| advice_for(&scope.files)),
            "has_base": scope.base.is_some(),
            "conventions": conventions,
            "rules": Vec::from_iter(method.guidance.rules.iter().enumerate().map(|(at, rule)| (rule_label(at), rule))),
            "reasons": method.guidance.reasons,
            "pushed": earlier.map(|earlier| text::clip(&earlier.pushed, budget / 8)),
        });
        Ok(Self {
            text: render(include_str!("prompts/header.md"), &variables).trim_end().to_owned(),
            intent: intent.into_iter().map(|source| source.text + "\n").collect(),
        })
    }
}
