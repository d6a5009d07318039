//! Runs JUnit under Gradle, offline, from the user's cache of dependencies.

use std::path::PathBuf;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::files;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, file_name, join_path, parent_folder, strip_folder};
use bugjury_core::text::pattern;
use regex::Regex;

use super::java::{self, TestClasses};
use crate::result::TestResult;
use crate::runner::{CommandLine, CommandPurpose, Readiness, Runner, RunnerContext, RunnerReport, TestSelection};
use crate::source::nearest_folder_with;

const BUILD_FILES: [&str; 4] = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

pub struct Gradle;

/// Returns the folder of the project that holds a file. A subproject need not have a build file of its own.
pub fn project_of<'a>(tree: &Tree, file: &'a str) -> Option<&'a str> {
    let nearest = nearest_folder_with(tree, file, &BUILD_FILES)?;
    let above_source = ancestor_folders(file).filter(|folder| file_name(folder) == "src").map(parent_folder).last();
    Some(above_source.filter(|folder| folder.len() > nearest.len()).unwrap_or(nearest))
}

/// Returns the `gradle` that the project's wrapper has downloaded for the user, if any.
fn wrapped_program(context: &RunnerContext) -> Result<Option<PathBuf>> {
    static DISTRIBUTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"/((gradle-[\w.-]+)-(?:bin|all))\.zip"));
    let path = "gradle/wrapper/gradle-wrapper.properties";
    let Some(top) = nearest_folder_with(context.tree, &format!("{}/", context.folder), &[path]).map(str::to_owned)
    else {
        return Ok(None);
    };
    let settings = context.tree.text(&join_path(&top, path))?.unwrap_or_default();
    let Some((_, [archive, folder])) = DISTRIBUTION.captures(&settings).map(|found| found.extract()) else {
        return Ok(None);
    };
    let downloads = files::entries(&context.scratch.home().join(".gradle/wrapper/dists").join(archive))?;
    Ok(downloads.into_iter().map(|download| download.join(folder).join("bin/gradle")).find(|program| program.is_file()))
}

/// Returns the task that runs a file's tests, which is named as the folder below `src` is.
fn task_of<'a>(context: &RunnerContext, file: &'a str) -> &'a str {
    let inner = strip_folder(&join_path(context.folder, "src"), file);
    inner.and_then(|inner| inner.split('/').next()).filter(|name| name.ends_with("Test")).unwrap_or("test")
}

impl Runner for Gradle {
    fn name(&self) -> &'static str {
        "Gradle"
    }

    fn done_mark(&self) -> &'static str {
        r"(?m) > .* (?:PASSED|FAILED|SKIPPED)$"
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        context.require("java")?;
        let Some(program) = wrapped_program(context)?.or_else(|| context.on_path("gradle")) else {
            return Ok(Err("The tests need Gradle. Run the project's ./gradlew once, or put `gradle` on PATH.".into()));
        };
        java::use_own_folders(context);
        let caches = [context.scratch.downloads().join("gradle/caches"), context.scratch.home().join(".gradle/caches")];
        if let Some(cache) = caches.into_iter().find(|cache| cache.join("modules-2").is_dir()) {
            context.set_variable("GRADLE_RO_DEP_CACHE", cache);
        }
        let settings = context.install_helper("bugjury.gradle", include_str!("bugjury.gradle"))?;
        let line = CommandLine::of([&program.display().to_string(), "--init-script", &settings]).and([
            "--offline",
            "--no-daemon",
            "--console=plain",
            "-Dorg.gradle.configuration-cache=false",
        ]);
        context.install_program("gradle", &line).map(Ok)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        let mut line = CommandLine::of(["gradle"]).and(&context.settings.args);
        let method = selection.only.map(|test| format!(".{}", java::method_of(test))).unwrap_or_default();
        let classes = TestClasses::of(context, selection)?;
        let tasks: std::collections::BTreeSet<_> = selection.files.iter().map(|file| task_of(context, file)).collect();
        for task in tasks {
            let filters = classes.patterns(selection.only).into_iter().map(|class| format!("--tests={class}{method}"));
            line = line.and([task]).and(filters);
        }
        let command = context.display_command(&line);
        let reports = context.new_report_path();
        context.set_variable("BUGJURY_REPORTS", &reports);
        context.set_variable("BUGJURY_SECONDS", context.settings.test_timeout.0.ceil().to_string());
        let finished = context.run(CommandPurpose::BuildAndTest, &line)?;
        let printed = finished.output();
        // Gradle reports the test in which its process ended as skipped.
        let has_died =
            ["Gradle Test Executor", "Test process encountered"].iter().any(|words| finished.stderr.contains(words));
        let fault = context
            .result_if_stopped(&finished)
            .or_else(|| printed.contains("Timeout has been exceeded").then(TestResult::timed_out))
            .or_else(|| has_died.then(|| context.cut_short_result(&finished)))
            .or_else(|| (!finished.succeeded()).then(|| java::build_failure(context, selection, &finished)));
        let reports = files::entries(reports.as_ref()).unwrap_or_default();
        Ok(RunnerReport { command, ..classes.read_reports(context, selection, &reports, fault) })
    }
}
