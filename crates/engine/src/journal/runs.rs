//! Stores the list of runs and the state of each.

use std::path::Path;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::RunKind;
use bugjury_core::lock::Lock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Journal, RunLog, decode, encode, now};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    /// A process is driving the run, or died while it was.
    Running,
    /// The run waits for a host agent to answer calls.
    Waiting,
    /// The run stopped early, and can be resumed.
    Suspended,
    Finished,
}

pub struct NewRun<'a> {
    pub kind: RunKind,
    pub title: &'a str,
    pub branch: Option<&'a str>,
    pub worktree: &'a Path,
}

#[derive(Clone, Debug)]
pub struct RunRow {
    pub id: String,
    pub kind: RunKind,
    pub title: String,
    pub branch: Option<String>,
    pub worktree: String,
    pub created_at: i64,
    pub state: RunState,
    pub steps: u32,
    pub wall_ms: u64,
}

const SELECT: &str = "SELECT id, kind, title, branch, worktree, created_at, state, steps, wall_ms FROM runs";

fn read_row(row: &rusqlite::Row) -> Result<RunRow> {
    Ok(RunRow {
        id: row.get(0)?,
        kind: decode(Value::String(row.get(1)?).to_string())?,
        title: row.get(2)?,
        branch: row.get(3)?,
        worktree: row.get(4)?,
        created_at: row.get(5)?,
        state: decode(row.get(6)?)?,
        steps: row.get(7)?,
        wall_ms: row.get::<_, i64>(8)?.unsigned_abs(),
    })
}

impl Journal {
    pub fn new_run_id() -> String {
        format!("{:010x}", fastrand::u64(..1 << 40))
    }

    /// Returns every run, newest first.
    pub fn runs(&self) -> Result<Vec<RunRow>> {
        self.rows(&format!("{SELECT} ORDER BY rowid DESC"), (), read_row)
    }

    /// Resolves an id, or a unique prefix of one, to a run's id. `last` means the newest run of this worktree or, if it
    /// has none, of the repository.
    pub fn find(&self, name: &str, worktree: &Path) -> Result<String> {
        let runs = self.runs()?;
        let found: Vec<_> = if name == "last" {
            runs.iter().find(|run| Path::new(&run.worktree) == worktree).or(runs.first()).into_iter().collect()
        } else {
            runs.iter().filter(|run| !name.is_empty() && run.id.starts_with(&name.to_lowercase())).collect()
        };
        match found[..] {
            [run] => Ok(run.id.clone()),
            [] => Err(unknown_run(name)),
            [one, other, ..] => Err(Error::new(
                Code::RunAmbiguous,
                format!("`{name}` matches both run {} and run {}. Give more of the id.", one.id, other.id),
            )),
        }
    }
}

fn unknown_run(name: &str) -> Error {
    Error::new(Code::RunUnknown, format!("This repository has no run `{name}`. See `bugjury runs list`."))
}

impl RunLog<'_> {
    pub fn create(&self, run: &NewRun) -> Result<()> {
        self.execute(
            "INSERT INTO runs (id, kind, title, branch, worktree, created_at, state) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                self.run,
                run.kind.to_string(),
                run.title,
                run.branch,
                run.worktree.to_string_lossy(),
                now(),
                encode(&RunState::Running)?,
            ),
        )
    }

    pub fn row(&self) -> Result<RunRow> {
        self.journal
            .rows(&format!("{SELECT} WHERE id = ?"), [self.run], read_row)?
            .pop()
            .ok_or_else(|| unknown_run(self.run))
    }

    pub fn set_state(&self, state: RunState) -> Result<()> {
        self.execute("UPDATE runs SET state = ? WHERE id = ?", (encode(&state)?, self.run))
    }

    pub fn set_steps(&self, steps: u32) -> Result<()> {
        self.execute("UPDATE runs SET steps = ? WHERE id = ?", (steps, self.run))
    }

    pub fn set_wall_time(&self, wall: std::time::Duration) -> Result<()> {
        self.execute("UPDATE runs SET wall_ms = ? WHERE id = ?", (wall.as_millis() as i64, self.run))
    }

    /// Deletes the run. The caller must hand over its lock.
    pub fn delete(&self, _held: Lock) -> Result<()> {
        self.execute("DELETE FROM runs WHERE id = ?", [self.run])?;
        std::fs::remove_file(self.lock_path()).map_err(Error::io("remove", &self.lock_path()))
    }
}
