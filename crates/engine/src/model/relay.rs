//! Writes the files through which a host agent answers calls: a complete prompt for each call, and a copy of the code.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Role;
use bugjury_core::git::{Checkout, CheckoutManifest, Edits, Snapshot, Tree, TreeEntry};
use bugjury_core::lock::Lock;
use bugjury_core::paths::file_name;
use bugjury_core::{dirs, files};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::call::{Call, Tier, render};
use crate::tools::{CallEnvironment, ToolSet};

/// A call that waits for the host agent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PendingCall {
    /// The run that the call belongs to. While several bugs are worked on, each has a run of its own.
    pub run: String,
    pub call: String,
    pub role: Role,
    pub tier: Tier,
    /// The path of a copy of the code. It is read-only, except that a call that edits files has its own. A scout's copy
    /// has only its territory.
    pub workdir: String,
    /// The path of a file that holds everything that a sub-agent needs to be told.
    pub prompt_file: String,
}

/// A run's folder in the cache. Everything in it can be rebuilt from the journal, except edits that were not yet handed
/// in.
pub struct RelayFolder<'a> {
    run: &'a str,
    folder: PathBuf,
}

impl<'a> RelayFolder<'a> {
    pub fn of(run: &'a str) -> Result<Self> {
        Ok(Self { run, folder: dirs::cache()?.join("runs").join(run) })
    }

    /// Writes the prompt file and the copy of the code for each call.
    pub fn publish(&self, environment: &CallEnvironment, calls: &[Call]) -> Result<Vec<PendingCall>> {
        let change = &environment.change;
        let base_entries: Vec<_> =
            change.files.iter().filter_map(|file| change.base.get(&file.old.as_ref()?.path)).collect();
        let base =
            if base_entries.is_empty() { None } else { Some(self.export("base", &change.base, base_entries)?) };
        let program = std::env::current_exe().unwrap_or_else(|_| "bugjury".into());
        let publish = |call: &Call| {
            let (template, workdir) = match environment.edit_tools.as_ref().zip(call.edit_scope.as_ref()) {
                Some((edit_tools, edit_scope)) => (
                    include_str!("prompts/relay_writing.md"),
                    self.create_checkout(&call.id, &edit_tools.tree(edit_scope)?)?,
                ),
                None => {
                    let folder = if call.region.is_some() { &call.id } else { "head" };
                    let code = environment.for_call(call).change;
                    (include_str!("prompts/relay.md"), self.export(folder, &code.head, code.head.entries().collect())?)
                }
            };
            let command = |verb| {
                format!("{} -C {} runs {verb} {} {}", quoted(&program), quoted(&change.repo.root), self.run, call.id)
            };
            let variables = json!({
                "instructions": call.prompt.instructions, "context": call.prompt.context, "task": call.prompt.task,
                "schema": call.schema.to_string(), "workdir": workdir, "base": base,
                "is_change": ToolSet::of(call.role).contains(&ToolSet::Change), "is_part": call.region.is_some(),
                "command": command("answer"), "test_command": command("test"),
                "experiment_command": call.may_experiment.then(|| command("experiment")),
            });
            let file = self.folder.join("prompts").join(format!("{}.md", call.id));
            files::replace(&file, &(render(template, &variables) + "\n"))?;
            Ok(PendingCall {
                run: self.run.to_owned(),
                call: call.id.clone(),
                role: call.role,
                tier: call.tier,
                workdir,
                prompt_file: file.display().to_string(),
            })
        };
        calls.iter().map(publish).collect()
    }

    fn call_folder(&self, call: &str) -> PathBuf {
        self.folder.join("desks").join(call)
    }

    /// Creates the checkout that a call edits, and returns its path. An existing one may hold edits, so it is left
    /// alone.
    fn create_checkout(&self, call: &str, tree: &Tree) -> Result<String> {
        let code = self.call_folder(call).join("code");
        let manifest_path = self.call_folder(call).join("manifest.json");
        std::fs::create_dir_all(&code).map_err(Error::io("create", &code))?;
        let _lock = Lock::wait_for(&self.call_folder(call).join("lock"))?;
        if !manifest_path.is_file() {
            let code = code.canonicalize().map_err(Error::io("enter", &code))?;
            let mut manifest = CheckoutManifest::default();
            Checkout::of(tree, &code)?.write(&mut manifest, |_| false)?;
            files::replace(&manifest_path, json!(manifest).to_string())?;
        }
        Ok(code.display().to_string())
    }

    /// Returns the edits that have been made in a call's checkout.
    pub fn collect_edits(&self, call: &str, tree: &Tree) -> Result<Edits> {
        const BUILD_ARTIFACTS: [&str; 6] =
            ["__pycache__", ".pytest_cache", "node_modules", "target", ".venv", ".DS_Store"];
        let stored = std::fs::read(self.call_folder(call).join("manifest.json")).ok();
        let manifest = stored.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
            let message =
                format!("The checkout of {call} is gone. `bugjury runs pending {}` makes a new one.", self.run);
            Error::new(Code::CallUnknown, message)
        })?;
        let is_artifact = |path: &str| BUILD_ARTIFACTS.contains(&file_name(path)) || file_name(path) == "Cargo.lock";
        Checkout::of(tree, &self.call_folder(call).join("code"))?.collect_edits(&manifest, is_artifact)
    }

    /// Removes a call's checkout. Call this once its answer is in, so that no later call can find a sealed test.
    pub fn remove_working_copy(&self, call: &str) -> Result<()> {
        files::remove(&self.call_folder(call))
    }

    /// Copies files to a folder and returns its path. The folder appears complete or not at all, even if several
    /// processes export it at once.
    fn export(&self, name: &str, snapshot: &Snapshot, entries: Vec<&TreeEntry>) -> Result<String> {
        let target = self.folder.join(name);
        if !target.is_dir() {
            std::fs::create_dir_all(&self.folder).map_err(Error::io("create", &self.folder))?;
            let staging = tempfile::tempdir_in(&self.folder).map_err(Error::io("create a folder in", &self.folder))?;
            snapshot.export(&entries, staging.path())?;
            if let Err(cause) = std::fs::rename(staging.path(), &target)
                && !target.is_dir()
            {
                return Err(Error::io("create", &target)(cause));
            }
        }
        Ok(target.display().to_string())
    }

    /// Removes a run's folder. Errors are ignored, since a leftover folder is only a stale cache.
    pub fn clear_for(run: &str) {
        if let Ok(relay) = RelayFolder::of(run) {
            files::remove(&relay.folder).ok();
        }
    }
}

fn quoted(path: &Path) -> String {
    // Quoting fails only on a NUL, which no path holds.
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
