//! Decides from its content whether a source is a transcript or a document, and reads each within its size limit.

use std::io::{self, BufRead, Read};

use bugjury_core::error::Result;
use bugjury_core::text;
use serde_json::value::RawValue;

use super::transcript::{self, TranscriptReader};

pub const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_DOCUMENT_BYTES: usize = 32 << 20;
const SNIFF_BYTES: usize = 64 << 10;

pub enum SourceContent {
    /// A transcript in JSON Lines, with the bytes that have already been read from its start.
    Transcript(Vec<u8>),
    Document(String),
}

/// Reads enough of a source to classify it. An error's message is worded to follow "Could not read FILE:".
pub fn open(source: &mut impl Read) -> io::Result<SourceContent> {
    let mut bytes = Vec::new();
    source.take(SNIFF_BYTES as u64).read_to_end(&mut bytes)?;
    // One line may be a whole conversation, which is a document.
    let lines = bytes.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let is_conversation = |line: &[u8]| memchr::memmem::find(line, b"\"messages\":").is_some_and(|at| at < 400);
    let lines_to_check = if bytes.starts_with(b"{") { usize::MAX } else { 8 };
    let has_record = lines.take(lines_to_check).any(|line| transcript::is_record(line) && !is_conversation(line));
    if has_record && !starts_as_prose(&bytes) {
        return Ok(SourceContent::Transcript(bytes));
    }
    source.take((MAX_DOCUMENT_BYTES + 1 - bytes.len()) as u64).read_to_end(&mut bytes)?;
    match bytes.trim_ascii_start() {
        [b'{', b'"', ..] if bytes.len() > MAX_DOCUMENT_BYTES => Ok(SourceContent::Transcript(bytes)),
        _ if bytes.len() > MAX_DOCUMENT_BYTES => Err(io::Error::other("it is not a transcript, and is over 32 MiB")),
        [] => Err(io::Error::other("it is empty")),
        _ if text::is_binary(&bytes) => Err(io::Error::other("it is not text")),
        _ => Ok(SourceContent::Document(text::decode_saved(&bytes).into_owned())),
    }
}

/// Whether the first line shows that this is a document, even if a later line looks like a record. A review may quote a
/// record, and an indented one is part of some larger JSON.
fn starts_as_prose(head: &[u8]) -> bool {
    let first = head.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    matches!(first, b"{" | b"[") || first.starts_with(b"# ") || (first.contains(&b'\r') && first.ends_with(b"}"))
}

/// Reads a review or a report. A transcript in another encoding, or stored as one JSON value, is still read as a
/// transcript.
pub fn read_document(text: &str, reader: &mut TranscriptReader) {
    #[derive(serde::Deserialize)]
    struct Conversation<'a> {
        #[serde(borrow)]
        messages: Vec<&'a RawValue>,
    }
    let text = text.trim_start_matches('\u{feff}');
    let listed =
        serde_json::from_str(text).or_else(|_| serde_json::from_str(text).map(|whole: Conversation| whole.messages));
    let values = || serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().map_while(Result::ok).collect();
    let records: Vec<&RawValue> = listed.unwrap_or_else(|_| values());
    if records.iter().any(|record| transcript::is_record(record.get().as_bytes())) {
        let errors: Vec<_> = records.iter().filter_map(|record| reader.record(record.get()).err()).collect();
        reader.gaps.extend(errors.iter().map(|why| format!("a record was skipped, as {why}")));
        return reader.flush();
    }
    let is_json =
        text.trim_start().strip_prefix(['{', '[']).is_some_and(|rest| rest.trim_start().starts_with(['"', '{']));
    if let Some(Err(cause)) =
        serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().find(Result::is_err).filter(|_| is_json)
    {
        reader.gaps.push(format!("its JSON is broken ({cause}), so only its whole parts were read"));
    }
    reader.read_agent_text(text, None);
}

pub struct RawLine {
    /// The length of the line, including its line break.
    pub bytes: u64,
    /// Whether the line ends in a line break, so that no more of it is to come.
    pub is_whole: bool,
}

/// Reads one line into `line`, which is left empty if the line is past the limit. `None` at the end.
pub fn read_line(source: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<Option<RawLine>> {
    let mut read = RawLine { bytes: 0, is_whole: false };
    line.clear();
    while !read.is_whole {
        let buffer = source.fill_buf()?;
        let end = memchr::memchr(b'\n', buffer).map(|at| at + 1);
        let part = &buffer[..end.unwrap_or(buffer.len())];
        let length = part.len();
        read = RawLine { bytes: read.bytes + length as u64, is_whole: end.is_some() };
        if read.bytes > MAX_LINE_BYTES as u64 {
            line.clear()
        } else {
            line.extend_from_slice(part)
        }
        source.consume(length);
        if length == 0 {
            break;
        }
    }
    Ok((read.bytes > 0).then_some(read))
}
