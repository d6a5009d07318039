//! Finds the user's settings and credentials for package registries. Only a fetch of trusted code gets the credentials.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bugjury_core::git::FileContents;
use bugjury_core::secret::KnownSecrets;

use super::environment::Variables;
use crate::toolchain::{LocatedFiles, Toolchains};

pub struct RegistryAccess {
    /// The files that package managers look for in the home folder, as pairs of a path relative to that folder and the
    /// real path.
    pub in_home: Vec<(PathBuf, PathBuf)>,
    in_system: Vec<PathBuf>,
    variables: Variables,
}

impl RegistryAccess {
    pub fn find(toolchains: Toolchains, located: &LocatedFiles) -> Self {
        let is_wanted = |name: &OsString| {
            let name = name.to_string_lossy().to_uppercase();
            toolchains.words(|toolchain| toolchain.registry_variables).any(|start| name.starts_with(start))
        };
        Self {
            in_home: located.registry_files.clone(),
            in_system: toolchains.words(|toolchain| toolchain.system_registry_files).map(PathBuf::from).collect(),
            variables: std::env::vars_os().filter(|(name, _)| is_wanted(name)).collect(),
        }
    }

    /// Lists the settings files that exist, both in the usual places and where a variable points.
    fn files(&self) -> Vec<PathBuf> {
        let named = self.variables.values().map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = self.in_home.iter().map(|(_, path)| path.clone()).chain(self.in_system.clone());
        usual.chain(named).filter(|path| path.is_file()).collect()
    }

    /// Lists the paths that a fetch may read. Every fetch may read the certificates and package folders that a variable
    /// names. Only a trusted one may read the settings files.
    pub fn readable_paths(&self, is_trusted: bool) -> impl Iterator<Item = PathBuf> {
        let harmless = self.variables(false).into_values().map(PathBuf::from).filter(|path| path.is_absolute());
        harmless.chain(if is_trusted { self.files() } else { Vec::new() })
    }

    /// Returns the registry variables for a fetch. Untrusted code gets only those that cannot hold a credential, such
    /// as the address of a plain mirror.
    pub fn variables(&self, is_trusted: bool) -> Variables {
        let is_harmless = |name: &OsString, value: &OsString| {
            let name = name.to_string_lossy().to_uppercase();
            let suffixes =
                ["PROXY", "REGISTRY", "INDEX", "INDEX_URL", "FIND_LINKS", "CERT", "CAINFO", "CAFILE", "SUMDB"];
            suffixes.iter().any(|suffix| name.ends_with(suffix)) && !value.to_string_lossy().contains(['@', '?'])
        };
        let mut variables = self.variables.clone();
        variables.retain(|name, value| is_trusted || is_harmless(name, value));
        variables
    }

    pub fn add_secrets_to(&self, secrets: &mut KnownSecrets) {
        for (name, value) in &self.variables {
            let name = name.to_string_lossy();
            // Bundler names a credential after its host, as in `BUNDLE_GEMS__EXAMPLE__COM`.
            let name = if name.starts_with("BUNDLE_") && name.contains("__") { "token" } else { &name };
            secrets.add_setting(name, &value.to_string_lossy());
        }
        for text in self.files().iter().filter_map(|path| read(path)) {
            secrets.add_settings_file(&text);
        }
    }
}

fn read(path: &Path) -> Option<String> {
    Some(FileContents::read(&path.canonicalize().ok()?).ok()??.text())
}
