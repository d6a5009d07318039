//! What a test may touch, as data, and the means that this machine has to enforce it.

mod bubblewrap;
pub(super) mod landlock;
mod policy;
mod seatbelt;
mod system;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use policy::{Access, Policy};

use super::supervise::supervise;
use super::{Finished, keeper};
use crate::error::{Code, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

crate::display_as_in_json!(Kind);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sandbox {
    pub kind: Kind,
    /// What it could not enforce.
    pub gaps: Vec<String>,
}

/// A command, with the whole of its environment.
pub struct Launch<'a> {
    pub words: &'a [String],
    pub folder: &'a Path,
    pub variables: &'a [(OsString, OsString)],
    pub limit: Duration,
}

impl Sandbox {
    /// The strongest that works here.
    pub fn choose(is_waived: bool) -> Result<Self> {
        let of = |kind, gaps: &[&str]| Ok(Self { kind, gaps: gaps.iter().map(|gap| (*gap).to_owned()).collect() });
        if is_waived {
            return of(Kind::None, &["Tests could read, write and reach all that you can."]);
        }
        if cfg!(target_os = "macos") && Path::new(seatbelt::PROGRAM).exists() {
            return of(Kind::Seatbelt, &seatbelt::GAPS);
        }
        let Err(cause) = bubblewrap::probe() else { return of(Kind::Bubblewrap, &[]) };
        landlock::gaps().map(|gaps| of(Kind::Landlock, &gaps)).unwrap_or_else(|| {
            let message = format!(
                "Tests need a sandbox, but bubblewrap cannot be used ({cause}) and this system has no Landlock. \
                 Install bubblewrap or, if you trust the code, pass --no-sandbox."
            );
            Err(Error::new(Code::SandboxMissing, message))
        })
    }

    pub fn run(&self, policy: &Policy, launch: &Launch, cancel: &CancellationToken) -> Result<Finished> {
        let attempt = || {
            let mut command = match self.kind {
                Kind::Bubblewrap => bubblewrap::command(policy, launch)?,
                Kind::Landlock => keeper::confining(Some(policy), &[], launch)?,
                Kind::Seatbelt => {
                    keeper::confining(None, &[seatbelt::PROGRAM, "-p", &seatbelt::profile(policy)], launch)?
                }
                Kind::None => keeper::confining(None, &[], launch)?,
            };
            supervise(&mut command, self.kind != Kind::Bubblewrap, launch.limit, cancel)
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
