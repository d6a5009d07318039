//! `TestExecutor`, which runs one named test alone, or the tests of some files in batches.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

use bugjury_core::config::{self, BugSettings, Config};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, Tree};
use bugjury_core::process::locked;
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::{secret, text};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::access::AllowList;
use crate::access::environment::{self, Variables};
use crate::activity::TestActivity;
use crate::checkout::{self, CheckoutClaim, ScratchCheckout, SharedDeps};
use crate::custom_runner::CustomRunner;
use crate::ecosystem::{ECOSYSTEMS, toolchains};
use crate::layout;
use crate::result::{TestClass, TestId, TestResult, TestResults, TestRun, Visibility};
use crate::runner::{CommandLine, Readiness, RunnerChoice, RunnerContext, RunnerReport, TestProgress, TestSelection};

/// How many times a batch is run again to get past tests that hang or end the process.
const MAX_RERUNS: usize = 4;
const SETUP: &str = "setup";

/// What may be fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FetchPolicy {
    /// Whatever the code depends on. The user must have asked for that code to be run.
    Everything,
    /// Only what the trusted code depends on, with the packages' install and build scripts off.
    TrustedOnly,
}

pub struct TestExecutor {
    /// The untouched code.
    pub base: Tree,
    pub settings: BugSettings,
    pub sandbox: Sandbox,
    activity: TestActivity,
    /// The code that may run beside the user's registry credentials: the base of the change, if there is one.
    pub(super) trusted: Option<Tree>,
    /// `[bug] env`, as the trusted code has it.
    pub(super) trusted_env: BTreeMap<String, String>,
    pub(super) fetch_policy: FetchPolicy,
    /// Whether the untouched code's manifests are fetched in place of the trusted code's, or there is no trusted code.
    pub(super) has_own_dependencies: bool,
    pub(super) shared_deps: SharedDeps,
    pub(super) allow_list: AllowList,
    pub(super) cancel: CancellationToken,
    /// A digest of all that set-up depends on.
    key: String,
    /// A checkout is claimed when the first test is run.
    claim: Mutex<Option<CheckoutClaim>>,
    /// The variables that each runner was found to need, by the key of its choice.
    prepared: Mutex<HashMap<(String, Visibility), Variables>>,
}

impl TestExecutor {
    /// Creates an executor for `base`. `[bug] setup` runs with the network on, so it is taken from the `trusted` code,
    /// whatever `settings` say.
    pub fn open(
        base: Tree,
        trusted: Option<Tree>,
        settings: BugSettings,
        sandbox: Sandbox,
        fetch_policy: FetchPolicy,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let committed = trusted.as_ref().map(|tree| tree.file(config::PROJECT_FILE)).transpose()?.flatten();
        let committed = Config::load(committed.as_ref().map(|file| &*file.bytes))?;
        let settings = BugSettings { setup: committed.bug.setup, ..settings };
        let is_manifest = |path: &str| toolchains().is_manifest(path);
        let has_own_dependencies = trusted.as_ref().is_none_or(|trusted| {
            fetch_policy == FetchPolicy::Everything && trusted.digest(is_manifest) != base.digest(is_manifest)
        });
        let fetched = trusted.as_ref().filter(|_| !has_own_dependencies).unwrap_or(&base);
        let code = fetched.digest(is_code);
        let key = text::digest(&format!("{code} {has_own_dependencies} {fetch_policy:?} {:?}", settings.setup));
        let shared_deps =
            SharedDeps::find(toolchains(), &base, trusted.as_ref(), &settings.share, settings.setup.is_some())?;
        let trees: Vec<_> = [&base].into_iter().chain(&trusted).collect();
        Ok(Self {
            allow_list: AllowList::of(&trees, &shared_deps, &committed.sandbox)?,
            base,
            settings,
            sandbox,
            activity: TestActivity::default(),
            trusted,
            trusted_env: committed.bug.env,
            fetch_policy,
            has_own_dependencies,
            shared_deps,
            cancel,
            key,
            claim: Mutex::default(),
            prepared: Mutex::default(),
        })
    }

    /// Makes the progress of its commands go to `activity`.
    pub fn reporting_to(self, activity: &TestActivity) -> Self {
        Self { activity: activity.clone(), ..self }
    }

    /// Runs one test alone, on the untouched code with `edits` applied.
    pub fn run_test(&self, edits: &Edits, test: &TestId, visibility: Visibility) -> Result<TestRun> {
        let tree = self.base.with(edits);
        if !tree.has(&test.file) {
            let why = format!("There is no file {}.", test.file);
            return Ok(TestRun::of(String::new(), TestResult::new(TestClass::NothingCollected, why)));
        }
        let choice = self.runner_for(&tree, &test.file)?.ok_or_else(|| unknown_runner(&test.file))?;
        let selection = TestSelection { files: std::slice::from_ref(&test.file), only: Some(test), skip: &[] };
        let output = self.run_selection(&tree, &choice, &selection, visibility)?;
        Ok(TestRun::of(output.command, self.mask_result(output.results.result_of_only(test))))
    }

