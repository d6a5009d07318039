//! A copy of the entries of `/etc` that every command may read, so that bubblewrap mounts one folder and not thirty.
//! It reads the whole mount table again for each mount, so those took half of its time.
//!
//! The copy only saves time. Where it cannot be had, or would not show what a policy allows, the entries are mounted.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, io};

use super::policy::{Access, SandboxPolicy};
use crate::error::{Error, Result};
use crate::files;
use crate::lock::Lock;

/// How long to wait for others that are only comparing the copy with `/etc`.
const LOCK_WAIT: Duration = Duration::from_millis(100);

/// The copy is compared with `/etc` once, when the first command needs it.
pub struct EtcCopy {
    /// This is `/etc`, except in tests.
    source: PathBuf,
    /// What the copy holds.
    allowed: AllowedPaths,
    /// The folder that holds the copy and its lock.
    folder: PathBuf,
    /// A shared lock, once the copy is known to be up to date. No process rewrites the copy while it is held.
    lock: OnceLock<Option<Lock>>,
}

/// What a policy shows of one folder.
#[derive(PartialEq)]
struct AllowedPaths {
    rules: Vec<(PathBuf, Access)>,
    links: Vec<PathBuf>,
}

/// All that lies in a folder, by relative path. A folder comes before its contents.
type Contents = BTreeMap<PathBuf, CopiedEntry>;

#[derive(PartialEq)]
enum CopiedEntry {
    Folder,
    Link(PathBuf),
    File(Vec<u8>, Permissions),
}

impl AllowedPaths {
    fn of(policy: &SandboxPolicy, folder: &Path) -> Self {
        let rules = policy.effective_rules().map(|(path, access)| (path.to_owned(), access));
        let links = policy.effective_links().map(|(link, _)| link.to_owned());
        Self {
            rules: rules.filter(|(path, _)| path.starts_with(folder)).collect(),
            links: links.filter(|link| link.starts_with(folder)).collect(),
        }
    }
}

impl EtcCopy {
    /// `system` must be `SandboxPolicy::system` as it is, so that no path of the user's is copied to `folder`.
    pub fn new(system: &SandboxPolicy, folder: PathBuf) -> Self {
        Self::of("/etc".into(), system, folder)
    }

    fn of(source: PathBuf, policy: &SandboxPolicy, folder: PathBuf) -> Self {
        Self { allowed: AllowedPaths::of(policy, &source), source, folder, lock: OnceLock::new() }
    }

    /// Puts one rule for the copy in place of a policy's rules for `/etc`, if the command would see the same. A command
    /// with the network gets the real files, since `resolv.conf` changes when the machine joins another network.
    pub(super) fn substitute_in(&self, policy: &mut SandboxPolicy) {
        let is_same = !policy.network && AllowedPaths::of(policy, &self.source) == self.allowed;
        if is_same && self.lock.get_or_init(|| self.bring_up_to_date().ok().flatten()).is_some() {
            policy.rules.retain(|path, _| !path.starts_with(&self.source));
            policy.rules.insert(self.source.clone(), Access::Read);
            policy.sources.insert(self.source.clone(), self.copy());
        }
    }

    fn copy(&self) -> PathBuf {
        self.folder.join("copy")
    }

    /// Returns `None` if the copy is out of date, and other commands are using it.
    fn bring_up_to_date(&self) -> Result<Option<Lock>> {
        let AllowedPaths { rules, links } = &self.allowed;
        let wanted = read(&self.source, rules.iter().map(|(path, _)| path).chain(links).cloned().collect());
        // The copy must show other users nothing that the modes of the real folders keep from them.
        files::create_private_folder(&self.folder)?;
        let lock_file = self.folder.join("lock");
        let lock_if_same = || {
            let lock = Lock::shared(&lock_file)?;
            Ok((read(&self.copy(), files::entries(&self.copy())?) == wanted).then_some(lock))
        };
        if let Some(lock) = lock_if_same()? {
            return Ok(Some(lock));
        }
        if let Some(_exclusive) = Lock::within(&lock_file, LOCK_WAIT)? {
            files::clear(&self.copy())?;
            write(&self.copy(), &wanted).map_err(Error::io("write in", &self.folder))?;
        }
        lock_if_same()
    }
}

