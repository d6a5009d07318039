//! The Ruby ecosystem, whose tests run with RSpec or Minitest.

mod bundler;
mod runners;
mod scripts;
mod toolchain;

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Texts, Tree};
use bugjury_core::paths::{ancestor_folders, file_name};
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::runners::RubyRunner;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport, titles};
use crate::source::{LineRange, UsageGraph, is_named_as_test, is_test, is_test_folder, locate_nested, matches_in_code};
use crate::toolchain::{Toolchain, is_named};

/// The files that a runner loads before the tests, whether or not a test requires them.
const HELPERS: &str = "spec_helper.rb rails_helper.rb test_helper.rb";

pub struct Ruby;

impl Ecosystem for Ruby {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["RSpec", "Minitest"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::RubyScripts
    }

    /// The file decides, or else the helpers, since a spec can be written for either runner.
    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        if !TOOLCHAIN.owns(file) {
            return Ok(None);
        }
        let source = tree.text(file)?.unwrap_or_default().to_lowercase();
        let helpers = tree.texts(|path| is_named(path, "spec_helper.rb"))?;
        let runner = match source {
            _ if source.contains("test::unit") => return Ok(None),
            _ if source.contains("rspec") => &RubyRunner::RSpec,
            _ if source.contains("minitest") || !file.ends_with("_spec.rb") => &RubyRunner::Minitest,
            _ if helpers.values().any(|text| text.contains("minitest") && !text.contains("RSpec")) => {
                &RubyRunner::Minitest
            }
            _ => &RubyRunner::RSpec,
        };
        Ok(Some(RunnerChoice::new(runner, bundler::project_of(tree, file))))
    }

    /// The command gets the gems that set-up fetched, if it fetched any.
    fn prepare_custom_runner(&self, context: &mut RunnerContext) -> Result<()> {
        let fetched = context.scratch.downloads().join("bundle");
        if fetched.is_dir() {
            context.set_variable("BUNDLE_PATH", fetched);
        }
        Ok(())
    }

    fn is_really_a_test(&self, _tree: &Tree, path: &str) -> Result<bool> {
        Ok(!is_among_source(path))
    }

    fn locate_test(&self, _source: &str, lines: &[&str], name: &str) -> Option<LineRange> {
        let titles = titles(name);
        let declaration = |name: &str| format!(r#"^\s*(?:(?:class|def) +|[\w.]+[ (]+['"]?){name}(?:['"]|\s|$)"#);
        locate_nested(lines, &titles, declaration)
            .or_else(|| locate_nested(lines, &titles[titles.len() - 1..], declaration))
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        static DEFINITION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^\s*(?:class|module) +(?:\w+::)*(\w+)|^\s*([A-Z]\w*) *=|^def (\w+)"));
        static LOADER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\b(?:const_get|constantize|Dir\[|Dir\.glob|Zeitwerk|Rails\.application)"));
        let files: Vec<_> = TOOLCHAIN.files_in(texts).collect();
        graph.link_by_names("Ruby", &files, &DEFINITION);
        graph.link_computed_imports("Ruby", files.iter().copied(), &LOADER);
        for (path, _) in &files {
            if is_named(path, HELPERS) && is_test(path) {
                graph.add("Ruby's helpers", path);
            } else if is_test(path) {
                graph.add(path, "Ruby's helpers");
            }
        }
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        let is_in_tests = |path: &str| ancestor_folders(path).any(is_test_folder) || !is_among_source(path);
        let holds_tests = |path: &&str| {
            (is_named_as_test(path) || file_name(path).starts_with("spec_"))
                && !is_named(path, HELPERS)
                && is_in_tests(path)
        };
        Ok(reach.files_of(&TOOLCHAIN).map(|(path, _)| path).filter(holds_tests).map(str::to_owned).collect())
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x) (?:^|/) (?:
                    \.rspec (?:-local)? | \.simplecov | \.ruby-version | \.bundle/config | (?:spec|rails)_helper\.rb
                    | test/(?:test_)?helper\.rb | minitest/\w+_plugin\.rb | config/environments/test\.rb
                ) $",
            )
        });
        &FILES
    }

    /// A `Gemfile` may gain and lose gems, apart from those of the runners.
    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        let deciding = text.lines().map(str::trim).filter(|line| line.contains("rspec") || line.contains("minitest"));
        ["gemfile", "gems.rb"].contains(&name).then(|| deciding.collect())
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        static OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^\s*(?:class|module) +(?:::)?(?:Minitest|RSpec)\b.*|\bRSpec\.configure\b|\b(?:Minitest|RSpec)[\w:]*\.(?:prepend|class_eval|module_eval)\b",
            )
        });
        matches_in_code(&OVERRIDE, source).into_iter().map(str::to_owned).collect()
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"\bdefined\?[ (]+(?:::)?(?:RSpec|Minitest)\b|\benv\.test\?|_ENV['"]\]\s*[!=]=\s*['"]test['"]"#)
        });
        matches_in_code(&PROBE, source)
    }
}

fn is_among_source(path: &str) -> bool {
    ancestor_folders(path).any(|folder| ["lib", "app"].contains(&file_name(folder)))
}
