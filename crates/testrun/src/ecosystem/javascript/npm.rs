//! What the JavaScript runners share: finding and installing packages, and selecting a test by name.

use std::path::PathBuf;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use serde_json::Value;

use crate::runner::{CommandLine, RunnerContext, titles};

fn folders<'a>(context: &'a RunnerContext) -> impl Iterator<Item = &'a str> {
    [context.folder].into_iter().chain(ancestor_folders(context.folder))
}

fn own_module_folders(context: &RunnerContext) -> Vec<PathBuf> {
    folders(context)
        .map(|folder| context.absolute_path(&join_path(folder, "node_modules")))
        .filter(|path| path.is_dir())
        .collect()
}

/// Lists the folders in which packages are looked for, nearest first.
pub fn module_folders(context: &RunnerContext) -> Vec<PathBuf> {
    let listed = context.variable("NODE_PATH").into_iter().flat_map(std::env::split_paths);
    let outer = [context.scratch.checkout().with_file_name("node_modules")].into_iter().chain(listed);
    own_module_folders(context).into_iter().chain(outer.filter(|path| path.is_dir())).collect()
}

/// Whether the project's packages must be installed first. Packages from outside the project will do, if they include
/// all that its code needs.
pub fn needs_packages(context: &RunnerContext) -> Result<bool> {
    let manifest = package_json(context.tree, context.folder)?;
    let found = module_folders(context);
    let names = |list| manifest[list].as_object().into_iter().flat_map(|list| list.keys());
    let lacks = |name: &String| !found.iter().any(|folder| folder.join(name).exists());
    let lacks_tools = names("devDependencies").next().is_some() && names("devDependencies").all(lacks);
    Ok(own_module_folders(context).is_empty() && (names("dependencies").any(lacks) || lacks_tools))
}

/// Installs the project's packages with the package manager whose lock file is nearest.
pub fn install(context: &mut RunnerContext) -> Result<()> {
    let managers = [
        ("pnpm-lock.yaml", &["pnpm", "install", "--frozen-lockfile"][..]),
        ("yarn.lock", &["yarn", "install", "--frozen-lockfile"]),
        ("package-lock.json", &["npm", "ci", "--no-audit", "--no-fund"]),
    ];
    let manager = folders(context)
        .find_map(|folder| managers.iter().find(|(lock, _)| context.tree.has(&join_path(folder, lock))));
    let words =
        manager.map_or(&["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"][..], |(_, words)| words);
    if !own_module_folders(context).is_empty() || !context.tree.has(&join_path(context.folder, "package.json")) {
        return Ok(());
    }
    context.require(words[0])?;
    context.set_variable("PNPM_HOME", context.scratch.downloads().join("pnpm"));
    context.fetch(&CommandLine::of(words))
}

/// Escapes a title for a JavaScript regular expression, which accepts a backslash only before its own special
/// characters.
pub fn escaped(title: &str) -> String {
    title.chars().flat_map(|c| r"\^$.|?*+()[]{}/".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Builds the pattern that selects one test, for a runner that matches against all of a test's titles joined by spaces.
pub fn name_pattern(name: &str) -> String {
    format!("(^| ){}$", titles(name).iter().map(|title| escaped(title)).collect::<Vec<_>>().join("(::| . | )"))
}

/// Reads a folder's `package.json`. Returns JSON null if there is none that can be parsed.
pub fn package_json(tree: &Tree, folder: &str) -> Result<Value> {
    Ok(tree
        .text(&join_path(folder, "package.json"))?
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::result::{TestClass, TestId, TestResult};
    use crate::runner::{RunnerReport, TITLE_SEPARATOR, TestSelection, add_results};

    fn class_of(name: &str) -> TestClass {
        let test = TestId::new("a.js", name);
        let mut output = RunnerReport::default();
        let results = [
            ("cart > adds (1)", TestClass::Assertion),
            ("cart > sums", TestClass::Passed),
            ("list > sums", TestClass::Passed),
        ];
        let ran = results.iter().filter(|(full_name, _)| {
            regex::Regex::new(&name_pattern(name)).unwrap().is_match(&full_name.replace(TITLE_SEPARATOR, " "))
        });
        let ran = ran.map(|(name, class)| (name.to_string(), TestResult::new(*class, ""))).collect();
        add_results(&mut output, &TestSelection { files: &[], only: Some(&test), skip: &[] }, "a.js", ran);
        output.results.result_of_only(&test).class
    }

    #[test]
    fn a_test_is_named_by_all_its_titles_or_by_enough_of_them() {
        for name in ["cart > adds (1)", "cart adds (1)", "cart::adds (1)", "adds (1)"] {
            assert_eq!(class_of(name), TestClass::Assertion, "{name}");
        }
        assert_eq!((class_of("sums"), class_of("adds")), (TestClass::OtherTestsRan, TestClass::NothingCollected));
    }
}
