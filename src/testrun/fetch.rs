//! Gets a project's dependencies, once, with the network on. Code that is not trusted never runs beside a credential.

use super::executor::TestExecutor;
use super::runner_context::{CommandLine, CommandPurpose, RunnerContext};
use super::scratch_checkout::{ScratchCheckout, Visibility};
use super::{environment, runners};
use crate::error::{Code, Error, Result};
use crate::git::Tree;
use crate::text;

impl TestExecutor {
    /// `name` tells this fetch from the project's others, and `folder` is where it starts.
    pub(super) fn fetch_once(
        &self,
        scratch: &mut ScratchCheckout,
        name: &str,
        folder: &str,
        fetch: impl Fn(&mut RunnerContext) -> Result<()>,
    ) -> Result<()> {
        let has_folder = |tree: &Tree| folder.is_empty() || tree.has_folder(folder);
        let listing = self.trusted.as_ref().filter(|_| !self.has_own_dependencies).unwrap_or(&self.base);
        if scratch.state.fetched.contains(name) || !has_folder(listing) {
            return Ok(());
        }
        let side = std::mem::replace(&mut scratch.side, Visibility::Open);
        let run = |scratch: &mut ScratchCheckout, tree: &Tree, is_trusted: bool| {
            scratch.has_trusted_downloads = is_trusted;
            scratch.forget_what_tests_wrote();
            self.put(scratch, tree)?;
            // A change's own `[bug] env` could name another registry, or a script to load.
            let literals = if is_trusted { &self.trusted_env } else { &self.settings.env };
            let variables = environment::of(&self.allow_list.variables, literals, scratch, &self.shared_deps);
            fetch(&mut RunnerContext { executor: self, scratch, tree, folder, variables })
        };
        let fetched = match self.trusted.as_ref() {
            Some(trusted) if !self.has_own_dependencies => run(scratch, trusted, true).map(|()| trusted)?,
            trusted => {
                // What only a credential can fetch is then in the caches. If this fails, the next fetch says why.
                if trusted.is_some_and(|trusted| has_folder(trusted) && run(scratch, trusted, true).is_ok()) {
                    scratch.copy_trusted_downloads()?;
                }
                run(scratch, &self.base, false).map(|()| &self.base)?
            }
        };
        scratch.state.fetched.insert(name.to_owned());
        scratch.side = side;
        scratch.keep(fetched, &self.shared_deps)
    }
}

impl RunnerContext<'_> {
    /// Runs a package manager. A folder of the checkout is not searched for it, since a test could have written there.
    pub fn fetch(&mut self, line: &CommandLine) -> Result<()> {
        let checkout = self.scratch.checkout();
        let folders = self.variable("PATH").into_iter().flat_map(std::env::split_paths);
        let outside = folders.filter(|folder| folder.is_absolute() && !folder.starts_with(&checkout));
        self.set("PATH", std::env::join_paths(outside).unwrap_or_default());
        self.set_up(line)
    }

    /// Runs a command with the network on, and with the package managers' caches where it can write.
    pub fn set_up(&mut self, line: &CommandLine) -> Result<()> {
        let allow_list = &self.executor.allow_list;
        let is_trusted = self.scratch.has_trusted_downloads;
        self.variables.extend(allow_list.registries.variables(is_trusted));
        allow_list.fill_home(&self.scratch.home(), is_trusted)?;
        let downloads = self.scratch.downloads();
        self.variables.retain(|name, _| !name.eq_ignore_ascii_case("npm_config_cache"));
        self.variables.extend(environment::caches(&downloads.join("build")));
        for (name, folder) in
            [("XDG_CACHE_HOME", "cache"), ("npm_config_cache", "npm"), ("GOMODCACHE", "go"), ("GOPATH", "gopath")]
        {
            self.set(name, downloads.join(folder));
        }
        // Tests can read the cache, and npm's logs in it would name the registry's credentials.
        self.set("npm_config_logs_max", "0");
        runners::use_own_cargo_home(self)?;
        let finished = self.run(CommandPurpose::Fetch, line)?;
        if finished.succeeded() {
            return Ok(());
        }
        let said = self.stopped(&finished).map_or_else(|| self.tail(&finished.output()), |stopped| stopped.excerpt);
        let message =
            format!("Fetching dependencies with `{}` failed: {}", self.shown(line), text::collapse_whitespace(&said));
        let next_step = match is_trusted {
            true => "Install them yourself, or correct [bug] setup.",
            false => "A change's own dependencies are fetched with no credentials. Install them yourself.",
        };
        Err(Error::new(Code::BugSetup, message).with_advice(next_step))
    }
}
