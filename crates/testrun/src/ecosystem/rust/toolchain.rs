//! Where rustup and Cargo keep things, and the variables that they read.

use std::path::{Path, PathBuf};

use bugjury_core::git::FileContents;
use bugjury_core::paths::file_name;
use bugjury_core::secret;

use crate::toolchain::{LocatedFiles, Toolchain, is_named};

/// Takes the place of any wrapper that Cargo's settings name, since a compiler cache is a server outside the sandbox.
/// An empty value would do that too, but Cargo then stops caching what it knows of the compiler, and starts it three
/// more times for each command.
const NO_WRAPPER: &str = if cfg!(unix) { "/usr/bin/env" } else { "" };

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "cargo",
    extensions: "rs",
    package_files: "Cargo.toml",
    build_scripts: "build.rs",
    is_manifest: |path| is_named(path, "Cargo.toml Cargo.lock"),
    copy_shared: |shared| shared.is_named("Cargo.lock").then(|| shared.copy_file()),
    is_shared_file: |_, path| file_name(path) == "Cargo.lock",
    variables: "RUSTUP_AUTO_INSTALL RUSTUP_TOOLCHAIN CARGO_BUILD_JOBS CARGO_BUILD_TARGET CARGO_INCREMENTAL \
        RUST_MIN_STACK RUST_TEST_THREADS",
    path_variables: "RUSTUP_HOME RUSTC",
    pinned_variables: "RUSTDOCFLAGS RUSTFLAGS",
    variable_families: &[("CARGO_PROFILE_", ""), ("CARGO_TARGET_", "_LINKER"), ("CARGO_TARGET_", "_RUSTFLAGS")],
    fixed_values: &[("RUST_BACKTRACE", "0"), ("CARGO_TERM_COLOR", "never"), ("RUSTC_WRAPPER", NO_WRAPPER)],
    build_caches: &[("CARGO_TARGET_DIR", "cargo"), ("CARGO_BUILD_BUILD_DIR", "cargo")],
    installation_marks: "lib/rustlib",
    home_folders: ".rustup",
    locate,
    registry_file_endings: "credentials credentials.toml",
    registry_variables: "CARGO_REGISTRIES_ CARGO_HTTP_ CARGO_NET_",
    ..Toolchain::EMPTY
};

/// Finds what lies in the user's Cargo home, which `CARGO_HOME` may have moved.
fn locate(home: &Path) -> LocatedFiles {
    let cargo_home = std::env::var_os("CARGO_HOME").map_or_else(|| home.join(".cargo"), PathBuf::from);
    let in_home = |name: &str| Path::new(".cargo").join(name);
    // Cargo also reads its settings from files with no extension.
    let settings = |name: &str| {
        Some(cargo_home.join(name)).filter(|path| path.exists()).unwrap_or(cargo_home.join(name).with_extension(""))
    };
    let config = settings("config.toml").canonicalize().ok().and_then(|path| FileContents::read(&path).ok().flatten());
    let harmless = config.and_then(|file| build_settings(&file.text()));
    LocatedFiles {
        home_folders: ["bin", "registry", "git"].map(|name| (in_home(name), cargo_home.join(name))).into(),
        registry_files: ["config.toml", "credentials.toml"].map(|name| (in_home(name), settings(name))).into(),
        harmless_settings: harmless.map(|text| (in_home("config.toml"), text)).into_iter().collect(),
        private_folders: vec![cargo_home],
    }
}

/// Keeps the settings that a build needs, such as mirrors and linkers, and nothing that could be a credential.
fn build_settings(config: &str) -> Option<String> {
    let mut settings: toml::Table = config.parse().ok()?;
    let kept = ["build", "patch", "profile", "registries", "resolver", "source", "target", "unstable"];
    settings.retain(|name, _| kept.contains(&name));
    remove_credentials(&mut settings);
    Some(settings.to_string())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_keeps_its_mirror_and_its_linker_and_loses_its_tokens() {
        let settings = "[source.mirror]\nregistry = 'sparse+https://example.com/'\n[target.x]\nlinker = 'clang'\n\
            [registries.own]\nindex = 'https://me:hidden@example.com/'\ntoken = 'hidden'\n[env]\nA = 'hidden'\n[http]\nproxy = 'hidden'";
        let kept = build_settings(settings).unwrap();
        assert!(
            kept.contains("sparse+https://example.com/") && kept.contains("clang") && !kept.contains("hidden"),
            "{kept}"
        );
    }
}
