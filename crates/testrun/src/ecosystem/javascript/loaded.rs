//! Finds the files that a JavaScript runner loads before the tests: its configuration, and everything that the
//! configuration imports or names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, Texts, Tree};
use bugjury_core::paths::{ancestor_folders, extension, file_name, join_path, parent_folder, strip_folder};
use bugjury_core::text::pattern;
use regex::Regex;

use super::reach;
use super::toolchain::TOOLCHAIN;
use crate::source::UsageGraph;

/// The settings whose values are files to load.
const LOADING_SETTINGS: &str = r"setupFiles\w*|global(?:Setup|Teardown)|(?:testE|e)nvironment|(?:testR|r)unner|preset|extends|resolver|snapshotSerializers";
/// The settings that choose which tests run, or which modules they import.
const SELECTING_SETTINGS: &str = r"(?:in|ex)clude\w*|test(?:Match|Regex|PathIgnorePatterns)|moduleNameMapper|alias";

#[derive(Default)]
pub struct LoadedFiles {
    /// The files that only the runner uses.
    setup: BTreeSet<String>,
    /// The files of the project's own code that a configuration also imports.
    source: BTreeSet<String>,
}

impl LoadedFiles {
    /// Finds the loaded files. `command_paths` are the words of the `[bug]` commands, each read as a path.
    pub fn of(before: &Tree, edits: &Edits, command_paths: &BTreeSet<String>) -> Result<Self> {
        let is_loadable = |path: &str| is_script(path) || extension(path) == "json";
        if !edits.keys().any(|path| is_loadable(path)) {
            return Ok(Self::default());
        }
        let mut texts =
            before.texts(|path| (is_script(path) || is_tool_config(path)) && !path.contains("node_modules/"))?;
        // A new file can take the place of one that is imported with no extension.
        for path in edits.keys().filter(|path| is_loadable(path)) {
            texts.entry(path.clone()).or_default();
        }
        let mut graph = UsageGraph::default();
        reach::link_imports(&texts, &mut graph);
        let uses = graph.reversed();

        let entry_points =
            texts.iter().filter(|(path, text)| configures_runner(path, text) || command_paths.contains(*path));
        let mut entry_points: BTreeSet<_> = entry_points.map(|(path, _)| path.clone()).collect();
        let configs = Vec::from_iter(entry_points.clone());
        let manifests: Vec<_> = texts.keys().filter(|path| file_name(path) == "package.json").cloned().collect();
        let loaded = loop {
            let loaded = uses.reaching(Vec::from_iter(entry_points.clone()), |_| true);
            let count_before = entry_points.len();
            entry_points
                .extend(manifests.iter().chain(&loaded).flat_map(|path| files_named_in(path, &configs, &texts)));
            if entry_points.len() == count_before {
                break loaded;
            }
        };

        let source_folders = entry_points.iter().flat_map(|start| ancestor_folders(start));
        let source_folders: BTreeSet<_> =
            source_folders.flat_map(|folder| ["src", "lib"].map(|name| join_path(folder, name))).collect();
        let is_own_code = |path: &&String| match loaded.contains(*path) {
            true => source_folders.iter().any(|folder| strip_folder(folder, path).is_some()),
            false => !is_tool_config(path),
        };
        // Importing a package does not count as using the configuration files inside it.
        let should_follow =
            |node: &str| !entry_points.contains(node) && (!reach::is_whole_package(node) || loaded.contains(node));
        let used = uses.reaching(texts.keys().filter(is_own_code).cloned().collect(), should_follow);
        let files = loaded.into_iter().filter(|path| texts.contains_key(path) && file_name(path) != "package.json");
        let (source, setup) = files.partition(|path| used.contains(path) && !entry_points.contains(path));
        Ok(Self { setup, source })
    }

    /// Whether an edit changes the runner's set-up. The project's own code may change freely, except for any runner
    /// settings written in it.
    pub fn is_changed(&self, path: &str, old: &str, new: &str) -> bool {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(
                r#"\b(?:{LOADING_SETTINGS})['"]?\s*[:=]\s*(?:\[[^\]]*\]|['"]\.[^'"]*)|\b(?:{SELECTING_SETTINGS})['"]?\s*[:=]\s*(?:\[[^\]]*\]|\{{[^}}]*\}})"#
            ))
        });
        let settings = |text| SETTING.find_iter(text).map(|found| found.as_str());
        self.setup.contains(path) || (self.source.contains(path) && !settings(old).eq(settings(new)))
    }
}

fn is_script(path: &str) -> bool {
    TOOLCHAIN.owns(path)
}

fn is_runner_config(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:(?:jest|vitest|vite|babel|ava)(?:\.[\w-]+)*\.(?:config|setup|workspace|projects)|setuptests|\.babelrc|\.mocharc)\.",
        )
    });
    NAME.is_match(file_name(path))
}

fn is_tool_config(path: &str) -> bool {
    file_name(path) == "package.json" || file_name(path).contains(".config.") || is_runner_config(path)
}

/// Whether a file configures a runner. Its text is checked too, since a workspace or a flag may pick a configuration of
/// any name.
fn configures_runner(path: &str, text: &str) -> bool {
    let marks = ["vitest/config", "setupFiles", "globalSetup", "testEnvironment", "testRunner"];
    is_runner_config(path) || (file_name(path).contains(".config.") && marks.iter().any(|mark| text.contains(mark)))
}

