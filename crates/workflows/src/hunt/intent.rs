//! Gathers what the author says a change is meant to do. All of it is untrusted text.

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Change;
use bugjury_core::{secret, text};
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge::{self, PullRequest};
use serde::Serialize;

use super::request::MAX_CONTEXT_BYTES;
use super::scope::ScopeKind;

const MAX_COMMITS: usize = 250;
const MAX_ISSUES: usize = 5;

#[derive(Clone, Default)]
pub struct Intent(Vec<IntentSource>);

#[derive(Clone, Serialize)]
pub struct IntentSource {
    name: String,
    pub text: String,
}

impl Intent {
    /// `given` is the text of `--context`. An issue that cannot be read is left out, with a notice.
    pub async fn gather(
        context: &CommandContext<'_>,
        given: &str,
        pull: Option<&PullRequest>,
        kind: ScopeKind,
        change: &Change,
    ) -> Result<Self> {
        if given.len() > MAX_CONTEXT_BYTES {
            let message = format!("The context is over {}. Give a shorter one.", text::size(MAX_CONTEXT_BYTES));
            return Err(Error::new(Code::InputInvalid, message));
        }
        let mut intent = Self::default();
        intent.add("From whoever started the hunt".into(), given);
        if let Some(pull) = pull {
            intent.add("The pull request".into(), &pull.text);
            for number in pull.closed_issues.iter().take(MAX_ISSUES) {
                match forge::of(&context.repo)?.closed_issue_text(*number).await {
                    Ok(issue) => intent.add(format!("Issue {number}, which it says it closes"), &issue),
                    Err(error) => context.notice(format!("Issue {number} is left out of the context. {error}")),
                }
            }
        }
        if !matches!(kind, ScopeKind::Staged | ScopeKind::Uncommitted | ScopeKind::Paths) {
            let revisions = &change.revisions;
            let messages = change.repo.messages(revisions.base.as_deref(), &revisions.head, MAX_COMMITS)?;
            let entries = messages.iter().map(|message| format!("* {}", textwrap::indent(message, "  ").trim()));
            intent.add("The commit messages, newest first".into(), &entries.collect::<Vec<_>>().join("\n"));
        }
        Ok(intent)
    }

    fn add(&mut self, name: String, text: &str) {
        let lines: Vec<_> = text.trim().lines().map(text::escape_controls_in_code).collect();
        self.0.extend((!lines.is_empty()).then(|| IntentSource { name, text: secret::mask(&lines.join("\n")) }));
    }

    /// Returns the sources, cut to `max_bytes` in all. Short ones stay whole, and long ones share what is left.
    pub fn fitting(&self, max_bytes: usize) -> Vec<IntentSource> {
        let mut sources = self.0.clone();
        let mut shortest_first: Vec<_> = sources.iter_mut().collect();
        shortest_first.sort_by_key(|source| source.text.len());
        let mut room = max_bytes;
        for (left, source) in (1..=shortest_first.len()).rev().zip(shortest_first) {
            source.text = text::clip(&source.text, room / left).into_owned();
            room = room.saturating_sub(source.text.len());
        }
        sources
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_source_does_not_crowd_out_a_short_one() {
        let mut intent = Intent::default();
        [5000, 100, 0, 900].iter().for_each(|bytes| intent.add(String::new(), &"a ".repeat(bytes / 2)));
        let sizes: Vec<_> = intent.fitting(1099).iter().map(|source| source.text.trim_end_matches('…').len()).collect();
        assert_eq!(sizes, [497, 99, 500]);
    }
}
