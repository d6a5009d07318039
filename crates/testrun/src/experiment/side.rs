//! Runs a script on one commit: it sets the commit up once, and gives every run a clean tree.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bugjury_core::config::{BugSettings, Seconds};
use bugjury_core::error::{Code, Result};
use bugjury_core::git::{Edits, Tree};
use bugjury_core::process::sandbox::SandboxKind;
use bugjury_core::process::{MAX_OUTPUT_BYTES, ProcessOutput, Termination, locked};
use bugjury_core::secret;

use super::output;
use super::result::ScriptRun;
use super::script::Experiment;
use crate::access::environment::Variables;
use crate::checkout::OriginalCheckout;
use crate::ecosystem::{ECOSYSTEMS, Ecosystem};
use crate::executor::TestExecutor;
use crate::result::Visibility;
use crate::runner::{CommandLine, CommandPurpose, RunnerContext};

/// A change that touches more projects of one language than this gets only the first of them set up.
const MAX_PROJECTS: usize = 4;

pub struct ExperimentSide {
    pub executor: TestExecutor,
    /// The commit without its `.env` files. A script could print one in a form that no mask recognises.
    pub tree: Tree,
    /// The result of each set-up, by the names of its projects.
    prepared: Mutex<HashMap<Vec<String>, Arc<SetUpOnce>>>,
}

type SetUpOnce = OnceLock<Result<PreparedSide>>;

#[derive(Clone)]
struct PreparedSide {
    variables: Variables,
    original: OriginalCheckout,
}

/// A project of one ecosystem that a script needs.
struct NeededProject<'a> {
    ecosystem: &'static dyn Ecosystem,
    folder: &'a str,
    /// The files in it that the change touches.
    changed: Vec<String>,
}

/// One run of a script, with what the rules of a status do not need.
pub struct TimedRun {
    pub run: ScriptRun,
    /// Whether it failed by itself and printed no `BUG:` line, so that its output may say what it lacked.
    pub has_failed: bool,
    pub compiling: Duration,
    pub running: Duration,
}

impl NeededProject<'_> {
    fn name(&self) -> String {
        format!("{} in {}", self.ecosystem.scripts().programs().split(' ').next().unwrap_or_default(), self.folder)
    }
}

impl ExperimentSide {
    pub fn new(executor: TestExecutor) -> Self {
        let secrets = executor.base.paths().filter(|path| secret::is_env_file(path)).map(|path| (path.into(), None));
        Self { tree: executor.base.with(&secrets.collect()), executor, prepared: Mutex::default() }
    }

    pub fn edits_for(&self, script: &Experiment) -> Result<Edits> {
        script.edits(&self.tree, |path| self.executor.shared_deps.covers(path))
    }

