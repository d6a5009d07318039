//! Decides which files may configure a runner that bugjury does not know. No list of names is complete, so it works by
//! ruling files out.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Tree, origin};
use bugjury_core::paths::{ancestor_folders, file_name};
use bugjury_core::text::pattern;
use regex::Regex;

use crate::source::is_test;

/// Build and runner settings that are written as code, or that lie among the source or the tests.
static KNOWN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) (?:^|/) (?:
            [^/]+\.(?:conf|config|opts)\.\w+ | [^/]*\.gradle\.kts | (?:gulp|grunt|nox)file\.\w+ | build\.(?:sbt|zig|pl) | makefile\.pl
          | mix\.exs | package\.swift | project\.clj | pom\.xml | cmakelists\.txt | junit-platform\.properties | testng[^/]*\.xml
          | mocha\.opts | jasmine\.json | testrules\.yml | run[_-]?tests?\.\w+
        ) $",
    )
});

const SOURCE_FOLDERS: [&str; 8] = ["src", "lib", "app", "bin", "templates", "static", "public", "resources"];

/// Whether a file may configure the runner. It may if it is not source, prose or a test, and the source does not read
/// it, since then it has no other use.
pub fn may_configure(before: &Tree, path: &str) -> Result<bool> {
    let name = file_name(path);
    let is_hidden = path.split('/').any(|part| part.starts_with('.'));
    if KNOWN.is_match(path) {
        return Ok(true);
    }
    let is_among_source = ancestor_folders(path).any(|folder| SOURCE_FOLDERS.contains(&file_name(folder)));
    let is_harmless = name == ".gitignore" || path.starts_with(".github/") || origin::is_prose(path);
    if is_harmless || (!is_hidden && (origin::is_source(path) || is_among_source || is_test(path))) {
        return Ok(false);
    }
    if before.text(path)?.is_some_and(|text| text.starts_with("#!") && !is_hidden) {
        return Ok(false);
    }
    // Source may read a folder of data, such as `locales/`, by the folder's name alone.
    let folder = ancestor_folders(path).next().map(file_name).filter(|folder| !folder.is_empty() && !is_hidden);
    let quoted =
        folder.iter().flat_map(|folder| ["'", "\"", "/"].map(|end| format!("{folder}{end}"))).collect::<Vec<_>>();
    let sources = before.texts(|other| origin::is_source(other) && !is_test(other) && !KNOWN.is_match(other))?;
    Ok(!sources.values().any(|text| text.contains(name) || quoted.iter().any(|folder| text.contains(folder))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_source_prose_tests_and_the_sources_data_may_change() {
        let tree = Tree::of(&[("lib/Shop.pm", "open 'rates.csv'; read 'locales/'"), ("shop", "#!/bin/sh\n")]);
        let settings = ".proverc pom.xml web/pom.xml .mvn/maven.config build.gradle Rakefile karma.conf.js runner.ini \
            t/.rules src/test/resources/junit-platform.properties CMakeLists.txt phpunit.dist.xml";
        for path in settings.split_whitespace() {
            assert!(may_configure(&tree, path).unwrap(), "{path}");
        }
        let others = "lib/Shop.pm Main.java shop README.md CHANGES rates.csv locales/fr.json src/main/resources/a.properties t/new.t";
        for path in others.split_whitespace() {
            assert!(!may_configure(&tree, path).unwrap(), "{path}");
        }
    }
}
