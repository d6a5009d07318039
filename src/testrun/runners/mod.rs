//! One module for each runner: how to ask it for tests, and how to read what it reports.
//!
//! A pass is believed only from a channel that printing does not reach, and only if the runner finished.

mod cargo;
mod go;
mod jest;
mod junit;
mod node;
mod npm;
mod pytest;
mod python;
mod rustdoc;
mod tap;
mod template;
mod thrown;

pub use cargo::{Cargo, use_own_cargo_home};
pub use go::Go;
pub use jest::JestLike;
pub use node::Node;
pub use pytest::Pytest;
pub use template::Template;

use super::site::Site;
use super::trial::{Survey, TestId};
use crate::error::Result;

/// Ready, or what is lacking and how to get it.
pub type Readiness = Result<(), String>;

pub trait Runner {
    /// Finds the runner and the dependencies, and sets the variables that runs need.
    fn prepare(&self, site: &mut Site) -> Result<Readiness>;

    /// The toolchain's own way to get what is lacking.
    fn fetch(&self, _site: &mut Site) -> Result<()> {
        Ok(())
    }

    fn run(&self, site: &mut Site, ask: &Ask) -> Result<Harvest>;
}

pub struct Ask<'a> {
    pub files: &'a [String],
    /// One test, in the only file. The runner reports it by this name, however it calls it itself.
    pub only: Option<&'a TestId>,
    pub skip: &'a [TestId],
}

#[derive(Default)]
pub struct Harvest {
    pub command: String,
    pub survey: Survey,
    /// Tests that were running when the process hung or ended.
    pub culprits: Vec<TestId>,
}

impl Harvest {
    fn of(command: String) -> Self {
        Self { command, ..Self::default() }
    }
}
