//! Records how far a transcript has been read, so that a long one is not read again after every agent turn.
//!
//! `reading.rs` loads a cursor and advances it. It is only an optimisation: without one the transcript is read from its
//! start, and `filing.rs` still files nothing twice, since it compares each finding with the backlog.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::transcript::PendingToolCalls;

const VERSION: u32 = 1;
const SAMPLE_BYTES: u64 = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    version: u32,
    /// The start of the first line whose findings are not all filed.
    pub offset: u64,
    /// The number of lines before `offset`.
    pub lines: usize,
    /// The tool calls in those lines whose results are still to come.
    pub calls: PendingToolCalls,
    /// Whether those lines held a finding.
    pub has_filed: bool,
    /// A digest of both ends of what was read.
    #[serde(rename = "sample")]
    ends_digest: String,
    /// The file's length and modification time, which reveal a rewrite in place that keeps both ends.
    #[serde(rename = "seen")]
    length_and_mtime: Option<(u64, SystemTime)>,
}

impl Cursor {
    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok().filter(|cursor: &Self| cursor.version == VERSION)
    }

    /// Whether the transcript is the one that was read, perhaps with more at its end.
    pub fn matches(&self, transcript: &File) -> bool {
        // A file that has changed without growing was rewritten.
        let is_rewritten = self
            .length_and_mtime
            .zip(length_and_mtime(transcript))
            .is_some_and(|(then, now)| now.0 <= then.0 && now != then);
        !is_rewritten && digest_of_ends(transcript, self.offset).is_ok_and(|digest| digest == self.ends_digest)
    }

    /// Saves the cursor in place, without syncing. A partly written cursor fails to load, which loses nothing.
    pub fn save(&self, path: &Path, transcript: &File) -> std::io::Result<()> {
        let ends_digest = digest_of_ends(transcript, self.offset)?;
        let stored = Self {
            version: VERSION,
            calls: self.calls.masked(),
            ends_digest,
            length_and_mtime: length_and_mtime(transcript),
            ..*self
        };
        std::fs::write(path, serde_json::to_vec(&stored)?)
    }
}

fn length_and_mtime(transcript: &File) -> Option<(u64, SystemTime)> {
    let metadata = transcript.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn digest_of_ends(mut transcript: &File, end: u64) -> std::io::Result<String> {
    let mut digest = Sha256::new();
    let mut bytes = vec![0; end.min(SAMPLE_BYTES) as usize];
    for start in [0, end - bytes.len() as u64] {
        transcript.seek(SeekFrom::Start(start))?;
        transcript.read_exact(&mut bytes)?;
        digest.update(&bytes);
    }
    Ok(hex::encode(digest.finalize()))
}
