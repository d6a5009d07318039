//! The toolchain settings that belong to no single ecosystem: the system, C compilers, Nix and version managers.

use crate::toolchain::Toolchain;

pub static TOOLCHAIN: Toolchain = Toolchain {
    dependency_folders: "vendor deps .deps third_party",
    variables: "PATH LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME \
        LOGNAME TERM USER MACOSX_DEPLOYMENT_TARGET SOURCE_DATE_EPOCH \
        NIX_HARDENING_ENABLE OPENBLAS_CORETYPE OMP_NUM_THREADS",
    path_variables: "PERL5LIB ASDF_DIR ASDF_DATA_DIR AR AS CC CXX \
        FC LD NM RANLIB STRIP CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH \
        CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH PKG_CONFIG PKG_CONFIG_PATH \
        CMAKE_PREFIX_PATH LIBCLANG_PATH OPENSSL_DIR OPENSSL_INCLUDE_DIR OPENSSL_LIB_DIR PROTOC \
        SDKROOT DEVELOPER_DIR NIX_BINTOOLS NIX_CC NIX_CFLAGS_COMPILE NIX_LD NIX_LD_LIBRARY_PATH \
        NIX_LDFLAGS NIX_STORE PKG_CONFIG_PATH_FOR_TARGET LOCALE_ARCHIVE TZDIR SSL_CERT_FILE \
        SSL_CERT_DIR NIX_SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE",
    pinned_variables: "CI TZ",
    variable_families: &[
        ("NIX_CC_WRAPPER_TARGET_", ""),
        ("NIX_BINTOOLS_WRAPPER_TARGET_", ""),
        ("NIX_PKG_CONFIG_WRAPPER_TARGET_", ""),
    ],
    fixed_values: &[("NO_COLOR", "1")],
    build_caches: &[("XDG_CACHE_HOME", "cache")],
    installation_marks: "shims",
    home_folders: ".local/share/mise .nuget/packages .asdf .tool-versions",
    registry_file_endings: ".netrc .git-credentials",
    registry_variables: "GIT_SSL_CAINFO HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY",
    download_caches: &[("XDG_CACHE_HOME", "cache")],
    ..Toolchain::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::ecosystem::toolchains;

    #[test]
    fn tests_see_a_version_managers_file_and_no_other_file_of_the_home() {
        let home = tempfile::tempdir().unwrap();
        for name in [".tool-versions", "versions", ".pgpass"] {
            std::fs::write(home.path().join(name), "").unwrap();
        }
        let lent = toolchains().locate(home.path()).home_folders.into_iter().map(|(_, path)| path);
        let lent: Vec<_> = lent.filter(|path| path.starts_with(home.path())).collect();
        assert_eq!(lent, [home.path().join(".tool-versions")]);
    }
}
