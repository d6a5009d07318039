//! Builds the `HuntPlan`: everything that a hunt needs from the repository, read once and stored with the run.

use std::collections::HashSet;

use bugjury_core::config::HuntSettings;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use bugjury_core::git::Change;
use bugjury_core::text::{self, lines_that_fit};
use bugjury_engine::call::render;
use bugjury_engine::model::models::BYTES_PER_TOKEN;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::diffs::ScopeDiffs;
use super::incremental::EarlierHunt;
use super::known_findings::KnownFinding;
use super::prover::ProjectSummary;
use super::report::{ConfirmedBug, DropReason, Scope, UncoveredCode};
use super::scope::ScopeKind;
use super::shard::{self, Shard};
use super::{conventions, surroundings};

/// The limit on the part of the prompt that calls share. A model's attention weakens long before a million-token
/// context is full, and every call pays for the shard.
const MAX_SHARED_TOKENS: usize = 64_000;
const MIN_CONTEXT: usize = 4096;
const MAX_COMMITS: usize = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HuntPlan {
    pub scope: Scope,
    pub settings: HuntSettings,
    /// The text that comes before the diff in every prompt.
    pub header: String,
    pub shards: Vec<Shard>,
    pub uncovered: Vec<UncoveredCode>,
    /// The maximum size, in bytes, of the list of existing findings in a finder's prompt.
    pub claims_room: usize,
    /// Warnings to show at the top of the report.
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub earlier: Option<EarlierHunt>,
    /// Findings that need no jury, because an earlier hunt judged them or the user dismissed them.
    #[serde(default)]
    pub settled: Vec<KnownFinding>,
    /// The backlog items that came from hunts and were not dismissed. A bug that repeats one of them takes its id, and
    /// no other bug may.
    #[serde(default)]
    pub filed: Vec<KnownFinding>,
    /// Whether every shard with source code gets an analyst, and outdated passes are left out of the dry streak. It is
    /// false only in stored runs that began under the rule that any three fruitless passes end the search. They must
    /// keep that rule, or they could not be resumed.
    #[serde(default)]
    pub searches_thoroughly: bool,
    /// What test authors are shown of the project. It is set only if the bugs are to be proved.
    #[serde(default)]
    pub briefing: Option<ProjectSummary>,
}

impl HuntPlan {
    /// Splits the diffs into shards for models whose context is `context` tokens. The shared prompt takes half of the
    /// context, and the rest is left for the task, tool output and the answer.
    pub fn build(
        diffs: ScopeDiffs,
        earlier: Option<EarlierHunt>,
        change: &Change,
        mut settings: HuntSettings,
        context: usize,
        sink: EventSink,
    ) -> Result<Self> {
        let too_small = || {
            let message = format!(
                "A context of {context} tokens is too small for this hunt. Give the server a larger one, or correct [models] context."
            );
            Error::new(Code::ContextTooSmall, message)
        };
        if context < MIN_CONTEXT {
            return Err(too_small());
        }
        let budget = (context / 2).min(MAX_SHARED_TOKENS) * BYTES_PER_TOKEN;
        let header = header(&diffs, earlier.as_ref(), change, budget, sink)?;
        let room =
            budget.checked_sub(INSTRUCTIONS.len() + header.len()).filter(|room| *room >= 800).ok_or_else(too_small)?;
        let (mut shards, overflow) = shard::split(&diffs.files, room);
        surroundings::add(&mut shards, &diffs.files, change, room)?;
        if earlier.is_some() {
            // A small push needs few finders.
            let parts = shards.iter().map(|shard| shard.parts.len()).sum::<usize>().max(1);
            settings.fleet = settings.fleet.min(parts + 1);
            settings.dry_streak = settings.dry_streak.min(parts);
        }
        let uncovered = [diffs.uncovered.clone(), overflow].concat();
        let (settled, warnings) =
            earlier.as_ref().map(|it| (it.judged_findings(), it.warnings.clone())).unwrap_or_default();
        let claims_room = budget / 8;
        Ok(Self { header, shards, uncovered, claims_room, warnings, earlier, settled, ..Self::empty(diffs, settings) })
    }

