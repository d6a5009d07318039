//! One scratch checkout, with its build caches and its downloads.
//!
//! All trees built on one base take turns in the same folder, since build tools key their caches by path. Sealed tests
//! have their own build cache, and nothing that a sealed run wrote is left when an open run starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::error::{Error, Result};
use bugjury_core::git::{Checkout, CheckoutInspection, CheckoutManifest, Tree};
use bugjury_core::lock::Lock;
use bugjury_core::paths::{file_name, parent_folder};
use bugjury_core::process::sandbox::{Access, SandboxPolicy};
use bugjury_core::{files, process};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::location;
use super::shared_deps::{OUTER_NODE_MODULES, SharedDeps};
use crate::private_files::{is_registry_settings, private_paths_in};
use crate::result::Visibility;

const BYTECODE: &str = "__pycache__";
const TRUSTED_DOWNLOADS: &str = "trusted-downloads";
const UNTRUSTED_DOWNLOADS: &str = "untrusted-downloads";

/// What is stored about a checkout between commands. It is only a cache: if it is lost or unreadable, everything is
/// made again.
#[derive(Default, Serialize, Deserialize)]
pub struct CheckoutState {
    /// A digest of the untouched code and its set-up command.
    base: String,
    pub(super) checkout: PathBuf,
    pub manifest: CheckoutManifest,
    /// The paths that set-up and fetching left in the checkout.
    pub(super) kept: BTreeSet<String>,
    /// The fetches that were done for this base.
    pub fetched: BTreeSet<String>,
    /// The builds that are up to date with the checkout.
    pub built: BTreeSet<String>,
    /// If set, the next `write_tree` also removes bytecode and shared dependencies, as it must after a sealed run.
    was_sealed: bool,
}

impl CheckoutState {
    pub(super) fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join("state.json")).ok()?).ok()
    }
}

/// What a copy (`copy.rs`) needs to know of a checkout that has been set up. It holds no lock on that checkout.
#[derive(Clone)]
pub struct OriginalCheckout {
    pub(super) folder: PathBuf,
    pub(super) scratch: PathBuf,
    pub(super) checkout: PathBuf,
    pub(super) fetched_paths: BTreeSet<String>,
    pub(super) has_trusted_downloads: bool,
}

pub struct ScratchCheckout {
    /// The folder that holds the caches and, unless this is a copy, the state and the lock.
    pub(super) folder: PathBuf,
    /// The folder that holds the checkout, and a command's home and temporary folders.
    pub(super) scratch: PathBuf,
    /// The checkout that this one is a copy of, if any.
    pub(super) original: Option<OriginalCheckout>,
    pub visibility: Visibility,
    /// Whether commands are kept from making any lasting change to the dependencies.
    pub protects_dependencies: bool,
    /// Whether to use the downloads folder that only trusted code has written to. The other downloads folder must never
    /// reach a fetch that has credentials.
    pub has_trusted_downloads: bool,
    pub state: CheckoutState,
    /// What the checkout held after its last command. Only a copy has this, and only until its next tree is written.
    pub(super) inspection: Option<CheckoutInspection>,
    pub(super) _lock: Lock,
}

impl ScratchCheckout {
    /// Locks the checkout whose caches are in `folder`, waiting while another command has it.
    /// `base` is a digest of all that its set-up depends on.
    pub fn acquire(
        folder: PathBuf,
        project: &Path,
        shared_deps: &SharedDeps,
        base: &str,
        visibility: Visibility,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let lock = loop {
            match Lock::within(&folder.join("lock"), Duration::from_millis(100))? {
                Some(lock) => break lock,
                None if cancel.is_cancelled() => return Err(Error::interrupted()),
                None => {}
            }
        };
        let stored = CheckoutState::read(&folder);
        let scratch = location::of(&folder, project)?;
        let checkout = scratch.join("tree").join(shared_deps.checkout_path());
        // The system deletes old temporary files one by one. This marker file is older than everything fetched, so it
        // is deleted first, and its absence shows that the checkout may be incomplete.
        let marker_file = scratch.join("mark");
        let state = match stored.filter(|state: &CheckoutState| state.checkout == checkout && marker_file.exists()) {
            Some(state) => state,
            None => {
                files::clear(&scratch)?;
                std::fs::write(&marker_file, "").map_err(Error::io("write", &marker_file))?;
                CheckoutState { checkout, was_sealed: true, ..CheckoutState::default() }
            }
        };
        let mut acquired = Self {
            folder,
            scratch,
            original: None,
            visibility,
            protects_dependencies: false,
            has_trusted_downloads: true,
            state,
            inspection: None,
            _lock: lock,
        };
        if acquired.state.base != base {
            let CheckoutState { checkout, manifest, was_sealed, .. } = acquired.state;
            acquired.state =
                CheckoutState { base: base.to_owned(), checkout, manifest, was_sealed, ..CheckoutState::default() };
            files::remove(&acquired.folder.join("sealed-build"))?;
            files::remove(&acquired.folder.join(UNTRUSTED_DOWNLOADS))?;
        }
        for folder in [TRUSTED_DOWNLOADS, UNTRUSTED_DOWNLOADS, "kit", "build"].map(|name| acquired.folder.join(name)) {
            std::fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        }
        if visibility == Visibility::Sealed && !acquired.build().is_dir() {
            acquired.seed_sealed_build()?;
        }
        Ok(acquired)
    }

