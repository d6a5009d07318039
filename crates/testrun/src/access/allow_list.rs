//! Builds the list of files and variables that a sandboxed command may see, apart from its own checkout. Everything
//! else is hidden from it.

use std::path::{Path, PathBuf};

use bugjury_core::config::SandboxSettings;
use bugjury_core::error::{Error, Result};
use bugjury_core::git::Tree;
use bugjury_core::process::sandbox::{Access, EtcCopy, SandboxPolicy};
use bugjury_core::secret::{self, KnownSecrets};
use bugjury_core::{dirs, files};

use super::credentials::RegistryAccess;
use super::environment::{self, Variables};
use super::installations::Installations;
use crate::checkout::SharedDeps;
use crate::private_files::{is_registry_settings, private_paths_in};
use crate::toolchain::Toolchains;

pub struct AllowList {
    /// Allows reading the system, the toolchains, the shared dependencies and the paths that the user has added.
    pub policy: SandboxPolicy,
    pub etc_copy: EtcCopy,
    pub variables: Variables,
    pub registries: RegistryAccess,
    /// Values that a command may see, but that must be masked before they reach a model, a report or a comment.
    pub secrets: KnownSecrets,
    /// What toolchains look for in the home folder, as pairs of a path relative to that folder and the real path.
    in_home: Vec<(PathBuf, PathBuf)>,
    /// Settings with the credentials removed. They are written to the home folder of a command that gets none.
    harmless_settings: Vec<(PathBuf, String)>,
}

impl AllowList {
    /// Builds the list. `trees` must include every tree that will be checked out.
    pub fn of(trees: &[&Tree], shared_deps: &SharedDeps, settings: &SandboxSettings) -> Result<Self> {
        let repo = &trees[0].repo;
        let home = dirs::home()?;
        let toolchains = shared_deps.toolchains;
        let located = toolchains.locate(&home);
        let installations = Installations::find(toolchains, &located, &home, &repo.root, shared_deps.sources());
        let mut policy = SandboxPolicy::system();
        let etc_copy = EtcCopy::new(&policy, dirs::cache()?.join("etc"));
        // Hide these explicitly, since they may lie inside an allowed folder. Hiding the user's working tree also stops
        // a test from passing by using the code there.
        let bugjury_folders = [dirs::cache()?, dirs::state()?, dirs::config()?, repo.common_dir.clone()];
        for path in bugjury_folders.iter().chain([&home, &repo.root]).filter(|path| path.parent().is_some()) {
            policy.set(path, Access::Hidden);
        }

        let mut private = Vec::new();
        let mut allow = |policy: &mut SandboxPolicy, path: &Path, is_installed: bool| {
            if path.canonicalize().is_ok_and(|real| policy.access(&real) == Access::Hidden) {
                private.extend(private_paths_in(toolchains, path, is_installed));
            }
            policy.set(path, Access::Read);
        };
        for path in shared_deps.shared_folders().chain(shared_deps.path_dependencies.iter().map(|it| it.folder.clone()))
        {
            allow(&mut policy, &path, false);
        }
        for path in shared_deps.sources().chain(installations.paths) {
            allow(&mut policy, &path, true);
        }
        let untracked = shared_deps.path_dependencies.iter().flat_map(|dependency| &dependency.untracked);
        // Links are skipped: access to a link's target is decided by the target's own rule.
        for path in private.iter().chain(untracked).filter(|path| !path.is_symlink()) {
            policy.set(path, Access::Hidden);
        }

        let mut in_home = located.home_folders.clone();
        for path in settings.paths()? {
            policy.set(&path, Access::Read);
            let name = path.strip_prefix(&home).ok().filter(|name| name.parent().is_some() && path.exists());
            in_home.extend(name.map(|name| (name.to_owned(), path.clone())));
        }
        let passed_through = settings.variables();
        let registries = RegistryAccess::find(toolchains, &located);
        let secrets = known_secrets(toolchains, trees, &passed_through, &registries)?;
        Ok(Self {
            policy,
            etc_copy,
            variables: environment::inherited(toolchains, &passed_through),
            registries,
            secrets,
            in_home,
            harmless_settings: located.harmless_settings,
        })
    }

    /// Empties a command's home folder and fills it with links to the toolchains. With `has_credentials`, it also links
    /// the registries' settings.
    pub fn fill_home(&self, home: &Path, has_credentials: bool) -> Result<()> {
        files::clear(home)?;
        let settings = self.registries.in_home.iter().filter(|_| has_credentials);
        for (name, target) in self.in_home.iter().chain(settings) {
            let link = home.join(name);
            // An earlier link may lead to a folder that holds this one.
            if files::is_inside(home, &link) && !link.exists() {
                let folder = link.parent().unwrap_or(home);
                std::fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
                files::link(target, &link)?;
            }
        }
        for (name, text) in &self.harmless_settings {
            let path = home.join(name);
            if !path.exists() && files::is_inside(home, &path) {
                files::replace(&path, text)?;
            }
        }
        Ok(())
    }
}

/// Collects the values to mask from the trees' `.env` and registry files, the variables that the user passes through,
/// and the user's registry settings.
fn known_secrets(
    toolchains: Toolchains,
    trees: &[&Tree],
    passed_through: &[String],
    registries: &RegistryAccess,
) -> Result<KnownSecrets> {
    let mut secrets = KnownSecrets::default();
    for tree in trees {
        tree.texts(secret::is_env_file)?.values().for_each(|text| secrets.add_env_file(text));
        let settings = tree.texts(|path| is_registry_settings(toolchains, path.as_ref()))?;
        settings.values().for_each(|text| secrets.add_settings_file(text));
    }
    for name in passed_through {
        secrets.add(name, &std::env::var_os(name).unwrap_or_default().to_string_lossy());
    }
    registries.add_secrets_to(&mut secrets);
    Ok(secrets)
}
