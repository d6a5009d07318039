//! Sets a project and a machine up for bugjury, and checks that the set-up works.

mod doctor;
pub mod init;
pub mod install;
mod model_check;
mod test_check;

pub use doctor::{Diagnosis, DoctorRequest, diagnose};
pub use model_check::ModelDiagnosis;
