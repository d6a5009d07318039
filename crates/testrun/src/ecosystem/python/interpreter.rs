//! Finds a project's interpreter, and makes it import the checkout's code in place of any installed copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bugjury_core::error::{Error, Result};
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use bugjury_core::{files, text};
use serde::Deserialize;

use crate::access::environment::prepend;
use crate::runner::{CommandLine, CommandPurpose, RunnerContext};
use crate::source::is_test_folder;

/// A folder with one of these files is the top of a project.
const PROJECT_MARKS: [&str; 7] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt"];

#[derive(Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    pub has_pytest: bool,
    paths: Vec<PathBuf>,
    /// The packages that are installed in editable mode through an import hook.
    packages: BTreeMap<String, PathBuf>,
}

/// Returns the top folder of the project that holds a file.
pub fn project_of<'a>(tree: &Tree, file: &'a str) -> &'a str {
    let is_project_root = |folder: &&str| PROJECT_MARKS.iter().any(|mark| tree.has(&join_path(folder, mark)));
    ancestor_folders(file).filter(|folder| !is_test_folder(folder)).find(is_project_root).unwrap_or("")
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
    // A package's name may differ from its folder's, so each package gets a link with its own name. The links are
    // never removed, since a script that another process started may be using them.
    let layout = text::digest(&format!("{:?} {}", interpreter.packages, checkout.display()));
    let links = context.scratch.helpers_folder().join(format!("editable-{layout:.8}"));
    std::fs::create_dir_all(&links).map_err(Error::io("create", &links))?;
    for (name, path) in interpreter.packages.iter().filter(|(name, _)| !name.contains('/')) {
        let extension = if path.is_dir() { "" } else { "py" };
        let link = links.join(name.replace('.', "/"));
        if let Some(target) = in_checkout(&path.with_added_extension(extension))
            && files::is_inside(&links, &link)
            && !link.with_added_extension(extension).is_symlink()
        {
            std::fs::create_dir_all(link.with_file_name("")).ok();
            files::link(&target, &link.with_added_extension(extension))?;
        }
    }
    paths.extend([links, checkout.clone()]);
    Ok(paths)
}
