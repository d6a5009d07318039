//! Runs Django's own test runner, for a project that does not use pytest.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, file_name, join_path, parent_folder};
use bugjury_core::text::pattern;
use regex::Regex;

use super::toolchain::TOOLCHAIN;
use super::{interpreter, packages, report};
use crate::runner::{CommandLine, Readiness, Runner, RunnerContext, RunnerReport, TestSelection, steps};

/// A folder with one of these is the top of a Django site, or of an app that has settings for its tests.
const ENTRIES: [&str; 2] = ["manage.py", "tests/settings.py"];

pub struct Django;

/// Returns the folder in which Django's runner starts, if that runner is the one for this test file.
pub fn folder_for<'a>(tree: &Tree, file: &'a str) -> Result<Option<&'a str>> {
    static PYTEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[^#\n]*\bpytest"));
    for folder in ancestor_folders(file) {
        let entries = ENTRIES.map(|name| join_path(folder, name));
        let entries = tree.texts_of(entries.iter().map(String::as_str).filter(|path| tree.has(path)))?;
        if entries.values().any(|text| text.contains("DJANGO_SETTINGS_MODULE") || text.contains("INSTALLED_APPS")) {
            let is_above = |path: &str| ancestor_folders(file).any(|above| above == parent_folder(path));
            let is_setting = |path: &str| ["conftest.py", "pytest.ini", "tox.ini"].contains(&file_name(path));
            let settings = tree
                .texts(|path| path == file || (TOOLCHAIN.is_manifest)(path) || (is_setting(path) && is_above(path)))?;
            let uses_pytest =
                settings.iter().any(|(path, text)| path.ends_with("conftest.py") || PYTEST.is_match(text));
            return Ok((!uses_pytest).then_some(folder));
        }
    }
    Ok(None)
}

impl Runner for Django {
    fn name(&self) -> &'static str {
        "Django's runner"
    }

    fn done_mark(&self) -> &'static str {
        steps::DONE_MARK
    }

    fn prepare(&self, context: &mut RunnerContext) -> Result<Readiness> {
        interpreter::prepare(context, "django")
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        packages::install(context)
    }

    fn run(&self, context: &mut RunnerContext, selection: &TestSelection) -> Result<RunnerReport> {
        context.install_helper("bugjury_django.py", include_str!("bugjury_django.py"))?;
        let start = match context.tree.has(&join_path(context.folder, ENTRIES[0])) {
            true => CommandLine::of(["python", "manage.py", "test"]),
            false if context.variable("DJANGO_SETTINGS_MODULE").is_some() => {
                CommandLine::of(["python", "-m", "django", "test"])
            }
            false => CommandLine::of(["python", "-m", "django", "test", "--settings=tests.settings"]),
        };
        let module = |file: &String| context.argument(file).trim_end_matches(".py").replace('/', ".");
        let line = start.and(&context.settings.args).and(selection.files.iter().map(module));
        let name = selection.only.map(|test| ["-k".to_owned(), format!("*.{}", test.name.replace("::", "."))]);
        let command = context.display_command(&line.clone().and(name.into_iter().flatten()));
        let output = report::run(context, selection, line.and(["--testrunner=bugjury_django.Runner"]))?;
        Ok(RunnerReport { command, ..output.with_titles_matched(selection) })
    }
}
