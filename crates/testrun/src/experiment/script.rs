//! An experiment as a model writes it, and the rules on what it may put into a tree.

use std::collections::BTreeMap;

use bugjury_core::config::BugSettings;
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, FileContents, Tree};
use bugjury_core::paths::{is_safe_path, join_path, strip_folder};
use bugjury_core::{secret, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ecosystem::{ecosystem_of, toolchains};
use crate::layout::RunnerSetup;

const MAX_FILES: usize = 12;
const MAX_BYTES: usize = 32_000;
const MAX_PATH_BYTES: usize = 250;
const SHAPE: &str = r#"Write it as {"files": {"PATH": "TEXT"}, "command": "SHELL LINE"}."#;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Experiment {
    /// The text of each new file, by its path from the top of the tree.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The text that is added to the end of a tracked file, by that file's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub append: BTreeMap<String, String>,
    /// The shell line that is run at the top of the tree.
    pub command: String,
}

fn refused(why: impl std::fmt::Display) -> Error {
    Error::new(Code::ExperimentInvalid, format!("The experiment is refused: {why}"))
}

impl Experiment {
    /// Reads an experiment, and checks all that does not depend on the code. Other keys, such as a claim of what the
    /// script printed, are ignored.
    pub fn parse(given: &Value) -> Result<Self> {
        let fields = given.as_object().ok_or_else(|| refused(format_args!("it is no JSON object. {SHAPE}")))?;
        let present = fields.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone()));
        let Self { files, append, command } = serde_json::from_value(present.collect())
            .map_err(|cause| refused(format_args!("{}. {SHAPE}", text::clip(&cause.to_string(), 200))))?;
        let tidy = |texts: BTreeMap<String, String>| {
            let path = |path: String| if path.starts_with('/') { path } else { join_path("", &path) };
            texts.into_iter().map(|(name, text)| (path(name), text.replace("\r\n", "\n"))).collect()
        };
        let command = command.trim().replace("\r\n", "\n");
        let experiment = Self { files: tidy(files), append: tidy(append), command };
        experiment.check().map(|()| experiment)
    }

    fn check(&self) -> Result<()> {
        let texts = || self.files.values().chain(self.append.values()).chain([&self.command]);
        if self.command.is_empty() {
            return Err(refused("its `command` is empty."));
        } else if self.paths().count() > MAX_FILES || texts().map(String::len).sum::<usize>() > MAX_BYTES {
            return Err(refused(format_args!("it may have {MAX_FILES} files, and {} in all.", text::size(MAX_BYTES))));
        }
        // A script is shown to people exactly as it is run, so it cannot hold what a terminal would act on.
        let is_hidden = |c: &char| text::is_unprintable(*c) && !matches!(c, '\n' | '\t');
        if let Some(hidden) = texts().find_map(|text| text.chars().find(is_hidden)) {
            let code = u32::from(hidden);
            return Err(refused(format_args!("it holds the character U+{code:04X}. Write that as an escape.")));
        }
        for path in self.paths() {
            let is_plain = path.len() <= MAX_PATH_BYTES && !path.contains(|c| text::is_unprintable(c) || c == '`');
            let is_folder_of = |other: &str| strip_folder(path, other).is_some();
            if !is_plain || !is_safe_path(path) || secret::is_env_file(path) || self.paths().any(is_folder_of) {
                let path = text::escape_controls(&text::clip(path, MAX_PATH_BYTES));
                return Err(refused(format_args!("`{path}` is not a plain file's path inside the tree.")));
            }
        }
        Ok(())
    }

    /// Lists the files that it writes or adds to.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().chain(self.append.keys()).map(String::as_str)
    }

    /// Returns the first file that it adds to and that the tree lacks.
    pub(super) fn missing_file(&self, tree: &Tree) -> Option<&str> {
        self.append.keys().find(|path| !tree.has(path)).map(String::as_str)
    }

    /// Returns the edits that put the experiment into a tree. `is_shared` tells whether a path belongs to the
    /// dependencies that the user lends.
    pub(super) fn edits(&self, tree: &Tree, is_shared: impl Fn(&str) -> bool) -> Result<Edits> {
        let mut edits = Edits::new();
        for (path, text) in &self.files {
            let is_dependency = path.split('/').any(|part| part == "node_modules") || is_shared(path);
            // A person may have kept the script in the project.
            if tree.has(path) && tree.text(path)?.is_none_or(|kept| kept.trim_end() != text.trim_end()) {
                return Err(refused(format_args!("`{path}` would replace a file of the project. Give it a new name.")));
            } else if !tree.admits(path) || is_dependency {
                return Err(refused(format_args!("no file can be made at `{path}`. Choose another place.")));
            }
            let file = FileContents { bytes: text.clone().into(), executable: text.starts_with("#!") };
            edits.insert(path.clone(), Some(file));
        }
        for (path, text) in &self.append {
            let file = if ecosystem_of(path).is_some() && tree.admits(path) { tree.file(path)? } else { None };
            let mut file = file.ok_or_else(|| refused(format_args!("`{path}` in `append` is no source file.")))?;
            file.bytes.extend(format!("\n{text}\n").bytes());
            edits.insert(path.clone(), Some(file));
        }
        // Finding all that a runner loads reads the whole project, so it is done only for a file named like a setting.
        let may_be_loaded = |path: &str| ["config", "setup", "workspace", "rc."].iter().any(|word| path.contains(word));
        let suspects = edits.iter().filter(|(path, _)| may_be_loaded(&path.to_lowercase()));
        let suspects = suspects.map(|(path, file)| (path.clone(), file.clone())).collect();
        let setup = RunnerSetup::of(tree, &suspects, &BugSettings::default())?;
        for (path, file) in &edits {
            if toolchains().is_manifest(path) || setup.is_changed(path, file.as_ref())? {
                return Err(refused(format_args!("`{path}` would change how the project is built or tested.")));
            }
        }
        Ok(edits)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_could_change_the_code_or_its_runner_is_refused() {
        let tree = Tree::of(&[("cart.py", "x = 1"), ("Cargo.toml", ""), ("lib/a.js", "")]);
        let refusal = |given: Value| {
            let edits = Experiment::parse(&given).and_then(|it| it.edits(&tree, |path| path.starts_with("vendor/")));
            edits.err().map(|error| error.message).unwrap_or_default()
        };
        for (list, path, words) in [
            ("files", "./cart.py", "would replace"),
            ("files", "../out.py", "not a plain"),
            ("files", "/etc/out.py", "not a plain"),
            ("files", ".git/hooks/x", "not a plain"),
            ("files", ".env", "not a plain"),
            ("files", "lib", "no file can"),
            ("files", "cart.py/x", "no file can"),
            ("files", "vendor/x.go", "no file can"),
            ("files", "node_modules/x/index.js", "no file can"),
            ("files", "tests/conftest.py", "built or tested"),
            ("files", "sitecustomize.py", "built or tested"),
            ("files", "lib/package.json", "built or tested"),
            ("files", "vitest.config.ts", "built or tested"),
            ("files", "jest.config.js", "built or tested"),
            ("append", "Cargo.toml", "no source file"),
            ("append", "other.py", "no source file"),
        ] {
            let refusal = refusal(json!({list: {path: "y = 2"}, "command": "true"}));
            assert!(refusal.contains(words), "{path}: {refusal}");
        }
        for (given, words) in [
            (json!("true"), "no JSON object"),
            (json!({"files": {}}), "missing field `command`"),
            (json!({"files": ["a"], "command": "true"}), "invalid type"),
            (json!({"command": " "}), "is empty"),
            (json!({"command": "echo \u{1b}[2J"}), "U+001B"),
            (json!({"command": "x".repeat(40_000)}), "32 KB"),
            (json!({"files": {"a": "", "a/b": ""}, "command": "true"}), "not a plain"),
        ] {
            assert!(refusal(given).contains(words), "{words}");
        }
        let allowed = json!({"files": {"p.py": "a\r\n"}, "append": {"cart.py": "y"}, "command": "x", "status": null});
        assert_eq!(refusal(allowed), "");
    }

    proptest! {
        #![proptest_config(bugjury_core::seeded!(512))]
        #[test]
        fn no_accepted_path_leaves_the_tree(path in r"(\.\./|\./|/|\.git|\.GIT|a|b|\\|\x00){1,6}") {
            if let Ok(experiment) = Experiment::parse(&json!({"files": {path: ""}, "command": "true"})) {
                let path = std::path::Path::new(experiment.paths().next().unwrap());
                let is_plain = |part| matches!(part, std::path::Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
                prop_assert!(path.components().next().is_some() && path.components().all(is_plain));
            }
        }
    }
}
