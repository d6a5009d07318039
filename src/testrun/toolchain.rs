//! Which runner a test file belongs to, and the folder in which that runner starts.

use std::sync::LazyLock;

use regex::Regex;

use super::layout::{self, Language};
use super::runners::{self, Runner};
use crate::config::BugSettings;
use crate::error::Result;
use crate::repo::{Tree, above, joined};
use crate::text::pattern;

const PYTHON_MARKS: [&str; 7] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Cargo,
    Pytest,
    Go,
    Vitest,
    Jest,
    Node,
    Template,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Toolchain {
    kind: Kind,
    pub folder: String,
}

impl Toolchain {
    pub fn of(tree: &Tree, file: &str, settings: &BugSettings) -> Result<Option<Self>> {
        // A text is a test only if it has Python's doctests.
        let has_doctests =
            layout::embedded::is_prose(file) && tree.text(file)?.is_some_and(|text| text.contains(">>> "));
        let found = match Language::of(file).or(has_doctests.then_some(Language::Python)) {
            _ if settings.test.is_some() => Some((Kind::Template, "")),
            Some(Language::Rust) => nearest(tree, file, &["Cargo.toml"]).map(|folder| (Kind::Cargo, folder)),
            Some(Language::Go) => nearest(tree, file, &["go.mod"]).map(|folder| (Kind::Go, folder)),
            Some(Language::Python) => {
                let is_marked = |folder: &&str| PYTHON_MARKS.iter().any(|mark| tree.has(&joined(folder, mark)));
                Some((
                    Kind::Pytest,
                    above(file).filter(|folder| !layout::ends_in_tests(folder)).find(is_marked).unwrap_or(""),
                ))
            }
            Some(Language::JavaScript) => javascript(tree, file)?,
            None => None,
        };
        Ok(found.map(|(kind, folder)| Self { kind, folder: folder.to_owned() }))
    }

    pub fn runner(&self) -> &'static dyn Runner {
        match self.kind {
            Kind::Cargo => &runners::Cargo,
            Kind::Pytest => &runners::Pytest,
            Kind::Go => &runners::Go,
            Kind::Vitest => &runners::JestLike::Vitest,
            Kind::Jest => &runners::JestLike::Jest,
            Kind::Node => &runners::Node,
            Kind::Template => &runners::Template,
        }
    }
}

fn nearest<'a>(tree: &Tree, file: &'a str, marks: &[&str]) -> Option<&'a str> {
    above(file).find(|folder| marks.iter().any(|mark| tree.has(&joined(folder, mark))))
}

/// The file's own imports say most. Failing those, the nearest folder that sets a runner up; failing that, one that installs it.
fn javascript<'a>(tree: &Tree, file: &'a str) -> Result<Option<(Kind, &'a str)>> {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:from|require\(|import\(?)\s*['"](node:test|vitest|@jest/globals)['"]"#));
    let package = nearest(tree, file, &["package.json"]).unwrap_or("");
    let source = tree.text(file)?.unwrap_or_default();
    let imported = IMPORT.captures(&source).and_then(|found| Some(found.get(1)?.as_str()));
    let candidates = match imported.or(layout::embedded::has_vitest_tests(&source).then_some("vitest")) {
        Some("node:test") => return Ok(Some((Kind::Node, package))),
        Some("vitest") => &[(Kind::Vitest, "vitest")][..],
        Some(_) => &[(Kind::Jest, "jest")],
        None => &[(Kind::Vitest, "vitest"), (Kind::Jest, "jest")],
    };
    let mut installed = Some((candidates[0].0, package)).filter(|_| candidates.len() == 1);
    for folder in above(file) {
        let manifest = layout::package_json(tree, folder)?;
        let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
        for (kind, name) in candidates {
            let has_config = ["js", "cjs", "mjs", "ts", "cts", "mts", "json"].iter().any(|end| {
                ["config", "workspace"].iter().any(|stem| tree.has(&joined(folder, &format!("{name}.{stem}.{end}"))))
            });
            if has_config || !manifest[name].is_null() || script.contains(name) {
                return Ok(Some((*kind, folder)));
            }
            if ["devDependencies", "dependencies"].iter().any(|list| !manifest[list][name].is_null()) {
                installed = installed.or(Some((*kind, package)));
            }
        }
        if script.contains("--test") {
            installed = installed.or(Some((Kind::Node, package)));
        }
    }
    Ok(installed)
}
