//! Where tests are run: one named test alone, or the tests of some files in batches.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

use bugjury_core::config::{self, BugSettings, Config};
use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::{Edits, Tree};
use bugjury_core::process::locked;
use bugjury_core::process::sandbox::Sandbox;
use bugjury_core::{secret, text};
use tokio_util::sync::CancellationToken;

use crate::access::AllowList;
use crate::access::environment::{self, Variables};
use crate::checkout::{self, CheckoutClaim, ScratchCheckout, SharedDeps};
use crate::custom_runner::CustomRunner;
use crate::ecosystem::{ECOSYSTEMS, toolchains};
use crate::layout;
use crate::result::{TestClass, TestId, TestResult, TestResults, TestRun, Visibility};
use crate::runner::{CommandLine, RunnerChoice, RunnerContext, TestSelection};

/// How many tests that hang or end the process a batch is run past.
const MOST_RERUNS: usize = 4;
const SETUP: &str = "setup";

pub struct TestExecutor {
    /// The untouched code.
    pub base: Tree,
    pub settings: BugSettings,
    pub sandbox: Sandbox,
    /// The code that may run beside the user's registry credentials: the base of the change, if there is one.
    pub(super) trusted: Option<Tree>,
    /// `[bug] env`, as the trusted code has it.
    pub(super) trusted_env: BTreeMap<String, String>,
    /// The untouched code does not depend on the same packages as the trusted code.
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
    /// `[bug] setup` has the network, so it is taken from the `trusted` code, whatever `settings` say.
    pub fn open(
        base: Tree,
        trusted: Option<Tree>,
        settings: BugSettings,
        sandbox: Sandbox,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let committed = trusted.as_ref().map(|tree| tree.file(config::PROJECT_FILE)).transpose()?.flatten();
        let committed = Config::load(committed.as_ref().map(|file| &*file.bytes))?;
        let settings = BugSettings { setup: committed.bug.setup, ..settings };
        let is_manifest = |path: &str| toolchains().is_manifest(path);
        let has_own_dependencies = trusted.as_ref().is_none_or(|it| it.digest(is_manifest) != base.digest(is_manifest));
        let fetched = trusted.as_ref().filter(|_| !has_own_dependencies).unwrap_or(&base);
        let code = fetched.digest(is_code);
        let key = text::digest(&format!("{code} {has_own_dependencies} {:?}", settings.setup));
        let shared_deps =
            SharedDeps::find(toolchains(), &base, trusted.as_ref(), &settings.share, settings.setup.is_some())?;
        let trees: Vec<_> = [&base].into_iter().chain(&trusted).collect();
        Ok(Self {
            allow_list: AllowList::of(&trees, &shared_deps, &committed.sandbox)?,
            base,
            settings,
            sandbox,
            trusted,
            trusted_env: committed.bug.env,
            has_own_dependencies,
            shared_deps,
            cancel,
            key,
            claim: Mutex::default(),
            prepared: Mutex::default(),
        })
    }

    pub fn run_test(&self, edits: &Edits, test: &TestId, side: Visibility) -> Result<TestRun> {
        let tree = self.base.with(edits);
        let not_run =
            |why| TestRun { command: String::new(), class: TestClass::NothingCollected, excerpt: why, missing: None };
        if !tree.has(&test.file) {
            return Ok(not_run(format!("There is no file {}.", test.file)));
        }
        let choice = self.runner_for(&tree, &test.file)?.ok_or_else(|| unknown_runner(&test.file))?;
        let selection = TestSelection { files: std::slice::from_ref(&test.file), only: Some(test), skip: &[] };
        let output = self.in_checkout(&tree, &choice, side, |context| choice.runner.run(context, &selection))?;
        let TestResult { class, excerpt, missing, .. } = self.masked(output.results.alone(test));
        Ok(TestRun { command: output.command, class, excerpt, missing })
    }

    /// Runs a test on code that it should fail on. Red counts only if it is red again.
    pub fn run_twice(&self, edits: &Edits, test: &TestId, side: Visibility) -> Result<TestRun> {
        let first = self.run_test(edits, test, side)?;
        if first.class != TestClass::Assertion {
            return Ok(first);
        }
        Ok(match self.run_test(edits, test, side)?.class {
            TestClass::Assertion => first,
            second => TestRun {
                class: TestClass::Flaky,
                excerpt: format!("First assertion, then {second}.\n{}", first.excerpt),
                ..first
            },
        })
    }

