//! Finds a project's interpreter, and makes it import the checkout's code in place of any installed copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bugjury_core::error::{Error, Result};
use bugjury_core::git::Tree;
use bugjury_core::paths::{ancestor_folders, join_path};
use bugjury_core::{files, text};
use serde::Deserialize;

use super::packages;
use crate::access::environment::prepend;
use crate::runner::{CommandLine, CommandPurpose, Readiness, RunnerContext};
use crate::source::is_test_folder;
use crate::toolchain::OutsideFolder;

/// A folder with one of these files is the top of a project.
const PROJECT_MARKS: [&str; 7] =
    ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt"];

/// The variable that holds the path of the chosen interpreter.
pub const EXECUTABLE: &str = "BUGJURY_PYTHON";
/// A module that every interpreter has, for a command that needs no runner.
pub const NO_RUNNER: &str = "sys";

#[derive(Deserialize)]
struct Interpreter {
    executable: PathBuf,
    has_runner: bool,
    /// The project's dependencies that it lacks. They are looked for only if a package manager could install them.
    lacks: Vec<String>,
    paths: Vec<PathBuf>,
    /// The packages that are installed in editable mode through an import hook.
    packages: BTreeMap<String, PathBuf>,
}

/// Returns the top folder of the project that holds a file.
pub fn project_of<'a>(tree: &Tree, file: &'a str) -> &'a str {
    let is_project_root = |folder: &&str| PROJECT_MARKS.iter().any(|mark| tree.has(&join_path(folder, mark)));
    ancestor_folders(file).filter(|folder| !is_test_folder(folder)).find(is_project_root).unwrap_or("")
}

/// Chooses the first interpreter that has the module `runner` and the project's packages, or else the first that works,
/// and sets `PATH` and `PYTHONPATH` for it.
pub fn prepare(context: &mut RunnerContext, runner: &str) -> Result<Readiness> {
    let Some(Interpreter { executable, has_runner, lacks, .. }) = select(context, runner)? else {
        return Ok(Err("The tests need Python, which is not on PATH. Install it.".into()));
    };
    context.set_variable(EXECUTABLE, &executable);
    let Some(lacked) = lacks.first().map(String::as_str).or((!has_runner).then_some(runner)) else { return Ok(Ok(())) };
    Ok(Err(format!(
        "{} has no {lacked}. Activate the project's virtual environment, install {lacked}, or set [bug] setup.",
        context.sanitize(&executable.to_string_lossy())
    )))
}

fn select(context: &mut RunnerContext, runner: &str) -> Result<Option<Interpreter>> {
    let probe = context.install_helper("probe.py", include_str!("probe.py"))?;
    let is_locked = packages::manager(context).is_some_and(|(program, _)| context.on_path(program).is_some());
    let required =
        if is_locked { packages::required(&packages::pyproject(context.tree, context.folder)?) } else { Vec::new() };
    let mut chosen = None;
    for candidate in candidates(context)? {
        // What was installed from the lock file is taken as it is.
        let required = required.iter().filter(|_| !candidate.starts_with(context.scratch.checkout()));
        let line = CommandLine::of([&candidate.display().to_string(), &probe, runner]).and(required);
        let finished = context.run(CommandPurpose::Build, &line)?;
        match serde_json::from_str::<Interpreter>(finished.stdout.lines().last().unwrap_or_default()) {
            Ok(found) if found.has_runner && found.lacks.is_empty() => {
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
/// project, one that a package manager keeps for it, and then those on `PATH`.
fn candidates(context: &RunnerContext) -> Result<Vec<PathBuf>> {
    let mut virtual_envs = Vec::new();
    for folder in ancestor_folders(&format!("{}/", context.folder)) {
        virtual_envs.extend(
            files::entries(&context.absolute_path(folder))?
                .into_iter()
                .filter(|entry| entry.join("pyvenv.cfg").is_file() || entry.join("conda-meta").is_dir()),
        );
    }
    let (shared, from_setup): (Vec<_>, Vec<_>) = virtual_envs.into_iter().partition(|folder| folder.is_symlink());
    let shared = shared.iter().filter_map(|link| link.canonicalize().ok());
    let serves =
        |it: &&OutsideFolder| ancestor_folders(&format!("{}/", context.folder)).any(|above| above == it.project);
    let outside = context.shared_deps.outside_folders.iter().filter(serves).map(|folder| folder.path.clone());
    let active = context.variable("VIRTUAL_ENV").map(PathBuf::from);
    let environments = from_setup.into_iter().chain(active).chain(shared).chain(outside);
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
