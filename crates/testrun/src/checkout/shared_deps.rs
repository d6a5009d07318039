//! The dependencies that a project keeps outside git, lent to the scratch checkout to read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bugjury_core::error::{Error, Result};
use bugjury_core::git::{FileContents, Tree};
use bugjury_core::paths::{self, file_name, join_path, strip_folder};
use bugjury_core::process::locked;
use bugjury_core::{dirs, files};

use super::path_dependencies::{self, PathDependency};
use crate::source::is_named_as_test;
use crate::toolchain::Toolchains;

const MODULES: &str = "node_modules";
/// From the checkout. It stands for a `node_modules` above the project.
pub const OUTER: &str = "../node_modules";
/// Variables that list folders. An ignored folder that one of them points into is needed.
const SEARCH_PATHS: [&str; 3] = ["PATH", "PYTHONPATH", "NODE_PATH"];

pub struct SharedDeps {
    pub toolchains: Toolchains,
    root: PathBuf,
    /// From the top of the tree.
    folders: Vec<String>,
    /// Those of them that `[bug] share` names.
    shared: Vec<String>,
    pub path_dependencies: Vec<PathDependency>,
    /// Lock files, and what a build put into a Python package: its version, its compiled parts.
    files: Vec<String>,
    /// The topmost paths that the user has, that git does not track and that tests do not get.
    pub not_lent: Vec<String>,
    /// A `node_modules` above the project.
    outer_modules: Option<PathBuf>,
    /// What this process has put into the checkout. An earlier one's may be out of date.
    fresh: Mutex<BTreeSet<String>>,
}

impl SharedDeps {
    /// A project with a set-up command gets only the folders that `shared` names.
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
        let is_needed = |path: &&str| match has_setup {
            _ if searched.iter().any(|entry| entry.starts_with(root.join(path))) => true,
            true => false,
            false => toolchains.has(|toolchain| toolchain.dependency_folders, file_name(path)) || is_environment(path),
        };
        let unignored = untracked
            .iter()
            .map(|path| path.trim_end_matches('/'))
            .filter(|path| !has_setup && (file_name(path) == MODULES || is_environment(path)));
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
            not_lent: outside_git.filter(|path| !folders.contains(path) && !is_named_as_test(path)).collect(),
            shared: named.into_iter().filter(|path| folders.contains(path)).collect(),
            folders,
            path_dependencies: trusted
                .map_or(Ok(Vec::new()), |trusted| path_dependencies::find(toolchains, trusted, &home))?,
            files: files.filter(|path| !has_setup && !root.join(path).is_symlink()).cloned().collect(),
            outer_modules: root.ancestors().skip(1).map(|above| above.join(MODULES)).find(|path| path.is_dir()),
            fresh: Mutex::default(),
            root,
        })
    }

    /// What the sandbox must let be read.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().chain(&self.files).map(|path| self.root.join(path)).chain(self.outer_modules.clone())
    }

    pub fn shared_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.shared.iter().map(|path| self.root.join(path))
    }

    /// The folder that holds the project and all its path dependencies.
    fn common_folder(&self) -> &Path {
        let holds_all = |above: &&Path| self.path_dependencies.iter().all(|it| it.folder.starts_with(above));
        self.root.ancestors().skip(1).find(holds_all).unwrap_or(&self.root)
    }

    /// The end of the checkout's path: the project's own name, below as many of its folders as relative paths climb.
    pub fn checkout_path(&self) -> &Path {
        let path = self.root.strip_prefix(self.common_folder()).ok();
        path.filter(|path| path.file_name().is_some()).unwrap_or(Path::new("project"))
    }

    pub fn is_fresh(&self, path: &str) -> bool {
        locked(&self.fresh).contains(path)
    }

    /// Where a path of the user's is, for a test: their source is the checkout's, and all else stays.
    pub fn translate(&self, path: &Path, checkout: &Path) -> PathBuf {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match real.strip_prefix(&self.root) {
            Ok(inner)
                if path.is_absolute()
                    && !self.is_lent(&real)
                    && !dirs::home().is_ok_and(|home| home.starts_with(&self.root)) =>
            {
                checkout.join(inner)
            }
            _ => path.to_owned(),
        }
    }

    fn is_lent(&self, real: &Path) -> bool {
        self.folders.iter().any(|folder| real.starts_with(self.root.join(folder)))
    }

    /// Puts whatever is missing into the checkout.
    pub fn lend(&self, checkout: &Path) -> Result<()> {
        if locked(&self.fresh).insert(OUTER.to_owned()) {
            let target = checkout.with_file_name(MODULES);
            files::remove(&target)?;
            self.outer_modules.iter().try_for_each(|source| self.lend_modules(source, &target, checkout))?;
            self.lend_path_dependencies(checkout)?;
        }
        for (path, source) in self.folders.iter().chain(&self.files).map(|path| (path, self.root.join(path))) {
            let target = checkout.join(path);
            if target.symlink_metadata().is_ok()
                || !target.parent().is_some_and(|parent| parent.is_dir() && files::is_inside(checkout, parent))
            {
                continue;
            }
            match file_name(path) {
                MODULES => self.lend_modules(&source, &target, checkout)?,
                "Cargo.lock" => files::replace(&target, FileContents::read(&source)?.unwrap_or_default().bytes)?,
                _ => files::link(&source.canonicalize().map_err(Error::io("read", &source))?, &target)?,
            }
            locked(&self.fresh).insert(path.to_owned());
        }
        Ok(())
    }

    /// Each stands where a relative path from the checkout leads.
    fn lend_path_dependencies(&self, checkout: &Path) -> Result<()> {
        let top = checkout.ancestors().nth(self.checkout_path().iter().count()).unwrap_or(checkout);
        for PathDependency { folder, .. } in &self.path_dependencies {
            let link = top.join(folder.strip_prefix(self.common_folder()).unwrap_or(folder));
            let parent = link.parent().unwrap_or(top);
            // An earlier tree's link may stand on the way.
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

    /// Package by package, so that a workspace's link to one of its own leads into the checkout.
    fn lend_modules(&self, source: &Path, target: &Path, checkout: &Path) -> Result<()> {
        std::fs::create_dir(target).map_err(Error::io("create", target))?;
        for entry in files::entries(source)? {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            let Ok(real) = entry.canonicalize() else { continue };
            match &*name {
                scope if scope.starts_with('@') && entry.is_dir() => {
                    self.lend_modules(&entry, &target.join(scope), checkout)?
                }
                // Caches, which tools expect to write.
                hidden if hidden.starts_with(".vite") || hidden == ".cache" => {}
                _ => files::link(&self.translate(&real, checkout), &target.join(&*name))?,
            }
        }
        Ok(())
    }
}
