//! The Python ecosystem, whose tests run with pytest or with Django's runner. Both run unittest cases.

mod django;
mod doctests;
mod environments;
mod interpreter;
mod packages;
mod pytest;
mod reach;
mod report;
mod scripts;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::paths::file_name;
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::pytest::Pytest;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::result::TestId;
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport};
use crate::source::{
    LineRange, UsageGraph, is_named_as_test, locate_nested, matches_in_code, may_hold_examples, replaced_assertions,
};
use crate::toolchain::Toolchain;

pub struct Python;

impl Ecosystem for Python {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["pytest", "Django's runner"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::PythonScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        if TOOLCHAIN.owns(file)
            && let Some(folder) = django::folder_for(tree, file)?
        {
            return Ok(Some(RunnerChoice::new(&django::Django, folder)));
        }
        let has_doctests = may_hold_examples(file) && tree.text(file)?.is_some_and(|text| text.contains(">>> "));
        Ok((TOOLCHAIN.owns(file) || has_doctests)
            .then(|| RunnerChoice::new(&Pytest, interpreter::project_of(tree, file))))
    }

    fn prepare_custom_runner(&self, context: &mut RunnerContext) -> Result<()> {
        if context.tree.paths().any(|path| TOOLCHAIN.owns(path)) {
            // The command may not be Python's at all, so a missing interpreter is for it to report.
            interpreter::prepare(context, "pytest")?.ok();
        }
        Ok(())
    }

    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool> {
        if file_name(path) == "conftest.py" {
            return Ok(true);
        }
        let texts = tree.texts(|other| TOOLCHAIN.owns(other) && !other.contains("node_modules/"))?;
        let mut graph = UsageGraph::default();
        reach::link_imports(&texts, &mut graph);
        Ok(!graph.is_imported_by_product(&texts, path))
    }

    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        let names: Vec<_> = name.split('[').next()?.split("::").collect();
        locate_nested(lines, &names, |name| format!(r"^\s*(?:class|def|async def) +{name}\b"))
    }

    fn is_embedded_test_rewritten(&self, before: &str, after: &str, test: &TestId) -> Option<bool> {
        doctests::is_doctest_rewritten(before, after, test)
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        reach::link(texts, graph);
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for (path, text) in reach.files_of(&TOOLCHAIN) {
            let has_doctests = reach.with_embedded
                && doctests::has_python_doctests(path, text)
                && doctests::runs_python_doctests(reach.before, path, reach.args)?;
            if has_doctests || (is_named_as_test(path) && file_name(path) != "conftest.py") {
                found.push(path.to_owned());
            }
        }
        if reach.with_embedded {
            // The imports of a document are not read, so each may use any module.
            found.extend(doctests::python_doctest_documents(reach.before, reach.args)?);
        }
        Ok(found)
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x) (?:^|/) (?:
                    conftest\.py | manage\.py | runtests\.py | tests/settings\.py | \.?pytest\.(?:ini|toml) | tox\.ini | (?:site|user)customize\.py | [^/]+\.pth
                    | pyvenv\.cfg | \.python-version | [^/]+\.(?:dist|egg)-info/entry_points\.txt
                ) $
                | ^(?:src/)? (?:_?pytest|pluggy|unittest|bugjury_\w+) (?:\.py|/.*) $",
            )
        });
        &FILES
    }

    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        match name {
            "pyproject.toml" => {
                let Some(all) = packages::parse_toml(text) else { return Some(text.into()) };
                Some([&all["tool"]["pytest"], &all["project"]["entry-points"]["pytest11"]].map(Value::clone).into())
            }
            "setup.cfg" => Some(
                format!("\n{text}").split("\n[").filter(|section| section.contains("pytest]")).map(str::trim).collect(),
            ),
            _ => None,
        }
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        static DJANGO_RUNNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bTEST_RUNNER\b.*|\bDiscoverRunner\b"));
        let runners = matches_in_code(&DJANGO_RUNNER, source).into_iter().map(str::to_owned);
        // A file that defines a runner is set-up as a whole.
        let whole = source.contains("DiscoverRunner):").then(|| source.to_owned());
        replaced_assertions(source).into_iter().chain(runners).chain(whole).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"\bPYTEST_(?:CURRENT_TEST|VERSION)\b|['"](?:pytest|unittest)['"]\s+(?:not\s+)?in\s+sys\.modules|['"]test['"]\s+(?:not\s+)?in\s+sys\.argv"#,
            )
        });
        matches_in_code(&PROBE, source)
    }
}
