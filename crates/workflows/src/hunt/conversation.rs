//! What people have said to a pull request's findings, as a hunt uses it. It is read once and stored with the run, so a
//! resumed or replayed run decides as the first one did.

use std::collections::HashSet;

use bugjury_core::error::Result;
use bugjury_core::finding::Anchors;
use bugjury_core::git::Change;
use bugjury_core::text;
use bugjury_engine::context::CommandContext;
use bugjury_engine::forge::{self, Dismissal, FindingReply, PostedFinding, PullConversation};
use serde::{Deserialize, Serialize};

use super::known_findings::KnownFinding;
use super::report::{DismissedFinding, DropReason, Scope};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PinnedConversation {
    /// The findings that have been posted, at their lines at the head. A bug that repeats one takes its id, and so its
    /// comment. A repeat of a dismissed one is dropped.
    pub posted: Vec<KnownFinding>,
    pub dismissed: Vec<DismissedFinding>,
    pub replies: Vec<FindingReply>,
    pub problems: Vec<String>,
}

impl PinnedConversation {
    /// Reads the comments on `pull`, if there is one. If they cannot be read, nothing counts as dismissed.
    pub async fn read(context: &CommandContext<'_>, pull: Option<u64>, change: &Change, scope: &Scope) -> Result<Self> {
        let Some(number) = pull else { return Ok(Self::default()) };
        let PullConversation { findings, dismissals, replies, problems } =
            PullConversation::read(&*forge::of(&context.repo)?, number).await.unwrap_or_else(|error| {
                let problem = format!("The comments could not be read, so no dismissal counts. {}", error.message);
                PullConversation { problems: vec![problem], ..PullConversation::default() }
            });
        let texts = change.head.texts(scope.files.iter().filter(|_| !findings.is_empty()).map(String::as_str))?;
        let hunted: Vec<_> = texts.iter().map(|(file, text)| (file.as_str(), Anchors::of(text))).collect();
        let mut posted = Vec::new();
        for finding in &findings {
            let is_dismissed = dismissals.iter().any(|dismissal| dismissal.finding.id == finding.id);
            let reason = if is_dismissed { DropReason::Dismissed } else { DropReason::Duplicate };
            let members = std::iter::once(finding).chain(&finding.merged);
            posted.extend(members.map(|member| follow(member, &finding.description, reason, &hunted)));
        }
        let reported = |Dismissal { finding, reason, by }| {
            let KnownFinding { file, line, title, .. } = follow(&finding, "", DropReason::Dismissed, &hunted);
            DismissedFinding { id: finding.id, title, file, line, reason, by }
        };
        Ok(Self { posted, dismissed: dismissals.into_iter().map(reported).collect(), replies, problems })
    }

    pub fn findings(&self, reason: DropReason) -> impl Iterator<Item = &KnownFinding> {
        self.posted.iter().filter(move |finding| finding.reason == reason)
    }

    /// Returns whether a finding that was dismissed for an `earlier` hunt no longer is. That hunt kept no verdict on it.
    pub fn takes_back_a_dismissal_of(&self, earlier: &Self) -> bool {
        earlier.dismissed.iter().any(|old| self.dismissed.iter().all(|dismissed| dismissed.id != old.id))
    }

    /// Returns the ids of the findings that have a reply which an `earlier` hunt did not see.
    pub fn answered_since(&self, earlier: &Self) -> HashSet<&str> {
        let new = self.replies.iter().filter(|reply| !earlier.replies.contains(reply));
        new.map(|reply| reply.finding.as_str()).collect()
    }

    /// Returns the replies to a finding, newest first, in at most about `max_bytes`.
    pub fn replies_to(&self, id: &str, max_bytes: usize) -> Vec<String> {
        let replies = self.replies.iter().rev().filter(|reply| reply.finding == id);
        let lines = replies.map(|reply| format!("{}: {}", reply.by, text::clip(&reply.text, max_bytes / 2)));
        text::lines_that_fit(lines.collect(), max_bytes)
    }
}

/// Finds a posted finding's code among the hunted files: the nearest match in its own file or, if a push has moved it,
/// the only match elsewhere.
fn follow(finding: &PostedFinding, description: &str, reason: DropReason, hunted: &[(&str, Anchors)]) -> KnownFinding {
    let mut matches = Vec::new();
    for (file, anchors) in hunted {
        let lines = anchors.numbered().filter(|(_, anchor)| Some(*anchor) == finding.anchor.as_deref());
        matches.extend(lines.map(|(line, _)| (*file, line)));
    }
    let in_its_file = matches.iter().filter(|(file, _)| *file == finding.file);
    let nearest = in_its_file.min_by_key(|(_, line)| line.abs_diff(finding.line.unwrap_or(0)));
    let followed = nearest.or(matches.first().filter(|_| matches.len() == 1));
    KnownFinding {
        ids: vec![finding.id.clone()],
        file: followed.map_or(finding.file.as_str(), |(file, _)| file).to_owned(),
        line: followed.map(|(_, line)| *line).or(finding.line),
        is_followed: followed.is_some(),
        title: finding.title.clone(),
        description: description.to_owned(),
        // A dismissal holds however severe a later finder calls the same fault.
        severity: None,
        reason,
    }
}
