//! Posts a review on any forge, so that there is one comment for each finding and one summary, however often it is posted.

use std::collections::{HashMap, HashSet};

use bugjury_core::error::Result;

use super::interface::{AnchoredComment, CommentThread, Forge};
use super::marker::{MarkedComment, PostedFinding, SUMMARY, hidden_lines};
use super::suggestion::Suggestion;

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_SUMMARY_BYTES: usize = 60_000;

pub struct Review {
    pub commit: String,
    pub inline: Vec<InlineComment>,
    /// For each earlier comment that no longer applies, its key and the text that replaces it.
    pub withdrawn: Vec<(String, String)>,
    /// Every finding, with or without an inline comment. A finding's id is its comment's key.
    pub findings: Vec<PostedFinding>,
}

#[derive(Clone)]
pub struct InlineComment {
    /// Identifies this comment among ours, in this run and in later ones.
    pub key: String,
    pub path: String,
    pub line: usize,
    /// Whether the change removed the line, so that `line` is a line number in the base.
    pub is_removed: bool,
    pub body: String,
    /// A fix in the same file. Where the forge would not apply exactly that with one click, it is shown as plain text.
    pub suggestion: Option<Suggestion>,
}

/// Adds the comments that are new, and updates the others. `summary` writes the summary comment, given the keys that
/// have an inline comment and the number of bytes that it may take.
pub async fn post_review(
    forge: &dyn Forge,
    number: u64,
    review: &Review,
    summary: impl Fn(&HashSet<&str>, usize) -> String,
) -> Result<()> {
    let threads = forge.threads(number).await?;
    let ours = threads.iter().filter(|thread| thread.first.author.as_ref().is_some_and(|author| author.is_us));
    let ours = ours.filter_map(|thread| Some(OwnThread { thread, marked: MarkedComment::parse(&thread.first.body)? }));
    let (inline, general): (Vec<_>, Vec<_>) = ours.partition(|own| own.thread.path.is_some());
    let poster = ReviewPoster { forge, number, review };
    let commented = poster.post_inline(&inline).await?;

    let earlier = general.iter().rfind(|own| own.marked.key == SUMMARY);
    let hidden = hidden_lines(SUMMARY, poster.summary_record(earlier, &commented));
    let text = summary(&commented, MAX_SUMMARY_BYTES - hidden.len());
    let body = hidden + &forge.without_commands(&text);
    match earlier {
        Some(earlier) => poster.update(earlier.thread, &body).await,
        None => forge.add_general_comment(number, &body).await,
    }
}

struct OwnThread<'a> {
    thread: &'a CommentThread,
    marked: MarkedComment<'a>,
}

struct ReviewPoster<'a> {
    forge: &'a dyn Forge,
    number: u64,
    review: &'a Review,
}

