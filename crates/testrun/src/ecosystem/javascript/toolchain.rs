//! Where Node and its package managers keep things, and the variables that they read.

use super::plug_n_play;
use crate::toolchain::{Toolchain, is_named};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "node",
    extensions: "js cjs mjs jsx ts cts mts tsx vue svelte",
    package_files: "package.json",
    is_manifest: |path| {
        is_named(
            path,
            "package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml",
        )
    },
    dependency_folders: "node_modules .yarn/cache .yarn/unplugged",
    is_shared_file: |_, path| plug_n_play::is_generated(path),
    copy_shared: plug_n_play::copy_shared,
    outside_folders: plug_n_play::outside_folders,
    variables: "NODENV_VERSION",
    path_variables: "NODE_PATH VOLTA_HOME NODE_EXTRA_CA_CERTS",
    pinned_variables: "NODE_ENV NODE_OPTIONS",
    build_caches: &[("npm_config_cache", "npm")],
    installation_marks: "include/node",
    home_folders: ".volta",
    registry_files: ".npmrc .yarnrc .yarnrc.yml .config/pnpm/rc",
    system_registry_files: "/etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc",
    registry_file_endings: ".npmrc npmrc .yarnrc .yarnrc.yml",
    registry_variables: "NPM_CONFIG_ NPM_TOKEN NODE_AUTH_TOKEN YARN_ COREPACK_",
    download_caches: &[("npm_config_cache", "npm"), ("YARN_GLOBAL_FOLDER", "yarn"), ("PNPM_HOME", "pnpm")],
    // Tests can read the cache, and npm's logs in it would name the registry's credentials.
    fetch_values: &[("npm_config_logs_max", "0")],
    no_script_values: &[
        ("npm_config_ignore_scripts", "true"),
        ("pnpm_config_ignore_scripts", "true"),
        ("YARN_ENABLE_SCRIPTS", "false"),
    ],
    ..Toolchain::EMPTY
};
