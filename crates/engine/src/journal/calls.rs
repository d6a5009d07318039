//! Stores a run's calls, their turns and their outcomes.

use bugjury_core::error::Result;
use bugjury_core::event::Spend;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{RunLog, decode, encode, now};

#[derive(Clone, Debug)]
pub struct CallRow {
    pub id: String,
    /// The step of the workflow that asked for the call.
    pub step: u32,
    pub digest: String,
    /// The model that was called, or `None` if the call has not started.
    pub model: Option<String>,
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
}

impl RunLog<'_> {
    pub fn add_call(&self, id: &str, step: u32, digest: &str) -> Result<()> {
        self.execute("INSERT INTO calls (run, id, step, digest) VALUES (?, ?, ?, ?)", (self.run, id, step, digest))
    }

    pub fn start_call(&self, id: &str, model: &str) -> Result<()> {
        self.execute(
            "UPDATE calls SET model = ?, started_at = ? WHERE run = ? AND id = ?",
            (model, now(), self.run, id),
        )
    }

    /// Returns the run's calls and jobs, in the order in which the workflow asked for them.
    pub fn calls(&self) -> Result<Vec<CallRow>> {
        let sql = "SELECT id, calls.step, digest, model, started_at, ended_at FROM calls
                   LEFT JOIN outcomes ON outcomes.run = calls.run AND call = id WHERE calls.run = ? ORDER BY calls.rowid";
        self.journal.rows(sql, [self.run], |row| {
            Ok(CallRow {
                id: row.get(0)?,
                step: row.get(1)?,
                digest: row.get(2)?,
                model: row.get(3)?,
                started_at: row.get(4)?,
                ended_at: row.get(5)?,
            })
        })
    }

    pub fn add_turn(&self, call: &str, spend: &Spend, turn: &impl Serialize) -> Result<()> {
        self.execute("INSERT INTO turns VALUES (?, ?, ?, ?)", (self.run, call, encode(spend)?, encode(turn)?))
    }

    pub fn turns<T: DeserializeOwned>(&self, call: &str) -> Result<Vec<T>> {
        self.journal.rows("SELECT body FROM turns WHERE run = ? AND call = ? ORDER BY rowid", (self.run, call), |row| {
            decode(row.get(0)?)
        })
    }

    /// Returns the cost of every request so far, including those of failed and suspended calls.
    pub fn spend(&self) -> Result<Spend> {
        let mut total = Spend::default();
        let sql = "SELECT spend FROM turns WHERE run = ?";
        for spend in self.journal.rows(sql, [self.run], |row| decode(row.get(0)?))? {
            total += spend;
        }
        Ok(total)
    }

    /// Puts an outcome in the run's inbox. There it survives a crash, but the workflow has not been given it yet.
    pub fn add_to_inbox(&self, call: &str, outcome: &impl Serialize) -> Result<()> {
        self.execute(
            "INSERT INTO outcomes (run, call, ended_at, body) VALUES (?, ?, ?, ?)",
            (self.run, call, now(), encode(outcome)?),
        )
    }

    pub fn outcome<T: DeserializeOwned>(&self, call: &str) -> Result<Option<T>> {
        let found =
            self.journal.rows("SELECT body FROM outcomes WHERE run = ? AND call = ?", (self.run, call), |row| {
                decode(row.get(0)?)
            });
        Ok(found?.pop())
    }

    /// Moves every outcome from the inbox into the history as part of `step`, and returns them oldest first. Only the
    /// driver may call this.
    pub fn take_inbox<T: DeserializeOwned>(&self, step: u32) -> Result<Vec<T>> {
        self.atomically(|| {
            let sql = "SELECT rowid, body FROM outcomes WHERE run = ? AND number IS NULL ORDER BY rowid";
            let waiting = self.journal.rows(sql, [self.run], |row| Ok((row.get::<_, i64>(0)?, decode(row.get(1)?)?)))?;
            for (row, _) in &waiting {
                let sql = "UPDATE outcomes SET step = ?, number = (SELECT count(number) FROM outcomes WHERE run = ?) WHERE rowid = ?";
                self.execute(sql, (step, self.run, row))?;
            }
            Ok(waiting.into_iter().map(|(_, outcome)| outcome).collect())
        })
    }

    /// Returns the outcomes that have been taken from the inbox, in order, each with its step.
    pub fn history<T: DeserializeOwned>(&self) -> Result<Vec<(u32, T)>> {
        let sql = "SELECT step, body FROM outcomes WHERE run = ? AND number IS NOT NULL ORDER BY number";
        self.journal.rows(sql, [self.run], |row| Ok((row.get(0)?, decode(row.get(1)?)?)))
    }
}
