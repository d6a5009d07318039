//! Runs one sweep: takes the project's lock, and reads the queued files until its time budget runs out.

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

/// If either file exists, capture is switched off in the project.
const OPT_OUT_MARKERS: [&str; 2] = [".bugjury/.no-capture", ".build-loop/.no-capture"];
const BUDGET_VARIABLES: [&str; 2] = ["BUGJURY_CAPTURE_BUDGET_S", "SCAN_FINDINGS_BUDGET_S"];
const DEFAULT_BUDGET: Duration = Duration::from_secs(15);

pub enum SweepSource {
    File(PathBuf),
    Stdin,
    Text(String),
}

pub struct SweepRequest {
    pub source: SweepSource,
    /// The sub-agent that wrote the whole source, if one did.
    pub agent: Option<String>,
}

/// Runs a sweep. Returns `None` if capture is switched off in the project.
pub fn sweep(root: &Path, request: SweepRequest, from_start: bool) -> Option<SweepReport> {
    if OPT_OUT_MARKERS.iter().any(|marker| root.join(marker).exists()) {
        // The marker is one person's choice, and must not be committed. Opening a writer adds it to `.gitignore`.
        if root.join(OPT_OUT_MARKERS[0]).exists() && !root.join(".bugjury/.gitignore").exists() {
            Backlog { root: root.to_owned() }.writer().ok();
        }
        return None;
    }
    let mut sweep = Sweep { filer: FindingFiler::new(root) };
    sweep.run(root, request, from_start).unwrap_or_else(|error| sweep.filer.problem(error));
    Some(sweep.filer.finish())
}

struct Sweep {
    filer: FindingFiler,
}

impl Sweep {
    fn run(&mut self, root: &Path, SweepRequest { source, agent }: SweepRequest, from_start: bool) -> Result<()> {
        // What comes through a pipe cannot wait for a later sweep, so it has no budget.
        let (name, pipe): (_, Box<dyn Read>) = match &source {
            SweepSource::File(path) if path.is_file() => {
                let requested = DueNote::new(path.canonicalize().map_err(Error::io("find", path))?, agent);
                if let Err(error) =
                    SweepQueue::open(root).and_then(|queue| self.drain(&queue, Some(&requested), from_start))
                {
                    // If the queue cannot be used, the whole file is read, with no cursor and no deadline.
                    self.filer.problem(error);
                    self.read(&requested, None, None);
                }
                return Ok(());
            }
            SweepSource::File(path) => (path.as_path(), Box::new(File::open(path).map_err(Error::io("read", path))?)),
            SweepSource::Stdin => ("standard input".as_ref(), Box::new(std::io::stdin().lock())),
            SweepSource::Text(text) => ("the last message".as_ref(), Box::new(text.as_bytes())),
        };
        self.filer.unfiled = Some(UnfiledFindings::default());
        let read = SourceReader::new(name, agent.as_deref(), &mut self.filer, None).stream(pipe);
        match self.filer.unfiled.take() {
            Some(UnfiledFindings { cause: Some(cause), findings }) => self.queue_unfiled(root, &findings, agent, cause),
            _ if SweepQueue::has_saved_findings(root) => self.drain(&SweepQueue::open(root)?, None, false)?,
            _ => {}
        }
        read.map(drop)
    }

    /// Queues the findings from a pipe that could not be filed, for the next sweep. If that fails too, it lists them in
    /// the report as lost.
    fn queue_unfiled(&mut self, root: &Path, findings: &[Value], agent: Option<String>, cause: Error) {
        let Err(queue_error) = SweepQueue::open(root).and_then(|queue| queue.save_findings(findings, agent)) else {
            return self.report_unfinished(cause);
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
        let lost = format!("These findings could not be saved, and must be captured again: {listed}");
        self.filer.report.unfinished = true;
        self.filer.report.lost = findings.iter().map(line).collect();
        self.filer.report.problems.insert(0, cause.with_advice(queue_error).with_advice(lost));
    }

    fn budget(&mut self) -> Duration {
        let given = |name| Some((name, std::env::var(name).ok().filter(|value| !value.trim().is_empty())?));
        let Some((name, value)) = BUDGET_VARIABLES.into_iter().find_map(given) else { return DEFAULT_BUDGET };
        value.trim().parse().map(Seconds::duration).unwrap_or_else(|why| {
            self.filer.problem(Error::new(Code::ConfigInvalid, format!("{name} is ignored: {why}.")));
            DEFAULT_BUDGET
        })
    }

    /// Reads the queued files until none is left or time runs out. `requested` is the file that this sweep was asked to
    /// read.
    fn drain(&mut self, queue: &SweepQueue, requested: Option<&DueNote>, from_start: bool) -> Result<()> {
        let budget = self.budget();
        requested.map_or(Ok(()), |requested| queue.add(requested))?;
        let Some(_lock) = queue.lock(budget.max(Duration::from_secs(1)))? else {
            self.report_unfinished(Error::new(Code::Timeout, "Another sweep is running."));
            return Ok(());
        };
        let deadline = Instant::now() + budget;
        if let Some(cursor) = requested
            .map(|requested| queue.cursor_path(&requested.path))
            .filter(|cursor| from_start || !cursor.exists())
        {
            std::fs::remove_file(cursor).ok();
            queue.remove_old_cursors();
        }
        // The requested file comes first, even if the previous sweep removed its note. Then come those that others
        // left.
        let mut due = Vec::from_iter(requested.map(|requested| (requested.clone(), Vec::new())));
        loop {
            queue.list(&mut due)?;
            if due.is_empty() {
                return Ok(());
            }
            for (due, notes) in due.drain(..) {
                if !self.read(&due, Some(&queue.cursor_path(&due.path)), Some(deadline)) {
                    return Ok(());
                }
                queue.finish(&due, &notes)?;
            }
        }
    }

    /// Reads one queued file, and returns whether it is finished.
    fn read(&mut self, due: &DueNote, cursor: Option<&Path>, deadline: Option<Instant>) -> bool {
        match SourceReader::new(&due.path, due.agent.as_deref(), &mut self.filer, deadline).file(cursor) {
            Ok(true) => return true,
            Ok(false) => self.report_unfinished(Error::new(Code::Timeout, "The sweep's time is up.")),
            Err(error) => self.report_unfinished(error),
        }
        false
    }

    fn report_unfinished(&mut self, cause: Error) {
        self.filer.report.unfinished = true;
        self.filer.problem(cause.with_advice("The rest is left for the next sweep."));
    }
}
