//! bugjury finds bugs in a change and puts each before an adversarial jury. `ARCHITECTURE.md` has the map.

mod app;
mod bug;
mod capture;
mod config;
mod dirs;
mod error;
mod eval;
mod event;
mod files;
mod finding;
mod frontend;
mod git;
mod github;
mod http;
mod hunt;
pub mod index;
mod install;
mod journal;
mod lock;
mod macros;
mod markdown;
mod model;
mod paths;
mod process;
mod recon;
mod render;
mod reproduce;
mod run;
mod secret;
mod store;
mod testrun;
mod text;

use self::frontend::cli;
use self::process::sandbox::reaper;

fn main() -> std::process::ExitCode {
    reaper::main().unwrap_or_else(|| (cli::main() as u8).into())
}
