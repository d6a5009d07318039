//! A benchmark's scratch folder, which is the home of what it starts and holds the project.

use std::path::Path;
use std::process::Command;

/// In the project, with nothing of our environment but `PATH`.
pub fn command(top: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    let path = std::env::var_os("PATH").unwrap();
    command.current_dir(top.join("project")).env_clear().env("HOME", top).env("PATH", path);
    command
}
