//! Makes a project's classes and packages loadable, through Composer's `vendor` folder.

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};

use crate::access::environment::prepend;
use crate::runner::{CommandLine, Readiness, RunnerContext};
use crate::source::nearest_folder_with;

pub const PHPUNIT_SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

/// Returns the top folder of the project that holds a file.
pub fn project_of<'a>(tree: &Tree, file: &'a str) -> &'a str {
    nearest_folder_with(tree, file, &PHPUNIT_SETTINGS)
        .or_else(|| nearest_folder_with(tree, file, &["composer.json"]))
        .unwrap_or("")
}

/// Returns the absolute path of the nearest `vendor` folder that has an autoloader.
pub fn vendor(context: &RunnerContext) -> Option<std::path::PathBuf> {
    let folders = [context.folder].into_iter().chain(ancestor_folders(context.folder));
    folders
        .map(|folder| context.absolute_path(&join_path(folder, "vendor")))
        .find(|it| it.join("autoload.php").is_file())
}

fn has_manifest(context: &RunnerContext) -> bool {
    context.tree.has(&join_path(context.folder, "composer.json"))
}

pub fn prepare(context: &mut RunnerContext) -> Result<Readiness> {
    context.require("php")?;
    match vendor(context) {
        Some(vendor) => prepend(&mut context.variables, "PATH", [vendor.join("bin")]),
        None if has_manifest(context) => {
            return Ok(Err("The project has no vendor folder. Run `composer install`, or set [bug] setup.".into()));
        }
        None => {}
    }
    Ok(Ok(()))
}

pub fn install(context: &mut RunnerContext) -> Result<()> {
    if vendor(context).is_some() || !has_manifest(context) {
        return Ok(());
    }
    context.require("composer")?;
    let without_scripts = (!context.may_run_install_scripts).then_some(["--no-scripts", "--no-plugins"]);
    let line = CommandLine::of(["composer", "install", "--no-interaction", "--no-progress"]);
    context.fetch(&line.and(without_scripts.into_iter().flatten()))
}