impl<'a> ReviewPoster<'a> {
    /// Returns the keys that have an inline comment. The forge has refused the others.
    async fn post_inline(&self, ours: &[OwnThread<'_>]) -> Result<HashSet<&'a str>> {
        let newest: HashMap<_, _> = ours.iter().map(|own| (own.marked.key, own)).collect();
        let earlier = |inline: &InlineComment| newest.get(inline.key.as_str()).map(|own| own.thread);
        let mut wanted = Vec::new();
        for inline in &self.review.inline {
            match earlier(inline) {
                None => wanted.push((inline, self.with_suggestion(inline).unwrap_or_else(|| self.plain(inline)))),
                Some(thread) => wanted.extend(self.replacement(inline, thread).await.map(|comment| (inline, comment))),
            }
        }
        let mut added = self.add(&wanted).await?;
        let refused = wanted.iter().map(|(inline, _)| *inline).filter(|inline| !added.contains(inline.key.as_str()));
        let refused = refused.filter(|inline| earlier(inline).is_none() && self.with_suggestion(inline).is_some());
        let second_tries: Vec<_> = refused.map(|inline| (inline, self.plain(inline))).collect();
        added.extend(self.add(&second_tries).await?);

        // A comment is deleted only after its replacement is there, so a failure in between loses nothing.
        for OwnThread { thread, marked } in ours.iter().filter(|own| own.thread.replies.is_empty()) {
            if added.contains(marked.key) || newest[marked.key].thread.first.id != thread.first.id {
                self.forge.delete_inline_comment(self.number, thread.first.id).await?;
            }
        }
        let mut commented = added;
        for inline in &self.review.inline {
            if let Some(thread) = earlier(inline)
                && commented.insert(&inline.key)
            {
                self.update(thread, &self.body(inline, self.tag_in(inline, thread))).await?;
            }
        }
        for (key, text) in &self.review.withdrawn {
            if let Some(OwnThread { thread, marked }) = newest.get(key.as_str()) {
                let body = hidden_lines(key, marked.findings.clone()) + &self.forge.without_commands(text);
                self.update(thread, &body).await?;
            }
        }
        Ok(commented)
    }

    /// Returns a comment to take a thread's place, if its suggestion cannot be applied from where the thread is. A
    /// thread that anybody has answered or resolved is never replaced.
    async fn replacement(&self, inline: &InlineComment, thread: &CommentThread) -> Option<AnchoredComment> {
        let comment = self.with_suggestion(inline)?;
        if self.tag_in(inline, thread).is_some() || !thread.replies.is_empty() {
            return None;
        }
        let resolved = self.forge.resolved_threads(self.number).await;
        let resolved = resolved.inspect_err(|error| tracing::debug!(%error, "The thread is kept")).ok()?;
        (!resolved.contains(&thread.first.id)).then_some(comment)
    }

    /// Returns the tag under which the suggestion applies from an existing thread, if it does.
    fn tag_in(&self, inline: &InlineComment, thread: &CommentThread) -> Option<String> {
        let (commit, lines) = thread.place.as_ref()?;
        let is_current = *commit == self.review.commit && thread.path.as_ref() == Some(&inline.path);
        self.tag_at(inline, *lines).filter(|_| is_current)
    }

    fn tag_at(&self, inline: &InlineComment, lines: (usize, usize)) -> Option<String> {
        self.forge.suggestion_tag(inline.suggestion.as_ref().filter(|it| it.fits_a_code_block())?, lines)
    }

    /// Returns a new comment on the suggestion's lines, if there is a suggestion that the forge can apply.
    fn with_suggestion(&self, inline: &InlineComment) -> Option<AnchoredComment> {
        let lines = self.forge.lines_for(inline.suggestion.as_ref()?, inline.line);
        let body = self.body(inline, Some(self.tag_at(inline, lines)?));
        Some(AnchoredComment { path: inline.path.clone(), lines, is_removed: false, body })
    }

    /// Returns a new comment on the finding's own line, with nothing to apply.
    fn plain(&self, inline: &InlineComment) -> AnchoredComment {
        let InlineComment { path, line, is_removed, .. } = inline.clone();
        AnchoredComment { path, lines: (line, line), is_removed, body: self.body(inline, None) }
    }

    fn body(&self, inline: &InlineComment, tag: Option<String>) -> String {
        let record = self.review.findings.iter().filter(|finding| finding.id == inline.key).cloned().collect();
        let body = hidden_lines(&inline.key, record) + &self.forge.without_commands(&inline.body);
        match (&inline.suggestion, tag) {
            (None, _) => body,
            (Some(suggestion), Some(tag)) => format!("{body}\n\n{}", suggestion.to_apply(&tag)),
            (Some(suggestion), None) => format!("{body}\n\n{}", self.forge.without_commands(&suggestion.to_read())),
        }
    }

    /// Returns the keys of the comments that the forge took.
    async fn add(&self, wanted: &[(&'a InlineComment, AnchoredComment)]) -> Result<HashSet<&'a str>> {
        if wanted.is_empty() {
            return Ok(HashSet::new());
        }
        let comments: Vec<_> = wanted.iter().map(|(_, comment)| comment.clone()).collect();
        let taken = self.forge.add_inline_comments(self.number, &self.review.commit, &comments).await?;
        Ok(wanted.iter().zip(taken).filter(|(_, is_taken)| *is_taken).map(|((it, _), _)| it.key.as_str()).collect())
    }

    async fn update(&self, thread: &CommentThread, body: &str) -> Result<()> {
        if thread.first.body == body { Ok(()) } else { self.forge.update_comment(self.number, thread, body).await }
    }

    /// Returns the findings that the summary records: those with no inline comment, and all that it recorded before.
    /// The withdrawn ones come first, since a dismissal lasts only as long as its finding's record.
    fn summary_record(&self, earlier: Option<&OwnThread>, commented: &HashSet<&str>) -> Vec<PostedFinding> {
        let Review { findings, withdrawn, .. } = self.review;
        let old = earlier.iter().flat_map(|own| &own.marked.findings);
        let (withdrawn, others): (Vec<_>, Vec<_>) = old
            .filter(|old| findings.iter().all(|finding| finding.id != old.id))
            .partition(|old| withdrawn.iter().any(|(key, _)| *key == old.id));
        let current = findings.iter().filter(|finding| !commented.contains(finding.id.as_str()));
        withdrawn.into_iter().chain(current).chain(others).cloned().collect()
    }
}