    /// Runs a test on code that it should fail on. A failed assertion or a crash counts only if a second run ends in
    /// the same way. Otherwise the test is flaky.
    pub fn run_twice(&self, edits: &Edits, test: &TestId, visibility: Visibility) -> Result<TestRun> {
        let first = self.run_test(edits, test, visibility)?;
        if first.class != TestClass::Assertion && first.crash.is_none() {
            return Ok(first);
        }
        let ending = |run: &TestRun| run.crash.clone().unwrap_or_else(|| run.class.to_string());
        let second = self.run_test(edits, test, visibility)?;
        if ending(&first) == ending(&second) {
            return Ok(first);
        }
        let excerpt = format!("First {}, then {}.\n{}", ending(&first), ending(&second), first.excerpt);
        Ok(TestRun { class: TestClass::Flaky, excerpt, crash: None, ..first })
    }

    /// Runs all the tests in some files, on the untouched code with `edits` applied.
    pub fn run_files(&self, edits: &Edits, files: &[String], visibility: Visibility) -> Result<TestResults> {
        let tree = self.base.with(edits);
        let mut results = TestResults::default();
        let mut batches = BTreeMap::new();
        // Load the files into the tree's cache at once, since reading each on its own would start a git process.
        tree.texts_of(files.iter().map(String::as_str))?;
        for file in files.iter().filter(|file| tree.has(file)) {
            match self.runner_for(&tree, file)? {
                Some(choice) => batches.entry(choice.key()).or_insert((choice, Vec::new())).1.push(file.clone()),
                None => {
                    results.faults.insert(
                        file.clone(),
                        TestResult::new(TestClass::NothingCollected, "No runner is known for it."),
                    );
                }
            }
        }
        for (choice, files) in batches.into_values() {
            let TestResults { tests, faults } = self.run_batch(&tree, &choice, &files, visibility)?;
            for (test, result) in tests {
                results.add(TestId::new(test.file, self.mask(&test.name)), self.mask_result(result));
            }
            results.faults.extend(faults.into_iter().map(|(file, result)| (file, self.mask_result(result))));
        }
        Ok(results)
    }

    /// Masks secrets in an excerpt or a test's name. A name can hold one if it is made from a parameter.
    fn mask(&self, text: &str) -> String {
        secret::mask(&self.allow_list.secrets.mask(text))
    }

    fn mask_result(&self, result: TestResult) -> TestResult {
        TestResult {
            excerpt: self.mask(&result.excerpt),
            missing: result.missing.as_deref().map(|it| self.mask(it)),
            ..result
        }
    }

    /// Runs the tests of some files with one runner. A test that hangs or ends the process stops the rest from running,
    /// so the batch is run again without it.
    fn run_batch(
        &self,
        tree: &Tree,
        choice: &RunnerChoice,
        files: &[String],
        visibility: Visibility,
    ) -> Result<TestResults> {
        let mut unfinished = BTreeMap::new();
        for round in 0.. {
            let skip: Vec<_> = unfinished.keys().cloned().collect();
            let selection = TestSelection { files, only: None, skip: &skip };
            let mut output = self.run_selection(tree, choice, &selection, visibility)?;
            let new: Vec<_> = output.unfinished.iter().filter(|test| !skip.contains(test)).collect();
            if new.is_empty() || round == MAX_RERUNS {
                output.results.tests.extend(unfinished);
                return Ok(output.results);
            }
            unfinished.extend(new.into_iter().map(|test| (test.clone(), output.results.of(test))));
        }
        unreachable!("the last round returns")
    }

