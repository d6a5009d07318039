//! One sweep: take the project's turn, read what is due, file it, and note how far that got.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::cursor::Cursor;
use super::filing::{Filing, Swept};
use super::queue::{Due, Queue};
use super::source::{self, Content, MAX_LINE_BYTES};
use super::transcript::Reader;
use crate::backlog::Backlog;
use crate::error::{Code, Error, Result};
use crate::text;

const MARKERS: [&str; 2] = [".bugjury/.no-capture", ".build-loop/.no-capture"];
const BUDGET_VARIABLES: [&str; 2] = ["BUGJURY_CAPTURE_BUDGET_S", "SCAN_FINDINGS_BUDGET_S"];
const BUDGET: Duration = Duration::from_secs(15);
const BUFFER_BYTES: usize = 128 << 10;

pub enum Source {
    File(PathBuf),
    Stdin,
    Text(String),
}

pub struct Request {
    pub source: Source,
    /// The sub-agent that wrote all of it.
    pub agent: Option<String>,
}

/// `None` if capture is switched off in the project.
pub fn sweep(root: &Path, requests: Vec<Request>, from_start: bool) -> Option<Swept> {
    if MARKERS.iter().any(|marker| root.join(marker).exists()) {
        // The marker is one person's choice, and must not be committed. Any writer tells git so.
        if root.join(MARKERS[0]).exists() && !root.join(".bugjury/.gitignore").exists() {
            Backlog { root: root.to_owned() }.writer().ok();
        }
        return None;
    }
    let mut sweep = Sweep { filing: Filing::new(root), deadline: None };
    let (budget, mut files) = (sweep.budget(), Vec::new());
    for Request { source, agent } in requests {
        // What comes through a pipe cannot wait for a later sweep, so it has no budget.
        let result = match source {
            Source::File(path) if path.is_file() => {
                path.canonicalize().map(|path| files.push(Due::new(path, agent))).map_err(Error::io("find", &path))
            }
            Source::File(path) => {
                File::open(&path).map_err(Error::io("read", &path)).and_then(|pipe| sweep.stream(&path, pipe, agent))
            }
            Source::Stdin => sweep.stream("standard input".as_ref(), io::stdin().lock(), agent),
            Source::Text(text) => sweep.stream("the last message".as_ref(), text.as_bytes(), agent),
        };
        result.unwrap_or_else(|error| sweep.filing.problem(error));
    }
    if !files.is_empty() {
        sweep.filing.release();
        if let Err(error) = Queue::open(root).and_then(|queue| sweep.drain(&queue, &files, budget, from_start)) {
            // With no place for notes, the files are read whole.
            sweep.filing.problem(error);
            sweep.deadline = None;
            files.iter().for_each(|due| _ = sweep.file(due, None));
        }
    }
    Some(sweep.filing.finish())
}

struct Sweep {
    filing: Filing,
    deadline: Option<Instant>,
}

/// Where a transcript is being read.
struct Reading<'a> {
    name: &'a Path,
    agent: Option<&'a str>,
    reader: Reader,
    cursor: Cursor,
}

