//! Reads what a Python project depends on, and installs that with uv or Poetry if the project is locked by either.

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use serde_json::Value;

use crate::runner::{CommandLine, RunnerContext};

/// Reads a folder's `pyproject.toml`. Returns JSON null if there is none that can be parsed.
pub fn pyproject(tree: &Tree, folder: &str) -> Result<Value> {
    Ok(tree.text(&join_path(folder, "pyproject.toml"))?.and_then(|text| parse_toml(&text)).unwrap_or_default())
}

pub fn parse_toml(text: &str) -> Option<Value> {
    serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()
}

/// Returns the package manager whose lock file is nearest, and the folder of that file.
pub fn manager(context: &RunnerContext) -> Option<(&'static str, String)> {
    let locked_in = |folder: &str| {
        let mut managers = ["uv", "poetry"].into_iter();
        let manager = managers.find(|name| context.tree.has(&join_path(folder, &format!("{name}.lock"))));
        manager.map(|manager| (manager, folder.to_owned()))
    };
    ancestor_folders(&format!("{}/", context.folder)).find_map(locked_in)
}

/// Lists the packages that a project needs on every system.
pub fn required(manifest: &Value) -> Vec<String> {
    let listed = manifest["project"]["dependencies"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let names = listed.filter(|requirement| !requirement.contains(';')).map(package_name);
    let of_poetry = manifest["tool"]["poetry"]["dependencies"].as_object().into_iter().flatten();
    let of_poetry = of_poetry.filter(|(name, version)| *name != "python" && version.is_string());
    names.chain(of_poetry.map(|(name, _)| name.as_str())).map(str::to_owned).collect()
}

fn package_name(requirement: &str) -> &str {
    requirement.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).next().unwrap_or_default()
}

/// Lists the groups or extras in a table that are meant for tests.
fn for_tests(table: &Value) -> impl Iterator<Item = &String> {
    let is_for_tests =
        |(name, packages): &(&String, &Value)| name.starts_with("test") || packages.to_string().contains("\"pytest");
    table.as_object().into_iter().flatten().filter(is_for_tests).map(|(name, _)| name)
}

/// Makes `.venv` in the checkout. A project with no lock file is left to its user, since no command is sure to be right.
pub fn install(context: &mut RunnerContext) -> Result<()> {
    let Some((program, top)) = manager(context) else { return Ok(()) };
    context.require(program)?;
    let manifest = pyproject(context.tree, if program == "uv" { &top } else { context.folder })?;
    let groups = for_tests(&manifest["dependency-groups"]).chain(for_tests(&manifest["tool"]["poetry"]["group"]));
    let extras = for_tests(&manifest["project"]["optional-dependencies"]);
    let is_restricted = !context.may_run_install_scripts;
    let line = match program {
        "uv" => CommandLine::of(["uv", "sync", "--frozen", "--all-packages"])
            .and(groups.map(|name| format!("--group={name}")))
            .and(extras.map(|name| format!("--extra={name}")))
            .and(is_restricted.then_some("--no-install-workspace")),
        _ => CommandLine::of(["poetry", "install", "--no-interaction"])
            .and(groups.map(|name| format!("--with={name}")))
            .and(extras.map(|name| format!("--extras={name}")))
            .and(is_restricted.then_some("--no-root")),
    };
    // Either tool would otherwise install into the user's active environment.
    context.variables.retain(|name, _| name != "VIRTUAL_ENV" && name != "CONDA_PREFIX");
    context.fetch(&line)
}
