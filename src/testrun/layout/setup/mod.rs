//! What counts as a runner's configuration. Whoever may change that decides what a test run means.

mod any_runner;
mod hijack;
mod loaded;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use self::hijack::hijacks;
use self::loaded::LoadedFiles;
use super::TestLanguage;
use crate::config::BugSettings;
use crate::error::Result;
use crate::git::{Edits, FileContents, Tree};
use crate::paths::{file_name, join_path};
use crate::text::pattern;

/// Paths, in lower case, that are nothing but set-up, or that would stand in for the runner itself.
static WHOLLY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (?:^|/) (?:
            conftest\.py | \.?pytest\.(?:ini|toml) | tox\.ini | (?:site|user)customize\.py | [^/]+\.pth | pyvenv\.cfg | \.python-version
          | [^/]+\.(?:dist|egg)-info/entry_points\.txt
          | (?:jest|vitest|vite|babel|ava)\.(?:config|setup|workspace)(?:\.\w+)+ | setuptests\.\w+ | \.(?:babelrc|mocharc|taprc|npmrc|swcrc|yarnrc)[.\w]*
          | node_modules/.* | __mocks__/.*
          | \.cargo/.* | rust-toolchain(?:\.toml)? | nextest\.toml | go\.work | phpunit\.xml[.\w]* | \.rspec
        ) $
        | ^(?:src/)? (?:_?pytest|pluggy|unittest|bugjury_pytest) (?:\.py|/.*) $",
    )
});

/// The set-up of one tree, as far as some edits could touch it.
pub struct RunnerSetup<'a> {
    before: &'a Tree,
    /// The words of the `[bug]` commands, as paths. Some are scripts that they run.
    commanded: BTreeSet<String>,
    loaded: LoadedFiles,
    /// `[bug] test` is set, so the runner may read files that no list here names.
    has_any_runner: bool,
}

impl<'a> RunnerSetup<'a> {
    pub fn of(before: &'a Tree, edits: &Edits, settings: &BugSettings) -> Result<Self> {
        let commands =
            [&settings.test, &settings.test_file, &settings.setup].into_iter().flatten().chain(&settings.args);
        let words = commands.flat_map(|command| command.split(|c: char| c.is_whitespace() || "'\";&|=()".contains(c)));
        let commanded = words.map(|word| join_path("", word)).collect();
        Ok(Self {
            before,
            loaded: LoadedFiles::of(before, edits, &commanded)?,
            commanded,
            has_any_runner: settings.test.is_some(),
        })
    }

    /// Whether one of the edits, which puts `new` at this path, would change how tests are run.
    pub fn is_changed(&self, path: &str, new: Option<&FileContents>) -> Result<bool> {
        let old = self.before.text(path)?.unwrap_or_default();
        let new = new.map(FileContents::text).unwrap_or_default();
        Ok(WHOLLY.is_match(&path.to_lowercase())
            || self.commanded.contains(path)
            || (self.commanded.contains("make") && path.eq_ignore_ascii_case("makefile"))
            || self.loaded.is_changed(path, &old, &new)
            || changes_a_part(path, &old, &new)
            || (self.has_any_runner && !is_partly_setup(path) && any_runner::may_configure(self.before, path)?))
    }
}

fn is_partly_setup(path: &str) -> bool {
    ["pyproject.toml", "setup.cfg", "cargo.toml", "package.json", "go.mod"]
        .contains(&file_name(path).to_lowercase().as_str())
}

/// For a file that is set-up only in part.
fn changes_a_part(path: &str, old: &str, new: &str) -> bool {
    let differs = |part: &dyn Fn(&str) -> Value| part(old) != part(new);
    let toml = |text: &str| text.parse::<toml::Table>().ok().and_then(|table| serde_json::to_value(table).ok());
    match file_name(path).to_lowercase().as_str() {
        "pyproject.toml" => differs(&|text| {
            toml(text).map_or(text.into(), |all| {
                [&all["tool"]["pytest"], &all["project"]["entry-points"]["pytest11"]].map(Value::clone).into()
            })
        }),
        "setup.cfg" => differs(&|text| {
            format!("\n{text}").split("\n[").filter(|section| section.contains("pytest]")).map(str::trim).collect()
        }),
        "cargo.toml" => differs(&|text| toml(text).map_or(text.into(), cargo_setup)),
        "package.json" => differs(&|text| {
            let all: Value = serde_json::from_str(text).unwrap_or_default();
            [
                "scripts",
                "jest",
                "vitest",
                "mocha",
                "ava",
                "tap",
                "babel",
                "devDependencies",
                "overrides",
                "resolutions",
                "workspaces",
            ]
            .map(|key| all[key].clone())
            .into()
        }),
        "go.mod" => differs(&|text| {
            text.lines().filter(|line| line.contains("=>") || line.starts_with("toolchain")).map(str::trim).collect()
        }),
        _ if TestLanguage::of(path).is_some() => differs(&|text| hijacks(path, text).into()),
        _ => false,
    }
}

/// All but what the package says of itself, and what it depends on.
fn cargo_setup(mut manifest: Value) -> Value {
    let kept =
        ["name", "build", "autotests", "autobins", "autolib", "workspace"].map(|key| manifest["package"][key].clone());
    manifest["package"] = kept.into();
    if let Some(table) = manifest.as_object_mut() {
        table.retain(|key, _| !matches!(key.as_str(), "dependencies" | "badges" | "lints"));
    }
    if let Some(workspace) = manifest["workspace"].as_object_mut() {
        workspace.retain(|key, _| !matches!(key.as_str(), "dependencies" | "package" | "lints"));
    }
    manifest
}
