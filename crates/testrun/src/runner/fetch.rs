//! Runs a command that gets dependencies. Only such a command has the network.

use std::ffi::OsString;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::text;

use super::context::{CommandLine, CommandPurpose, RunnerContext};
use crate::access::environment;

impl RunnerContext<'_> {
    /// Runs a package manager. A folder of the checkout is not searched for it, since a test could have written there.
    pub fn fetch(&mut self, line: &CommandLine) -> Result<()> {
        let checkout = self.scratch.checkout();
        let folders = self.variable("PATH").into_iter().flat_map(std::env::split_paths);
        let outside = folders.filter(|folder| folder.is_absolute() && !folder.starts_with(&checkout));
        self.set_variable("PATH", std::env::join_paths(outside).unwrap_or_default());
        self.run_with_network(line)
    }

    /// Runs a command with the network on, and with the package managers' caches where it can write.
    pub fn run_with_network(&mut self, line: &CommandLine) -> Result<()> {
        let allow_list = self.allow_list;
        let toolchains = self.shared_deps.toolchains;
        let is_trusted = self.scratch.has_trusted_downloads;
        // The user's own settings must not turn back on the scripts that this fetch has turned off.
        let is_fixed = |name: &OsString| {
            let mut fixed = toolchains.pairs(|toolchain| toolchain.no_script_values);
            fixed.any(|(fixed, _)| name.eq_ignore_ascii_case(fixed) && self.variable(fixed).is_some())
        };
        let of_registries: Vec<_> =
            allow_list.registries.variables(is_trusted).into_iter().filter(|(name, _)| !is_fixed(name)).collect();
        self.variables.extend(of_registries);
        allow_list.fill_home(&self.scratch.home(), is_trusted)?;
        let downloads = self.scratch.downloads();
        let download_caches = || toolchains.pairs(|toolchain| toolchain.download_caches);
        // npm reads its variables in any case, so the user's spelling must go too.
        self.variables
            .retain(|name, _| download_caches().all(|(cache_variable, _)| !name.eq_ignore_ascii_case(cache_variable)));
        self.variables.extend(environment::caches(toolchains, &downloads.join("build")));
        download_caches().for_each(|(name, folder)| self.set_variable(name, downloads.join(folder)));
        toolchains.pairs(|toolchain| toolchain.fetch_values).for_each(|(name, value)| self.set_variable(name, value));
        let finished = self.run(CommandPurpose::Fetch, line)?;
        if finished.succeeded() {
            return Ok(());
        }
        let reason = self
            .result_if_stopped(&finished)
            .map_or_else(|| self.tail_excerpt(&finished.output()), |stopped| stopped.excerpt);
        let message = format!(
            "Fetching dependencies with `{}` failed: {}",
            self.display_command(line),
            text::collapse_whitespace(&reason)
        );
        let next_step = match is_trusted {
            true => "Install them yourself, or correct [bug] setup.",
            false => "A change's own dependencies are fetched with no credentials. Install them yourself.",
        };
        Err(Error::new(Code::BugSetup, message).with_advice(next_step))
    }
}
