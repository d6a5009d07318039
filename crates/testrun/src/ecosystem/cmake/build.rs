//! Configures and builds a CMake project in the build cache, and reads which targets it has.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::files;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use bugjury_core::process::ProcessOutput;
use bugjury_core::text::{self, collapse_whitespace, pattern};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::result::{TestClass, TestResult};
use crate::runner::{CommandLine, CommandPurpose, Readiness, RunnerContext};
use crate::toolchain::is_named;

/// A target as CMake's file API describes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CMakeTarget {
    pub name: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub dependencies: Vec<Value>,
    pub compile_groups: Vec<Value>,
    pub link: Value,
    paths: Value,
    artifacts: Vec<Value>,
    sources: Vec<Value>,
}

impl CMakeTarget {
    /// Lists its sources as paths of the tree.
    pub fn sources<'a>(&'a self, context: &'a RunnerContext) -> impl Iterator<Item = String> {
        self.sources.iter().filter_map(|source| Some(join_path(context.folder, source["path"].as_str()?)))
    }

    pub fn artifact(&self, context: &RunnerContext) -> Option<PathBuf> {
        Some(folder(context).join(self.artifacts.first()?["path"].as_str()?))
    }

    /// The folder of the build that belongs to its `CMakeLists.txt`.
    pub fn build_folder(&self, context: &RunnerContext) -> PathBuf {
        folder(context).join(self.paths["build"].as_str().unwrap_or_default())
    }
}

/// Returns the outermost folder above a file that has a `CMakeLists.txt`.
pub fn top_of<'a>(tree: &Tree, file: &'a str) -> Option<&'a str> {
    ancestor_folders(file).filter(|folder| tree.has(&join_path(folder, "CMakeLists.txt"))).last()
}

/// Whether a file belongs to a copy of another project, such as GoogleTest, whose own tests are not this project's.
pub fn is_vendored(path: &str) -> bool {
    static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:^|/)(?:googletest|gtest|gmock|catch2|unity|(?:third|3rd)[_-]?party|vendor|extern(?:al)?|deps)(?:-[^/]*)?/",
        )
    });
    FOLDER.is_match(path)
}

/// Returns the folder of the build. It is named after its own place, since CMake refuses a build that has been copied.
pub fn folder(context: &RunnerContext) -> PathBuf {
    let place = format!("{:?} {:?}", context.scratch.build(), context.absolute_path(context.folder));
    context.scratch.build().join(format!("cmake-{:.12}", text::digest(&format!("{place} {:?}", context.settings.args))))
}

fn fetched_folder(context: &RunnerContext) -> PathBuf {
    context.scratch.downloads().join("cmake")
}

/// Builds the command that configures a build, with the project's own switches for its tests turned on.
fn configure_line(context: &RunnerContext, build: &Path) -> Result<CommandLine> {
    static SWITCH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) \b (?:cmake_dependent_)?option \s*\(\s*
            ( (?:\w+_)? (?:build|enable|with)_? (?:unit_?)? test(?:s|ing)? | [a-z0-9]+_ (?:unit_?)? test(?:s|ing)? ) \s",
        )
    });
    let lists = context.tree.texts(|path| is_named(path, "CMakeLists.txt") && !is_vendored(path))?;
    let switches = lists.values().flat_map(|text| SWITCH.captures_iter(text)).map(|found| found[1].to_owned());
    let is_opposite = |name: &String| ["DISABLE", "SKIP", "NO_"].iter().any(|word| name.to_uppercase().contains(word));
    let switches = switches.filter(|name| !is_opposite(name)).chain(["BUILD_TESTING".to_owned()]);
    Ok(CommandLine::of(["cmake", "-S", ".", "-B", &build.display().to_string(), "-DCMAKE_BUILD_TYPE=Debug"])
        .and(switches.map(|name| format!("-D{name}=ON")))
        .and(&context.settings.args))
}

