//! Finds the toolchains that the user has, wherever they are installed, from `PATH` and the build variables.
//!
//! A program's folder says little about what lies beside it: `~/.local/bin` is next to keyrings, and a project's
//! `bin` next to its settings. So a whole folder is allowed only if it is plainly an installation.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bugjury_core::process::sandbox::{Access, SandboxPolicy};

use super::environment;
use crate::toolchain::{LocatedFiles, Toolchains};

/// The folders beside `bin` that any program in it may need. The last three are Homebrew's.
const BESIDE_PROGRAMS: [&str; 9] =
    ["lib", "lib32", "lib64", "libexec", "include", "share", "Cellar", "opt", "Frameworks"];

pub struct Installations {
    /// The paths that tests may read, as the user's variables spell them, with links unresolved.
    pub paths: BTreeSet<PathBuf>,
    toolchains: Toolchains,
    /// A folder that contains one of these paths is never allowed, whatever a variable says.
    private: Vec<PathBuf>,
    system: SandboxPolicy,
    searched: BTreeSet<PathBuf>,
}

impl Installations {
    /// Finds the installations. `dependency_folders` are the folders that the project keeps outside git. If one is a
    /// virtual environment, its interpreter is allowed too.
    pub fn find(
        toolchains: Toolchains,
        located: &LocatedFiles,
        home: &Path,
        project: &Path,
        dependency_folders: impl Iterator<Item = PathBuf>,
    ) -> Self {
        let shared = ["/tmp", "/var/tmp", "/etc", "/opt", "/run", "/srv", "/usr/local"].map(PathBuf::from);
        let private = [home.join(".config"), home.join(".local/share"), home.to_owned()];
        let private = private
            .into_iter()
            .chain(located.private_folders.clone())
            .chain(shared)
            .chain([project.to_owned(), std::env::temp_dir()]);
        let mut found = Self {
            paths: located.home_folders.iter().map(|(_, path)| path.clone()).collect(),
            toolchains,
            private: private.map(|path| path.canonicalize().unwrap_or(path)).collect(),
            system: SandboxPolicy::system(),
            searched: BTreeSet::new(),
        };
        let listed =
            |name| std::env::var_os(name).iter().flat_map(|value| environment::paths_in(value)).collect::<Vec<_>>();
        // The project's own folders are either in the checkout already or among the shared dependencies.
        let is_outside = |path: &PathBuf| !path.canonicalize().is_ok_and(|real| real.starts_with(project));
        listed("PATH").into_iter().filter(is_outside).for_each(|folder| found.add_programs(&folder));
        for path in environment::located_paths(toolchains).into_iter().filter(is_outside) {
            if path.is_file() {
                found.add_program(&path);
            } else {
                found.allow(&path);
                found.add_programs(&path.join("bin"));
            }
        }
        for (name, inner) in toolchains.pairs(|toolchain| toolchain.variable_subfolders) {
            listed(name).iter().for_each(|folder| found.allow(&folder.join(inner)));
        }
        for environment in dependency_folders.filter(|folder| is_installation(toolchains, folder)) {
            found.add_programs(&environment.join("bin"));
        }
        found
    }

    fn allow(&mut self, path: &Path) {
        if path.canonicalize().is_ok_and(|real| !self.is_private(&real)) {
            self.paths.insert(path.to_owned());
        }
    }

    fn is_private(&self, real: &Path) -> bool {
        self.private.iter().any(|private| private.starts_with(real))
    }

    /// Allows a folder of programs, the installation that it belongs to, and the targets of the links in it.
    fn add_programs(&mut self, folder: &Path) {
        let Some(real) = folder.canonicalize().ok().filter(|real| !self.is_private(real)) else { return };
        self.allow(folder);
        if !self.searched.insert(real.clone()) {
            return;
        }
        self.add_installation_of(&real);
        for entry in std::fs::read_dir(&real).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.add_program(&entry.path());
            }
        }
    }

    fn add_program(&mut self, path: &Path) {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else { return };
        if self.system.access(&real) == Access::Read
            && path.parent().is_some_and(|it| self.system.access(it) == Access::Read)
        {
            return;
        }
        self.allow(path);
        self.add_installation_of(real.parent().unwrap_or(&real));
    }

    /// Allows the installation around `folder`, which must be the canonical path of a folder that holds a program.
    fn add_installation_of(&mut self, folder: &Path) {
        if self.system.access(folder) == Access::Read {
            return;
        }
        if let Some(packages) = folder.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            return self.allow(packages);
        }
        let is_usual = ["bin", "sbin", "shims", "libexec"].iter().any(|name| folder.ends_with(name));
        let Some(prefix) = folder.parent().filter(|prefix| is_usual && !self.is_private(prefix)) else { return };
        if is_installation(self.toolchains, prefix) {
            self.allow(prefix);
        } else if !prefix.join(".git").exists() || prefix.join("Cellar").exists() {
            self.allow(folder);
            BESIDE_PROGRAMS.iter().for_each(|name| self.allow(&prefix.join(name)));
        }
        // A virtual environment holds no standard library. Its `pyvenv.cfg` names the interpreter that does.
        let settings = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(interpreters) = settings.lines().find_map(|line| line.strip_prefix("home = ")) {
            self.add_programs(Path::new(interpreters.trim()));
        }
    }
}

fn is_installation(toolchains: Toolchains, folder: &Path) -> bool {
    toolchains.words(|toolchain| toolchain.installation_marks).any(|mark| folder.join(mark).exists())
}