    pub(super) fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        if self.settings.test.is_some() {
            return Ok(Some(RunnerChoice::new(&CustomRunner, "")));
        }
        ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.runner_for(tree, file).transpose()).transpose()
    }

    pub(super) fn checkout_folder(&self) -> Result<PathBuf> {
        let mut held = locked(&self.claim);
        if let Some(claim) = &*held {
            return Ok(claim.folder.clone());
        }
        let owner = format!("{} {}", self.key, self.base.digest(is_code));
        Ok(held.insert(checkout::claim(&self.base.repo, &owner)?).folder.clone())
    }

    fn run_selection(
        &self,
        tree: &Tree,
        choice: &RunnerChoice,
        selection: &TestSelection,
        visibility: Visibility,
    ) -> Result<RunnerReport> {
        let tests = match (selection.only, selection.files) {
            _ if visibility == Visibility::Sealed => "a sealed test".to_owned(),
            (Some(test), _) => self.mask(&test.to_string()),
            (None, [file]) => file.clone(),
            (None, files) => text::count(files.len(), "test file"),
        };
        let subject = format!("{tests} with {}", choice.runner.name());
        self.in_checkout(tree, choice, visibility, |context| {
            context.progress.start(subject, choice.runner.done_mark());
            choice.runner.run(context, selection)
        })
    }

    /// Locks the checkout, makes it hold `tree` with its dependencies, and calls `work` in it.
    pub(super) fn in_checkout<T>(
        &self,
        tree: &Tree,
        choice: &RunnerChoice,
        visibility: Visibility,
        work: impl FnOnce(&mut RunnerContext) -> Result<T>,
    ) -> Result<T> {
        let mut scratch = self.set_up_checkout(visibility)?;
        self.write_tree(&mut scratch, tree)?;
        let known = locked(&self.prepared).get(&(choice.key(), visibility)).cloned();
        let variables = match known {
            Some(variables) => variables,
            None => self.prepare(
                &mut scratch,
                tree,
                (&choice.key(), &choice.folder),
                |context| choice.runner.prepare(context),
                |context| choice.runner.fetch(context),
            )?,
        };
        locked(&self.prepared).insert((choice.key(), visibility), variables.clone());
        let result = work(&mut RunnerContext { variables, ..self.context(&mut scratch, tree, &choice.folder) });
        if visibility == Visibility::Sealed {
            self.write_tree(&mut scratch, &self.base)?;
        }
        result
    }

    /// Locks the checkout, and runs `[bug] setup` in it unless that has been done.
    pub(super) fn set_up_checkout(&self, visibility: Visibility) -> Result<ScratchCheckout> {
        let mut scratch = ScratchCheckout::acquire(
            self.checkout_folder()?,
            &self.base.repo.root,
            &self.shared_deps,
            &self.key,
            visibility,
            &self.cancel,
        )?;
        scratch.has_trusted_downloads = !self.has_own_dependencies;
        if scratch.has_lost_fetched_files() {
            scratch.forget_fetches();
            locked(&self.prepared).clear();
        }
        if let Some(setup) = &self.settings.setup {
            self.fetch_once(&mut scratch, SETUP, "", |context| {
                context.run_with_network(&CommandLine::of(["sh", "-c", setup]))
            })?;
        }
        Ok(scratch)
    }

    /// Prepares the project in `folder`, and returns the variables that its commands need. If it is not ready, the fetch
    /// called `name` is done first.
    pub(super) fn prepare(
        &self,
        scratch: &mut ScratchCheckout,
        tree: &Tree,
        (name, folder): (&str, &str),
        prepare: impl Fn(&mut RunnerContext) -> Result<Readiness>,
        fetch: impl Fn(&mut RunnerContext) -> Result<()>,
    ) -> Result<Variables> {
        let mut context = self.context(scratch, tree, folder);
        if prepare(&mut context)?.is_ok() {
            return Ok(context.variables);
        }
        self.fetch_once(scratch, name, folder, fetch)?;
        self.write_tree(scratch, tree)?;
        let mut context = self.context(scratch, tree, folder);
        prepare(&mut context)?.map_err(|problem| Error::new(Code::BugSetup, problem))?;
        Ok(context.variables)
    }

    /// Writes a tree to the checkout and resets the home folder. Only the caches remain from earlier commands.
    pub(super) fn write_tree(&self, scratch: &mut ScratchCheckout, tree: &Tree) -> Result<()> {
        scratch.write_tree(tree, &self.shared_deps)?;
        self.allow_list.fill_home(&scratch.home(), false)
    }

    pub(super) fn context<'a>(
        &'a self,
        scratch: &'a mut ScratchCheckout,
        tree: &'a Tree,
        folder: &'a str,
    ) -> RunnerContext<'a> {
        let variables = environment::of(&self.allow_list.variables, &self.settings.env, scratch, &self.shared_deps);
        RunnerContext {
            settings: &self.settings,
            sandbox: &self.sandbox,
            allow_list: &self.allow_list,
            shared_deps: &self.shared_deps,
            cancel: &self.cancel,
            is_test_in: layout::is_test_in,
            may_run_install_scripts: self.fetch_policy == FetchPolicy::Everything,
            progress: TestProgress::new(&self.activity),
            variables,
            scratch,
            tree,
            folder,
        }
    }
}

/// Whether a file counts toward a checkout's digest. Markdown does not, because filing a bug commits some, and that
/// must not cost a second set-up.
fn is_code(path: &str) -> bool {
    !path.ends_with(".md")
}

pub(super) fn unknown_runner(file: &str) -> Error {
    let mut names: Vec<_> = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.runner_names()).copied().collect();
    let last = names.pop().unwrap_or_default();
    let built_in = names.join(", ");
    let message =
        format!("No runner is known for {file}. {built_in} and {last} are built in. For another, set [bug] test.");
    Error::new(Code::BugSetup, message)
}
