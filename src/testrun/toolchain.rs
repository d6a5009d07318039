//! Which runner a test file belongs to, and the folder in which that runner starts.

use std::sync::LazyLock;

use regex::Regex;

use super::layout::{self, TestLanguage, embedded};
use super::runners::{Cargo, CustomRunner, GoTestRunner, JestLike, NodeTestRunner, Pytest, Runner};
use crate::config::BugSettings;
use crate::error::Result;
use crate::git::Tree;
use crate::paths::{ancestor_folders, join_path};
use crate::text::pattern;

const PYTHON_MARKS: [&str; 7] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum RunnerKind {
    Cargo,
    Pytest,
    Go,
    Vitest,
    Jest,
    Node,
    Template,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct RunnerChoice {
    kind: RunnerKind,
    pub folder: String,
}

impl RunnerChoice {
    pub fn of(tree: &Tree, file: &str, settings: &BugSettings) -> Result<Option<Self>> {
        // A text is a test only if it has Python's doctests.
        let has_doctests = embedded::is_prose(file) && tree.text(file)?.is_some_and(|text| text.contains(">>> "));
        let found = match TestLanguage::of(file).or(has_doctests.then_some(TestLanguage::Python)) {
            _ if settings.test.is_some() => Some((RunnerKind::Template, "")),
            Some(TestLanguage::Rust) => nearest(tree, file, &["Cargo.toml"]).map(|folder| (RunnerKind::Cargo, folder)),
            Some(TestLanguage::Go) => nearest(tree, file, &["go.mod"]).map(|folder| (RunnerKind::Go, folder)),
            Some(TestLanguage::Python) => {
                let is_marked = |folder: &&str| PYTHON_MARKS.iter().any(|mark| tree.has(&join_path(folder, mark)));
                Some((
                    RunnerKind::Pytest,
                    ancestor_folders(file)
                        .filter(|folder| !layout::ends_in_tests(folder))
                        .find(is_marked)
                        .unwrap_or(""),
                ))
            }
            Some(TestLanguage::JavaScript) => javascript(tree, file)?,
            None => None,
        };
        Ok(found.map(|(kind, folder)| Self { kind, folder: folder.to_owned() }))
    }

    pub fn runner(&self) -> &'static dyn Runner {
        match self.kind {
            RunnerKind::Cargo => &Cargo,
            RunnerKind::Pytest => &Pytest,
            RunnerKind::Go => &GoTestRunner,
            RunnerKind::Vitest => &JestLike::Vitest,
            RunnerKind::Jest => &JestLike::Jest,
            RunnerKind::Node => &NodeTestRunner,
            RunnerKind::Template => &CustomRunner,
        }
    }
}

fn nearest<'a>(tree: &Tree, file: &'a str, marks: &[&str]) -> Option<&'a str> {
    ancestor_folders(file).find(|folder| marks.iter().any(|mark| tree.has(&join_path(folder, mark))))
}

/// The file's own imports say most. Failing those, the nearest folder that sets a runner up; failing that, one that installs it.
fn javascript<'a>(tree: &Tree, file: &'a str) -> Result<Option<(RunnerKind, &'a str)>> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:from|require\(|import\(?)\s*['"](node:test|vitest|@jest/globals)['"]"#));
    let package = nearest(tree, file, &["package.json"]).unwrap_or("");
    let source = tree.text(file)?.unwrap_or_default();
    let imported = IMPORT.captures(&source).and_then(|found| Some(found.get(1)?.as_str()));
    let candidates = match imported.or(embedded::has_vitest_tests(&source).then_some("vitest")) {
        Some("node:test") => return Ok(Some((RunnerKind::Node, package))),
        Some("vitest") => &[(RunnerKind::Vitest, "vitest")][..],
        Some(_) => &[(RunnerKind::Jest, "jest")],
        None => &[(RunnerKind::Vitest, "vitest"), (RunnerKind::Jest, "jest")],
    };
    let mut installed = Some((candidates[0].0, package)).filter(|_| candidates.len() == 1);
    for folder in ancestor_folders(file) {
        let manifest = layout::package_json(tree, folder)?;
        let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
        for (kind, name) in candidates {
            let has_config = ["js", "cjs", "mjs", "ts", "cts", "mts", "json"].iter().any(|end| {
                ["config", "workspace"].iter().any(|stem| tree.has(&join_path(folder, &format!("{name}.{stem}.{end}"))))
            });
            if has_config || !manifest[name].is_null() || script.contains(name) {
                return Ok(Some((*kind, folder)));
            }
            if ["devDependencies", "dependencies"].iter().any(|list| !manifest[list][name].is_null()) {
                installed = installed.or(Some((*kind, package)));
            }
        }
        if script.contains("--test") {
            installed = installed.or(Some((RunnerKind::Node, package)));
        }
    }
    Ok(installed)
}
