//! The entry points of `bugjury capture`, run by hand or as an agent's hook. Every problem is written to the log.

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

/// Captures the findings in a file, or in standard input for `-`. Returns `None` if capture is switched off in the
/// project.
pub fn sweep_file(folder: &Path, transcript: &Path, from_start: bool) -> Result<Option<SweepReport>> {
    let source = if transcript == Path::new("-") {
        SweepSource::Stdin
    } else {
        SweepSource::File(resolve_path(folder, transcript))
    };
    run(folder, SweepRequest { source, agent: None }, from_start)
}

/// Resolves a relative path against the `-C` folder, as git does. If it exists only relative to the current folder,
/// that is used instead, as with build-loop's `--workdir`.
fn resolve_path(folder: &Path, path: &Path) -> std::path::PathBuf {
    let in_folder = folder.join(path);
    if in_folder.exists() || !path.exists() { in_folder } else { path.to_owned() }
}

/// Captures the findings in the transcript or message that a hook's JSON payload names.
pub fn sweep_for_hook(folder: Option<&Path>, payload: impl Read) -> Result<()> {
    let payload = HookPayload::parse(&read_payload(payload)?)?;
    let folder = folder.map_or_else(|| payload.folder(), Path::to_owned);
    payload.request().map_or(Ok(()), |request| run(&folder, request, false).map(drop))
}

/// Passes the payload to a new bugjury process, which outlives both this one and the agent.
pub fn sweep_in_background(folder: Option<&Path>, payload: impl Read) -> Result<()> {
    let payload = read_payload(payload)?;
    let start = || {
        let mut command = process::command(std::env::current_exe()?);
        command.args(folder.iter().flat_map(|folder| ["-C".as_ref(), *folder])).args(["capture", "--hook", "--wait"]);
        // The output is discarded, because an agent waits for any process that holds its pipes.
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        child.stdin.map_or(Ok(()), |mut stdin| stdin.write_all(&payload))
    };
    start().map_err(|cause| Error::new(Code::Io, format!("Could not start the sweep: {cause}.")))
}

fn read_payload(payload: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    payload.take(MAX_PAYLOAD_BYTES).read_to_end(&mut bytes).map_err(Error::io("read", "standard input".as_ref()))?;
    Ok(bytes)
}

fn run(folder: &Path, request: SweepRequest, from_start: bool) -> Result<Option<SweepReport>> {
    let report = sweep::sweep(&dirs::project(folder)?, request, from_start);
    report.iter().flat_map(|report| &report.problems).for_each(log::log_problem);
    Ok(report)
}