    /// Whether a script of these ecosystems cannot run in a copy of the checkout, so that such scripts take turns.
    pub fn needs_original(&self, ecosystems: &[&'static dyn Ecosystem]) -> bool {
        self.executor.sandbox.kind != SandboxKind::Bubblewrap
            || ecosystems.iter().any(|ecosystem| ecosystem.scripts().needs_own_build_cache())
    }

    /// Runs a script once. `ecosystems` are those that it uses, and `changed` lists the files of the change.
    pub fn run(
        &self,
        (script, edits): (&Experiment, &Edits),
        ecosystems: &[&'static dyn Ecosystem],
        changed: &[String],
        limit: Seconds,
    ) -> Result<TimedRun> {
        let executor = &self.executor;
        let PreparedSide { mut variables, original } = self.prepare(&self.projects(script, ecosystems, changed))?;
        let mut scratch = if self.needs_original(ecosystems) {
            executor.set_up_checkout(Visibility::Open)?
        } else {
            // The script may still start such a toolchain in a way that was not recognised.
            let unshared = ECOSYSTEMS.iter().filter(|ecosystem| ecosystem.scripts().needs_own_build_cache());
            for (name, _) in unshared.flat_map(|ecosystem| ecosystem.toolchain().build_caches) {
                variables.remove(std::ffi::OsStr::new(name));
            }
            original.acquire_copy(&executor.cancel)?
        };
        scratch.protects_dependencies = true;
        let tree = self.tree.with(edits);
        executor.write_tree(&mut scratch, &tree)?;
        let settings = BugSettings { test_timeout: limit, ..executor.settings.clone() };
        let mut context = RunnerContext { variables, settings: &settings, ..executor.context(&mut scratch, &tree, "") };
        let mut timed = compile_and_run(&mut context, script, ecosystems)?;

        let touched = scratch.release_after_command(&tree)?;
        if let Some(path) = touched.iter().find(|path| !script.files.contains_key(*path)) {
            timed.run = timed.run.broke(format!("It changed `{path}`, which is a file of the project."));
            timed.has_failed = false;
        }
        Ok(timed)
    }

    /// Returns a name for the set-up that a script needs.
    pub fn setup_name(&self, script: &Experiment, ecosystems: &[&'static dyn Ecosystem], changed: &[String]) -> String {
        self.projects(script, ecosystems, changed).iter().map(NeededProject::name).collect::<Vec<_>>().join(", ")
    }

    /// Lists the projects that hold the script's files or changed files, with the most important last.
    fn projects<'a>(
        &self,
        script: &'a Experiment,
        ecosystems: &[&'static dyn Ecosystem],
        changed: &'a [String],
    ) -> Vec<NeededProject<'a>> {
        let mut projects = Vec::new();
        for &ecosystem in ecosystems {
            let project_of = |path: &'a str| ecosystem.scripts().project_of(&self.tree, path);
            let is_owned = |path: &&str| ecosystem.toolchain().owns(path);
            let changed = || changed.iter().map(String::as_str).filter(is_owned).filter(|path| self.tree.has(path));
            // A script at the top of the tree may be meant for a project further down.
            let is_meant = |folder: &&str| !folder.is_empty() || changed().any(|path| project_of(path) == Some(""));
            let mut folders: Vec<_> = script.paths().filter(is_owned).filter_map(project_of).filter(is_meant).collect();
            if folders.is_empty() {
                folders.extend(changed().filter_map(project_of));
            }
            if folders.is_empty() {
                folders.extend(project_of("script"));
            }
            folders.sort_unstable();
            folders.dedup();
            projects.extend(folders.into_iter().take(MAX_PROJECTS).rev().map(|folder| {
                let changed = changed().filter(|path| project_of(path) == Some(folder)).map(str::to_owned).collect();
                NeededProject { ecosystem, folder, changed }
            }));
        }
        projects
    }

    /// Sets the projects up, unless this process has done so. Other threads wait for the one that does it.
    fn prepare(&self, projects: &[NeededProject]) -> Result<PreparedSide> {
        let names = projects.iter().map(NeededProject::name).collect();
        let prepared = locked(&self.prepared).entry(names).or_default().clone();
        prepared.get_or_init(|| self.set_up(projects)).clone()
    }

    /// Fails only if no project can be set up. The others may be examples or tools that the script does not use.
    fn set_up(&self, projects: &[NeededProject]) -> Result<PreparedSide> {
        let executor = &self.executor;
        let mut scratch = executor.set_up_checkout(Visibility::Open)?;
        executor.write_tree(&mut scratch, &self.tree)?;
        let mut variables = executor.context(&mut scratch, &self.tree, "").variables;
        let mut failures = 0;
        for project in projects {
            let scripts = project.ecosystem.scripts();
            let prepare = |context: &mut RunnerContext| {
                context.variables = variables.clone();
                scripts.prepare(context, &project.changed)
            };
            let place = (&*project.name(), project.folder);
            match executor.prepare(&mut scratch, &self.tree, place, prepare, |context| scripts.fetch(context)) {
                Err(error) if error.code == Code::BugSetup && failures + 1 < projects.len() => failures += 1,
                prepared => variables = prepared?,
            }
        }
        Ok(PreparedSide { variables, original: scratch.as_original() })
    }
}

fn compile_and_run(
    context: &mut RunnerContext,
    script: &Experiment,
    ecosystems: &[&'static dyn Ecosystem],
) -> Result<TimedRun> {
    let shell = |line: &str| CommandLine::of(["sh", "-c", &format!("exec 2>&1; {line}")]);
    let began = Instant::now();
    let compile = ecosystems.iter().find_map(|ecosystem| ecosystem.scripts().compile_command(&script.command));
    let failed_build = compile.map(|line| context.build(&shell(&line))).transpose()?.flatten();
    let compiling = began.elapsed();
    // If the build only failed, the command itself says why, and may expect it.
    let (finished, limit) = match failed_build.filter(|build| build.end == Termination::TimedOut) {
        Some(build) => (build, format!("{} for compiling", context.settings.build_timeout)),
        None => {
            (context.run(CommandPurpose::Test, &shell(&script.command))?, context.settings.test_timeout.to_string())
        }
    };
    let running = began.elapsed() - compiling;
    let (run, has_failed) = read_run(context, &finished, &limit);
    Ok(TimedRun { run, has_failed, compiling, running })
}

fn read_run(context: &RunnerContext, finished: &ProcessOutput, limit: &str) -> (ScriptRun, bool) {
    let printed = context.sanitize(&output::without_flood(&finished.output()));
    let says_bug = output::first_bug_line(&printed).is_some();
    let run = |exit| ScriptRun::exited(exit, says_bug, output::shortened(&printed, output::MAX_LINES));
    match finished.end {
        Termination::Exited(exit) => (run(exit), exit != Some(0) && !says_bug),
        Termination::Flooded => {
            (run(None).broke(format!("It was stopped after {} MiB of output.", MAX_OUTPUT_BYTES >> 20)), false)
        }
        Termination::TimedOut | Termination::Cancelled => {
            (run(None).broke(format!("It was stopped at the time limit of {limit}.")), false)
        }
    }
}