/// Reads some paths in the folder `top`, with all below them. What cannot be read is left out, as are sockets and devices.
fn read(top: &Path, paths: Vec<PathBuf>) -> Contents {
    let relative = |path: &Path| path.strip_prefix(top).unwrap_or(path).to_owned();
    let parents = paths.iter().flat_map(|path| path.ancestors().skip(1).take_while(|above| *above != top));
    let mut contents: Contents = parents.map(|parent| (relative(parent), CopiedEntry::Folder)).collect();
    let mut queue = paths;
    while let Some(path) = queue.pop() {
        let entry = path.read_link().map(CopiedEntry::Link).or_else(|_| match path.metadata()? {
            found if found.is_dir() => {
                queue.extend(files::entries(&path).unwrap_or_default());
                Ok(CopiedEntry::Folder)
            }
            found if found.is_file() => fs::read(&path).map(|bytes| CopiedEntry::File(bytes, found.permissions())),
            _ => Err(io::ErrorKind::Unsupported.into()),
        });
        contents.extend(entry.ok().map(|entry| (relative(&path), entry)));
    }
    contents
}

fn write(top: &Path, contents: &Contents) -> io::Result<()> {
    contents.iter().try_for_each(|(path, entry)| {
        let path = top.join(path);
        match entry {
            CopiedEntry::Folder => fs::create_dir(path),
            CopiedEntry::Link(target) => files::link(target, &path).map_err(io::Error::other),
            CopiedEntry::File(bytes, mode) => {
                fs::write(&path, bytes).and_then(|()| fs::set_permissions(path, mode.clone()))
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Machine {
        top: tempfile::TempDir,
        policy: SandboxPolicy,
    }

    impl Machine {
        fn new() -> Self {
            let mut machine = Self { top: tempfile::tempdir().unwrap(), policy: SandboxPolicy::default() };
            for path in ["hosts", "shadow", "ssl/certs/a.pem", "ssl/private/a.key"] {
                files::replace(&machine.at("etc").join(path), path).unwrap();
            }
            files::link("ssl/certs".as_ref(), &machine.at("etc/certs")).unwrap();
            files::link("../private/a.key".as_ref(), &machine.at("etc/ssl/certs/key")).unwrap();
            for path in [machine.at("etc/hosts"), machine.at("etc/certs")] {
                machine.policy.set(&path, Access::Read);
            }
            machine
        }

        fn at(&self, path: &str) -> PathBuf {
            self.top.path().canonicalize().unwrap().join(path)
        }

        fn new_copy(&self) -> EtcCopy {
            EtcCopy::of(self.at("etc"), &self.policy, self.at("cache"))
        }

        /// Returns whether a command with this policy gets the copy.
        fn uses(&self, copy: &EtcCopy, mut policy: SandboxPolicy) -> bool {
            copy.substitute_in(&mut policy);
            policy.sources.get(&self.at("etc")) == Some(&self.at("cache/copy"))
        }

        fn copied(&self, path: &str) -> Option<String> {
            fs::read_to_string(self.at("cache/copy").join(path)).ok()
        }
    }

    #[test]
    fn the_copy_holds_what_is_allowed_and_follows_no_link_out_of_it() {
        let machine = Machine::new();
        assert!(machine.uses(&machine.new_copy(), machine.policy.clone()));
        let found = ["hosts", "certs/a.pem", "shadow", "ssl/private/a.key", "certs/key"].map(|it| machine.copied(it));
        assert_eq!(found, [Some("hosts".into()), Some("ssl/certs/a.pem".into()), None, None, None]);
    }

    #[test]
    fn a_policy_that_shows_more_or_less_or_has_the_network_gets_the_real_files() {
        let machine = Machine::new();
        let copy = machine.new_copy();
        for (path, access) in [("etc/shadow", Access::Read), ("etc/certs/a.pem", Access::Hidden), ("", Access::Read)] {
            let mut policy = machine.policy.clone();
            policy.set(&machine.at(path), access);
            assert!(!machine.uses(&copy, policy), "{path}");
        }
        assert!(!machine.uses(&copy, SandboxPolicy { network: true, ..machine.policy.clone() }));
    }

    #[test]
    fn a_copy_that_differs_is_made_again_but_never_under_a_command_that_uses_it() {
        let machine = Machine::new();
        let first = machine.new_copy();
        assert!(machine.uses(&first, machine.policy.clone()));
        files::replace(&machine.at("etc/hosts"), "HOSTS").unwrap();
        assert!(!machine.uses(&machine.new_copy(), machine.policy.clone()));
        assert_eq!(machine.copied("hosts").as_deref(), Some("hosts"));

        drop(first);
        files::remove(&machine.at("cache/copy/ssl/certs/a.pem")).unwrap();
        files::replace(&machine.at("cache/copy/stray"), "").unwrap();
        assert!(machine.uses(&machine.new_copy(), machine.policy.clone()));
        let found = ["hosts", "certs/a.pem", "stray"].map(|path| machine.copied(path));
        assert_eq!(found, [Some("HOSTS".into()), Some("ssl/certs/a.pem".into()), None]);
    }
}
