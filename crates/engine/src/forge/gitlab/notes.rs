//! GitLab's comments, which it calls notes, and their threads, which it calls discussions.

use serde::Deserialize;

use crate::forge::interface::{CommentAuthor, CommentThread, PostedComment};

#[derive(Deserialize)]
pub struct GitLabDiscussion {
    #[serde(default)]
    notes: Vec<GitLabNote>,
}

#[derive(Deserialize)]
pub struct GitLabNote {
    id: u64,
    pub body: Option<String>,
    author: Option<GitLabUser>,
    /// Whether GitLab wrote it to record an event.
    system: Option<bool>,
    /// Whether only the project's members may read it. `confidential` is the older name.
    internal: Option<bool>,
    confidential: Option<bool>,
    resolved: Option<bool>,
    position: Option<NotePosition>,
}

#[derive(Deserialize)]
pub struct GitLabUser {
    pub id: u64,
    username: String,
}

#[derive(Deserialize)]
struct NotePosition {
    head_sha: Option<String>,
    new_path: Option<String>,
    new_line: Option<usize>,
}

impl GitLabNote {
    /// Returns whether a person wrote it for all to read. We could not act on any other without giving it away.
    pub fn is_public_comment(&self) -> bool {
        ![self.system, self.internal, self.confidential].contains(&Some(true))
    }

    fn into_comment(self, own_id: u64) -> PostedComment {
        let author =
            |GitLabUser { id, username }| CommentAuthor { id, name: username, is_us: id == own_id, is_app: false };
        PostedComment { id: self.id, body: self.body.unwrap_or_default(), author: self.author.map(author) }
    }
}

impl GitLabDiscussion {
    /// Returns the id of its first note, if it has been resolved.
    pub fn resolved_id(&self) -> Option<u64> {
        self.notes.first().filter(|note| note.resolved == Some(true)).map(|note| note.id)
    }

    pub fn into_thread(self, own_id: u64) -> Option<CommentThread> {
        let mut notes = self.notes.into_iter().filter(GitLabNote::is_public_comment);
        let mut first = notes.next()?;
        let position = first.position.take();
        let path = position.as_ref().and_then(|position| position.new_path.clone());
        let place = position.and_then(|position| position.head_sha.zip(position.new_line.map(|line| (line, line))));
        let replies = notes.map(|note| note.into_comment(own_id)).collect();
        Some(CommentThread { first: first.into_comment(own_id), replies, path, place })
    }
}
