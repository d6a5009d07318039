//! The Landlock sandbox, for a Linux system that denies namespaces. Landlock can only grant access, so a path inside an
//! allowed folder is hidden by granting everything around it.

#[cfg(not(target_os = "linux"))]
use super::policy::SandboxPolicy;
#[cfg(target_os = "linux")]
pub use linux::{gaps, restrict};

#[cfg(not(target_os = "linux"))]
pub fn gaps() -> Option<Vec<&'static str>> {
    None
}

#[cfg(not(target_os = "linux"))]
pub fn restrict(_: &SandboxPolicy) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::path::{Path, PathBuf};

    use landlock::{
        ABI, Access as _, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetError, RulesetStatus, Scope, path_beneath_rules,
    };

    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

    use crate::files;
    use crate::process::sandbox::policy::{Access, SandboxPolicy};

    const NEWEST_ABI: ABI = ABI::V10;
    const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx"];
    /// The files in `/proc` that describe the machine. The rest of `/proc` has the command lines of other processes,
    /// and a rule cannot tell those from the test's own.
    const READABLE_PROC_FILES: [&str; 8] =
        ["cpuinfo", "meminfo", "stat", "loadavg", "uptime", "version", "filesystems", "sys/vm"];
    const SHARED_MEMORY: &str = "/dev/shm";

    /// Lists what this kernel's Landlock cannot enforce. Returns `None` if the kernel has no Landlock.
    pub fn gaps() -> Option<Vec<&'static str>> {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict().handle_access(AccessFs::WriteFile).ok()?;
        let gaps = [
            (
                true,
                "Tests could learn whether a hidden file exists, change the modes and dates of files, and write to what set-up made.",
            ),
            (true, "Tests could not read /proc/self, so one that measures its own process could fail."),
            (true, "There was no private network, so a test that needs loopback could fail."),
            (strict().handle_access(AccessFs::Truncate).is_err(), "Tests could truncate files."),
            (strict().handle_access(AccessNet::ConnectTcp).is_err(), "Tests could use TCP."),
            (strict().handle_access(AccessNet::ConnectSendUdp).is_err(), "Tests could use UDP."),
            (strict().handle_access(AccessFs::ResolveUnix).is_err(), "Tests could connect to Unix sockets."),
            (strict().scope(Scope::Signal).is_err(), "Tests could signal other processes."),
        ];
        Some(gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect())
    }

    /// Applies the policy to the calling thread, and to every process that it starts.
    pub fn restrict(policy: &SandboxPolicy) -> io::Result<()> {
        let paths_with =
            |wanted| policy.rules.iter().filter(move |(_, access)| **access == wanted).map(|(path, _)| path);
        let mut readable = Vec::from(READABLE_PROC_FILES.map(|name| Path::new("/proc").join(name)));
        paths_with(Access::Read).for_each(|path| gather_readable(policy, path, &mut readable));
        let listable = paths_with(Access::Read).filter(|path| path.is_dir());
        // Root could otherwise read the environment of any process, whatever the rules say.
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
        let enforce = || -> Result<_, RulesetError> {
            let mut rules =
                Ruleset::default().handle_access(AccessFs::from_all(NEWEST_ABI))?.scope(Scope::from_all(NEWEST_ABI))?;
            if !policy.network {
                rules = rules.handle_access(AccessNet::from_all(NEWEST_ABI))?;
            }
            rules
                .create()?
                .add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST_ABI)))?
                .add_rules(path_beneath_rules(
                    DEVICES.into_iter().chain(shared_memory()),
                    AccessFs::from_all(NEWEST_ABI),
                ))?
                .add_rules(path_beneath_rules(paths_with(Access::Write), AccessFs::from_all(NEWEST_ABI)))?
                .restrict_self()
        };
        match enforce().map_err(io::Error::other)?.ruleset {
            RulesetStatus::NotEnforced => Err(io::Error::other("Landlock was not enforced")),
            _ => Ok(()),
        }
    }

    /// Returns `/dev/shm` if it may be opened to tests. Python's `multiprocessing` keeps its locks there, but all
    /// programs share it, so it is allowed only while it holds nothing but locks.
    fn shared_memory() -> Option<&'static str> {
        let is_lock =
            |entry: &PathBuf| entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"sem."));
        files::entries(SHARED_MEMORY.as_ref()).ok()?.iter().all(is_lock).then_some(SHARED_MEMORY)
    }

    fn gather_readable(policy: &SandboxPolicy, path: &Path, found: &mut Vec<PathBuf>) {
        // A rule on a link would be a rule on its target.
        if policy.access(path) == Access::Hidden || path.is_symlink() {
            return;
        }
        let mut inside = policy.rules.range(path.to_owned()..).take_while(|(below, _)| below.starts_with(path));
        if inside.any(|(_, access)| *access == Access::Hidden) {
            files::entries(path).unwrap_or_default().iter().for_each(|entry| gather_readable(policy, entry, found));
        } else if path.is_dir() || path.is_file() {
            found.push(path.to_owned());
        }
    }
}
