//! All that a command sees of this machine, apart from its own checkout. Nothing else exists for it.

use std::path::{Path, PathBuf};

use bugjury_core::config::SandboxSettings;
use bugjury_core::error::{Error, Result};
use bugjury_core::git::Tree;
use bugjury_core::process::sandbox::{Access, SandboxPolicy};
use bugjury_core::secret::{self, KnownSecrets};
use bugjury_core::{dirs, files};

use super::credentials::RegistryAccess;
use super::environment::{self, Variables};
use super::installations::Installations;
use crate::checkout::SharedDeps;
use crate::private_files::{is_registry_settings, private_paths_in};
use crate::toolchain::Toolchains;

pub struct AllowList {
    /// The system, the toolchains, the lent dependencies, and the paths that the user has added.
    pub policy: SandboxPolicy,
    pub variables: Variables,
    pub registries: RegistryAccess,
    /// What a command may see, and no model, report or comment may.
    pub secrets: KnownSecrets,
    /// What toolchains look for in the home folder: the name there, and the path.
    in_home: Vec<(PathBuf, PathBuf)>,
    /// The files that are written there for a command that gets no credentials.
    harmless_settings: Vec<(PathBuf, String)>,
}

impl AllowList {
    /// `trees` are all that will be checked out.
    pub fn of(trees: &[&Tree], shared_deps: &SharedDeps, settings: &SandboxSettings) -> Result<Self> {
        let repo = &trees[0].repo;
        let home = dirs::home()?;
        let toolchains = shared_deps.toolchains;
        let located = toolchains.locate(&home);
        let installations = Installations::find(toolchains, &located, &home, &repo.root, shared_deps.sources());
        let mut policy = SandboxPolicy::system();
        // These may lie inside a folder that is allowed. With the user's tree hidden, no test can pass on its code.
        let ours = [dirs::cache()?, dirs::state()?, dirs::config()?, repo.common_dir.clone()];
        for path in ours.iter().chain([&home, &repo.root]).filter(|path| path.parent().is_some()) {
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
        // A link leads to something that has a rule of its own, or none.
        for path in private.iter().chain(untracked).filter(|path| !path.is_symlink()) {
            policy.set(path, Access::Hidden);
        }

        let mut in_home = located.home_folders.clone();
        for path in settings.paths()? {
            policy.set(&path, Access::Read);
            let name = path.strip_prefix(&home).ok().filter(|name| name.parent().is_some() && path.exists());
            in_home.extend(name.map(|name| (name.to_owned(), path.clone())));
        }
        let passed = settings.variables();
        let registries = RegistryAccess::find(toolchains, &located);
        let secrets = known_secrets(toolchains, trees, &passed, &registries)?;
        Ok(Self {
            policy,
            variables: environment::inherited(toolchains, &passed),
            registries,
            secrets,
            in_home,
            harmless_settings: located.harmless_settings,
        })
    }

    /// Fills a command's empty home folder with links to the toolchains, and for a trusted fetch to the registries' settings.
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

fn known_secrets(
    toolchains: Toolchains,
    trees: &[&Tree],
    passed: &[String],
    registries: &RegistryAccess,
) -> Result<KnownSecrets> {
    let mut secrets = KnownSecrets::default();
    for tree in trees {
        tree.texts(secret::is_env_file)?.values().for_each(|text| secrets.add_env_file(text));
        let settings = tree.texts(|path| is_registry_settings(toolchains, path.as_ref()))?;
        settings.values().for_each(|text| secrets.add_settings_file(text));
    }
    for name in passed {
        secrets.add(name, &std::env::var_os(name).unwrap_or_default().to_string_lossy());
    }
    registries.add_secrets_to(&mut secrets);
    Ok(secrets)
}
