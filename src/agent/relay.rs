//! The host relay's files: a complete prompt for each call, and a copy of the code to read.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{Call, Tier, render};
use crate::error::{Error, Result};
use crate::event::Role;
use crate::places;
use crate::repo::{Change, Entry, Snapshot};

/// A call that waits for the host agent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Pending {
    pub call: String,
    pub role: Role,
    pub tier: Tier,
    /// A read-only copy of the code under review.
    pub workdir: String,
    /// All that a sub-agent needs to be told.
    pub prompt_file: String,
}

/// A run's folder in the cache. All in it can be made again from the journal.
pub struct Relay<'a> {
    run: &'a str,
    folder: PathBuf,
}

impl<'a> Relay<'a> {
    pub fn of(run: &'a str) -> Result<Self> {
        Ok(Self { run, folder: places::cache()?.join("runs").join(run) })
    }

    pub fn publish(&self, change: &Change, calls: &[Call]) -> Result<Vec<Pending>> {
        let workdir = self.export("head", &change.head, change.head.entries().collect())?;
        let before: Vec<_> = change.files.iter().filter_map(|file| change.base.get(&file.old.as_ref()?.path)).collect();
        let base = if before.is_empty() { None } else { Some(self.export("base", &change.base, before)?) };
        let program = std::env::current_exe().unwrap_or_else(|_| "bugjury".into());
        let publish = |call: &Call| {
            let command =
                format!("{} -C {} runs answer {} {}", quoted(&program), quoted(&change.repo.root), self.run, call.id);
            let variables = json!({
                "instructions": call.prompt.instructions, "context": call.prompt.context, "task": call.prompt.task,
                "schema": call.schema.to_string(), "workdir": workdir, "base": base, "command": command,
            });
            let file = self.folder.join("prompts").join(format!("{}.md", call.id));
            places::replace(&file, &(render(include_str!("prompts/relay.md"), &variables) + "\n"))?;
            Ok(Pending {
                call: call.id.clone(),
                role: call.role,
                tier: call.tier,
                workdir: workdir.clone(),
                prompt_file: file.display().to_string(),
            })
        };
        calls.iter().map(publish).collect()
    }

    /// The folder appears whole or not at all, however many processes ask for it.
    fn export(&self, name: &str, snapshot: &Snapshot, entries: Vec<&Entry>) -> Result<String> {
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

    /// A folder that will not go is only a stale cache.
    pub fn clear(&self) {
        std::fs::remove_dir_all(&self.folder).ok();
    }
}

fn quoted(path: &Path) -> String {
    // Quoting fails only on a NUL, which no path holds.
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}
