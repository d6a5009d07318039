//! Where tests are run: one named test alone, or the tests of some files in batches.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

use super::allow_list::AllowList;
use super::bench::{Bench, Side};
use super::environment::{self, Variables};
use super::loans::Loans;
use super::path_dependencies::is_manifest;
use super::runners::Ask;
use super::site::{Line, Site};
use super::toolchain::Toolchain;
use super::trial::{Class, Ended, Survey, TestId, Trial};
use crate::config::{self, BugSettings, Config};
use crate::error::{Code, Error, Result};
use crate::process::locked;
use crate::process::sandbox::Sandbox;
use crate::repo::{Edits, Tree};
use crate::{secret, text};

/// How many tests that hang or end the process a batch is run past.
const MOST_CULPRITS: usize = 4;
const SETUP: &str = "setup";

pub struct Lab {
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
    pub(super) loans: Loans,
    pub(super) allow_list: AllowList,
    pub(super) cancel: CancellationToken,
    key: String,
    /// What each toolchain was found to need.
    prepared: Mutex<HashMap<(Toolchain, Side), Variables>>,
}

impl Lab {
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
        let loans = Loans::find(&base, trusted.as_ref(), &settings.share, settings.setup.is_some())?;
        let trees: Vec<_> = [&base].into_iter().chain(&trusted).collect();
        Ok(Self {
            allow_list: AllowList::of(&trees, &loans, &committed.sandbox)?,
            base,
            settings,
            sandbox,
            trusted,
            trusted_env: committed.bug.env,
            has_own_dependencies,
            loans,
            cancel,
            key,
            prepared: Mutex::default(),
        })
    }

    pub fn one(&self, edits: &Edits, test: &TestId, side: Side) -> Result<Trial> {
        let tree = self.base.with(edits);
        let not_run =
            |why| Trial { command: String::new(), class: Class::NothingCollected, excerpt: why, missing: None };
        if !tree.has(&test.file) {
            return Ok(not_run(format!("There is no file {}.", test.file)));
        }
        let toolchain = Toolchain::of(&tree, &test.file, &self.settings)?.ok_or_else(|| unknown_runner(&test.file))?;
        let ask = Ask { files: std::slice::from_ref(&test.file), only: Some(test), skip: &[] };
        let harvest = self.on_site(&tree, &toolchain, side, |site| toolchain.runner().run(site, &ask))?;
        let Ended { class, excerpt, missing, .. } = self.masked(harvest.survey.alone(test));
        Ok(Trial { command: harvest.command, class, excerpt, missing })
    }

    /// Runs a test on code that it should fail on. Red counts only if it is red again.
    pub fn twice(&self, edits: &Edits, test: &TestId, side: Side) -> Result<Trial> {
        let first = self.one(edits, test, side)?;
        if first.class != Class::Assertion {
            return Ok(first);
        }
        Ok(match self.one(edits, test, side)?.class {
            Class::Assertion => first,
            second => Trial {
                class: Class::Flaky,
                excerpt: format!("First assertion, then {second}.\n{}", first.excerpt),
                ..first
            },
        })
    }

    pub fn many(&self, edits: &Edits, files: &[String], side: Side) -> Result<Survey> {
        let (tree, mut survey) = (self.base.with(edits), Survey::default());
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        // All at once, since each file on its own would start a git process.
        tree.texts_of(files.iter().map(String::as_str))?;
        for file in files.iter().filter(|file| tree.has(file)) {
            match Toolchain::of(&tree, file, &self.settings)? {
                Some(toolchain) => batches.entry(toolchain).or_default().push(file.clone()),
                None => drop(
                    survey
                        .faults
                        .insert(file.clone(), Ended::new(Class::NothingCollected, "No runner is known for it.")),
                ),
            }
        }
        for (toolchain, files) in batches {
            let Survey { tests, faults } = self.batch(&tree, &toolchain, &files, side)?;
            for (test, ended) in tests {
                survey.add(TestId::new(test.file, self.mask(&test.name)), self.masked(ended));
            }
            survey.faults.extend(faults.into_iter().map(|(file, ended)| (file, self.masked(ended))));
        }
        Ok(survey)
    }

    /// A test's name can hold a secret too, if it is made from a parameter.
    fn mask(&self, text: &str) -> String {
        secret::mask(&self.allow_list.secrets.mask(text))
    }

    fn masked(&self, ended: Ended) -> Ended {
        Ended { excerpt: self.mask(&ended.excerpt), missing: ended.missing.as_deref().map(|it| self.mask(it)), ..ended }
    }

    /// A test that hangs or ends the process takes the rest with it, so the batch is run again without it.
    fn batch(&self, tree: &Tree, toolchain: &Toolchain, files: &[String], side: Side) -> Result<Survey> {
        let mut culprits = BTreeMap::new();
        for round in 0.. {
            let skip: Vec<_> = culprits.keys().cloned().collect();
            let ask = Ask { files, only: None, skip: &skip };
            let mut harvest = self.on_site(tree, toolchain, side, |site| toolchain.runner().run(site, &ask))?;
            let new: Vec<_> = harvest.culprits.iter().filter(|test| !skip.contains(test)).collect();
            if new.is_empty() || round == MOST_CULPRITS {
                harvest.survey.tests.extend(culprits);
                return Ok(harvest.survey);
            }
            culprits.extend(new.into_iter().map(|test| (test.clone(), harvest.survey.of(test))));
        }
        unreachable!("the last round returns")
    }

    fn on_site<T>(
        &self,
        tree: &Tree,
        toolchain: &Toolchain,
        side: Side,
        work: impl FnOnce(&mut Site) -> Result<T>,
    ) -> Result<T> {
        let mut bench = Bench::take(&self.base.repo, &self.loans, &self.key, side, &self.cancel)?;
        bench.has_trusted_downloads = !self.has_own_dependencies;
        if bench.has_lost_something() {
            bench.forget_fetches();
            locked(&self.prepared).clear();
        }
        if let Some(setup) = &self.settings.setup {
            self.fetch_once(&mut bench, SETUP, "", |site| site.set_up(&Line::of(["sh", "-c", setup])))?;
        }
        self.put(&mut bench, tree)?;
        let known = locked(&self.prepared).get(&(toolchain.clone(), side)).cloned();
        let variables = known.map_or_else(|| self.prepare(&mut bench, tree, toolchain), Ok)?;
        locked(&self.prepared).insert((toolchain.clone(), side), variables.clone());
        let result = work(&mut Site { variables, ..self.site(&mut bench, tree, &toolchain.folder) });
        if side == Side::Sealed {
            self.put(&mut bench, &self.base)?;
        }
        result
    }

    fn prepare(&self, bench: &mut Bench, tree: &Tree, toolchain: &Toolchain) -> Result<Variables> {
        let (runner, folder) = (toolchain.runner(), &toolchain.folder);
        let mut site = self.site(bench, tree, folder);
        if runner.prepare(&mut site)?.is_ok() {
            return Ok(site.variables);
        }
        self.fetch_once(bench, &format!("{toolchain:?}"), folder, |site| runner.fetch(site))?;
        self.put(bench, tree)?;
        let mut site = self.site(bench, tree, folder);
        runner.prepare(&mut site)?.map_err(|lacking| Error::new(Code::BugSetup, lacking))?;
        Ok(site.variables)
    }

    /// Leaves nothing of an earlier command but the caches.
    pub(super) fn put(&self, bench: &mut Bench, tree: &Tree) -> Result<()> {
        bench.put(tree, &self.loans)?;
        self.allow_list.fill_home(&bench.home(), false)
    }

    fn site<'a>(&'a self, bench: &'a mut Bench, tree: &'a Tree, folder: &'a str) -> Site<'a> {
        let variables = environment::of(&self.allow_list.variables, &self.settings.env, bench, &self.loans);
        Site { lab: self, variables, bench, tree, folder }
    }
}

fn unknown_runner(file: &str) -> Error {
    let message = format!(
        "No runner is known for {file}. Cargo, pytest, Go, Vitest, Jest and node --test are built in. For another, set [bug] test."
    );
    Error::new(Code::BugSetup, message)
}
