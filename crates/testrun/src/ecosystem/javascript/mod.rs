//! The JavaScript and TypeScript ecosystem, whose tests run with Vitest, Jest, Mocha, AVA, tap, tape or `node --test`.

mod choice;
mod jest;
mod loaded;
mod mocha_and_tape;
mod node_test;
mod npm;
mod plug_n_play;
mod reach;
mod scripts;
mod tap_runners;
mod test_script;
mod toolchain;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, FileContents, Texts, Tree};
use bugjury_core::paths::file_name;
use bugjury_core::text::pattern;
use regex::Regex;
use serde_json::Value;

use self::choice::has_vitest_tests;
use self::loaded::LoadedFiles;
use self::toolchain::TOOLCHAIN;
use super::interface::{Ecosystem, Reach};
use crate::result::TestId;
use crate::runner::{RunnerChoice, RunnerContext, ScriptSupport};
use crate::source::{
    UsageGraph, is_named_as_test, is_test, keeps_every_check, locate_by_titles, matches_in_code, replaced_assertions,
    test_text,
};
use crate::toolchain::Toolchain;

pub struct JavaScript;

impl Ecosystem for JavaScript {
    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn runner_names(&self) -> &'static [&'static str] {
        &["Vitest", "Jest", "Mocha", "AVA", "tap", "tape", "node --test"]
    }

    fn scripts(&self) -> &'static dyn ScriptSupport {
        &scripts::JavaScriptScripts
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        if TOOLCHAIN.owns(file) { choice::choose_runner(tree, file) } else { Ok(None) }
    }

    fn prepare_custom_runner(&self, context: &mut RunnerContext) -> Result<()> {
        npm::use_packages(context)?;
        tap_runners::guard_against_exit(context)
    }

    fn is_really_a_test(&self, tree: &Tree, path: &str) -> Result<bool> {
        let should_read = |other: &str| TOOLCHAIN.owns(other) || file_name(other) == "package.json";
        let texts = tree.texts(|other| should_read(other) && !other.contains("node_modules/"))?;
        let mut graph = UsageGraph::default();
        reach::link_imports(&texts, &mut graph);
        Ok(!graph.is_imported_by_product(&texts, path))
    }

    /// Vitest can run tests that are written inside a source file.
    fn is_embedded_test_rewritten(&self, before: &str, after: &str, test: &TestId) -> Option<bool> {
        if !TOOLCHAIN.owns(&test.file) || is_test(&test.file) || !has_vitest_tests(before) {
            return None;
        }
        let text_in = |source| test_text(source, |_, lines| locate_by_titles(lines, &test.name)).map(|(_, text)| text);
        Some(text_in(before).is_some_and(|old| text_in(after).is_none_or(|new| !keeps_every_check(&old, &new))))
    }

    fn link(&self, _tree: &Tree, texts: &Texts, graph: &mut UsageGraph) -> Result<()> {
        reach::link(texts, graph);
        Ok(())
    }

    fn neighbours(&self, reach: &Reach) -> Result<Vec<String>> {
        static CALL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^\s*(?:await )?(?:(?:test|tape?|it|describe|suite|context)[.(]|t\.test\()"));
        let mut settings = reach.texts.values().map(|text| &**text).chain(reach.args.iter().map(String::as_str));
        let runs_in_source = reach.with_embedded && settings.any(|text| text.contains("includeSource"));
        let holds_tests = |(path, text): &(&str, &str)| {
            is_named_as_test(path)
                || (is_test(path) && CALL.is_match(text))
                || (runs_in_source && has_vitest_tests(text) && !file_name(path).contains(".config."))
        };
        Ok(reach.files_of(&TOOLCHAIN).filter(holds_tests).map(|(path, _)| path.to_owned()).collect())
    }

    fn setup_files(&self) -> &'static Regex {
        static FILES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?x) (?:^|/) (?:
                    (?:jest|vitest|vite|babel|ava)\.(?:config|setup|workspace)(?:\.\w+)+ | setuptests\.\w+
                    | \.(?:babelrc|mocharc|taprc|npmrc|swcrc|yarnrc)[.\w]* | mocha\.opts | \.pnp\.[.\w]+ | \.pnpmfile\.\w+
                    | node_modules/.* | __mocks__/.*
                ) $",
            )
        });
        &FILES
    }

    fn setup_part(&self, name: &str, text: &str) -> Option<Value> {
        let keys = "scripts jest vitest mocha ava tap babel devDependencies overrides resolutions workspaces";
        (name == "package.json").then(|| {
            let manifest: Value = serde_json::from_str(text).unwrap_or_default();
            keys.split_whitespace().map(|key| manifest[key].clone()).collect()
        })
    }

    fn changed_loaded_files(
        &self,
        before: &Tree,
        edits: &Edits,
        command_paths: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        let loaded = LoadedFiles::of(before, edits, command_paths)?;
        let mut changed = Vec::new();
        for (path, new) in edits {
            let old = before.text(path)?.unwrap_or_default();
            if loaded.is_changed(path, &old, &new.as_ref().map(FileContents::text).unwrap_or_default()) {
                changed.push(path.clone());
            }
        }
        Ok(changed)
    }

    fn test_overrides(&self, _path: &str, source: &str) -> Vec<String> {
        replaced_assertions(source)
    }

    fn test_detection_code<'a>(&self, source: &'a str) -> Vec<&'a str> {
        static PROBE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) \benv(?:\.|\[['"])(?:VITEST\w*|JEST_WORKER_ID|NODE_TEST_CONTEXT)\b
                | \b(?:NODE_ENV|env\.MODE)\s*[!=]==?\s*['"]test['"]
                | \bimport\.meta\.vitest\s*(?:\?\s|&&) | \s if\s*\(\s*!?import\.meta\.vitest\s*\)"#,
            )
        });
        matches_in_code(&PROBE, source)
    }
}
