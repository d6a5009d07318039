//! bugjury finds bugs in a change and puts each before an adversarial jury. `ARCHITECTURE.md` has the map.

mod app;
mod eval;
mod frontend;
mod render;
mod setup;
mod views;

use bugjury_core::process::sandbox::reaper;

use self::frontend::cli;

fn main() -> std::process::ExitCode {
    reaper::main().unwrap_or_else(|| (cli::main() as u8).into())
}
