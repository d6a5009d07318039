//! Where tests are run: one named test alone, or the tests of some files in batches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

use super::allow_list::AllowList;
use super::environment::{self, Variables};
use super::path_dependencies::is_manifest;
use super::result::{TestClass, TestId, TestResult, TestResults, TestRun};
use super::runner_context::{CommandLine, RunnerContext};
use super::runners::TestSelection;
use super::scratch_checkout::{ScratchCheckout, Visibility};
use super::shared_deps::SharedDeps;
use super::toolchain::RunnerChoice;
use crate::config::{self, BugSettings, Config};
use crate::error::{Code, Error, Result};
use crate::git::{Edits, Tree};
use crate::process::locked;
use crate::process::sandbox::Sandbox;
use crate::{secret, text};

/// How many tests that hang or end the process a batch is run past.
const MOST_CULPRITS: usize = 4;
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
    key: String,
    /// What each toolchain was found to need.
    prepared: Mutex<HashMap<(RunnerChoice, Visibility), Variables>>,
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
        let has_own_dependencies = trusted.as_ref().is_none_or(|it| it.digest(is_manifest) != base.digest(is_manifest));
        let fetched = trusted.as_ref().filter(|_| !has_own_dependencies).unwrap_or(&base);
        // Filing a bug commits Markdown, and that must not cost a second set-up.
        let code = fetched.digest(|path| !path.ends_with(".md"));
        let key = text::digest(&format!("{code} {has_own_dependencies} {:?}", settings.setup));
        let shared_deps = SharedDeps::find(&base, trusted.as_ref(), &settings.share, settings.setup.is_some())?;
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
        let toolchain =
            RunnerChoice::of(&tree, &test.file, &self.settings)?.ok_or_else(|| unknown_runner(&test.file))?;
        let selection = TestSelection { files: std::slice::from_ref(&test.file), only: Some(test), skip: &[] };
        let output =
            self.in_checkout(&tree, &toolchain, side, |context| toolchain.runner().run(context, &selection))?;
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
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        // All at once, since each file on its own would start a git process.
        tree.texts_of(files.iter().map(String::as_str))?;
        for file in files.iter().filter(|file| tree.has(file)) {
            match RunnerChoice::of(&tree, file, &self.settings)? {
                Some(toolchain) => batches.entry(toolchain).or_default().push(file.clone()),
                None => {
                    drop(results.faults.insert(
                        file.clone(),
                        TestResult::new(TestClass::NothingCollected, "No runner is known for it."),
                    ))
                }
            }
        }
        for (toolchain, files) in batches {
            let TestResults { tests, faults } = self.batch(&tree, &toolchain, &files, side)?;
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
    fn batch(&self, tree: &Tree, toolchain: &RunnerChoice, files: &[String], side: Visibility) -> Result<TestResults> {
        let mut unfinished = BTreeMap::new();
        for round in 0.. {
            let skip: Vec<_> = unfinished.keys().cloned().collect();
            let selection = TestSelection { files, only: None, skip: &skip };
            let mut output =
                self.in_checkout(tree, toolchain, side, |context| toolchain.runner().run(context, &selection))?;
            let new: Vec<_> = output.unfinished.iter().filter(|test| !skip.contains(test)).collect();
            if new.is_empty() || round == MOST_CULPRITS {
                output.results.tests.extend(unfinished);
                return Ok(output.results);
            }
            unfinished.extend(new.into_iter().map(|test| (test.clone(), output.results.of(test))));
        }
        unreachable!("the last round returns")
    }

    fn in_checkout<T>(
        &self,
        tree: &Tree,
        toolchain: &RunnerChoice,
        side: Visibility,
        work: impl FnOnce(&mut RunnerContext) -> Result<T>,
    ) -> Result<T> {
        let mut scratch = ScratchCheckout::take(&self.base.repo, &self.shared_deps, &self.key, side, &self.cancel)?;
        scratch.has_trusted_downloads = !self.has_own_dependencies;
        if scratch.has_lost_something() {
            scratch.forget_fetches();
            locked(&self.prepared).clear();
        }
        if let Some(setup) = &self.settings.setup {
            self.fetch_once(&mut scratch, SETUP, "", |context| context.set_up(&CommandLine::of(["sh", "-c", setup])))?;
        }
        self.put(&mut scratch, tree)?;
        let known = locked(&self.prepared).get(&(toolchain.clone(), side)).cloned();
        let variables = known.map_or_else(|| self.prepare(&mut scratch, tree, toolchain), Ok)?;
        locked(&self.prepared).insert((toolchain.clone(), side), variables.clone());
        let result = work(&mut RunnerContext { variables, ..self.context(&mut scratch, tree, &toolchain.folder) });
        if side == Visibility::Sealed {
            self.put(&mut scratch, &self.base)?;
        }
        result
    }

    fn prepare(&self, scratch: &mut ScratchCheckout, tree: &Tree, toolchain: &RunnerChoice) -> Result<Variables> {
        let runner = toolchain.runner();
        let folder = &toolchain.folder;
        let mut context = self.context(scratch, tree, folder);
        if runner.prepare(&mut context)?.is_ok() {
            return Ok(context.variables);
        }
        self.fetch_once(scratch, &format!("{toolchain:?}"), folder, |context| runner.fetch(context))?;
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

    fn context<'a>(&'a self, scratch: &'a mut ScratchCheckout, tree: &'a Tree, folder: &'a str) -> RunnerContext<'a> {
        let variables = environment::of(&self.allow_list.variables, &self.settings.env, scratch, &self.shared_deps);
        RunnerContext { executor: self, variables, scratch, tree, folder }
    }
}

fn unknown_runner(file: &str) -> Error {
    let message = format!(
        "No runner is known for {file}. Cargo, pytest, Go, Vitest, Jest and node --test are built in. For another, set [bug] test."
    );
    Error::new(Code::BugSetup, message)
}