impl Sweep {
    fn budget(&mut self) -> Duration {
        let given = |name| Some((name, std::env::var(name).ok().filter(|value| !value.trim().is_empty())?));
        let Some((name, value)) = BUDGET_VARIABLES.into_iter().find_map(given) else { return BUDGET };
        value.trim().parse().map(crate::config::Seconds::duration).unwrap_or_else(|why| {
            self.filing.problem(Error::new(Code::ConfigInvalid, format!("{name} is ignored: {why}.")));
            BUDGET
        })
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn drain(&mut self, queue: &Queue, own: &[Due], budget: Duration, from_start: bool) -> Result<()> {
        own.iter().try_for_each(|due| queue.add(due))?;
        let Some(_turn) = queue.turn(budget.max(Duration::from_secs(1)))? else {
            self.leave("Another sweep is at work");
            return Ok(());
        };
        self.deadline = Some(Instant::now() + budget);
        own.iter().filter(|_| from_start).for_each(|due| drop(std::fs::remove_file(queue.cursor(&due.path))));
        // Its own files come first, even if the sweep before took their notes. Then come all that others left.
        let mut due: Vec<_> = own.iter().map(|due| (due.clone(), Vec::new())).collect();
        loop {
            queue.list(&mut due)?;
            if due.is_empty() {
                return Ok(());
            }
            for (due, notes) in due.drain(..) {
                if !self.file(&due, Some(queue)) {
                    return Ok(());
                }
                notes.iter().try_for_each(|note| std::fs::remove_file(note).map_err(Error::io("remove", note)))?;
            }
        }
    }

    fn leave(&mut self, why: &str) {
        self.filing.swept.unfinished = true;
        self.filing.problem(Error::new(Code::Timeout, format!("{why}. What is left stays due for the next sweep.")));
    }

    /// Says whether the file is done with. One that cannot be read is; one that cannot be filed is not.
    fn file(&mut self, due: &Due, queue: Option<&Queue>) -> bool {
        let opened = File::open(&due.path).and_then(|mut file| Ok((source::open(&mut file)?, file)));
        let mut reading = Reading::of(&due.path, due.agent.as_deref());
        let result = match opened {
            Err(cause) => {
                self.filing.problem(unreadable(&due.path)(cause));
                return true;
            }
            Ok((Content::Document(text), _)) => self.document(&mut reading, &text),
            Ok((Content::Transcript(_), file)) => self.resume(&mut reading, &file, queue),
        };
        match &result {
            Ok(true) => {}
            Ok(false) => self.leave("The sweep's time is up"),
            Err(error) => {
                self.filing.swept.unfinished = true;
                self.filing.problem(error.clone().then("Its findings stay due for the next sweep."));
            }
        }
        result.unwrap_or(false)
    }

    fn stream(&mut self, name: &Path, mut source: impl Read, agent: Option<String>) -> Result<()> {
        let mut reading = Reading::of(name, agent.as_deref());
        match source::open(&mut source).map_err(unreadable(name))? {
            Content::Document(text) => self.document(&mut reading, &text),
            Content::Transcript(head) => {
                self.lines(&mut reading, BufReader::with_capacity(BUFFER_BYTES, head.chain(source)))
            }
        }
        .map(drop)
    }

    /// A document has no cursor. Reading it up to its first new finding is free, or it might never be finished.
    fn document(&mut self, reading: &mut Reading, text: &str) -> Result<bool> {
        let (began, deadline) = (Instant::now(), self.deadline);
        source::read_document(text, &mut reading.reader);
        self.deadline = Some(began);
        let is_done = self.hand_over(reading, None);
        self.deadline = deadline.map(|deadline| deadline + began.elapsed());
        if is_done? {
            return Ok(true);
        }
        self.hand_over(reading, None)
    }

    fn resume(&mut self, reading: &mut Reading, mut file: &File, queue: Option<&Queue>) -> Result<bool> {
        let stored = queue.map(|queue| queue.cursor(reading.name));
        match stored.as_deref().and_then(Cursor::load) {
            None => queue.iter().for_each(|queue| queue.forget_old_cursors()),
            Some(cursor) if !cursor.fits(file) => {
                let message = format!("{} was rewritten or cut short, so it is read again.", reading.name.display());
                self.filing.problem(Error::new(Code::InputInvalid, message));
            }
            // The backlog has gone, and its findings with it.
            Some(cursor) if cursor.has_filed && !self.filing.has_backlog() => {}
            Some(cursor) => (reading.reader.calls, reading.cursor) = (cursor.calls.clone(), cursor),
        }
        file.seek(SeekFrom::Start(reading.cursor.offset)).map_err(unreadable(reading.name))?;
        let is_done = self.lines(reading, BufReader::with_capacity(BUFFER_BYTES, file))?;
        if let Some(Err(error)) = stored.map(|path| reading.cursor.save(&path, file).map_err(Error::io("write", &path)))
        {
            self.filing.problem(error);
        }
        Ok(is_done)
    }

    /// Says whether it got to the end. The cursor is left after the last whole line that is filed.
    fn lines(&mut self, reading: &mut Reading, mut source: impl BufRead) -> Result<bool> {
        let (mut line, start) = (Vec::new(), reading.cursor.offset);
        let is_done = loop {
            // Each sweep gets some way, however small its budget.
            if reading.cursor.offset > start + BUFFER_BYTES as u64 && self.is_late() {
                break false;
            }
            let Some(read) = source::read_line(&mut source, &mut line).map_err(unreadable(reading.name))? else {
                break true;
            };
            let number = reading.cursor.lines + 1;
            // A line that is still being written is read now, and again when it is whole.
            let before = (!read.is_whole).then(|| reading.reader.calls.clone());
            reading.record(&line, read.bytes);
            self.hand_over_all(reading, Some(number))?;
            match before {
                Some(calls) => reading.reader.calls = calls,
                None => (reading.cursor.offset, reading.cursor.lines) = (reading.cursor.offset + read.bytes, number),
            }
        };
        reading.reader.settle();
        self.hand_over_all(reading, None)?;
        reading.cursor.calls = std::mem::take(&mut reading.reader.calls);
        Ok(is_done)
    }

    fn hand_over_all(&mut self, reading: &mut Reading, line: Option<usize>) -> Result<()> {
        while !self.hand_over(reading, line)? {}
        Ok(())
    }

    /// Files what the reader has found, until time is up. Says whether that was all of it.
    fn hand_over(&mut self, reading: &mut Reading, line: Option<usize>) -> Result<bool> {
        for gap in reading.reader.gaps.drain(..) {
            let place = crate::finding::place(&reading.name.to_string_lossy(), line);
            self.filing.problem(Error::new(Code::InputInvalid, format!("In {place}, {gap}.")));
        }
        let mut found = std::mem::take(&mut reading.reader.found).into_iter();
        for (candidate, agent) in found.by_ref() {
            reading.cursor.has_filed = true;
            if self.filing.file(candidate, agent.as_deref().or(reading.agent))? && self.is_late() {
                break;
            }
        }
        reading.reader.found = found.collect();
        Ok(reading.reader.found.is_empty())
    }
}

impl<'a> Reading<'a> {
    fn of(name: &'a Path, agent: Option<&'a str>) -> Self {
        Self { name, agent, reader: Reader::default(), cursor: Cursor::default() }
    }

    fn record(&mut self, line: &[u8], length: u64) {
        let text = text::decode(line);
        let gap = match text.trim() {
            _ if length > MAX_LINE_BYTES as u64 => Some("the line was skipped, as it is over 16 MiB".to_owned()),
            "" => None,
            record => self.reader.record(record).err().map(|why| format!("the line was skipped, as {why}")),
        };
        let is_misspelt = gap.is_none() && text.len() > line.len();
        self.reader
            .gaps
            .extend(gap.or(is_misspelt.then(|| "bytes that are not UTF-8 were read as Windows-1252".into())));
    }
}

fn unreadable(name: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let code = if cause.kind() == io::ErrorKind::Other { Code::InputInvalid } else { Code::Io };
        Error::new(code, format!("Could not read {}: {cause}.", name.display()))
    }
}
