//! Reads what people have said to our comments on a pull request. Only someone whom the forge says may push can dismiss
//! a finding. Everything else that is said is untrusted text.

use std::collections::HashMap;

use bugjury_core::error::Result;
use bugjury_core::{secret, text};
use serde::{Deserialize, Serialize};

use super::command::{CommentCommand, first_word};
use super::interface::{CommentAuthor, CommentThread, Forge, PostedComment};
use super::marker::{MarkedComment, PostedFinding, SUMMARY};

const MAX_REASON_BYTES: usize = 500;
const MAX_REPLY_BYTES: usize = 1500;

#[derive(Default)]
pub struct PullConversation {
    /// Every finding that has been posted, dismissed or not.
    pub findings: Vec<PostedFinding>,
    /// The valid dismissals, one for each finding.
    pub dismissals: Vec<Dismissal>,
    /// The replies to findings that are not dismissed, oldest first. Commands are not among them.
    pub replies: Vec<FindingReply>,
    /// A sentence for each dismissal that was not carried out, unless its author is known to have no write access.
    pub problems: Vec<String>,
}

pub struct Dismissal {
    pub finding: PostedFinding,
    pub reason: String,
    /// The user name of whoever dismissed it.
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FindingReply {
    /// The id of the finding that it answers.
    pub finding: String,
    pub by: String,
    pub text: String,
}

impl PullConversation {
    pub async fn read(forge: &dyn Forge, number: u64) -> Result<Self> {
        let threads = forge.threads(number).await?;
        let mut access = WriteAccess { forge, known: HashMap::new() };
        let mut conversation = Self::default();
        // Each comment that a person wrote, with the id of the finding whose thread it is in.
        let mut said = Vec::new();
        for thread in &threads {
            let mut subject = None;
            match MarkedComment::parse(&thread.first.body).zip(thread.first.author.as_ref()) {
                // An imitation could lead someone to dismiss a real finding for a harmless one's reasons.
                Some((marked, author)) if author.is_us || author.is_app || access.of(author).await == Ok(true) => {
                    subject = Some(marked.key).filter(|key| *key != SUMMARY);
                    conversation.add_findings(marked, thread);
                }
                _ => said.push((&thread.first, None)),
            }
            said.extend(thread.replies.iter().map(|reply| (reply, subject)));
        }
        for (PostedComment { body, author, .. }, subject) in said {
            let Some(author) = author else { continue };
            match CommentCommand::parse(body) {
                Some(CommentCommand::Dismiss(words)) => {
                    let outcome = match access.of(author).await {
                        Ok(true) => conversation.dismiss(words, subject, &author.name),
                        Ok(false) => Ok(()),
                        Err(cause) => Err(format!("their access could not be checked. {cause}")),
                    };
                    let problem = outcome.err().map(|why| format!("A dismissal by {} is ignored: {why}", author.name));
                    conversation.problems.extend(problem.filter(|problem| !conversation.problems.contains(problem)));
                }
                Some(CommentCommand::Other) => {}
                None => conversation.replies.extend(subject.map(|finding| FindingReply {
                    finding: finding.to_owned(),
                    by: author.name.clone(),
                    text: one_line(body, MAX_REPLY_BYTES),
                })),
            }
        }
        let Self { replies, dismissals, .. } = &mut conversation;
        replies.retain(|reply| dismissals.iter().all(|dismissal| dismissal.finding.id != reply.finding));
        Ok(conversation)
    }

    fn add_findings(&mut self, MarkedComment { key, mut findings, text }: MarkedComment, thread: &CommentThread) {
        // A comment of version 0.1.0 has no record. Its first line is the severity in bold, and the title.
        if let Some(file) = thread.path.clone().filter(|_| findings.is_empty()) {
            let heading = text.lines().next().unwrap_or_default();
            let title = heading.split_once(": ").map_or(heading, |(_, title)| title).replace(['\\', '\u{2060}'], "");
            let line = thread.place.as_ref().map(|(_, (_, last))| *last);
            findings.push(PostedFinding { id: key.to_owned(), title, file, line, ..PostedFinding::default() });
        }
        self.findings.retain(|known| findings.iter().all(|finding| finding.id != known.id));
        self.findings.extend(findings);
    }

    /// `words` follow the command. They begin with a finding's id, unless they are in the thread of the `subject`.
    fn dismiss(&mut self, words: &str, subject: Option<&str>, by: &str) -> Result<(), String> {
        let with_id = |id: &str| self.findings.iter().find(|finding| finding.id == id);
        let (first, rest) = first_word(words);
        let named = with_id(first.trim_matches(['`', ':'])).map(|finding| (finding, rest));
        let Some((finding, reason)) = named.or_else(|| Some((with_id(subject?)?, words))) else {
            return Err("it names no finding that was posted here. Write `/bugjury dismiss ID REASON`.".into());
        };
        let is_dismissed = self.dismissals.iter().any(|dismissal| dismissal.finding.id == finding.id);
        match reason {
            _ if is_dismissed => {}
            "" => return Err(format!("it gives no reason. Write `/bugjury dismiss {} REASON`.", finding.id)),
            _ => {
                let reason = one_line(reason, MAX_REASON_BYTES);
                self.dismissals.push(Dismissal { finding: finding.clone(), reason, by: by.to_owned() });
            }
        }
        Ok(())
    }
}

fn one_line(untrusted: &str, max_bytes: usize) -> String {
    text::clip(&text::escape_controls(&text::collapse_whitespace(&secret::mask(untrusted))), max_bytes).into_owned()
}

/// Asks the forge about each account only once.
struct WriteAccess<'a> {
    forge: &'a dyn Forge,
    known: HashMap<String, Result<bool, String>>,
}

impl WriteAccess<'_> {
    async fn of(&mut self, author: &CommentAuthor) -> Result<bool, String> {
        if !self.known.contains_key(&author.name) {
            let answer = self.forge.can_write(author).await.map_err(|error| error.message);
            self.known.insert(author.name.clone(), answer);
        }
        self.known[&author.name].clone()
    }
}