/// Configures the build, offline. `adopted` is the value of `BUGJURY_ADOPT` in `adopt.cmake`. Returns the output only
/// if that fails.
pub fn configure(context: &mut RunnerContext, adopted: &[String]) -> Result<Option<ProcessOutput>> {
    let build = folder(context);
    let query = build.join(".cmake/api/v1/query/codemodel-v2");
    if !query.exists() && files::is_inside(&context.scratch.build(), &query) {
        files::replace(&query, "")?;
    }
    let fetched = files::entries(&fetched_folder(context))?.into_iter().filter_map(|source| {
        let name = source.file_name()?.to_str()?.strip_suffix("-src")?.to_uppercase();
        Some(format!("-DFETCHCONTENT_SOURCE_DIR_{name}={}", source.display()))
    });
    let script = context.install_helper("adopt.cmake", include_str!("adopt.cmake"))?;
    let line = configure_line(context, &build)?
        .and(fetched)
        .and([format!("-DCMAKE_PROJECT_INCLUDE={script}"), format!("-DBUGJURY_ADOPT={}", adopted.join(";"))]);
    context.run(CommandPurpose::Build, &line).map(|finished| (!finished.succeeded()).then_some(finished))
}

/// Whether the project configures with what this machine has.
pub fn prepare(context: &mut RunnerContext) -> Result<Readiness> {
    context.require("cmake")?;
    let Some(failed) = configure(context, &[])?.filter(|failed| lacked_package(failed).is_some()) else {
        return Ok(Ok(()));
    };
    let reason = collapse_whitespace(&context.head_excerpt(&failed.stderr));
    Ok(Err(format!("CMake could not configure the project: {reason} Install what it lacks, or set [bug] args.")))
}

/// Downloads what the project's `FetchContent` names, by configuring it once with the network on. That runs the
/// scripts of what is downloaded.
pub fn fetch(context: &mut RunnerContext) -> Result<()> {
    let lists = context.tree.texts(|path| is_named(path, "CMakeLists.txt") || path.ends_with(".cmake"))?;
    if !context.may_run_install_scripts || !lists.values().any(|text| text.contains("FetchContent")) {
        return Ok(());
    }
    let line = configure_line(context, &context.scratch.temp().join("build"))?;
    context.fetch(&line.and([format!("-DFETCHCONTENT_BASE_DIR={}", fetched_folder(context).display())]))
}

fn lacked_package(failed: &ProcessOutput) -> Option<String> {
    static LACKED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"Could NOT find (\S+)|package configuration file provided by\s+"([^"]+)"|[Ss]tep for (\S+) failed|No (CMAKE_\w+_COMPILER) could"#,
        )
    });
    Some(LACKED.captures(&failed.stderr)?.iter().skip(1).flatten().next()?.as_str().to_owned())
}

/// Reads the targets of the build as it was last configured.
pub fn targets(context: &RunnerContext) -> Result<Vec<CMakeTarget>> {
    let replies = files::entries(&folder(context).join(".cmake/api/v1/reply"))?.into_iter();
    let of_targets =
        replies.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("target-")));
    Ok(of_targets.filter_map(|path| serde_json::from_str(&context.read_file(path)?).ok()).collect())
}

pub fn build_line<'a>(context: &RunnerContext, targets: impl IntoIterator<Item = &'a CMakeTarget>) -> CommandLine {
    let cores = std::thread::available_parallelism().map_or(1, usize::from).to_string();
    CommandLine::of(["cmake", "--build", &folder(context).display().to_string(), "--parallel", &cores, "--target"])
        .and(targets.into_iter().map(|target| &target.name))
}

/// Classifies a failure to configure, compile or link by its first error.
pub fn failure(context: &RunnerContext, failed: &ProcessOutput) -> TestResult {
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^(.*?):[\d:]+ (?:fatal )?error: (.*)|^.*undefined reference to.*|^CMake Error"));
    static ABSENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:not|un)\b.*\bdeclared|undeclared|implicit declaration|no member named|is not a member of|does not name a type",
        )
    });
    let printed = failed.output();
    let first = ERROR.captures(&printed);
    let is_absent = first.as_ref().is_some_and(|first| match first.get(1) {
        Some(file) => {
            ABSENT.is_match(&first[2]) && context.tree_path_of(file.as_str()).is_some_and(|it| context.is_test(&it))
        }
        None => first[0].contains("undefined reference"),
    });
    let errors = &printed[first.map_or(0, |first| first.get_match().start())..];
    let class = if is_absent { TestClass::AbsentSymbol } else { TestClass::BuildError };
    let result = TestResult { missing: lacked_package(failed), ..context.test_result(class, errors) };
    context.result_if_stopped(failed).unwrap_or(result)
}
