//! Finds llama.cpp's server, or installs it with a package manager that the user has.

use std::path::PathBuf;
use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::lock::Lock;
use bugjury_core::process::sandbox::reaper;
use bugjury_core::{dirs, files, process, text};
use tokio_util::sync::CancellationToken;

const PROGRAM: &str = "llama-server";
const MANAGERS: [&str; 4] = ["brew", "micromamba", "mamba", "conda"];

fn on_path(program: &str) -> Option<PathBuf> {
    process::on_path(program, std::env::var_os("PATH").as_deref())
}

/// Returns the folder of the conda environment that we install llama.cpp into.
fn environment() -> Result<PathBuf> {
    Ok(dirs::data()?.join("llama.cpp"))
}

/// Finds `llama-server` on PATH or in our own conda environment.
pub fn find() -> Option<PathBuf> {
    // An installation that was interrupted has no `done` file.
    let ours = || environment().ok().filter(|folder| folder.join("done").is_file());
    on_path(PROGRAM).or_else(|| Some(ours()?.join("bin").join(PROGRAM)).filter(|program| program.is_file()))
}

pub struct Installer {
    name: &'static str,
    path: PathBuf,
}

impl std::fmt::Display for Installer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl Installer {
    /// Finds a package manager on PATH. The error tells the user what to install.
    pub fn find() -> Result<Self, String> {
        MANAGERS.into_iter().find_map(|name| Some(Self { name, path: on_path(name)? })).ok_or_else(|| {
            "To run a model on this machine, put llama.cpp's `llama-server` on PATH, from \
             https://github.com/ggml-org/llama.cpp/releases; or install Homebrew or micromamba, and bugjury will get it."
                .to_owned()
        })
    }

    pub fn install(&self) -> Result<PathBuf> {
        let folder = environment()?;
        let data = dirs::data()?;
        std::fs::create_dir_all(&data).map_err(Error::io("create", &data))?;
        let _lock = Lock::wait_for(&data.join("llama.cpp.lock"))?;
        if let Some(program) = find() {
            return Ok(program);
        }
        let mut command = reaper::reaped_command(&self.path, None).map_err(Error::io("run", &self.path))?;
        if self.name == "brew" {
            command.args(["install", "llama.cpp"]);
        } else {
            files::remove(&folder)?;
            // Left to itself, the solver takes a Vulkan build, which finds no driver on a server.
            let has_gpu = cfg!(target_os = "macos") || on_path("nvidia-smi").is_some();
            command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            command.arg(&folder).arg(if has_gpu { "llama.cpp" } else { "llama.cpp=*=cpu*" });
        }
        let ran = reaper::run(command.current_dir(&data), Duration::from_secs(3600), &CancellationToken::new());
        let ran = ran.map_err(Error::io("run", &self.path))?;
        if ran.succeeded() && folder.is_dir() {
            files::replace(&folder.join("done"), "")?;
        }
        find().ok_or_else(|| {
            let last_lines = text::last_lines(&ran.output(), 4);
            Error::new(
                Code::ProgramMissing,
                format!("{self} could not install llama.cpp ({last_lines}). Put `{PROGRAM}` on PATH yourself."),
            )
        })
    }
}
