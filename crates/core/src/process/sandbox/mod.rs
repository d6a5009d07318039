//! Runs a test in a sandbox. A `SandboxPolicy` says what it may access, and a `Sandbox` enforces that.

mod bubblewrap;
mod command;
mod etc_copy;
pub mod landlock;
mod policy;
pub mod reaper;
mod seatbelt;
mod system;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::supervise::{OutputWatcher, ProcessOutput, supervise};
use crate::error::{Code, Error, Result};

pub use command::SandboxedCommand;
pub use etc_copy::EtcCopy;
pub use policy::{Access, SandboxPolicy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

crate::display_as_in_json!(SandboxKind);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sandbox {
    pub kind: SandboxKind,
    /// The restrictions that this sandbox could not enforce.
    pub gaps: Vec<String>,
}

impl Sandbox {
    /// Chooses the strongest sandbox that works on this machine, or none if the user has disabled sandboxing.
    pub fn choose(is_disabled: bool) -> Result<Self> {
        let sandbox = |kind, gaps: &[&str]| Ok(Self { kind, gaps: gaps.iter().map(|gap| (*gap).to_owned()).collect() });
        if is_disabled {
            return sandbox(SandboxKind::None, &["Tests could read, write and reach all that you can."]);
        }
        if cfg!(target_os = "macos") && Path::new(seatbelt::PROGRAM).exists() {
            return sandbox(SandboxKind::Seatbelt, &seatbelt::GAPS);
        }
        let Err(cause) = bubblewrap::probe() else { return sandbox(SandboxKind::Bubblewrap, &[]) };
        landlock::gaps().map(|gaps| sandbox(SandboxKind::Landlock, &gaps)).unwrap_or_else(|| {
            let message = format!(
                "Tests need a sandbox, but bubblewrap cannot be used ({cause}) and this system has no Landlock. \
                 Install bubblewrap or, if you trust the code, pass --no-sandbox."
            );
            Err(Error::new(Code::SandboxMissing, message))
        })
    }

    pub fn run(
        &self,
        policy: &SandboxPolicy,
        etc_copy: &EtcCopy,
        sandboxed: &SandboxedCommand,
        cancel: &CancellationToken,
        watch: OutputWatcher,
    ) -> Result<ProcessOutput> {
        let attempt = || {
            let mut command = match self.kind {
                SandboxKind::Bubblewrap => bubblewrap::command(policy, Some(etc_copy), sandboxed)?,
                SandboxKind::Landlock => reaper::sandboxed_command(Some(policy), &[], sandboxed)?,
                SandboxKind::Seatbelt => {
                    reaper::sandboxed_command(None, &[seatbelt::PROGRAM, "-p", &seatbelt::profile(policy)], sandboxed)?
                }
                SandboxKind::None => reaper::sandboxed_command(None, &[], sandboxed)?,
            };
            supervise(&mut command, self.kind != SandboxKind::Bubblewrap, sandboxed.limit, cancel, watch)
        };
        let failed = |cause: &dyn std::fmt::Display| {
            Error::new(Code::BugSetup, format!("The sandbox did not start: {cause}. Try again, or pass --no-sandbox."))
        };
        // A socket that was to be hidden can disappear while bubblewrap starts, so a failed start is retried.
        for _ in 0..2 {
            match attempt().map_err(|cause| failed(&cause))? {
                output if bubblewrap::did_not_start(&output) => {}
                output => return Ok(output),
            }
        }
        let last = attempt().map_err(|cause| failed(&cause))?;
        if bubblewrap::did_not_start(&last) { Err(failed(&last.stderr.trim())) } else { Ok(last) }
    }
}
