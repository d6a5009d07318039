//! Reads one source into the backlog. Each method that reads says whether it got to the end in time.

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
    /// The sub-agent that wrote all of it.
    agent: Option<&'a str>,
    filing: &'a mut FindingFiler,
    deadline: Option<Instant>,
    reader: TranscriptReader,
    cursor: Cursor,
    /// When the source was last written, if it is a file.
    written_at: Option<Timestamp>,
    /// When what the reader has found was stated, if its record says so.
    stated_at: Option<Timestamp>,
}

impl<'a> SourceReader<'a> {
    pub fn new(
        name: &'a Path,
        agent: Option<&'a str>,
        filing: &'a mut FindingFiler,
        deadline: Option<Instant>,
    ) -> Self {
        Self {
            name,
            agent,
            filing,
            deadline,
            reader: TranscriptReader::default(),
            cursor: Cursor::default(),
            written_at: None,
            stated_at: None,
        }
    }

    pub fn stream(mut self, mut source: impl Read) -> Result<bool> {
        match source::open(&mut source).map_err(unreadable(self.name))? {
            SourceContent::Document(text) => self.document(&text),
            SourceContent::Transcript(head) => self.lines(BufReader::with_capacity(BUFFER_BYTES, head.chain(source))),
        }
    }

    /// `cursor` is where its cursor is kept. A file that cannot be read is done with: a second try would not help.
    pub fn file(mut self, cursor: Option<&Path>) -> Result<bool> {
        self.written_at =
            self.name.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.try_into().ok());
        match File::open(self.name).and_then(|mut file| Ok((source::open(&mut file)?, file))) {
            Ok((SourceContent::Document(text), _)) => self.document(&text),
            Ok((SourceContent::Transcript(_), file)) => self.resume(&file, cursor),
            Err(cause) => {
                self.filing.problem(unreadable(self.name)(cause));
                Ok(true)
            }
        }
    }

    /// A document has no cursor. Reading it up to its first new finding is free, or it might never be finished.
    fn document(&mut self, text: &str) -> Result<bool> {
        let began = Instant::now();
        source::read_document(text, &mut self.reader);
        self.hand_over(None, Some(began))?;
        self.hand_over(None, self.deadline.map(|deadline| deadline + began.elapsed()))
    }

    fn resume(&mut self, mut file: &File, stored: Option<&Path>) -> Result<bool> {
        match stored.and_then(Cursor::load) {
            Some(cursor) if !cursor.fits(file) => {
                let message = format!("{} was rewritten or cut short, so it is read again.", self.name.display());
                self.filing.problem(Error::new(Code::InputInvalid, message));
            }
            // If the backlog has gone, its findings have gone with it.
            Some(cursor) if !cursor.has_filed || self.filing.has_backlog() => {
                self.reader.calls = cursor.calls.clone();
                self.cursor = cursor;
            }
            _ => {}
        }
        file.seek(SeekFrom::Start(self.cursor.offset)).map_err(unreadable(self.name))?;
        let is_done = self.lines(BufReader::with_capacity(BUFFER_BYTES, file))?;
        if let Some(Err(error)) = stored.map(|path| self.cursor.save(path, file).map_err(Error::io("write", path))) {
            self.filing.problem(error);
        }
        Ok(is_done)
    }

    /// The cursor is left after the last whole line that is filed.
    fn lines(&mut self, mut source: impl BufRead) -> Result<bool> {
        let mut line = Vec::new();
        let start = self.cursor.offset;
        let is_done = loop {
            // Each sweep gets some way, however small its budget.
            if self.cursor.offset > start + BUFFER_BYTES as u64 && is_past(self.deadline) {
                break false;
            }
            let Some(read) = source::read_line(&mut source, &mut line).map_err(unreadable(self.name))? else {
                break true;
            };
            let number = self.cursor.lines + 1;
            // A line that is still being written is read now, and again when it is whole.
            let before = (!read.is_whole).then(|| self.reader.calls.clone());
            self.record(&line, read.bytes);
            self.hand_over(Some(number), None)?;
            match before {
                Some(calls) => self.reader.calls = calls,
                None => (self.cursor.offset, self.cursor.lines) = (self.cursor.offset + read.bytes, number),
            }
        };
        self.reader.settle();
        self.hand_over(None, None)?;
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
        let stray = || is_guessed.then(|| "the line is not UTF-8, so its encoding was guessed".into());
        self.reader.gaps.extend(gap.or_else(stray));
        if !self.reader.found.is_empty() {
            self.stated_at = transcript::time_of(&text);
        }
    }

    /// Files what the reader has found. Past `until`, it stops after the next that is new.
    fn hand_over(&mut self, line: Option<usize>, until: Option<Instant>) -> Result<bool> {
        for gap in self.reader.gaps.drain(..) {
            let place = finding::place(&self.name.to_string_lossy(), line);
            self.filing.problem(Error::new(Code::InputInvalid, format!("In {place}, {gap}.")));
        }
        let mut found = std::mem::take(&mut self.reader.found).into_iter();
        for (candidate, agent) in found.by_ref() {
            self.cursor.has_filed = true;
            if self.filing.file(candidate, agent.as_deref().or(self.agent), self.stated_at.or(self.written_at))?
                && is_past(until)
            {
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

fn unreadable(name: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let code = if cause.kind() == io::ErrorKind::Other { Code::InputInvalid } else { Code::Io };
        Error::new(code, format!("Could not read {}: {cause}.", name.display()))
    }
}
