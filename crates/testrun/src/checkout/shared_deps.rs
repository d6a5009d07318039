//! Finds the dependencies that a project keeps outside git, and shares them read-only with the scratch checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bugjury_core::error::{Error, Result};
use bugjury_core::git::Tree;
use bugjury_core::paths::{self, file_name, join_path, strip_folder};
use bugjury_core::process::locked;
use bugjury_core::{dirs, files};

use super::path_dependencies::{self, PathDependency};
use crate::private_files::private_paths_in;
use crate::source::is_named_as_test;
use crate::toolchain::{OutsideFolder, SharedPath, Toolchains};

const NODE_MODULES: &str = "node_modules";
/// The path, relative to the checkout, that stands in for a `node_modules` above the project.
pub const OUTER_NODE_MODULES: &str = "../node_modules";
/// Variables that list folders. An ignored folder that one of them points into is needed.
const SEARCH_PATHS: [&str; 3] = ["PATH", "PYTHONPATH", "NODE_PATH"];

pub struct SharedDeps {
    pub toolchains: Toolchains,
    root: PathBuf,
    /// The folders to share, relative to the project's root.
    folders: Vec<String>,
    /// The entries of `folders` that `[bug] share` names.
    shared: Vec<String>,
    pub path_dependencies: Vec<PathDependency>,
    /// Single ignored files to share: lock files, and what a build put into a Python package, such as its version and
    /// its compiled parts.
    files: Vec<String>,
    /// The topmost untracked paths in the user's project that are not shared with tests.
    pub not_shared: Vec<String>,
    pub outside_folders: Vec<OutsideFolder>,
    /// A `node_modules` above the project.
    outer_modules: Option<PathBuf>,
    /// The paths that this process has put into a checkout. Those that an earlier process put there may be out of date.
    fresh: Mutex<BTreeSet<PathBuf>>,
}