    /// Adds the backlog's findings. Those that the user has dismissed are not raised again, and no longer count as
    /// open.
    pub fn add_backlog(&mut self, items: Vec<KnownFinding>) {
        let (dismissed, filed): (Vec<_>, _) = items.into_iter().partition(|item| item.reason == DropReason::Dismissed);
        self.filed = filed;
        if let Some(earlier) = &mut self.earlier {
            let ids: HashSet<_> = dismissed.iter().flat_map(|item| &item.ids).collect();
            let is_wanted = |bug: &ConfirmedBug| !ids.contains(&bug.id);
            earlier.open.retain(is_wanted);
            earlier.fixed.retain(is_wanted);
            earlier.retrials.retain(|retrial| retrial.was.as_ref().is_none_or(is_wanted));
        }
        self.settled.splice(0..0, dismissed);
    }

    /// Sets the warnings about the jurors' models. If there is nothing new to judge, the earlier hunt's warnings are
    /// kept, unless there are `failures`: jurors that are known to have failed calibration.
    pub fn set_warnings(&mut self, doubts: Vec<String>, failures: Vec<String>) {
        if !self.shards.is_empty() {
            self.warnings = doubts;
        } else if !failures.is_empty() {
            self.warnings = failures;
        }
    }

    /// Returns a plan with no shards, which makes no model calls.
    pub fn empty(diffs: ScopeDiffs, settings: HuntSettings) -> Self {
        Self {
            scope: diffs.scope,
            settings,
            header: String::new(),
            shards: Vec::new(),
            uncovered: diffs.uncovered,
            claims_room: 0,
            warnings: Vec::new(),
            earlier: None,
            settled: Vec::new(),
            searches_thoroughly: true,
            filed: Vec::new(),
            briefing: None,
        }
    }

    /// Returns the index of the shard that shows this line, or else the nearest part of its file.
    pub fn shard_showing(&self, file: &str, line: Option<usize>) -> Option<usize> {
        let parts =
            self.shards.iter().enumerate().flat_map(|(index, shard)| shard.parts.iter().map(move |part| (index, part)));
        let distance = |lines: Option<(usize, usize)>| {
            lines.zip(line).map_or(0, |((first, last), line)| first.saturating_sub(line).max(line.saturating_sub(last)))
        };
        parts.filter(|(_, part)| part.file == file).min_by_key(|(_, part)| distance(part.lines)).map(|(index, _)| index)
    }
}

/// Renders the text that comes before the diff: the changed files, the commit messages and the project's rules.
fn header(
    diffs: &ScopeDiffs,
    earlier: Option<&EarlierHunt>,
    change: &Change,
    budget: usize,
    sink: EventSink,
) -> Result<String> {
    let scope = &diffs.scope;
    let hunted = diffs.files.iter().map(|diff| format!("{} ({})", text::escape_controls(&diff.path), diff.summary));
    let skipped = scope
        .skipped
        .iter()
        .map(|skipped| format!("{} (not shown: {})", text::escape_controls(&skipped.file), skipped.reason));

    let mut messages = match scope.kind {
        ScopeKind::Branch
        | ScopeKind::Range
        | ScopeKind::Commit
        | ScopeKind::WithUncommitted
        | ScopeKind::PullRequest => change.repo.messages(scope.base.as_deref(), &scope.head, MAX_COMMITS)?,
        ScopeKind::Staged | ScopeKind::Uncommitted | ScopeKind::Paths => Vec::new(),
    };
    messages
        .iter_mut()
        .for_each(|message| *message = format!("* {}", text::clip(&text::collapse_whitespace(message), 600)));

    // The rules are those of the base, so that a change cannot rewrite the rules that it is judged by.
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
        "commits": lines_that_fit(messages, budget / 20).join("\n"),
        "conventions": conventions,
        "pushed": earlier.map(|earlier| text::clip(&earlier.pushed, budget / 8)),
    });
    Ok(render(include_str!("prompts/header.md"), &variables).trim_end().to_owned())
}

pub const INSTRUCTIONS: &str = include_str!("prompts/instructions.md").trim_ascii_end();
