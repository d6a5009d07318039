//! Sets a project and a machine up for bugjury, and checks that the set-up works.

mod doctor;
pub mod init;
pub mod install;
mod test_check;

pub use doctor::{Diagnosis, DoctorRequest, ModelDiagnosis, diagnose};
