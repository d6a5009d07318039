//! Where PHP and Composer keep things, and the variables that they read.

use bugjury_core::error::{Error, Result};
use bugjury_core::process;

use crate::toolchain::{SharedPath, Toolchain, is_named};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "php",
    extensions: "php",
    package_files: "composer.json",
    is_manifest: |path| is_named(path, "composer.json composer.lock"),
    copy_shared: copy_vendor,
    path_variables: "PHP_INI_SCAN_DIR PHPRC",
    pinned_variables: "APP_ENV XDEBUG_MODE",
    registry_files: ".config/composer/auth.json .config/composer/config.json .composer/auth.json .composer/config.json",
    registry_file_endings: "composer/auth.json",
    registry_variables: "COMPOSER_AUTH",
    download_caches: &[("COMPOSER_CACHE_DIR", "composer")],
    ..Toolchain::EMPTY
};

/// Composer's autoloader finds the project from its own real path, so through a link it would load the user's code.
fn copy_vendor(shared: &SharedPath) -> Option<Result<()>> {
    // The added slash makes a `vendor` that is itself a link be followed.
    let copy =
        || process::copy_folder(&shared.source.join(""), shared.target).map_err(Error::io("copy", shared.source));
    shared.source.join("composer/autoload_real.php").is_file().then(copy)
}