    pub fn run_files(&self, edits: &Edits, files: &[String], side: Visibility) -> Result<TestResults> {
        let tree = self.base.with(edits);
        let mut results = TestResults::default();
        let mut batches = BTreeMap::new();
        // All at once, since each file on its own would start a git process.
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
            let TestResults { tests, faults } = self.batch(&tree, &choice, &files, side)?;
            for (test, ended) in tests {
                results.add(TestId::new(test.file, self.mask(&test.name)), self.masked(ended));
            }
            results.faults.extend(faults.into_iter().map(|(file, ended)| (file, self.masked(ended))));
        }
        Ok(results)
    }

    /// A test's name can hold a secret too, if it is made from a parameter.
    fn mask(&self, text: &str) -> String {
        secret::mask(&self.allow_list.secrets.mask(text))
    }

    fn masked(&self, ended: TestResult) -> TestResult {
        TestResult {
            excerpt: self.mask(&ended.excerpt),
            missing: ended.missing.as_deref().map(|it| self.mask(it)),
            ..ended
        }
    }

    /// A test that hangs or ends the process takes the rest with it, so the batch is run again without it.
    fn batch(&self, tree: &Tree, choice: &RunnerChoice, files: &[String], side: Visibility) -> Result<TestResults> {
        let mut unfinished = BTreeMap::new();
        for round in 0.. {
            let skip: Vec<_> = unfinished.keys().cloned().collect();
            let selection = TestSelection { files, only: None, skip: &skip };
            let mut output = self.in_checkout(tree, choice, side, |context| choice.runner.run(context, &selection))?;
            let new: Vec<_> = output.unfinished.iter().filter(|test| !skip.contains(test)).collect();
            if new.is_empty() || round == MOST_RERUNS {
                output.results.tests.extend(unfinished);
                return Ok(output.results);
            }
            unfinished.extend(new.into_iter().map(|test| (test.clone(), output.results.of(test))));
        }
        unreachable!("the last round returns")
    }

    fn runner_for(&self, tree: &Tree, file: &str) -> Result<Option<RunnerChoice>> {
        if self.settings.test.is_some() {
            return Ok(Some(RunnerChoice::new(&CustomRunner, "")));
        }
        ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.runner_for(tree, file).transpose()).transpose()
    }

    fn checkout_folder(&self) -> Result<PathBuf> {
        let mut held = locked(&self.claim);
        if let Some(claim) = &*held {
            return Ok(claim.folder.clone());
        }
        let owner = format!("{} {}", self.key, self.base.digest(is_code));
        Ok(held.insert(checkout::claim(&self.base.repo, &owner)?).folder.clone())
    }

    fn in_checkout<T>(
        &self,
        tree: &Tree,
        choice: &RunnerChoice,
        side: Visibility,
        work: impl FnOnce(&mut RunnerContext) -> Result<T>,
    ) -> Result<T> {
        let mut scratch = ScratchCheckout::take(
            self.checkout_folder()?,
            &self.base.repo.root,
            &self.shared_deps,
            &self.key,
            side,
            &self.cancel,
        )?;
        scratch.has_trusted_downloads = !self.has_own_dependencies;
        if scratch.has_lost_something() {
            scratch.forget_fetches();
            locked(&self.prepared).clear();
        }
        if let Some(setup) = &self.settings.setup {
            self.fetch_once(&mut scratch, SETUP, "", |context| context.set_up(&CommandLine::of(["sh", "-c", setup])))?;
        }
        self.put(&mut scratch, tree)?;
        let known = locked(&self.prepared).get(&(choice.key(), side)).cloned();
        let variables = known.map_or_else(|| self.prepare(&mut scratch, tree, choice), Ok)?;
        locked(&self.prepared).insert((choice.key(), side), variables.clone());
        let result = work(&mut RunnerContext { variables, ..self.context(&mut scratch, tree, &choice.folder) });
        if side == Visibility::Sealed {
            self.put(&mut scratch, &self.base)?;
        }
        result
    }

    fn prepare(&self, scratch: &mut ScratchCheckout, tree: &Tree, choice: &RunnerChoice) -> Result<Variables> {
        let runner = choice.runner;
        let folder = &choice.folder;
        let mut context = self.context(scratch, tree, folder);
        if runner.prepare(&mut context)?.is_ok() {
            return Ok(context.variables);
        }
        self.fetch_once(scratch, &choice.key(), folder, |context| runner.fetch(context))?;
        self.put(scratch, tree)?;
        let mut context = self.context(scratch, tree, folder);
        runner.prepare(&mut context)?.map_err(|lacking| Error::new(Code::BugSetup, lacking))?;
        Ok(context.variables)
    }

    /// Leaves nothing of an earlier command but the caches.
    pub(super) fn put(&self, scratch: &mut ScratchCheckout, tree: &Tree) -> Result<()> {
        scratch.put(tree, &self.shared_deps)?;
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
            variables,
            scratch,
            tree,
            folder,
        }
    }
}

/// Filing a bug commits Markdown, and that must not cost a second set-up.
fn is_code(path: &str) -> bool {
    !path.ends_with(".md")
}

fn unknown_runner(file: &str) -> Error {
    let mut names: Vec<_> = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.runner_names()).copied().collect();
    let last = names.pop().unwrap_or_default();
    let built_in = names.join(", ");
    let message =
        format!("No runner is known for {file}. {built_in} and {last} are built in. For another, set [bug] test.");
    Error::new(Code::BugSetup, message)
}
