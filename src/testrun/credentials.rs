//! The user's access to package registries, which only a fetch of trusted code gets, and the files that hold such things.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::environment::Variables;
use super::installations::cargo_home;
use crate::git::FileContents;
use crate::secret::{self, KnownSecrets};

/// Below the home folder.
const IN_HOME: [&str; 15] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".config/pnpm/rc",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/pypoetry/auth.toml",
    ".config/pypoetry/config.toml",
    ".config/go/env",
    ".config/composer/auth.json",
    ".condarc",
    ".bundle/config",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
];
const IN_SYSTEM: [&str; 5] =
    ["/etc/pip.conf", "/etc/npmrc", "/etc/uv/uv.toml", "/usr/etc/npmrc", "/usr/local/etc/npmrc"];

/// How the names of a package manager's variables start, in upper case.
const VARIABLE_STARTS: &str = "NPM_CONFIG_ NPM_TOKEN NODE_AUTH_TOKEN YARN_ COREPACK_ PIP_ UV_INDEX UV_DEFAULT_INDEX \
    UV_EXTRA_INDEX UV_NATIVE_TLS POETRY_HTTP_BASIC_ CARGO_REGISTRIES_ CARGO_HTTP_ CARGO_NET_ GOPROXY GOPRIVATE GONOPROXY \
    GOSUMDB GONOSUMDB GOINSECURE BUNDLE_ GIT_SSL_CAINFO HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

/// The names that a package manager's settings have, wherever they lie.
const SETTINGS_NAMES: &str = ".npmrc npmrc .yarnrc .yarnrc.yml pip.conf .pypirc .netrc .condarc .mambarc .git-credentials \
    credentials credentials.toml auth.toml";

/// Settings lie near the top of an installation. Deeper files are what its packages published.
const SEARCH_DEPTH: usize = 3;

pub(super) struct RegistryAccess {
    /// The files that package managers look for in the home folder: the name there, and the path.
    pub in_home: Vec<(PathBuf, PathBuf)>,
    variables: Variables,
}

impl RegistryAccess {
    pub fn find(home: &Path) -> Self {
        let mut in_home: Vec<_> = IN_HOME.iter().map(|name| (PathBuf::from(name), home.join(name))).collect();
        for name in ["config.toml", "credentials.toml"] {
            let path = cargo_home(home).join(name);
            // Cargo also reads these with no extension.
            let path = if path.exists() { path } else { path.with_extension("") };
            in_home.push((Path::new(".cargo").join(name), path));
        }
        in_home.retain(|(_, path)| path.is_file());
        let is_wanted = |name: &OsString| {
            let name = name.to_string_lossy().to_uppercase();
            VARIABLE_STARTS.split_whitespace().any(|start| name.starts_with(start))
        };
        Self { in_home, variables: std::env::vars_os().filter(|(name, _)| is_wanted(name)).collect() }
    }

    /// The usual files of settings, and those that a variable names.
    fn files(&self) -> Vec<PathBuf> {
        let named = self.variables.values().map(PathBuf::from).filter(|path| path.is_absolute());
        let usual = self.in_home.iter().map(|(_, path)| path.clone()).chain(IN_SYSTEM.map(PathBuf::from));
        usual.chain(named).filter(|path| path.is_file()).collect()
    }

    /// What a fetch may read. Any may read the certificates and the folders of packages that a variable names.
    pub fn readable_paths(&self, is_trusted: bool) -> impl Iterator<Item = PathBuf> {
        let harmless = self.variables(false).into_values().map(PathBuf::from).filter(|path| path.is_absolute());
        harmless.chain(if is_trusted { self.files() } else { Vec::new() })
    }

    /// Code that is not trusted gets only those that can hold no credential, such as the address of a plain mirror.
    pub fn variables(&self, is_trusted: bool) -> Variables {
        let is_harmless = |name: &OsString, value: &OsString| {
            let name = name.to_string_lossy().to_uppercase();
            let endings =
                ["PROXY", "REGISTRY", "INDEX", "INDEX_URL", "FIND_LINKS", "CERT", "CAINFO", "CAFILE", "SUMDB"];
            endings.iter().any(|ending| name.ends_with(ending)) && !value.to_string_lossy().contains(['@', '?'])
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

    /// The user's Cargo settings that a build needs, such as mirrors and linkers, with nothing that could be a credential.
    pub fn cargo_build_settings(&self) -> Option<String> {
        let (_, path) = self.in_home.iter().find(|(name, _)| name == Path::new(".cargo/config.toml"))?;
        let mut settings: toml::Table = read(path)?.parse().ok()?;
        let kept = ["build", "patch", "profile", "registries", "resolver", "source", "target", "unstable"];
        settings.retain(|name, _| kept.contains(&name));
        remove_credentials(&mut settings);
        Some(settings.to_string())
    }
}

fn read(path: &Path) -> Option<String> {
    Some(FileContents::read(&path.canonicalize().ok()?).ok()??.text())
}

fn remove_credentials(table: &mut toml::Table) {
    table.retain(|name, value| match value {
        toml::Value::Table(inner) => {
            remove_credentials(inner);
            true
        }
        toml::Value::String(url) if url.contains("http") && url.contains('@') => false,
        _ => !secret::is_secret_name(name),
    });
}

/// Whether a file holds a package manager's settings, and so may hold its credentials.
pub(super) fn is_registry_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    SETTINGS_NAMES.split_whitespace().any(|known| known == name) || path.ends_with(".bundle/config")
}

/// What to hide in a folder that tests may read: registry settings, `.env` files, and where environments keep variables.
pub(super) fn private_paths_in(folder: &Path, is_installed: bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut queue = vec![(folder.to_owned(), if is_installed { SEARCH_DEPTH } else { usize::MAX })];
    while let Some((folder, depth)) = queue.pop() {
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let keeps_variables = [".envrc", "postactivate", "preactivate"].contains(&name.as_str());
                if (keeps_variables || secret::is_env_file(&name) || is_registry_settings(&path)) && path.is_file() {
                    found.push(path);
                }
            } else if [".git", "conda-meta"].contains(&name.as_str()) || path.ends_with("etc/conda") {
                found.push(path);
            } else if ["versions", "envs", "installs"].iter().any(|holder| folder.ends_with(holder)) {
                // A version manager has a whole installation here.
                queue.push((path, depth.max(SEARCH_DEPTH)));
            } else if depth > 1 {
                queue.push((path, depth - 1));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_keeps_its_mirror_and_its_linker_and_loses_its_tokens() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("config.toml");
        let settings = "[source.mirror]\nregistry = 'sparse+https://example.com/'\n[target.x]\nlinker = 'clang'\n\
            [registries.own]\nindex = 'https://me:hidden@example.com/'\ntoken = 'hidden'\n[env]\nA = 'hidden'\n[http]\nproxy = 'hidden'";
        std::fs::write(&path, settings).unwrap();
        let access = RegistryAccess { in_home: vec![(".cargo/config.toml".into(), path)], variables: Variables::new() };
        let kept = access.cargo_build_settings().unwrap();
        assert!(
            kept.contains("sparse+https://example.com/") && kept.contains("clang") && !kept.contains("hidden"),
            "{kept}"
        );
    }
}
