//! Finds a project's interpreter, and makes it import the checkout's code in place of any installed copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bugjury_core::error::Result;
use bugjury_core::paths::{ancestor_folders, join_path};
use bugjury_core::{files, text};
use serde::Deserialize;

use crate::access::environment::prepend;
use crate::runner::{CommandLine, CommandPurpose, RunnerContext};

#[derive(Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub has_pytest: bool,
    paths: Vec<PathBuf>,
    /// The packages that are installed in editable mode through an import hook.
    packages: BTreeMap<String, PathBuf>,
}

/// Chooses the first interpreter that has pytest, or else the first that works, and sets `PATH` and `PYTHONPATH` for
/// it.
pub fn select(context: &mut RunnerContext) -> Result<Option<Interpreter>> {
    let probe = context.install_helper("probe.py", include_str!("probe.py"))?;
    let mut chosen = None;
    for candidate in candidates(context)? {
        let finished =
            context.run(CommandPurpose::Build, &CommandLine::of([&candidate.display().to_string(), &probe]))?;
        match serde_json::from_str::<Interpreter>(finished.stdout.lines().last().unwrap_or_default()) {
            Ok(found) if found.has_pytest => {
                chosen = Some(found);
                break;
            }
            found => chosen = chosen.or(found.ok()),
        }
    }
    let paths = import_paths(context, chosen.as_ref())?;
    prepend(&mut context.variables, "PYTHONPATH", paths);
    prepend(
        &mut context.variables,
        "PATH",
        chosen.iter().filter_map(|found| Some(found.executable.parent()?.to_owned())),
    );
    Ok(chosen)
}

/// Lists the interpreters in order of preference: one that set-up made, the active one, one that the user keeps in the
/// project, and then those on `PATH`.
fn candidates(context: &RunnerContext) -> Result<Vec<PathBuf>> {
    let mut virtual_envs = Vec::new();
    for folder in ancestor_folders(&format!("{}/", context.folder)) {
        virtual_envs.extend(
            files::entries(&context.absolute_path(folder))?
                .into_iter()
                .filter(|entry| entry.join("pyvenv.cfg").is_file()),
        );
    }
    let (shared, from_setup): (Vec<_>, Vec<_>) = virtual_envs.into_iter().partition(|folder| folder.is_symlink());
    let shared = shared.iter().filter_map(|link| link.canonicalize().ok());
    let environments = from_setup.into_iter().chain(context.variable("VIRTUAL_ENV").map(PathBuf::from)).chain(shared);
    let beside_pytest =
        context.on_path("pytest").and_then(|path| Some(path.canonicalize().ok()?.with_file_name("python")));
    let all = environments
        .map(|folder| folder.join("bin/python"))
        .chain(context.on_path("python3"))
        .chain(context.on_path("python"))
        .chain(beside_pytest);
    Ok(all.filter(|path| path.is_file()).collect())
}

/// Lists the folders to put on `PYTHONPATH`, so that imports find the checkout's code.
fn import_paths(context: &RunnerContext, interpreter: Option<&Interpreter>) -> Result<Vec<PathBuf>> {
    let checkout = context.scratch.checkout();
    let in_checkout = |path: &Path| Some(context.shared_deps.translate(path, &checkout)).filter(|moved| moved != path);
    let source = join_path(context.folder, "src");
    let has_src_layout = context.tree.has_folder(&source) && !context.tree.has(&join_path(&source, "__init__.py"));
    let mut paths: Vec<_> = has_src_layout
        .then(|| context.absolute_path(&source))
        .into_iter()
        .chain([context.absolute_path(context.folder)])
        .collect();
    let Some(interpreter) = interpreter else { return Ok(paths) };
    paths.extend(interpreter.paths.iter().filter_map(|path| in_checkout(path)));
    // A package's name may differ from its folder's, so each package gets a link with its own name.
    let links = context.scratch.helpers_folder().join(format!("editable-{:.8}", text::digest(context.folder)));
    files::clear(&links)?;
    for (name, path) in interpreter.packages.iter().filter(|(name, _)| !name.contains('/')) {
        let extension = if path.is_dir() { "" } else { "py" };
        let link = links.join(name.replace('.', "/"));
        if let Some(target) =
            in_checkout(&path.with_added_extension(extension)).filter(|_| files::is_inside(&links, &link))
        {
            std::fs::create_dir_all(link.with_file_name("")).ok();
            files::link(&target, &link.with_added_extension(extension))?;
        }
    }
    paths.extend([links, checkout.clone()]);
    Ok(paths)
}
