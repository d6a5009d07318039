//! The variables that a test gets: a short list of the user's, the project's literals, and our own folders.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::scratch_checkout::ScratchCheckout;
use super::shared_deps::SharedDeps;
use crate::config::BugSettings;

pub(super) type Variables = BTreeMap<OsString, OsString>;

const PLAIN: &str = "LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME LOGNAME TERM USER \
    CONDA_DEFAULT_ENV PYENV_VERSION PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONIOENCODING PYTHONNOUSERSITE PYTHONUTF8 \
    RBENV_VERSION NODENV_VERSION RUSTUP_AUTO_INSTALL RUSTUP_TOOLCHAIN CARGO_BUILD_JOBS CARGO_BUILD_TARGET CARGO_INCREMENTAL \
    RUST_MIN_STACK RUST_TEST_THREADS CGO_ENABLED GO111MODULE GOEXPERIMENT GOMAXPROCS GOTOOLCHAIN GOPATH PYTHONUSERBASE \
    MACOSX_DEPLOYMENT_TARGET SOURCE_DATE_EPOCH NIX_HARDENING_ENABLE OPENBLAS_CORETYPE OMP_NUM_THREADS";

/// These say where a toolchain or a library is, so the paths in them are readable too.
const LOCATING: &str = "VIRTUAL_ENV CONDA_PREFIX CONDA_BUILD_SYSROOT PYENV_ROOT PYTHONHOME PYTHONPATH NODE_PATH VOLTA_HOME \
    RUSTUP_HOME RUSTC GOROOT GOMODCACHE JAVA_HOME GEM_HOME GEM_PATH RUBYLIB RBENV_ROOT PERL5LIB ASDF_DIR ASDF_DATA_DIR \
    AR AS CC CXX FC LD NM RANLIB STRIP CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_LDFLAGS \
    CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH PKG_CONFIG PKG_CONFIG_PATH \
    CMAKE_PREFIX_PATH LIBCLANG_PATH OPENSSL_DIR OPENSSL_INCLUDE_DIR OPENSSL_LIB_DIR PROTOC SDKROOT DEVELOPER_DIR \
    NIX_BINTOOLS NIX_CC NIX_CFLAGS_COMPILE NIX_LD NIX_LD_LIBRARY_PATH NIX_LDFLAGS NIX_STORE PKG_CONFIG_PATH_FOR_TARGET \
    LOCALE_ARCHIVE TZDIR SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";

/// Families of build variables, by how their names start and end.
const FAMILIES: [(&str, &str); 6] = [
    ("CARGO_PROFILE_", ""),
    ("CARGO_TARGET_", "_LINKER"),
    ("CARGO_TARGET_", "_RUSTFLAGS"),
    ("NIX_CC_WRAPPER_TARGET_", ""),
    ("NIX_BINTOOLS_WRAPPER_TARGET_", ""),
    ("NIX_PKG_CONFIG_WRAPPER_TARGET_", ""),
];

/// These can decide which tests run, and how they end.
const DECIDING: [&str; 10] = [
    "CI",
    "DJANGO_SETTINGS_MODULE",
    "GOFLAGS",
    "NODE_ENV",
    "NODE_OPTIONS",
    "PYTEST_ADDOPTS",
    "PYTHONWARNINGS",
    "RUSTDOCFLAGS",
    "RUSTFLAGS",
    "TZ",
];

fn is_inherited(name: &str) -> bool {
    name == "PATH"
        || DECIDING.contains(&name)
        || PLAIN.split_whitespace().chain(LOCATING.split_whitespace()).any(|known| known == name)
        || FAMILIES.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
}

/// The user's variables that a test gets. `passed` are the names that the user has added.
pub(super) fn inherited(passed: &[String]) -> Variables {
    let is_wanted = |name: &str| is_inherited(name) || passed.iter().any(|passed| passed == name);
    std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_wanted)).collect()
}

/// The paths that the user's build variables name.
pub(super) fn located_paths() -> Vec<PathBuf> {
    LOCATING.split_whitespace().filter_map(std::env::var_os).flat_map(|value| paths_in(&value)).collect()
}

/// The absolute paths in a list such as `PYTHONPATH`, or in flags such as `-I/opt/include -Wl,-rpath,/opt/lib`.
pub(super) fn paths_in(value: &OsStr) -> Vec<PathBuf> {
    let text = value.to_string_lossy();
    let in_flags = text.split([' ', ',', '=']).map(|word| word.trim_start_matches("-I").trim_start_matches("-L"));
    let all = std::env::split_paths(value).chain(in_flags.map(PathBuf::from));
    all.filter(|path| path.is_absolute() && path.exists()).collect()
}