/// Lists the files that the settings in `path` tell the runner to load. A setting's path may be relative to the file
/// that holds it, or to a configuration that imports that file.
fn files_named_in(path: &str, configs: &[String], texts: &Texts) -> Vec<String> {
    static NAMING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r#"\b({LOADING_SETTINGS})['"]?\s*[:=]\s*(\[[^\]]*\]|[\w. ]*\([^)]*\)|['"`][^'"`]*['"`])"#))
    });
    let importers = configs.iter().filter(|_| !is_tool_config(path));
    let folders = importers.map(|config| parent_folder(config)).chain([parent_folder(path)]);
    let mut named = BTreeSet::new();
    for found in NAMING.captures_iter(texts.get(path).map_or("", |text| text)) {
        // A bare word, such as the environment `node`, is a package.
        let is_path = |name: &&str| name.contains(['.', '/']) || found[1].starts_with("setupFiles");
        for name in found[2].split(['\'', '"', '`']).skip(1).step_by(2).filter(is_path) {
            named.extend(folders.clone().map(|folder| join_path(folder, name.trim_start_matches("<rootDir>"))));
        }
    }
    // Mocha's settings, and a command in a script, name what they load in words of their own.
    static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:\s-r|--require|--file|--import)[ =]([\w./-]+)|\b(?:require|file)['"]?:((?:[\s\[,'"-]+[\w./-]+['"]?)+)"#,
        )
    });
    for found in REQUIRED.captures_iter(texts.get(path).filter(|_| is_tool_config(path)).map_or("", |text| text)) {
        let names =
            found.iter().skip(1).flatten().flat_map(|list| list.as_str().split([' ', '\n', '\r', '[', ',', '\'', '"']));
        named.extend(names.filter(|name| name.contains('/')).map(|name| join_path(parent_folder(path), name)));
    }
    let is_named = |path: &&String| named.contains(*path) || named.contains(reach::stem(path));
    if named.is_empty() { Vec::new() } else { texts.keys().filter(is_named).cloned().collect() }
}

#[cfg(test)]
mod tests {
    use bugjury_core::git::FileContents;

    use super::*;

    #[track_caller]
    fn check(files: &[(&str, &str)], cases: &[(&str, &str, bool)]) {
        let tree = Tree::of(files);
        for (path, added, is_setup) in cases {
            let old = tree.text(path).unwrap().unwrap_or_default();
            let new = format!("{old}\n{added}");
            let edits = Edits::from([(path.to_string(), Some(FileContents::of(new.clone())))]);
            let loaded = LoadedFiles::of(&tree, &edits, &BTreeSet::new()).unwrap();
            assert_eq!(loaded.is_changed(path, &old, &new), *is_setup, "{path}: {added}");
        }
    }

    #[test]
    fn what_a_configuration_imports_or_names_is_set_up() {
        let files = [
            (
                "package.json",
                r##"{"name": "shop", "exports": "./dist/a.js", "imports": {"#more": "./tools/more.js"}}"##,
            ),
            ("vitest.config.js", "import a from './tools/shared'; import '@shop/preset'; import './package.json'"),
            ("eslint.config.js", "import './tools/shared'; import './tools/lint.js'"),
            ("app.config.js", "export default { resolver: './cart.js' }"),
            ("tools/shared.ts", "import '#more'; require('./list'); export const setupFiles = ['./boot.js']"),
            ("tools/more.js", "export default { globalSetup: resolve(__dirname, 'once.js'), environment: 'node' }"),
            ("boot.js", "import './tools/matchers.js'"),
            ("preset/package.json", r#"{"name": "@shop/preset"}"#),
            ("web/jest.config.json", r#"{"preset": "./base.js"}"#),
            ("web/base.js", "require('./ignored.js')"),
            ("test/cart.test.js", "import 'shop'"),
        ];
        let setup = ["tools/shared.ts", "tools/shared.js", "tools/more.js", "tools/list.json", "tools/once.js"];
        let more = ["boot.js", "tools/matchers.js", "preset/src/index.js", "web/base.js", "web/ignored.js"];
        check(&files, &[setup, more].concat().into_iter().map(|path| (path, "", true)).collect::<Vec<_>>());
        check(&files, &["tools/lint.js", "node.js", "cart.js", "package.json"].map(|path| (path, "", false)));
    }

    #[test]
    fn source_that_a_configuration_imports_can_be_fixed_but_for_the_settings_in_it() {
        let files = [
            ("vite.config.ts", "import plugin from './src/plugin'; import { port } from './ports.js'"),
            ("vitest.setup.ts", "import './cart.js'"),
            ("src/plugin.ts", "import '../money.js'; const exclude = ['dist']"),
            ("server.js", "import './ports.js'"),
            ("cart.test.js", "import './cart.js'"),
        ];
        check(&files, &["src/plugin.ts", "money.js", "ports.js", "cart.js"].map(|path| (path, "a + b", false)));
        check(&files, &[("ports.js", "export const setupFiles = ['x']", true), ("cart.js", "exclude: ['a']", true)]);
        check(&files, &[("server.js", "exclude: ['a']", false)]);
    }
}
