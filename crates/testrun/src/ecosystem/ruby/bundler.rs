//! Makes a project's gems loadable, through Bundler if the project has a `Gemfile`.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::join_path;
use bugjury_core::text::{collapse_whitespace, pattern};
use regex::Regex;

use crate::access::environment::prepend;
use crate::runner::{CommandLine, CommandPurpose, Readiness, RunnerContext};
use crate::source::nearest_folder_with;

const GEMFILES: [&str; 2] = ["Gemfile", "gems.rb"];

/// Returns the top folder of the project that holds a file.
pub fn project_of<'a>(tree: &Tree, file: &'a str) -> &'a str {
    nearest_folder_with(tree, file, &GEMFILES)
        .or_else(|| nearest_folder_with(tree, file, &[".rspec", "Rakefile"]))
        .unwrap_or("")
}

pub fn has_gemfile(context: &RunnerContext) -> bool {
    GEMFILES.iter().any(|name| context.tree.has(&join_path(context.folder, name)))
}

/// Sets the variables with which a plain `ruby` finds the project's code and its bundle.
pub fn prepare(context: &mut RunnerContext) -> Result<Readiness> {
    context.require("ruby")?;
    let library = context.absolute_path(&join_path(context.folder, "lib"));
    prepend(&mut context.variables, "RUBYLIB", [library]);
    if !has_gemfile(context) {
        return Ok(Ok(()));
    }
    context.require("bundle")?;
    use_local_settings(context);
    let check = CommandLine::of(["bundle", "check", "--dry-run"]);
    let mut finished = context.run(CommandPurpose::Build, &check)?;
    let fetched = context.scratch.downloads().join("bundle");
    if !finished.succeeded() && fetched.is_dir() {
        context.set_variable("BUNDLE_PATH", fetched);
        finished = context.run(CommandPurpose::Build, &check)?;
    }
    let reason = collapse_whitespace(&context.tail_excerpt(&finished.output()));
    Ok(finished.succeeded().then_some(()).ok_or(format!("Bundler does not have the gems: {reason}")))
}

/// Passes on where the user's bundle is and which groups it has. The file that says so is hidden from tests, since it
/// may hold credentials too.
fn use_local_settings(context: &mut RunnerContext) {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?mR)^(BUNDLE_(?:PATH|WITH|WITHOUT)): *["']?([^"'\r\n]*)"#));
    if context.absolute_path(context.folder).join("vendor/bundle/ruby").is_dir() {
        context.variables.entry("BUNDLE_PATH".into()).or_insert("vendor/bundle".into());
    }
    let settings = context.tree.repo.root.join(context.folder).join(".bundle/config");
    for (_, [name, value]) in
        SETTING.captures_iter(&context.read_file(settings).unwrap_or_default()).map(|it| it.extract())
    {
        context.set_variable(name, value);
    }
    context.set_variable("BUNDLE_IGNORE_CONFIG", "1");
}

/// A gem with native parts runs its own build script, and Bundler cannot be kept from that.
pub fn install(context: &mut RunnerContext) -> Result<()> {
    if !has_gemfile(context) || !context.may_run_install_scripts {
        return Ok(());
    }
    use_local_settings(context);
    context.variables.remove(std::ffi::OsStr::new("BUNDLE_IGNORE_CONFIG"));
    context.fetch(&CommandLine::of(["bundle", "install"]))
}
