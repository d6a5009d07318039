//! Fetches a project's dependencies, once, with the network on. Untrusted code never runs where it could read a
//! credential.

use bugjury_core::error::Result;
use bugjury_core::git::Tree;

use crate::access::environment;
use crate::checkout::ScratchCheckout;
use crate::ecosystem::{ECOSYSTEMS, toolchains};
use crate::executor::{FetchPolicy, TestExecutor};
use crate::result::Visibility;
use crate::runner::RunnerContext;

impl TestExecutor {
    /// Calls `fetch`, unless the fetch called `name` has been done in this checkout. `folder` is where its commands
    /// start.
    pub(super) fn fetch_once(
        &self,
        scratch: &mut ScratchCheckout,
        name: &str,
        folder: &str,
        fetch: impl Fn(&mut RunnerContext) -> Result<()>,
    ) -> Result<()> {
        let has_folder = |tree: &Tree| folder.is_empty() || tree.has_folder(folder);
        let manifest_tree = self.trusted.as_ref().filter(|_| !self.has_own_dependencies).unwrap_or(&self.base);
        let is_restricted = self.fetch_policy == FetchPolicy::TrustedOnly;
        if scratch.state.fetched.contains(name)
            || (is_restricted && self.trusted.is_none())
            || !has_folder(manifest_tree)
        {
            return Ok(());
        }
        let visibility = std::mem::replace(&mut scratch.visibility, Visibility::Open);
        let protects_dependencies = std::mem::take(&mut scratch.protects_dependencies);
        let run = |scratch: &mut ScratchCheckout, tree: &Tree, is_trusted: bool| {
            scratch.has_trusted_downloads = is_trusted;
            scratch.forget_what_tests_wrote();
            self.write_tree(scratch, tree)?;
            // A change's own `[bug] env` could name another registry, or a script to load.
            let configured = if is_trusted { &self.trusted_env } else { &self.settings.env };
            let variables = environment::of(&self.allow_list.variables, configured, scratch, &self.shared_deps);
            let mut context = RunnerContext { variables, ..self.context(scratch, tree, folder) };
            let without_scripts = toolchains().pairs(|toolchain| toolchain.no_script_values).filter(|_| is_restricted);
            without_scripts.for_each(|(name, value)| context.set_variable(name, value));
            ECOSYSTEMS.iter().try_for_each(|ecosystem| ecosystem.prepare_fetch(&mut context))?;
            fetch(&mut context)
        };
        let fetched = match self.trusted.as_ref() {
            Some(trusted) if !self.has_own_dependencies => run(scratch, trusted, true).map(|()| trusted)?,
            trusted => {
                // Fetch for the trusted code first, so that packages which need a credential are in the caches. A
                // failure is ignored here, since the next fetch reports what is missing.
                if trusted.is_some_and(|trusted| has_folder(trusted) && run(scratch, trusted, true).is_ok()) {
                    scratch.copy_trusted_downloads()?;
                }
                run(scratch, &self.base, false).map(|()| &self.base)?
            }
        };
        scratch.state.fetched.insert(name.to_owned());
        scratch.visibility = visibility;
        scratch.protects_dependencies = protects_dependencies;
        scratch.keep_fetched_files(fetched, &self.shared_deps)
    }
}
