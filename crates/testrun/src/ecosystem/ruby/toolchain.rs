//! Where Ruby and Bundler keep things, and the variables that they read.

use crate::toolchain::{Toolchain, is_named};

const LOCK_FILES: &str = "Gemfile.lock gems.locked";

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "ruby",
    extensions: "rb",
    package_files: "Gemfile gems.rb",
    is_manifest: |path| is_named(path, "Gemfile gems.rb") || is_named(path, LOCK_FILES) || path.ends_with(".gemspec"),
    dependency_folders: "vendor/bundle .bundle",
    is_shared_file: |_, path| is_named(path, LOCK_FILES),
    copy_shared: |shared| shared.is_named(LOCK_FILES).then(|| shared.copy_file()),
    variables: "RBENV_VERSION BUNDLE_WITH BUNDLE_WITHOUT",
    path_variables: "GEM_HOME GEM_PATH RUBYLIB RBENV_ROOT BUNDLE_PATH",
    pinned_variables: "RAILS_ENV RACK_ENV RUBYOPT",
    home_folders: ".local/share/gem .gem/ruby",
    registry_files: ".bundle/config .gemrc",
    registry_file_endings: ".bundle/config .gem/credentials",
    registry_variables: "BUNDLE_",
    download_caches: &[("BUNDLE_PATH", "bundle")],
    ..Toolchain::EMPTY
};
