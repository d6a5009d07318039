//! Sets a project up in one step: installs the skill and the hook, and then runs the doctor's checks.

use std::path::Path;

use bugjury_core::dirs;
use bugjury_core::error::Result;
use bugjury_engine::context::Caller;
use schemars::JsonSchema;
use serde::Serialize;

use super::doctor::{self, Diagnosis, DoctorRequest};
use super::install::{self, CodingAgent, InstallLocation, InstallReport};

#[derive(Debug, Serialize, JsonSchema)]
pub struct InitReport {
    pub skill: InstallReport,
    pub hook: InstallReport,
    pub doctor: Diagnosis,
}

pub async fn init(
    folder: &Path,
    agent: Option<CodingAgent>,
    request: &DoctorRequest<'_>,
    caller: Caller<'_>,
) -> Result<InitReport> {
    let location = InstallLocation::Project(dirs::project(folder)?);
    let skill = install::skill(&location, agent, false)?;
    let hook = install::add_hook(&location, agent)
        .map_err(|error| error.with_advice("The skill is installed.").after_changes())?;
    Ok(InitReport {
        skill,
        hook,
        doctor: doctor::diagnose(folder, request, caller).await.map_err(|error| error.after_changes())?,
    })
}
