//! Gets a project's dependencies, once, with the network on. Code that is not trusted never runs beside a credential.

use super::bench::{Bench, Side};
use super::environment;
use super::lab::Lab;
use super::site::{Line, Purpose, Site};
use crate::error::{Code, Error, Result};
use crate::repo::Tree;
use crate::text;

impl Lab {
    /// `name` tells this fetch from the project's others, and `folder` is where it starts.
    pub(super) fn fetch_once(
        &self,
        bench: &mut Bench,
        name: &str,
        folder: &str,
        fetch: impl Fn(&mut Site) -> Result<()>,
    ) -> Result<()> {
        let has_folder = |tree: &Tree| folder.is_empty() || tree.has_folder(folder);
        let listing = self.trusted.as_ref().filter(|_| !self.has_own_dependencies).unwrap_or(&self.base);
        if bench.state.fetched.contains(name) || !has_folder(listing) {
            return Ok(());
        }
        let side = std::mem::replace(&mut bench.side, Side::Open);
        let run = |bench: &mut Bench, tree: &Tree, is_trusted: bool| {
            bench.has_trusted_downloads = is_trusted;
            bench.forget_what_tests_wrote();
            self.put(bench, tree)?;
            // A change's own `[bug] env` could name another registry, or a script to load.
            let literals = if is_trusted { &self.trusted_env } else { &self.settings.env };
            let variables = environment::of(&self.allow_list.variables, literals, bench, &self.loans);
            fetch(&mut Site { lab: self, bench, tree, folder, variables })
        };
        let fetched = match self.trusted.as_ref() {
            Some(trusted) if !self.has_own_dependencies => run(bench, trusted, true).map(|()| trusted)?,
            trusted => {
                // What only a credential can fetch is then in the caches. If this fails, the next fetch says why.
                if trusted.is_some_and(|trusted| has_folder(trusted) && run(bench, trusted, true).is_ok()) {
                    bench.copy_trusted_downloads()?;
                }
                run(bench, &self.base, false).map(|()| &self.base)?
            }
        };
        bench.state.fetched.insert(name.to_owned());
        bench.side = side;
        bench.keep(fetched, &self.loans)
    }
}

impl Site<'_> {
    /// Runs a package manager. A folder of the checkout is not searched for it, since a test could have written there.
    pub fn fetch(&mut self, line: &Line) -> Result<()> {
        let checkout = self.bench.checkout();
        let folders = self.variable("PATH").into_iter().flat_map(std::env::split_paths);
        let outside = folders.filter(|folder| folder.is_absolute() && !folder.starts_with(&checkout));
        self.set("PATH", std::env::join_paths(outside).unwrap_or_default());
        self.set_up(line)
    }

    /// Runs a command with the network on, and with the package managers' caches where it can write.
    pub fn set_up(&mut self, line: &Line) -> Result<()> {
        let allow_list = &self.lab.allow_list;
        let is_trusted = self.bench.has_trusted_downloads;
        self.variables.extend(allow_list.registries.variables(is_trusted));
        allow_list.fill_home(&self.bench.home(), is_trusted)?;
        let downloads = self.bench.downloads();
        self.variables.retain(|name, _| !name.eq_ignore_ascii_case("npm_config_cache"));
        self.variables.extend(environment::caches(&downloads.join("build")));
        for (name, folder) in
            [("XDG_CACHE_HOME", "cache"), ("npm_config_cache", "npm"), ("GOMODCACHE", "go"), ("GOPATH", "gopath")]
        {
            self.set(name, downloads.join(folder));
        }
        // Tests can read the cache, and npm's logs in it would name the registry's credentials.
        self.set("npm_config_logs_max", "0");
        super::runners::use_own_cargo_home(self)?;
        let finished = self.run(Purpose::Fetch, line)?;
        if finished.succeeded() {
            return Ok(());
        }
        let said = self.stopped(&finished).map_or_else(|| self.tail(&finished.output()), |stopped| stopped.excerpt);
        let message = format!("Fetching dependencies with `{}` failed: {}", self.shown(line), text::squeeze(&said));
        let next_step = match is_trusted {
            true => "Install them yourself, or correct [bug] setup.",
            false => "A change's own dependencies are fetched with no credentials. Install them yourself.",
        };
        Err(Error::new(Code::BugSetup, message).then(next_step))
    }
}
