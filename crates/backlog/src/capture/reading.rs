//! Reads one transcript or document, and files its findings. Each method that reads returns whether it reached the end
//! before the deadline.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Instant;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{finding, text};
use jiff::Timestamp;

use super::cursor::Cursor;
use super::filing::FindingFiler;
use super::source::{self, MAX_LINE_BYTES, SourceContent};
use super::transcript::{self, TranscriptReader};

const BUFFER_BYTES: usize = 128 << 10;

pub struct SourceReader<'a> {
    name: &'a Path,
    /// The sub-agent that wrote the whole source, if one did.
    agent: Option<&'a str>,
    filer: &'a mut FindingFiler,
    deadline: Option<Instant>,
    reader: TranscriptReader,
    cursor: Cursor,
    /// When the source was last written, if it is a file.
    written_at: Option<Timestamp>,
    /// When the reader's latest findings were stated, if their record says so.
    stated_at: Option<Timestamp>,
}

impl<'a> SourceReader<'a> {
    pub fn new(name: &'a Path, agent: Option<&'a str>, filer: &'a mut FindingFiler, deadline: Option<Instant>) -> Self {
        Self {
            name,
            agent,
            filer,
            deadline,
            reader: TranscriptReader::default(),
            cursor: Cursor::default(),
            written_at: None,
            stated_at: None,
        }
    }

    pub fn stream(mut self, mut source: impl Read) -> Result<bool> {
        match source::open(&mut source).map_err(read_error(self.name))? {
            SourceContent::Document(text) => self.read_document(&text),
            SourceContent::Transcript(head) => {
                self.read_lines(BufReader::with_capacity(BUFFER_BYTES, head.chain(source)))
            }
        }
    }

    /// Reads a file, resuming from the cursor stored at `cursor`. A file that cannot be read counts as finished, since
    /// a second try would not help.
    pub fn file(mut self, cursor: Option<&Path>) -> Result<bool> {
        self.written_at =
            self.name.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.try_into().ok());
        match File::open(self.name).and_then(|mut file| Ok((source::open(&mut file)?, file))) {
            Ok((SourceContent::Document(text), _)) => self.read_document(&text),
            Ok((SourceContent::Transcript(_), file)) => self.resume(&file, cursor),
            Err(cause) => {
                self.filer.problem(read_error(self.name)(cause));
                Ok(true)
            }
        }
    }

    /// Reads a document, which has no cursor. The time until its first new finding does not count against the deadline,
    /// or a long document might never be finished.
    fn read_document(&mut self, text: &str) -> Result<bool> {
        let began = Instant::now();
        source::read_document(text, &mut self.reader);
        self.file_findings(None, Some(began))?;
        self.file_findings(None, self.deadline.map(|deadline| deadline + began.elapsed()))
    }

    fn resume(&mut self, mut file: &File, cursor_path: Option<&Path>) -> Result<bool> {
        match cursor_path.and_then(Cursor::load) {
            Some(cursor) if !cursor.matches(file) => {
                let message = format!("{} was rewritten or cut short, so it is read again.", self.name.display());
                self.filer.problem(Error::new(Code::InputInvalid, message));
            }
            // If the backlog was deleted, the cursor is ignored so that the findings are filed again.
            Some(cursor) if !cursor.has_filed || self.filer.has_backlog() => {
                self.reader.calls = cursor.calls.clone();
                self.cursor = cursor;
            }
            _ => {}
        }
        file.seek(SeekFrom::Start(self.cursor.offset)).map_err(read_error(self.name))?;
        let is_done = self.read_lines(BufReader::with_capacity(BUFFER_BYTES, file))?;
        if let Some(path) = cursor_path
            && let Err(error) = self.cursor.save(path, file).map_err(Error::io("write", path))
        {
            self.filer.problem(error);
        }
        Ok(is_done)
    }

    /// Reads a transcript's lines. The cursor is left after the last complete line whose findings are filed.
    fn read_lines(&mut self, mut source: impl BufRead) -> Result<bool> {
        let mut line = Vec::new();
        let start = self.cursor.offset;
        let is_done = loop {
            // Each sweep makes some progress, however small its time budget.
            if self.cursor.offset > start + BUFFER_BYTES as u64 && is_past(self.deadline) {
                break false;
            }
            let Some(read) = source::read_line(&mut source, &mut line).map_err(read_error(self.name))? else {
                break true;
            };
            let number = self.cursor.lines + 1;
            // A line that is still being written is read now, and again when it is whole.
            let calls_before = (!read.is_whole).then(|| self.reader.calls.clone());
            self.record(&line, read.bytes);
            self.file_findings(Some(number), None)?;
            match calls_before {
                Some(calls) => self.reader.calls = calls,
                None => {
                    self.cursor.offset += read.bytes;
                    self.cursor.lines = number;
                }
            }
        };
        self.reader.flush();
        self.file_findings(None, None)?;
        self.cursor.calls = std::mem::take(&mut self.reader.calls);
        Ok(is_done)
    }

    fn record(&mut self, line: &[u8], length: u64) {
        let text = text::decode(line);
        let gap = match text.trim() {
            _ if length > MAX_LINE_BYTES as u64 => Some("the line was skipped, as it is over 16 MiB".to_owned()),
            "" => None,
            record => self.reader.record(record).err().map(|why| format!("the line was skipped, as {why}")),
        };
        let is_guessed = matches!(text, std::borrow::Cow::Owned(_));
        let encoding_warning = || is_guessed.then(|| "the line is not UTF-8, so its encoding was guessed".into());
        self.reader.gaps.extend(gap.or_else(encoding_warning));
        if !self.reader.found.is_empty() {
            self.stated_at = transcript::time_of(&text);
        }
    }

    /// Files the findings that the reader has collected, and returns whether all were filed. Once `until` has passed,
    /// it stops after the next new one.
    fn file_findings(&mut self, line: Option<usize>, until: Option<Instant>) -> Result<bool> {
        for gap in self.reader.gaps.drain(..) {
            let place = finding::place(&self.name.to_string_lossy(), line);
            self.filer.problem(Error::new(Code::InputInvalid, format!("In {place}, {gap}.")));
        }
        let mut found = std::mem::take(&mut self.reader.found).into_iter();
        for (candidate, agent) in found.by_ref() {
            self.cursor.has_filed = true;
            let agent = agent.as_deref().or(self.agent);
            let is_new = self.filer.file(candidate, agent, self.stated_at.or(self.written_at))?;
            if is_new && is_past(until) {
                break;
            }
        }
        self.reader.found = found.collect();
        Ok(self.reader.found.is_empty())
    }
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

fn read_error(name: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let code = if cause.kind() == io::ErrorKind::Other { Code::InputInvalid } else { Code::Io };
        Error::new(code, format!("Could not read {}: {cause}.", name.display()))
    }
}