/// The settings with the variables that decide how tests run written into them, so that they hold in any later shell.
pub fn with_deciding_variables(mut settings: BugSettings) -> BugSettings {
    for name in DECIDING {
        settings.env.entry(name.to_owned()).or_insert_with(|| std::env::var(name).unwrap_or_default());
    }
    settings
}

/// `literals` are those of `[bug] env`. A path into the user's tree becomes one into the checkout.
pub(super) fn of(
    inherited: &Variables,
    literals: &BTreeMap<String, String>,
    scratch: &ScratchCheckout,
    shared_deps: &SharedDeps,
) -> Variables {
    let mut variables = inherited.clone();
    for (name, value) in literals {
        if value.is_empty() && DECIDING.contains(&name.as_str()) {
            variables.remove(OsStr::new(name));
        } else {
            variables.insert(name.into(), value.into());
        }
    }
    for value in variables.values_mut().filter(|value| value.as_encoded_bytes().contains(&b'/')) {
        let paths = std::env::split_paths(value).map(|path| shared_deps.translate(&path, &scratch.checkout()));
        if let Ok(translated) = std::env::join_paths(paths) {
            *value = translated;
        }
    }
    let folders = [
        ("HOME", scratch.home()),
        ("TMPDIR", scratch.temp()),
        ("GIT_CEILING_DIRECTORIES", scratch.checkout().with_file_name("")),
    ];
    variables.extend(folders.map(|(name, path)| (name.into(), path.into())));
    variables.extend(caches(&scratch.build()));
    // A compiler cache is a server outside the sandbox.
    let fixed = [("NO_COLOR", "1"), ("RUST_BACKTRACE", "0"), ("CARGO_TERM_COLOR", "never"), ("RUSTC_WRAPPER", "")];
    variables.extend(fixed.map(|(name, value)| (name.into(), value.into())));
    variables
}

/// The variables that make each toolchain keep its cache in this folder.
pub(super) fn caches(folder: &Path) -> [(OsString, OsString); 5] {
    let caches = [
        ("XDG_CACHE_HOME", "cache"),
        ("CARGO_TARGET_DIR", "cargo"),
        ("CARGO_BUILD_BUILD_DIR", "cargo"),
        ("GOCACHE", "go"),
        ("npm_config_cache", "npm"),
    ];
    caches.map(|(name, inner)| (name.into(), folder.join(inner).into()))
}

pub(super) fn add_node_option(variables: &mut Variables, option: &str) {
    variables.entry("NODE_OPTIONS".into()).or_default().push(format!(" {option}"));
}

/// Makes every Node process load this script first.
pub(super) fn preload_in_node(variables: &mut Variables, script: &str) {
    add_node_option(variables, &format!("--require {}", serde_json::json!(script)));
}

/// Puts folders at the front of a list such as `PATH`.
pub(super) fn prepend(variables: &mut Variables, name: &str, folders: impl IntoIterator<Item = PathBuf>) {
    let earlier = variables.get(&OsString::from(name)).filter(|list| !list.is_empty());
    let all: Vec<_> = folders.into_iter().chain(earlier.into_iter().flat_map(std::env::split_paths)).collect();
    variables.extend(std::env::join_paths(all).ok().map(|list| (name.into(), list)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_toolchain_needs_is_inherited() {
        let withheld = "OPENAI_API_KEY GH_TOKEN GEMINI_API_KEY AWS_SECRET_ACCESS_KEY npm_config__authToken GIT_DIR \
            PGPASSWORD DATABASE_URL CARGO_REGISTRY_TOKEN CARGO_TARGET_DIR NIX_CONFIG GOPROXY LC_SECRET";
        for name in withheld.split_whitespace() {
            assert!(!is_inherited(name), "{name}");
        }
        for name in ["PATH", "RUSTFLAGS", "CONDA_PREFIX", "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "NIX_CC"] {
            assert!(is_inherited(name), "{name}");
        }
    }

    #[test]
    fn paths_are_found_in_lists_and_in_flags() {
        let found = |value: &str| paths_in(value.as_ref());
        assert_eq!(found("/usr/bin:relative:/no/such"), [Path::new("/usr/bin")]);
        assert_eq!(found("-O2 -I/usr -Wl,-rpath,/usr/lib"), [Path::new("/usr"), Path::new("/usr/lib")]);
    }
}
