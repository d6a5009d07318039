//! Builds the `HuntPlan`: everything that a hunt needs from the repository, read once and stored with the run.

use std::collections::HashSet;

use bugjury_core::config::{Effort, HuntSettings};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::{Event, EventSink};
use bugjury_core::git::Change;
use bugjury_core::text::count;
use bugjury_engine::model::models::BYTES_PER_TOKEN;
use serde::{Deserialize, Serialize};

use super::diffs::ScopeDiffs;
use super::header::Header;
use super::incremental::EarlierHunt;
use super::known_findings::KnownFinding;
use super::method::{HuntMethod, HuntMode};
use super::prover::ProjectSummary;
use super::report::{ConfirmedBug, DropReason, ExperimentsSummary, Scope, UncoveredCode};
use super::shard::{self, Shard};
use super::surroundings;
use crate::review_rules::{RULES_FILE, ReviewRule};

/// The limit on the part of the prompt that calls share. A model's attention weakens long before a million-token
/// context is full, and every call pays for the shard.
const MAX_SHARED_TOKENS: usize = 64_000;
const MIN_CONTEXT: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HuntPlan {
    pub scope: Scope,
    #[serde(default)]
    pub mode: HuntMode,
    pub settings: HuntSettings,
    /// Whether experiments may run, as that was when the hunt began.
    #[serde(default)]
    pub experiments: ExperimentsSummary,
    /// What the author says of the change, as far as the header has it.
    #[serde(default)]
    pub intent: String,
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
    /// This is false only in a run that the first release stored. Such a run must keep that release's rules, or it could
    /// not be resumed: its effort is thorough, any three fruitless passes end its search, and its jurors say nothing of a
    /// fault's age or of intent.
    #[serde(default)]
    pub has_current_rules: bool,
    /// What test authors are shown of the project. It is set only if the bugs are to be proved.
    #[serde(default)]
    pub briefing: Option<ProjectSummary>,
    /// The review rules that the header lists, in its order.
    #[serde(default)]
    pub rules: Vec<ReviewRule>,
    /// Whether each shown bug is to get a suggested fix.
    #[serde(default)]
    pub suggests: bool,
}

impl HuntPlan {
    /// Splits the diffs into shards for models whose context is `context` tokens. The shared prompt takes half of the
    /// context, and the rest is left for the task, tool output and the answer.
    pub fn build(
        diffs: ScopeDiffs,
        earlier: Option<EarlierHunt>,
        change: &Change,
        mut method: HuntMethod,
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
        if let left_out @ 1.. = method.guidance.fit(budget / 8) {
            sink(&Event::notice(format!("The prompt has no room for {} of {RULES_FILE}.", count(left_out, "rule"))));
        }
        let Header { text: header, intent } = Header::of(&diffs, earlier.as_ref(), change, &method, budget, sink)?;
        let room =
            budget.checked_sub(INSTRUCTIONS.len() + header.len()).filter(|room| *room >= 800).ok_or_else(too_small)?;
        let (mut shards, overflow) = shard::split(&diffs.files, room);
        surroundings::add(&mut shards, &diffs.files, change, room)?;
        if earlier.is_some() {
            // A small push needs few finders.
            let parts = shards.iter().map(|shard| shard.parts.len()).sum::<usize>().max(1);
            let settings = &mut method.settings;
            settings.fleet = settings.fleet.min(parts + 1);
            settings.dry_streak = settings.dry_limit().map(|passes| passes.min(parts));
        }
        let uncovered = [diffs.uncovered.clone(), overflow].concat();
        let (settled, warnings) =
            earlier.as_ref().map(|it| (it.judged_findings(), it.warnings.clone())).unwrap_or_default();
        let claims_room = budget / 8;
        Ok(Self {
            header,
            intent,
            shards,
            uncovered,
            claims_room,
            warnings,
            earlier,
            settled,
            ..Self::empty(diffs, method)
        })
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
    pub fn empty(diffs: ScopeDiffs, HuntMethod { mode, settings, experiments, guidance, .. }: HuntMethod) -> Self {
        Self {
            scope: diffs.scope,
            mode,
            settings,
            experiments,
            intent: String::new(),
            header: String::new(),
            shards: Vec::new(),
            uncovered: diffs.uncovered,
            claims_room: 0,
            warnings: Vec::new(),
            earlier: None,
            settled: Vec::new(),
            has_current_rules: true,
            filed: Vec::new(),
            briefing: None,
            rules: guidance.rules,
            suggests: false,
        }
    }

    /// Returns the plan with the effort that its run was started under.
    pub fn with_own_effort(mut self) -> Self {
        if !self.has_current_rules {
            self.settings.effort = Effort::Thorough;
        }
        self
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

pub const INSTRUCTIONS: &str = include_str!("prompts/instructions.md").trim_ascii_end();
