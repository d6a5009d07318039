//! The journal records every run in SQLite. It stores what it is given as JSON, and knows nothing about any workflow.

mod calls;
mod lock;
mod runs;
mod vault;

use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::event::Event;
use bugjury_core::lock::Lock;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use calls::CallRow;
pub use runs::{NewRun, RunRow, RunState};
pub use vault::{AuthoredFiles, Vault};

const VERSION: i64 = 1;

pub struct Journal {
    db: Connection,
    folder: PathBuf,
}

/// One run's part of the journal.
#[derive(Clone, Copy)]
pub struct RunLog<'a> {
    journal: &'a Journal,
    pub run: &'a str,
}

impl Journal {
    /// Opens the journal in git's common directory, creating it if need be.
    pub fn open(common_dir: &Path) -> Result<Self> {
        let folder = common_dir.join("bugjury");
        let locks = folder.join("locks");
        std::fs::create_dir_all(&locks).map_err(Error::io("create", &locks))?;
        let path = folder.join("journal.sqlite");
        // Switching a new database to WAL ignores the busy time-out, so openers take turns.
        let _lock = Lock::wait_for(&locks.join("journal"))?;
        let connect = || Self::prepare(Connection::open(&path)?, folder.clone());
        connect().map_err(|error| error.with_advice(format_args!("The journal is {}.", path.display())))
    }

    /// For tests: opens a journal that is kept in memory.
    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?, PathBuf::new())
    }

    fn prepare(db: Connection, folder: PathBuf) -> Result<Self> {
        db.busy_timeout(Duration::from_secs(30))?;
        let version: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > VERSION {
            let message =
                format!("The journal has format {version}, and this bugjury knows {VERSION}. Upgrade bugjury.");
            return Err(Error::new(Code::FormatTooNew, message));
        }
        // NORMAL survives any death of the process. A power cut can lose the last commits, never the file.
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")?;
        if version == 0 {
            db.execute_batch(&format!(
                "BEGIN; {} PRAGMA user_version = {VERSION}; COMMIT;",
                include_str!("schema.sql")
            ))?;
        }
        Ok(Self { db, folder })
    }

    pub fn log<'a>(&'a self, run: &'a str) -> RunLog<'a> {
        RunLog { journal: self, run }
    }

    /// Runs `work` in a transaction: all of its writes are committed or none, with no other writer in between.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    /// Gives the space of deleted runs back to the disk.
    pub fn shrink(&self) -> Result<()> {
        Ok(self.db.execute_batch("VACUUM")?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl Fn(&rusqlite::Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }
}

impl RunLog<'_> {
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.journal.atomically(work)
    }

    fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        self.journal.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    /// Stores a named document of the run, replacing any that has the same name.
    pub fn put(&self, name: &str, body: &impl Serialize) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", (self.run, name, encode(body)?))
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(self
            .journal
            .db
            .prepare_cached("SELECT 1 FROM documents WHERE run = ? AND name = ?")?
            .exists((self.run, name))?)
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let query = self.journal.db.query_row(
            "SELECT body FROM documents WHERE run = ? AND name = ?",
            (self.run, name),
            |row| row.get(0),
        );
        query.optional()?.map(decode).transpose()
    }

    pub fn require<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| {
            Error::new(Code::Journal, format!("The journal lacks the {name} of run {}. Start a new run.", self.run))
        })
    }

    pub fn add_event(&self, event: &Event) -> Result<()> {
        self.execute("INSERT INTO events VALUES (?, ?, ?)", (self.run, now(), encode(event)?))
    }

    /// Returns the run's events in order, each with its time in milliseconds since 1970.
    pub fn events(&self) -> Result<Vec<(i64, Event)>> {
        self.journal.rows("SELECT at, body FROM events WHERE run = ? ORDER BY rowid", [self.run], |row| {
            Ok((row.get(0)?, decode(row.get(1)?)?))
        })
    }
}

/// Returns the current time in milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|cause| Error::new(Code::Journal, format!("Could not store a record: {cause}.")))
}

fn decode<T: DeserializeOwned>(body: String) -> Result<T> {
    serde_json::from_str(&body).map_err(|cause| {
        Error::new(Code::Journal, format!("A record in the journal is damaged, or from a newer bugjury: {cause}."))
    })
}