impl SharedDeps {
    /// Finds what to share. A project with a set-up command gets only the folders that `shared` names, and those that a
    /// search path such as `PATH` points into.
    /// Only the `trusted` code can name a dependency outside the project.
    pub fn find(
        toolchains: Toolchains,
        tree: &Tree,
        trusted: Option<&Tree>,
        shared: &[String],
        has_setup: bool,
    ) -> Result<Self> {
        let root = tree.repo.root.clone();
        let ignored = tree.repo.ignored()?;
        let untracked = tree.repo.untracked()?;
        let searched: Vec<_> = SEARCH_PATHS
            .iter()
            .filter_map(std::env::var_os)
            .flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>())
            .collect();
        let is_environment =
            |path: &str| ["pyvenv.cfg", "conda-meta"].iter().any(|mark| root.join(path).join(mark).exists());
        let is_on_search_path = |path: &str| searched.iter().any(|entry| entry.starts_with(root.join(path)));
        let holds_dependencies = |path: &str| {
            toolchains.words(|toolchain| toolchain.dependency_folders).any(|end| Path::new(path).ends_with(end))
                || is_environment(path)
        };
        let is_needed = |path: &&str| is_on_search_path(path) || (!has_setup && holds_dependencies(path));
        let unignored = untracked
            .iter()
            .map(|path| path.trim_end_matches('/'))
            .filter(|path| !has_setup && (file_name(path) == NODE_MODULES || is_environment(path)));
        let found =
            ignored.iter().map(|path| path.trim_end_matches('/')).filter(is_needed).chain(unignored).map(str::to_owned);
        let named: Vec<_> = shared
            .iter()
            .map(|path| join_path("", path))
            .filter(|path| paths::is_safe_path(path) && files::is_inside(&root, &root.join(path)))
            .collect();
        let mut folders: Vec<String> = Vec::new();
        for path in found.chain(named.clone()).collect::<BTreeSet<_>>() {
            if root.join(&path).is_dir()
                && tree.admits(&path)
                && !folders.iter().any(|outer| strip_folder(outer, &path).is_some())
            {
                folders.push(path);
            }
        }
        let is_shared = |path: &str| toolchains.0.iter().any(|toolchain| (toolchain.is_shared_file)(tree, path));
        let files = ignored.iter().filter(|path| is_shared(path) && tree.admits(path));
        let home = dirs::home()?;
        let outside_git = ignored.iter().chain(&untracked).map(|path| path.trim_end_matches('/').to_owned());
        Ok(Self {
            toolchains,
            not_shared: outside_git.filter(|path| !folders.contains(path) && !is_named_as_test(path)).collect(),
            shared: named.into_iter().filter(|path| folders.contains(path)).collect(),
            folders,
            path_dependencies: trusted
                .map_or(Ok(Vec::new()), |trusted| path_dependencies::find(toolchains, trusted, &home))?,
            files: files.filter(|path| !has_setup && !root.join(path).is_symlink()).cloned().collect(),
            outside_folders: trusted
                .filter(|_| !has_setup)
                .iter()
                .flat_map(|trusted| toolchains.0.iter().flat_map(|it| (it.outside_folders)(trusted, &home)))
                .filter(|folder| folder.path.is_dir() && !home.starts_with(&folder.path))
                .collect(),
            outer_modules: root.ancestors().skip(1).map(|above| above.join(NODE_MODULES)).find(|path| path.is_dir()),
            fresh: Mutex::default(),
            root,
        })
    }

    /// Lists the shared paths in the user's project, which the sandbox must allow reading.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        let inside = self.folders.iter().chain(&self.files).map(|path| self.root.join(path));
        inside.chain(self.outer_modules.clone()).chain(self.outside_folders.iter().map(|folder| folder.path.clone()))
    }

    /// Lists the folders that `[bug] share` names.
    pub fn shared_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.shared.iter().map(|path| self.root.join(path))
    }

    /// The folder that holds the project and all its path dependencies.
    fn common_folder(&self) -> &Path {
        let holds_all = |above: &&Path| self.path_dependencies.iter().all(|it| it.folder.starts_with(above));
        self.root.ancestors().skip(1).find(holds_all).unwrap_or(&self.root)
    }

    /// Returns the end of the checkout's path: the project's own folder name, below as many of its parent folders as
    /// the relative paths of its dependencies climb.
    pub fn checkout_path(&self) -> &Path {
        let path = self.root.strip_prefix(self.common_folder()).ok();
        path.filter(|path| path.file_name().is_some()).unwrap_or(Path::new("project"))
    }

    /// Whether this process put the shared path into the checkout.
    pub fn is_fresh(&self, checkout: &Path, path: &str) -> bool {
        locked(&self.fresh).contains(&checkout.join(path))
    }

    /// Whether a path is a shared dependency, or lies in one.
    pub fn covers(&self, path: &str) -> bool {
        self.folders.iter().chain(&self.files).any(|shared| shared == path || strip_folder(shared, path).is_some())
    }

    /// Lists the shared paths that are real folders in a checkout. All others are links or files.
    pub fn real_folders(&self, checkout: &Path) -> Vec<&str> {
        let is_real = |path: &&str| checkout.join(path).symlink_metadata().is_ok_and(|found| found.is_dir());
        self.folders.iter().map(String::as_str).filter(is_real).collect()
    }

    /// Maps a path in the user's working tree to the same path in the checkout. Shared dependencies and paths outside
    /// the project are returned unchanged.
    pub fn translate(&self, path: &Path, checkout: &Path) -> PathBuf {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match real.strip_prefix(&self.root) {
            Ok(inner)
                if path.is_absolute()
                    && !self.is_in_shared_folder(&real)
                    && !dirs::home().is_ok_and(|home| home.starts_with(&self.root)) =>
            {
                checkout.join(inner)
            }
            _ => path.to_owned(),
        }
    }

    fn is_in_shared_folder(&self, real: &Path) -> bool {
        self.folders.iter().any(|folder| real.starts_with(self.root.join(folder)))
    }

    /// Puts into the checkout each shared dependency that is not there yet. `seen_at` is the path at which
    /// commands see the checkout.
    pub fn link_into(&self, checkout: &Path, seen_at: &Path) -> Result<()> {
        if locked(&self.fresh).insert(checkout.join(OUTER_NODE_MODULES)) {
            let target = checkout.with_file_name(NODE_MODULES);
            files::remove(&target)?;
            self.outer_modules.iter().try_for_each(|source| self.link_node_modules(source, &target, seen_at))?;
            self.link_path_dependencies(checkout)?;
        }
        for (path, source) in self.folders.iter().chain(&self.files).map(|path| (path, self.root.join(path))) {
            let target = checkout.join(path);
            if target.symlink_metadata().is_ok()
                || !target.parent().is_some_and(|parent| parent.is_dir() && files::is_inside(checkout, parent))
            {
                continue;
            }
            let shared = SharedPath { source: &source, target: &target, seen_at: &seen_at.join(path) };
            match self.toolchains.0.iter().find_map(|toolchain| (toolchain.copy_shared)(&shared)) {
                Some(copied) => {
                    copied?;
                    private_paths_in(self.toolchains, &target, true).iter().try_for_each(|path| files::remove(path))?;
                }
                None if file_name(path) == NODE_MODULES => self.link_node_modules(&source, &target, seen_at)?,
                None => files::link(&source.canonicalize().map_err(Error::io("read", &source))?, &target)?,
            }
            locked(&self.fresh).insert(target);
        }
        Ok(())
    }

    /// Links each path dependency at the place where its relative path leads from the checkout.
    fn link_path_dependencies(&self, checkout: &Path) -> Result<()> {
        let top = checkout.ancestors().nth(self.checkout_path().iter().count()).unwrap_or(checkout);
        for PathDependency { folder, .. } in &self.path_dependencies {
            let link = top.join(folder.strip_prefix(self.common_folder()).unwrap_or(folder));
            let parent = link.parent().unwrap_or(top);
            // A link made for an earlier tree may be one of the parent folders.
            for stale in parent.ancestors().take_while(|above| *above != top).collect::<Vec<_>>().iter().rev() {
                if stale.is_symlink() {
                    files::remove(stale)?;
                }
            }
            std::fs::create_dir_all(parent).map_err(Error::io("create", parent))?;
            files::remove(&link)?;
            files::link(folder, &link)?;
        }
        Ok(())
    }

    /// Links a `node_modules` package by package, so that a workspace's link to one of its own packages leads into the
    /// checkout.
    fn link_node_modules(&self, source: &Path, target: &Path, checkout: &Path) -> Result<()> {
        std::fs::create_dir(target).map_err(Error::io("create", target))?;
        for entry in files::entries(source)? {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            let Ok(real) = entry.canonicalize() else { continue };
            match &*name {
                scope if scope.starts_with('@') && entry.is_dir() => {
                    self.link_node_modules(&entry, &target.join(scope), checkout)?
                }
                // Caches are not shared, since tools expect to write to them.
                hidden if hidden.starts_with(".vite") || hidden == ".cache" => {}
                _ => files::link(&self.translate(&real, checkout), &target.join(&*name))?,
            }
        }
        Ok(())
    }
}
