//! Runs a command that nobody trusts to its end: within a time limit, with bounded output, leaving no child.

use std::io::{self, Read};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::locked;

/// A command that prints more than this, on both streams together, is stopped.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How long a process tree has to go away.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    /// `None` if a signal ended it.
    Exited(Option<i32>),
    TimedOut,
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

/// With `is_kept`, the command is a keeper, which clears up after its child once its input closes.
pub(super) fn supervise(
    command: &mut Command,
    is_kept: bool,
    limit: Duration,
    cancel: &CancellationToken,
) -> io::Result<ProcessOutput> {
    let mut child = command.spawn()?;
    let lifeline = child.stdin.take().filter(|_| is_kept);
    let began = Instant::now();
    let total = Arc::new(AtomicUsize::new(0));
    let streams = [OutputStream::drain(child.stdout.take(), &total), OutputStream::drain(child.stderr.take(), &total)];
    let end = loop {
        match child.try_wait()? {
            _ if total.load(Ordering::Relaxed) > MAX_OUTPUT_BYTES => break Termination::Flooded,
            Some(status) => break Termination::Exited(status.code()),
            None if cancel.is_cancelled() => break Termination::Cancelled,
            None if began.elapsed() >= limit => break Termination::TimedOut,
            None => std::thread::sleep(Duration::from_millis(3)),
        }
    };
    drop(lifeline);
    within_grace(|| !is_kept || !matches!(child.try_wait(), Ok(None)));
    kill(&mut child);
    child.wait()?;
    let [stdout, stderr] = streams.map(OutputStream::finish);
    Ok(ProcessOutput { end, stdout, stderr })
}

pub(super) fn kill(child: &mut Child) {
    #[cfg(unix)]
    rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL).ok();
    child.kill().ok();
}

fn within_grace(mut is_over: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_over() && began.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

struct OutputStream {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl OutputStream {
    fn drain(pipe: Option<impl Read + Send + 'static>, total: &Arc<AtomicUsize>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let total = total.clone();
        let kept = bytes.clone();
        let reader = std::thread::spawn(move || {
            let (Some(mut pipe), mut chunk) = (pipe, [0; 1 << 16]) else { return };
            while let Ok(size @ 1..) = pipe.read(&mut chunk) {
                if total.fetch_add(size, Ordering::Relaxed) <= MAX_OUTPUT_BYTES {
                    locked(&kept).extend_from_slice(&chunk[..size]);
                }
            }
        });
        Self { bytes, reader }
    }

    /// A process that got away may hold the pipe open for ever, so the reader is not joined.
    fn finish(self) -> String {
        within_grace(|| self.reader.is_finished());
        String::from_utf8_lossy(&locked(&self.bytes)).into_owned()
    }
}
