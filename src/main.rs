//! bugjury finds bugs in a change and puts each before an adversarial jury. `ARCHITECTURE.md` has the map.

mod app;
mod bug;
mod call;
mod capture;
mod config;
mod context;
mod dirs;
mod error;
mod eval;
mod event;
mod files;
mod finding;
mod forge;
mod frontend;
mod git;
mod http;
mod hunt;
pub mod index;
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
mod setup;
mod store;
mod testrun;
mod text;
mod tools;
mod views;

use self::frontend::cli;
use self::process::sandbox::reaper;

fn main() -> std::process::ExitCode {
    reaper::main().unwrap_or_else(|| (cli::main() as u8).into())
}
