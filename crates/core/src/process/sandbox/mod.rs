//! What a test may touch, as data, and the means that this machine has to enforce it.

mod bubblewrap;
mod command;
pub mod landlock;
mod policy;
pub mod reaper;
mod seatbelt;
mod system;

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::supervise::{ProcessOutput, supervise};
use crate::error::{Code, Error, Result};

pub use command::SandboxedCommand;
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
    /// What it could not enforce.
    pub gaps: Vec<String>,
}

impl Sandbox {
    /// The strongest that works here.
    pub fn choose(is_waived: bool) -> Result<Self> {
        let of = |kind, gaps: &[&str]| Ok(Self { kind, gaps: gaps.iter().map(|gap| (*gap).to_owned()).collect() });
        if is_waived {
            return of(SandboxKind::None, &["Tests could read, write and reach all that you can."]);
        }
        if cfg!(target_os = "macos") && Path::new(seatbelt::PROGRAM).exists() {
            return of(SandboxKind::Seatbelt, &seatbelt::GAPS);
        }
        let Err(cause) = bubblewrap::probe() else { return of(SandboxKind::Bubblewrap, &[]) };
        landlock::gaps().map(|gaps| of(SandboxKind::Landlock, &gaps)).unwrap_or_else(|| {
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
        launch: &SandboxedCommand,
        cancel: &CancellationToken,
    ) -> Result<ProcessOutput> {
        let attempt = || {
            let mut command = match self.kind {
                SandboxKind::Bubblewrap => bubblewrap::command(policy, launch)?,
                SandboxKind::Landlock => reaper::sandboxed_command(Some(policy), &[], launch)?,
                SandboxKind::Seatbelt => {
                    reaper::sandboxed_command(None, &[seatbelt::PROGRAM, "-p", &seatbelt::profile(policy)], launch)?
                }
                SandboxKind::None => reaper::sandboxed_command(None, &[], launch)?,
            };
            supervise(&mut command, self.kind != SandboxKind::Bubblewrap, launch.limit, cancel)
        };
        let failed = |cause: &dyn std::fmt::Display| {
            Error::new(Code::BugSetup, format!("The sandbox did not start: {cause}. Try again, or pass --no-sandbox."))
        };
        // A socket that was to be covered can go away while bubblewrap starts.
        for _ in 0..2 {
            match attempt().map_err(|cause| failed(&cause))? {
                finished if bubblewrap::did_not_start(&finished) => {}
                finished => return Ok(finished),
            }
        }
        let last = attempt().map_err(|cause| failed(&cause))?;
        if bubblewrap::did_not_start(&last) { Err(failed(&last.stderr.trim())) } else { Ok(last) }
    }
}
