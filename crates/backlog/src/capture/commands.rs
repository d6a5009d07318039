//! Sweeping for findings, by hand or as a hook. Every problem goes to the log.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{dirs, process};

use super::filing::SweepReport;
use super::hook::HookPayload;
use super::log;
use super::sweep::{self, SweepRequest, SweepSource};

const MAX_PAYLOAD_BYTES: u64 = 16 << 20;

/// `None` if capture is switched off in the project. `-` is standard input.
pub fn sweep_file(folder: &Path, transcript: &Path, from_start: bool) -> Result<Option<SweepReport>> {
    let source =
        if transcript == Path::new("-") { SweepSource::Stdin } else { SweepSource::File(near(folder, transcript)) };
    run(folder, SweepRequest { source, agent: None }, from_start)
}

/// As in git, a relative path starts at `-C`. build-loop's `--workdir` leaves it where it was typed.
fn near(folder: &Path, path: &Path) -> std::path::PathBuf {
    Some(folder.join(path)).filter(|inside| inside.exists() || !path.exists()).unwrap_or_else(|| path.to_owned())
}

pub fn sweep_for_hook(folder: Option<&Path>, payload: impl Read) -> Result<()> {
    let payload = HookPayload::parse(&read(payload)?)?;
    let folder = folder.map_or_else(|| payload.folder(), Path::to_owned);
    payload.request().map_or(Ok(()), |request| run(&folder, request, false).map(drop))
}

/// Hands the payload to a process of our own that outlives this one, and the agent too.
pub fn sweep_in_background(folder: Option<&Path>, payload: impl Read) -> Result<()> {
    let payload = read(payload)?;
    let start = || {
        let mut command = process::command(std::env::current_exe()?);
        command.args(folder.iter().flat_map(|folder| ["-C".as_ref(), *folder])).args(["capture", "--hook", "--wait"]);
        // An agent waits for whoever holds its pipes.
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        child.stdin.map_or(Ok(()), |mut stdin| stdin.write_all(&payload))
    };
    start().map_err(|cause| Error::new(Code::Io, format!("Could not start the sweep: {cause}.")))
}

fn read(payload: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    payload.take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes).map_err(Error::io("read", "standard input".as_ref()))?;
    Ok(bytes)
}

fn run(folder: &Path, request: SweepRequest, from_start: bool) -> Result<Option<SweepReport>> {
    let swept = sweep::sweep(&dirs::project(folder)?, request, from_start);
    swept.iter().flat_map(|swept| &swept.problems).for_each(log::log_problem);
    Ok(swept)
}
