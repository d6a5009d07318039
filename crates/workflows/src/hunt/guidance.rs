//! Gathers what the project has taught its reviewers: the rules that apply to a change, and the reasons for which
//! similar findings were dropped.

use std::cmp::Reverse;
use std::collections::HashSet;

use bugjury_backlog::store::Item;
use bugjury_core::error::Result;
use bugjury_core::git::Change;
use bugjury_core::paths::parent_folder;
use bugjury_core::text;
use bugjury_engine::context::CommandContext;

use super::report::Scope;
use crate::review_rules::{self, RULES_FILE, ReviewRule, StatedReason};

const MAX_REASONS: usize = 12;

#[derive(Clone, Default)]
pub struct Guidance {
    pub rules: Vec<ReviewRule>,
    /// The nearest come first.
    pub reasons: Vec<StatedReason>,
}

impl Guidance {
    /// The rules are those of the base, so that a change cannot excuse itself.
    pub fn gather(context: &CommandContext, change: &Change, scope: &Scope, backlog: &[Item]) -> Result<Self> {
        let (commit, snapshot) = scope.base.as_ref().map_or((&scope.head, &change.head), |base| (base, &change.base));
        let file = if snapshot.get(RULES_FILE).is_some() { context.repo.file_at(commit, RULES_FILE)? } else { None };
        let mut rules = review_rules::parse(&review_rules::decode(&file.unwrap_or_default())?)?;
        if scope.base.is_some() && change.file(RULES_FILE).is_some() {
            context.notice(format!("This change edits {RULES_FILE}. It is judged by the rules of its base."));
        }
        let files = || change.head.entries().chain(snapshot.entries()).map(|entry| entry.path.as_str());
        for rule in
            rules.chunk_by(|a, b| a.paths == b.paths).map(|rules| &rules[0]).filter(|rule| !rule.covers_any(files()))
        {
            context.notice(format!("In {RULES_FILE}, the heading `{}` matches no file.", rule.paths.join(", ")));
        }
        rules.retain(|rule| rule.covers_any(scope.files.iter().map(String::as_str)));
        let reasons = backlog.iter().filter_map(StatedReason::of_item).collect();
        Ok(Self { rules, reasons: nearest(reasons, change, scope)? })
    }

    /// Leaves out what does not fit in `room` bytes, and returns how many rules that were. The rules come first.
    pub fn fit(&mut self, mut room: usize) -> usize {
        let mut fits = |bytes: usize| room.checked_sub(bytes + 20).inspect(|left| room = *left).is_some();
        let rules = self.rules.len();
        self.rules.retain(|rule| fits(rule.text.len() + rule.paths.concat().len()));
        self.reasons.retain(|it| fits(it.title.len() + it.reason.len() + it.file.as_ref().map_or(0, String::len)));
        rules - self.rules.len()
    }
}

/// Returns the label by which prompts and votes name the rule at this position.
pub fn rule_label(position: usize) -> String {
    format!("R{}", position + 1)
}

/// Keeps the reasons of findings that were in or beside a hunted file, or whose titles have words that those files have.
fn nearest(reasons: Vec<StatedReason>, change: &Change, scope: &Scope) -> Result<Vec<StatedReason>> {
    if reasons.is_empty() {
        return Ok(reasons);
    }
    let texts = change.head.texts(scope.files.iter().map(String::as_str))?;
    let known: HashSet<_> = texts.values().flat_map(|text| text::words(text)).map(str::to_lowercase).collect();
    let folders: HashSet<_> = scope.files.iter().map(|file| parent_folder(file)).collect();
    let nearness = |it: &StatedReason| {
        let title = it.title.to_lowercase();
        let shared = text::words(&title).filter(|word| !text::is_filler(word) && known.contains(*word)).count();
        let in_file = it.file.as_ref().is_some_and(|file| scope.files.contains(file));
        let in_folder = it.file.as_deref().is_some_and(|file| folders.contains(parent_folder(file)));
        shared + 4 * usize::from(in_file) + 2 * usize::from(in_folder)
    };
    let mut ranked: Vec<_> =
        reasons.into_iter().map(|it| (nearness(&it), it)).filter(|(nearness, _)| *nearness >= 2).collect();
    ranked.sort_by_key(|(nearness, _)| Reverse(*nearness));
    Ok(ranked.into_iter().take(MAX_REASONS).map(|(_, it)| it).collect())
}
