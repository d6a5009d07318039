//! Where Go keeps things, and the variables that it reads.

use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

use crate::toolchain::{Toolchain, is_named};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "go",
    extensions: "go",
    package_files: "go.mod",
    is_manifest: |path| is_named(path, "go.mod go.sum go.work"),
    variables: "CGO_ENABLED GO111MODULE GOEXPERIMENT GOMAXPROCS GOTOOLCHAIN GOPATH",
    path_variables: "GOROOT GOMODCACHE CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_LDFLAGS",
    pinned_variables: "GOFLAGS",
    variable_subfolders: &[("GOPATH", "pkg/mod")],
    build_caches: &[("GOCACHE", "go")],
    installation_marks: "pkg/tool",
    home_folders: "go/pkg/mod",
    registry_files: ".config/go/env",
    registry_variables: "GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE",
    download_caches: &[("GOMODCACHE", "go"), ("GOPATH", "gopath")],
    ..Toolchain::EMPTY
};

/// The path of the module that a `go.mod` declares.
pub fn go_module(manifest: &str) -> String {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^\s*module\s+"?([^\s"]+)"#));
    MODULE.captures(manifest).map(|found| found[1].to_owned()).unwrap_or_default()
}
