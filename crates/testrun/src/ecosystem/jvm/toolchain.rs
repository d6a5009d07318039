//! Where Java, Maven and Gradle keep things, and the variables that they read.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bugjury_core::text::pattern;
use regex::Regex;

use crate::toolchain::{LocatedFiles, Toolchain, is_named};

pub static TOOLCHAIN: Toolchain = Toolchain {
    program: "java",
    extensions: "java kt",
    package_files: "pom.xml build.gradle build.gradle.kts",
    build_scripts: "settings.gradle settings.gradle.kts gradle.properties",
    is_manifest: |path| is_named(path, "pom.xml build.gradle build.gradle.kts libs.versions.toml gradle.lockfile"),
    path_variables: "JAVA_HOME MAVEN_HOME GRADLE_HOME KOTLIN_HOME",
    build_caches: &[("GRADLE_USER_HOME", "gradle")],
    installation_marks: "lib/jvm.cfg jre/lib bin/m2.conf init.d/readme.txt",
    locate,
    registry_files: ".m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties",
    registry_file_endings: ".m2/settings.xml conf/settings.xml .gradle/gradle.properties",
    download_caches: &[("GRADLE_USER_HOME", "gradle")],
    ..Toolchain::EMPTY
};

/// Finds the local repositories and the wrappers' downloads, wherever the user keeps them. Tests see them in the usual
/// places.
fn locate(home: &Path) -> LocatedFiles {
    static CONFIGURED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)<!--.*?-->|<localRepository>\s*(.*?)\s*</localRepository>"));
    let settings = std::fs::read_to_string(home.join(".m2/settings.xml")).unwrap_or_default();
    let configured = CONFIGURED.captures_iter(&settings).find_map(|found| Some(found.get(1)?.as_str()));
    let repository = configured.map(|path| PathBuf::from(path.replace("${user.home}", &home.to_string_lossy())));
    let gradle = std::env::var_os("GRADLE_USER_HOME").map_or_else(|| home.join(".gradle"), PathBuf::from);
    let mut home_folders = vec![
        (".m2/repository".into(), repository.unwrap_or_else(|| home.join(".m2/repository"))),
        (".m2/wrapper".into(), home.join(".m2/wrapper")),
    ];
    let of_gradle = ["caches/modules-2", "wrapper/dists"];
    home_folders.extend(of_gradle.map(|inner| (Path::new(".gradle").join(inner), gradle.join(inner))));
    LocatedFiles { home_folders, private_folders: vec![gradle, home.join(".m2")], ..LocatedFiles::default() }
}
