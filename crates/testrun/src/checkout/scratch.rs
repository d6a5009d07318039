//! One scratch checkout, with its build caches and its downloads.
//!
//! The trees that are laid over one base take turns in it, since build tools key their caches by path. Sealed tests have
//! a build cache of their own, and nothing that a sealed run wrote is there when an open one starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::error::{Error, Result};
use bugjury_core::git::{Checkout, CheckoutManifest, Tree};
use bugjury_core::lock::Lock;
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::process::sandbox::{Access, SandboxPolicy};
use bugjury_core::{files, process};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::location;
use super::shared_deps::{OUTER, SharedDeps};
use crate::private_files::{is_registry_settings, private_paths_in};
use crate::result::Visibility;

const BYTECODE: &str = "__pycache__";
const TRUSTED_DOWNLOADS: &str = "trusted-downloads";
const OTHER_DOWNLOADS: &str = "untrusted-downloads";

/// It is only a cache: if it is lost or unreadable, everything is made again.
#[derive(Default, Serialize, Deserialize)]
pub struct CheckoutState {
    /// A digest of the untouched code and its set-up command.
    base: String,
    checkout: PathBuf,
    manifest: CheckoutManifest,
    /// What set-up and fetching left in the checkout.
    kept: BTreeSet<String>,
    /// The fetches that were done for this base.
    pub fetched: BTreeSet<String>,
    /// The builds that are up to date with the checkout.
    pub built: BTreeSet<String>,
    was_sealed: bool,
}

pub struct ScratchCheckout {
    /// It holds the caches, the state and the lock.
    folder: PathBuf,
    /// It holds the checkout, and a command's home and temporary folders.
    scratch: PathBuf,
    pub side: Visibility,
    /// Only trusted code has written to these. The others must never reach a fetch that has credentials.
    pub has_trusted_downloads: bool,
    pub state: CheckoutState,
    _lock: Lock,
}

