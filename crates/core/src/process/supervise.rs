//! Runs an untrusted command with limits on its time and output, and kills any processes that it leaves behind.

use std::io::{self, Read};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::locked;

/// A command that prints more than this, on both streams together, is stopped.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How long to wait for a process tree to exit.
const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// How often a command that still has its streams open is checked against its limits.
const CHECK_INTERVAL: Duration = Duration::from_millis(25);
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// Is called twice a second while a command runs, with what it has printed so far on its two streams.
pub type OutputWatcher<'a> = &'a dyn Fn([&[u8]; 2]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// The process exited with this code, which is `None` if a signal ended it.
    Exited(Option<i32>),
    TimedOut,
    /// It printed more than `MAX_OUTPUT_BYTES`.
    Flooded,
    Cancelled,
}

#[derive(Debug)]
pub struct ProcessOutput {
    pub end: Termination,
    pub stdout: String,
    pub stderr: String,
}

impl ProcessOutput {
    pub fn succeeded(&self) -> bool {
        self.end == Termination::Exited(Some(0))
    }

    pub fn output(&self) -> String {
        format!("{}\n{}", self.stdout, self.stderr)
    }
}

/// Runs the command to its end. `is_reaper` means that it is a reaper, which kills its descendants once its standard
/// input closes.
pub(super) fn supervise(
    command: &mut Command,
    is_reaper: bool,
    limit: Duration,
    cancel: &CancellationToken,
    watch: OutputWatcher,
) -> io::Result<ProcessOutput> {
    let mut child = command.spawn()?;
    let reaper_stdin = child.stdin.take().filter(|_| is_reaper);
    let began = Instant::now();
    let total = Arc::new(AtomicUsize::new(0));
    // Nothing is sent on this channel. It disconnects when both streams have ended.
    let (reading, streams_open) = mpsc::channel();
    let streams = [drain(child.stdout.take(), &total, reading.clone()), drain(child.stderr.take(), &total, reading)];
    let mut watched = began;
    let end = loop {
        match child.try_wait()? {
            _ if total.load(Ordering::Relaxed) > MAX_OUTPUT_BYTES => break Termination::Flooded,
            Some(status) => break Termination::Exited(status.code()),
            None if cancel.is_cancelled() => break Termination::Cancelled,
            None if began.elapsed() >= limit => break Termination::TimedOut,
            None if watched.elapsed() >= WATCH_INTERVAL => {
                watch([&locked(&streams[0]), &locked(&streams[1])]);
                watched = Instant::now();
            }
            None if streams_open.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) => {}
            None => std::thread::sleep(Duration::from_millis(1)),
        }
    };
    drop(reaper_stdin);
    wait_up_to_grace_period(|| !is_reaper || !matches!(child.try_wait(), Ok(None)));
    kill(&mut child);
    child.wait()?;
    // An escaped process may hold a pipe open for ever, so the reader threads are not joined.
    streams_open.recv_timeout(GRACE_PERIOD).ok();
    let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&locked(&bytes)).into_owned());
    Ok(ProcessOutput { end, stdout, stderr })
}

pub(super) fn kill(child: &mut Child) {
    #[cfg(unix)]
    rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL).ok();
    child.kill().ok();
}

fn wait_up_to_grace_period(mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() && began.elapsed() < GRACE_PERIOD {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Starts a thread that reads a pipe into the returned buffer, and drops `reading` at the pipe's end.
fn drain(
    pipe: Option<impl Read + Send + 'static>,
    total: &Arc<AtomicUsize>,
    reading: Sender<()>,
) -> Arc<Mutex<Vec<u8>>> {
    let bytes = Arc::new(Mutex::new(Vec::new()));
    let total = total.clone();
    let buffer = bytes.clone();
    std::thread::spawn(move || {
        let _reading = reading;
        let Some(mut pipe) = pipe else { return };
        let mut chunk = [0; 1 << 16];
        while let Ok(size @ 1..) = pipe.read(&mut chunk) {
            if total.fetch_add(size, Ordering::Relaxed) <= MAX_OUTPUT_BYTES {
                locked(&buffer).extend_from_slice(&chunk[..size]);
            }
        }
    });
    bytes
}