    /// Copies the open build cache to the sealed one, so that dependencies are not compiled again.
    fn seed_sealed_build(&self) -> Result<()> {
        copy_cache(&self.folder.join("build"), &self.build())
    }

    /// Copies the trusted downloads to the untrusted folder, so that a fetch without credentials finds what needed
    /// them.
    pub fn copy_trusted_downloads(&self) -> Result<()> {
        let target = self.folder.join(UNTRUSTED_DOWNLOADS);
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

    /// Returns the path at which commands see the checkout.
    pub fn checkout_in_sandbox(&self) -> PathBuf {
        self.original.as_ref().map_or_else(|| self.checkout(), |original| original.checkout.clone())
    }

    /// Gives a copy the links that set-up left in its original, since a link cannot be mounted.
    fn copy_fetched_links(&self) -> Result<()> {
        let Some(original) = &self.original else { return Ok(()) };
        for path in &original.fetched_paths {
            let link = self.checkout().join(path);
            if let Ok(target) = original.checkout.join(path).read_link()
                && link.symlink_metadata().is_err()
                && files::is_inside(&self.checkout(), &link)
            {
                files::link(&target, &link)?;
            }
        }
        Ok(())
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.join("home")
    }

    /// The build cache for the current visibility.
    pub fn build(&self) -> PathBuf {
        self.folder.join(if self.visibility == Visibility::Sealed { "sealed-build" } else { "build" })
    }

    pub fn temp(&self) -> PathBuf {
        self.scratch.join("tmp")
    }

    /// The folder for downloaded packages. Only a fetch can write here.
    pub fn downloads(&self) -> PathBuf {
        self.folder.join(if self.has_trusted_downloads { TRUSTED_DOWNLOADS } else { UNTRUSTED_DOWNLOADS })
    }

    /// The folder for bugjury's own reporters and helper scripts. No command can write here.
    pub fn helpers_folder(&self) -> PathBuf {
        self.folder.join("kit")
    }

    /// Makes the checkout hold this tree, with the dependencies, and nothing else.
    pub fn write_tree(&mut self, tree: &Tree, shared_deps: &SharedDeps) -> Result<()> {
        let was_sealed = std::mem::replace(&mut self.state.was_sealed, self.visibility == Visibility::Sealed);
        self.wait_for_clock_tick()?;
        let checkout = self.checkout();
        let CheckoutState { manifest, kept, built, .. } = &mut self.state;
        // A link cannot be made read-only, so one that must be protected is made anew.
        let real_folders = shared_deps.real_folders(&checkout);
        let is_shared = |path: &str| {
            shared_deps.is_fresh(&checkout, path) && (!self.protects_dependencies || real_folders.contains(&path))
        };
        let is_kept =
            |path: &str| kept.contains(path) || (!was_sealed && (file_name(path) == BYTECODE || is_shared(path)));
        let changed = Checkout::of(tree, &checkout)?.write_after(self.inspection.take(), manifest, is_kept)?;
        // Python reuses bytecode if the source has the same size and was modified in the same second.
        for folder in changed.iter().map(|path| checkout.join(parent_folder(path))).collect::<BTreeSet<_>>() {
            if files::is_inside(&checkout, &folder) {
                files::remove(&folder.join(BYTECODE))?;
            }
        }
        if !changed.is_empty() {
            built.clear();
        }
        shared_deps.link_into(&checkout, &self.checkout_in_sandbox())?;
        self.copy_fetched_links()?;
        files::clear(&self.temp())?;
        self.save()
    }

    /// Waits until the file system's clock has advanced. Cargo rebuilds only what is newer than its last build, and
    /// some file systems count in whole seconds.
    fn wait_for_clock_tick(&self) -> Result<()> {
        let path = self.scratch.join("clock");
        let now =
            || std::fs::write(&path, "·").and_then(|()| path.metadata()?.modified()).map_err(Error::io("write", &path));
        let first = now()?;
        while now()? == first {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }

    /// Makes the next `write_tree` also remove the bytecode and the shared folders, which a test could have altered.
    pub fn forget_what_tests_wrote(&mut self) {
        self.state.was_sealed = true;
    }

    /// Records what a fetch left in the checkout, so that it stays there for every tree. Registry settings are deleted
    /// instead.
    pub fn keep_fetched_files(&mut self, tree: &Tree, shared_deps: &SharedDeps) -> Result<()> {
        let checkout = self.checkout();
        let strays = Checkout::of(tree, &checkout)?.strays(&self.state.manifest)?;
        for path in
            strays.into_iter().filter(|path| file_name(path) != BYTECODE && !shared_deps.is_fresh(&checkout, path))
        {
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
            if made.symlink_metadata().is_ok() {
                self.state.kept.insert(path);
            }
        }
        self.save()
    }

    /// Whether a fetched path is gone, because a test removed it or a tree had a file in its place.
    pub fn has_lost_fetched_files(&self) -> bool {
        self.state.kept.iter().any(|path| self.checkout().join(path).symlink_metadata().is_err())
    }

    pub fn forget_fetches(&mut self) {
        self.state.kept.clear();
        self.state.fetched.clear();
    }

    pub fn save(&self) -> Result<()> {
        let folder = if self.original.is_some() { &self.scratch } else { &self.folder };
        let path = folder.join("state.json");
        let staged = folder.join("state.new");
        let json = serde_json::to_vec(&self.state).map_err(std::io::Error::from);
        json.and_then(|json| std::fs::write(&staged, json))
            .and_then(|()| std::fs::rename(&staged, &path))
            .map_err(Error::io("write", &path))
    }

    /// Adds this checkout's folders, except the build cache, to a sandbox policy.
    pub fn policy(&self, mut policy: SandboxPolicy, shared_deps: &SharedDeps) -> Result<SandboxPolicy> {
        policy.set(&self.scratch, Access::Hidden);
        for path in [self.scratch.join("tree"), self.downloads(), self.helpers_folder()] {
            policy.set(&path, Access::Read);
        }
        for path in [self.checkout(), self.home(), self.temp()] {
            policy.set(&path, Access::Write);
        }
        if self.checkout().join(OUTER_NODE_MODULES).is_dir() {
            // Vite bundles its configuration into the nearest `node_modules`, and gives up if that is read-only.
            let bundles = self.checkout().join(OUTER_NODE_MODULES).join(".vite-temp");
            files::clear(&bundles)?;
            policy.set(&bundles, Access::Write);
        }
        if self.protects_dependencies {
            shared_deps
                .real_folders(&self.checkout())
                .into_iter()
                .try_for_each(|path| make_read_only(&mut policy, &self.checkout().join(path)))?;
        }
        let fetched = match &self.original {
            Some(original) => {
                policy.relocate(&self.scratch, &original.scratch);
                &original.fetched_paths
            }
            None => &self.state.kept,
        };
        if self.visibility == Visibility::Sealed || self.protects_dependencies {
            fetched.iter().try_for_each(|path| make_read_only(&mut policy, &self.checkout_in_sandbox().join(path)))?;
        }
        Ok(policy)
    }
}

/// Makes a dependency read-only. It outlives the command, so it must carry neither a sealed test's text nor a script's
/// changes.
fn make_read_only(policy: &mut SandboxPolicy, kept: &Path) -> Result<()> {
    if kept.is_symlink() || !kept.exists() {
        return Ok(());
    }
    policy.set(kept, Access::Read);
    if kept.ends_with("node_modules") {
        for cache in [".cache", ".vite", ".vite-temp"].map(|name| kept.join(name)) {
            // Another command may have its own cache mounted on an empty one.
            if cache.is_symlink() || !cache.is_dir() || !files::entries(&cache)?.is_empty() {
                files::clear(&cache)?;
            }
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

/// Copies a cache folder. The copy only saves work, so if it fails the target is left empty.
fn copy_cache(source: &Path, target: &Path) -> Result<()> {
    let staging = target.with_file_name("seeding");
    files::remove(&staging)?;
    if process::copy_folder(source, &staging).is_err() {
        files::clear(&staging)?;
    }
    std::fs::rename(&staging, target).map_err(Error::io("create", target))
}
