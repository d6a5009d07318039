//! The flags of `bugjury doctor`.

use bugjury_core::config::Limits;

use super::options::{LimitOptions, model_choice};
use crate::setup::DoctorRequest;

#[derive(clap::Args)]
#[group(skip)]
pub struct DoctorArgs {
    /// Put twelve claims of known truth to each model of the jury, and store its score
    #[arg(long)]
    calibrate: bool,
    /// Do not run one of the project's test files in the sandbox
    #[arg(long)]
    no_tests: bool,
    /// The model for every role: anthropic, openai, claude, codex or local, each with an optional :MODEL
    #[arg(long, value_name = "SPEC", env = "BUGJURY_MODEL")]
    model: Option<String>,
    #[command(flatten)]
    pub limits: LimitOptions,
}

impl DoctorArgs {
    pub fn request<'a>(&self, limits: &'a dyn Fn(&mut Limits)) -> DoctorRequest<'a> {
        DoctorRequest {
            model: model_choice(self.model.as_deref()),
            calibrate: self.calibrate,
            runs_tests: !self.no_tests,
            limits,
        }
    }
}
