//! What the JavaScript runners share: finding and installing packages.

use std::path::PathBuf;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use serde_json::Value;

use super::plug_n_play;
use crate::access::environment::prepend;
use crate::runner::{CommandLine, Readiness, RunnerContext};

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
fn module_folders(context: &RunnerContext) -> Vec<PathBuf> {
    let listed = context.variable("NODE_PATH").into_iter().flat_map(std::env::split_paths);
    let outer = [context.scratch.checkout().with_file_name("node_modules")].into_iter().chain(listed);
    own_module_folders(context).into_iter().chain(outer.filter(|path| path.is_dir())).collect()
}

fn plug_n_play_map(context: &RunnerContext) -> Option<PathBuf> {
    folders(context).map(|folder| context.absolute_path(&join_path(folder, plug_n_play::MAP))).find(|map| map.is_file())
}

/// Makes the project's packages loadable, and puts their programs on `PATH`.
pub fn use_packages(context: &mut RunnerContext) -> Result<()> {
    let programs = module_folders(context).into_iter().map(|folder| folder.join(".bin"));
    prepend(&mut context.variables, "PATH", programs);
    plug_n_play_map(context).map_or(Ok(()), |map| plug_n_play::prepare(context, &map))
}

/// Prepares a runner that needs the project's packages and, if it is given, the package of that name.
pub fn prepare(context: &mut RunnerContext, runner: Option<&str>) -> Result<Readiness> {
    context.require("node")?;
    use_packages(context)?;
    let advice = "Install the project's packages, or set [bug] setup.";
    Ok(match runner.filter(|program| context.on_path(program).is_none()) {
        Some(program) => Err(format!("The tests need {program}, which is not installed. {advice}")),
        None if needs_packages(context)? => Err(format!("The tests need packages that are not installed. {advice}")),
        None => Ok(()),
    })
}

/// Returns the version that the nearest installed copy of a package states.
pub fn installed_version(context: &RunnerContext, package: &str) -> Option<String> {
    let manifest =
        module_folders(context).into_iter().find_map(|it| context.read_file(it.join(package).join("package.json")));
    Some(serde_json::from_str::<Value>(&manifest?).ok()?["version"].as_str()?.to_owned())
}

fn has_own_packages(context: &RunnerContext) -> bool {
    !own_module_folders(context).is_empty() || plug_n_play_map(context).is_some()
}

/// Whether the project's packages must be installed first. Packages from outside the project will do, if they include
/// all that its code needs.
fn needs_packages(context: &RunnerContext) -> Result<bool> {
    let manifest = package_json(context.tree, context.folder)?;
    let found = module_folders(context);
    let names = |list| manifest[list].as_object().into_iter().flat_map(|list| list.keys());
    let lacks = |name: &String| !found.iter().any(|folder| folder.join(name).exists());
    let lacks_tools = names("devDependencies").next().is_some() && names("devDependencies").all(lacks);
    Ok(!has_own_packages(context) && (names("dependencies").any(lacks) || lacks_tools))
}

/// Installs the project's packages with the package manager whose lock file it has. A workspace is installed as a whole,
/// from its top.
pub fn install(context: &mut RunnerContext) -> Result<()> {
    if has_own_packages(context) || !context.tree.has(&join_path(context.folder, "package.json")) {
        return Ok(());
    }
    for above in ancestor_folders(context.folder) {
        let is_workspace = !package_json(context.tree, above)?["workspaces"].is_null()
            || context.tree.has(&join_path(above, "pnpm-workspace.yaml"));
        if is_workspace && locked_install(context).is_none() {
            context.folder = above;
        }
    }
    let words = locked_install(context).unwrap_or(&["npm", "install", "--no-package-lock", "--no-audit", "--no-fund"]);
    context.require(words[0])?;
    context.fetch(&CommandLine::of(words))
}

/// Returns the command that installs what the lock file in the context's folder says.
fn locked_install(context: &RunnerContext) -> Option<&'static [&'static str]> {
    let managers: [(_, &[_]); 3] = [
        ("pnpm-lock.yaml", &["pnpm", "install", "--frozen-lockfile"]),
        ("yarn.lock", &["yarn", "install", "--frozen-lockfile"]),
        ("package-lock.json", &["npm", "ci", "--no-audit", "--no-fund"]),
    ];
    managers.into_iter().find(|(lock, _)| context.tree.has(&join_path(context.folder, lock))).map(|(_, words)| words)
}

/// Reads a folder's `package.json`. Returns JSON null if there is none that can be parsed.
pub fn package_json(tree: &Tree, folder: &str) -> Result<Value> {
    Ok(tree
        .text(&join_path(folder, "package.json"))?
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default())
}
