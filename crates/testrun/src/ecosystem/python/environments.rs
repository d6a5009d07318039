//! Finds the environments that Poetry and conda keep for a project outside its folder. Neither tool is started, since
//! Poetry would load the project's plugins.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bugjury_core::files;
use bugjury_core::git::Tree;
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::text::pattern;
use regex::Regex;
use sha2::{Digest, Sha256};

use super::packages::parse_toml;
use crate::toolchain::OutsideFolder;

pub fn outside_folders(tree: &Tree, home: &Path) -> Vec<OutsideFolder> {
    let mut found = Vec::new();
    for path in tree.paths() {
        let project = parent_folder(path);
        let environment = match file_name(path) {
            "pyproject.toml" => of_poetry(&tree.repo.root.join(project), home),
            "environment.yml" | "environment.yaml" => tree.text(path).ok().flatten().and_then(|it| of_conda(&it, home)),
            _ => None,
        };
        found.extend(environment.map(|path| OutsideFolder { project: project.to_owned(), path }));
    }
    found
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn toml_file(path: &Path) -> serde_json::Value {
    std::fs::read_to_string(path).ok().and_then(|text| parse_toml(&text)).unwrap_or_default()
}

/// Poetry names an environment `NAME-HASH-py3.12`, where the hash is that of the project's path. Of several, it uses
/// the one that `envs.toml` names.
fn of_poetry(project: &Path, home: &Path) -> Option<PathBuf> {
    let folder = poetry_folder(home);
    let hash = &URL_SAFE.encode(Sha256::digest(project.canonicalize().ok()?.as_os_str().as_encoded_bytes()))[..8];
    let chosen = toml_file(&folder.join("envs.toml"));
    let chosen = chosen.as_object().and_then(|all| all.iter().find(|(name, _)| name.ends_with(hash)));
    let version = chosen.and_then(|(_, versions)| versions["minor"].as_str()).unwrap_or_default();
    let is_ours = |path: &PathBuf| path.to_string_lossy().contains(&format!("-{hash}-py{version}"));
    files::entries(&folder).ok()?.into_iter().rfind(is_ours)
}

fn poetry_folder(home: &Path) -> PathBuf {
    let own_folder = |name, of_linux, of_mac| match cfg!(target_os = "macos") {
        true => home.join(of_mac).join("pypoetry"),
        false => variable(name).unwrap_or_else(|| home.join(of_linux)).join("pypoetry"),
    };
    let config = variable("POETRY_CONFIG_DIR")
        .unwrap_or_else(|| own_folder("XDG_CONFIG_HOME", ".config", "Library/Application Support"));
    let config = toml_file(&config.join("config.toml"));
    let configured = |value: &serde_json::Value| {
        let path = value.as_str().filter(|path| !path.contains('{'))?;
        Some(path.strip_prefix("~/").map_or_else(|| path.into(), |inner| home.join(inner)))
    };
    let cache = variable("POETRY_CACHE_DIR").or(configured(&config["cache-dir"]));
    let cache = cache.unwrap_or_else(|| own_folder("XDG_CACHE_HOME", ".cache", "Library/Caches"));
    variable("POETRY_VIRTUALENVS_PATH")
        .or(configured(&config["virtualenvs"]["path"]))
        .unwrap_or(cache.join("virtualenvs"))
}

/// conda, mamba and micromamba all list their environments in one file.
fn of_conda(description: &str, home: &Path) -> Option<PathBuf> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^name:[ \t]*["']?([\w.-]+)"#));
    let name = Path::new("envs").join(&NAME.captures(description)?[1]);
    let listed = std::fs::read_to_string(home.join(".conda/environments.txt")).ok()?;
    listed.lines().map(PathBuf::from).rfind(|path| path.ends_with(&name) && path.join("conda-meta").is_dir())
}