impl ScratchCheckout {
    /// Takes the checkout that has its caches in `folder`, and waits while another command has it.
    /// `base` is a digest of all that its set-up depends on.
    pub fn take(
        folder: PathBuf,
        project: &Path,
        shared_deps: &SharedDeps,
        base: &str,
        side: Visibility,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let lock = loop {
            match Lock::within(&folder.join("lock"), Duration::from_millis(100))? {
                Some(lock) => break lock,
                None if cancel.is_cancelled() => return Err(Error::interrupted()),
                None => {}
            }
        };
        let stored =
            std::fs::read(folder.join("state.json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let scratch = location::of(&folder, project)?;
        let checkout = scratch.join("tree").join(shared_deps.checkout_path());
        // The system clears old temporary files one by one. This mark is older than all that was fetched, so it goes first.
        let mark = scratch.join("mark");
        let state = match stored.filter(|state: &CheckoutState| state.checkout == checkout && mark.exists()) {
            Some(state) => state,
            None => {
                files::clear(&scratch)?;
                std::fs::write(&mark, "").map_err(Error::io("write", &mark))?;
                CheckoutState { checkout, was_sealed: true, ..CheckoutState::default() }
            }
        };
        let mut taken = Self { folder, scratch, side, has_trusted_downloads: true, state, _lock: lock };
        if taken.state.base != base {
            let CheckoutState { checkout, manifest, was_sealed, .. } = taken.state;
            taken.state =
                CheckoutState { base: base.to_owned(), checkout, manifest, was_sealed, ..CheckoutState::default() };
            files::remove(&taken.folder.join("sealed-build"))?;
            files::remove(&taken.folder.join(OTHER_DOWNLOADS))?;
        }
        for folder in [TRUSTED_DOWNLOADS, OTHER_DOWNLOADS, "kit", "build"].map(|name| taken.folder.join(name)) {
            std::fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        }
        if side == Visibility::Sealed && !taken.build().is_dir() {
            taken.seed_sealed_build()?;
        }
        Ok(taken)
    }

    /// So that dependencies are not compiled again.
    fn seed_sealed_build(&self) -> Result<()> {
        copy_cache(&self.folder.join("build"), &self.build())
    }

    /// So that a fetch with no credentials finds what one with them has downloaded.
    pub fn copy_trusted_downloads(&self) -> Result<()> {
        let target = self.folder.join(OTHER_DOWNLOADS);
        // An earlier fetch for this code may have added to them.
        if files::entries(&target)?.is_empty() {
            copy_cache(&self.folder.join(TRUSTED_DOWNLOADS), &target)
        } else {
            Ok(())
        }
    }

    pub fn checkout(&self) -> PathBuf {
        self.state.checkout.clone()
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.join("home")
    }

    pub fn build(&self) -> PathBuf {
        self.folder.join(if self.side == Visibility::Sealed { "sealed-build" } else { "build" })
    }

    pub fn temp(&self) -> PathBuf {
        self.scratch.join("tmp")
    }

    /// Only a fetch can write here.
    pub fn downloads(&self) -> PathBuf {
        self.folder.join(if self.has_trusted_downloads { TRUSTED_DOWNLOADS } else { OTHER_DOWNLOADS })
    }

    /// Our reporters. No command can write here.
    pub fn kit(&self) -> PathBuf {
        self.folder.join("kit")
    }

    /// Makes the checkout hold this tree, with the dependencies, and nothing else.
    pub fn put(&mut self, tree: &Tree, shared_deps: &SharedDeps) -> Result<()> {
        let was_sealed = std::mem::replace(&mut self.state.was_sealed, self.side == Visibility::Sealed);
        self.let_the_clock_tick()?;
        let checkout = self.checkout();
        let CheckoutState { manifest, kept, built, .. } = &mut self.state;
        let is_kept = |path: &str| {
            kept.contains(path) || (!was_sealed && (file_name(path) == BYTECODE || shared_deps.is_fresh(path)))
        };
        let changed = Checkout::of(tree, &checkout)?.write(manifest, is_kept)?;
        // Python takes a file of the same size and second for the same file.
        for folder in changed.iter().map(|path| checkout.join(parent_folder(path))).collect::<BTreeSet<_>>() {
            if files::is_inside(&checkout, &folder) {
                files::remove(&folder.join(BYTECODE))?;
            }
        }
        if !changed.is_empty() {
            built.clear();
        }
        shared_deps.lend(&checkout)?;
        files::clear(&self.temp())?;
        self.save()
    }

    /// Cargo rebuilds what is newer than its last build, and some file systems count in whole seconds.
    fn let_the_clock_tick(&self) -> Result<()> {
        let path = self.scratch.join("clock");
        let now =
            || std::fs::write(&path, "·").and_then(|()| path.metadata()?.modified()).map_err(Error::io("write", &path));
        let first = now()?;
        while now()? == first {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// Makes the next `put` remove the bytecode and the lent folders too, which a test could have altered.
    pub fn forget_what_tests_wrote(&mut self) {
        self.state.was_sealed = true;
    }

    /// After a fetch: what it left in the checkout stays there for every tree, unless it is a registry's settings.
    pub fn keep(&mut self, tree: &Tree, shared_deps: &SharedDeps) -> Result<()> {
        let checkout = self.checkout();
        let strays = Checkout::of(tree, &checkout)?.strays(&self.state.manifest)?;
        for path in strays.into_iter().filter(|path| file_name(path) != BYTECODE && !shared_deps.is_fresh(path)) {
            let made = checkout.join(&path);
            let inside =
                if made.is_symlink() { Vec::new() } else { private_paths_in(shared_deps.toolchains, &made, true) };
            for settings in inside
                .iter()
                .chain([&made])
                .filter(|it| is_registry_settings(shared_deps.toolchains, it) && it.is_file())
            {
                files::remove(settings)?;
            }
            self.state.kept.extend(made.symlink_metadata().is_ok().then_some(path));
        }
        self.save()
    }

    /// A tree that had a file in its place, or a test, took away something that was fetched.
    pub fn has_lost_something(&self) -> bool {
        self.state.kept.iter().any(|path| self.checkout().join(path).symlink_metadata().is_err())
    }

    pub fn forget_fetches(&mut self) {
        (self.state.kept, self.state.fetched) = Default::default();
    }

    pub fn save(&self) -> Result<()> {
        let path = self.folder.join("state.json");
        let staged = self.folder.join("state.new");
        let json = serde_json::to_vec(&self.state).map_err(std::io::Error::from);
        json.and_then(|json| std::fs::write(&staged, json))
            .and_then(|()| std::fs::rename(&staged, &path))
            .map_err(Error::io("write", &path))
    }

    /// Adds this checkout's folders, less the build cache, to what every command may see.
    pub fn policy(&self, mut policy: SandboxPolicy) -> Result<SandboxPolicy> {
        policy.set(&self.scratch, Access::Hidden);
        for path in [self.scratch.join("tree"), self.downloads(), self.kit()] {
            policy.set(&path, Access::Read);
        }
        for path in [self.checkout(), self.home(), self.temp()] {
            policy.set(&path, Access::Write);
        }
        if self.checkout().join(OUTER).is_dir() {
            // Vite bundles its configuration into the nearest `node_modules`, and gives up if that is read-only.
            let bundles = self.checkout().join(OUTER).join(".vite-temp");
            files::clear(&bundles)?;
            policy.set(&bundles, Access::Write);
        }
        if self.side == Visibility::Sealed {
            self.state.kept.iter().try_for_each(|path| protect(&mut policy, &self.checkout().join(path)))?;
        }
        Ok(policy)
    }
}

/// What outlives a sealed run must not be able to carry its text.
fn protect(policy: &mut SandboxPolicy, kept: &Path) -> Result<()> {
    if kept.is_symlink() {
        return Ok(());
    }
    policy.set(kept, Access::Read);
    if kept.ends_with("node_modules") {
        for cache in [".cache", ".vite", ".vite-temp"].map(|name| kept.join(name)) {
            files::clear(&cache)?;
            policy.set(&cache, Access::Scratch);
        }
    }
    Ok(())
}

/// Gives a new checkout the open caches of another, so that dependencies are not fetched or compiled again.
/// It does nothing while a command runs in the other.
pub fn seed_caches(from: &Path, to: &Path) -> Result<()> {
    let Some(_lock) = Lock::within(&from.join("lock"), Duration::ZERO)? else { return Ok(()) };
    ["build", TRUSTED_DOWNLOADS].into_iter().try_for_each(|name| copy_cache(&from.join(name), &to.join(name)))
}

/// A copy only saves work, so if it fails the target is left empty.
fn copy_cache(source: &Path, target: &Path) -> Result<()> {
    let staging = target.with_file_name("seeding");
    files::remove(&staging)?;
    let copied = process::output(process::command("cp").arg("-a").arg(source).arg(&staging), &[]);
    if !copied.is_ok_and(|output| output.status.success()) {
        files::clear(&staging)?;
    }
    std::fs::rename(&staging, target).map_err(Error::io("create", target))
}
