//! One sweep: take the project's turn, and read all that is due for as long as the budget lasts.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bugjury_core::config::Seconds;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::finding::place;
use bugjury_core::text::collapse_whitespace;
use serde_json::Value;

use super::filing::{FindingFiler, SweepReport, UnfiledFindings};
use super::queue::{DueNote, SweepQueue};
use super::reading::SourceReader;
use crate::store::Backlog;

const MARKERS: [&str; 2] = [".bugjury/.no-capture", ".build-loop/.no-capture"];
const BUDGET_VARIABLES: [&str; 2] = ["BUGJURY_CAPTURE_BUDGET_S", "SCAN_FINDINGS_BUDGET_S"];
const BUDGET: Duration = Duration::from_secs(15);

pub enum SweepSource {
    File(PathBuf),
    Stdin,
    Text(String),
}

pub struct SweepRequest {
    pub source: SweepSource,
    /// The sub-agent that wrote all of it.
    pub agent: Option<String>,
}

/// `None` if capture is switched off in the project.
pub fn sweep(root: &Path, request: SweepRequest, from_start: bool) -> Option<SweepReport> {
    if MARKERS.iter().any(|marker| root.join(marker).exists()) {
        // The marker is one person's choice, and must not be committed. Any writer tells git so.
        if root.join(MARKERS[0]).exists() && !root.join(".bugjury/.gitignore").exists() {
            Backlog { root: root.to_owned() }.writer().ok();
        }
        return None;
    }
    let mut sweep = Sweep { filing: FindingFiler::new(root) };
    sweep.serve(root, request, from_start).unwrap_or_else(|error| sweep.filing.problem(error));
    Some(sweep.filing.finish())
}

struct Sweep {
    filing: FindingFiler,
}

impl Sweep {
    fn serve(&mut self, root: &Path, SweepRequest { source, agent }: SweepRequest, from_start: bool) -> Result<()> {
        // What comes through a pipe cannot wait for a later sweep, so it has no budget.
        let (name, pipe): (_, Box<dyn Read>) = match &source {
            SweepSource::File(path) if path.is_file() => {
                let own = DueNote::new(path.canonicalize().map_err(Error::io("find", path))?, agent);
                if let Err(error) = SweepQueue::open(root).and_then(|queue| self.drain(&queue, Some(&own), from_start))
                {
                    // With no place for notes, the file is read whole.
                    self.filing.problem(error);
                    self.read(&own, None, None);
                }
                return Ok(());
            }
            SweepSource::File(path) => (path.as_path(), Box::new(File::open(path).map_err(Error::io("read", path))?)),
            SweepSource::Stdin => ("standard input".as_ref(), Box::new(std::io::stdin().lock())),
            SweepSource::Text(text) => ("the last message".as_ref(), Box::new(text.as_bytes())),
        };
        self.filing.unfiled = Some(UnfiledFindings::default());
        let read = SourceReader::new(name, agent.as_deref(), &mut self.filing, None).stream(pipe);
        match self.filing.unfiled.take() {
            Some(UnfiledFindings { cause: Some(cause), findings }) => self.keep(root, &findings, agent, cause),
            _ if SweepQueue::has_kept(root) => self.drain(&SweepQueue::open(root)?, None, false)?,
            _ => {}
        }
        read.map(drop)
    }

    /// Findings from a pipe that the backlog did not take go to the next sweep. Failing that, they are printed.
    fn keep(&mut self, root: &Path, findings: &[Value], agent: Option<String>, cause: Error) {
        let Err(second) = SweepQueue::open(root).and_then(|queue| queue.keep(findings, agent)) else {
            return self.leave(cause);
        };
        let line = |finding: &Value| {
            let [severity, file, title] =
                ["severity", "file", "title"].map(|key| finding[key].as_str().unwrap_or_default());
            let place = place(file, finding["line"].as_u64().map(|line| line as usize));
            collapse_whitespace(&format!(
                "{} {} {title}",
                severity.to_uppercase(),
                if title.contains(file) { "" } else { &place }
            ))
        };
        let listed = findings.iter().map(line).collect::<Vec<_>>().join("; ");
        let lost = format!("So this is saved nowhere, and must be captured again: {listed}");
        self.filing.swept.unfinished = true;
        self.filing.swept.lost = findings.iter().map(line).collect();
        self.filing.swept.problems.insert(0, cause.with_advice(second).with_advice(lost));
    }

    fn budget(&mut self) -> Duration {
        let given = |name| Some((name, std::env::var(name).ok().filter(|value| !value.trim().is_empty())?));
        let Some((name, value)) = BUDGET_VARIABLES.into_iter().find_map(given) else { return BUDGET };
        value.trim().parse().map(Seconds::duration).unwrap_or_else(|why| {
            self.filing.problem(Error::new(Code::ConfigInvalid, format!("{name} is ignored: {why}.")));
            BUDGET
        })
    }

    /// `own` is the file that this sweep was asked to read.
    fn drain(&mut self, queue: &SweepQueue, own: Option<&DueNote>, from_start: bool) -> Result<()> {
        let budget = self.budget();
        own.map_or(Ok(()), |own| queue.add(own))?;
        let Some(_turn) = queue.turn(budget.max(Duration::from_secs(1)))? else {
            self.leave(Error::new(Code::Timeout, "Another sweep is at work."));
            return Ok(());
        };
        let deadline = Instant::now() + budget;
        if let Some(cursor) = own.map(|own| queue.cursor(&own.path)).filter(|cursor| from_start || !cursor.exists()) {
            std::fs::remove_file(cursor).ok();
            queue.forget_old_cursors();
        }
        // Its own file comes first, even if the sweep before took its note. Then come all that others left.
        let mut due = Vec::from_iter(own.map(|own| (own.clone(), Vec::new())));
        loop {
            queue.list(&mut due)?;
            if due.is_empty() {
                return Ok(());
            }
            for (due, notes) in due.drain(..) {
                if !self.read(&due, Some(&queue.cursor(&due.path)), Some(deadline)) {
                    return Ok(());
                }
                queue.finish(&due, &notes)?;
            }
        }
    }

    /// Says whether the file is done with.
    fn read(&mut self, due: &DueNote, cursor: Option<&Path>, deadline: Option<Instant>) -> bool {
        match SourceReader::new(&due.path, due.agent.as_deref(), &mut self.filing, deadline).file(cursor) {
            Ok(true) => return true,
            Ok(false) => self.leave(Error::new(Code::Timeout, "The sweep's time is up.")),
            Err(error) => self.leave(error),
        }
        false
    }

    fn leave(&mut self, cause: Error) {
        self.filing.swept.unfinished = true;
        self.filing.problem(cause.with_advice("What is left stays due for the next sweep."));
    }
}
