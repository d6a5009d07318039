//! Caches each file's facts by blob and language, in the project's cache folder. Errors are ignored, since a cache that
//! cannot be used only costs time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bugjury_core::git::{Repo, TreeEntry};
use bugjury_core::{dirs, files};
use rusqlite::{Connection, ErrorCode, OptionalExtension};

use super::facts::FileFacts;
use super::language::Language;

/// The cache's file name. Increase its number whenever indexing the same text would give different facts.
const FILE: &str = "index-1.sqlite";

pub struct IndexCache {
    path: PathBuf,
    db: Option<Connection>,
}

impl IndexCache {
    pub fn open(repo: &Repo) -> Self {
        match dirs::cache().map(|cache| dirs::of_project(&cache, &repo.root)) {
            Ok(folder) if std::fs::create_dir_all(&folder).is_ok() => {
                let path = folder.join(FILE);
                let db = connect(&path).map_err(|cause| discard_if_damaged(&path, &cause)).ok();
                Self { path, db }
            }
            _ => Self { path: PathBuf::new(), db: None },
        }
    }

    pub fn load(&mut self, entries: &[&TreeEntry]) -> Vec<Option<FileFacts>> {
        let loaded = self.within_transaction(|db| {
            let mut select = db.prepare("SELECT facts FROM facts WHERE key = ?")?;
            let decode = |row: &rusqlite::Row| Ok(postcard::from_bytes(row.get_ref(0)?.as_blob()?).ok());
            entries.iter().map(|entry| Ok(select.query_row([key(entry)], decode).optional()?.flatten())).collect()
        });
        loaded.unwrap_or_else(|| entries.iter().map(|_| None).collect())
    }

    pub fn store<'a>(&mut self, parsed: impl Iterator<Item = (&'a TreeEntry, &'a FileFacts)>) {
        // Inserting in key order writes the table's index only once, even if it is larger than SQLite's page cache.
        let mut parsed: Vec<_> = parsed.collect();
        parsed.sort_unstable_by_key(|(entry, _)| &entry.blob);
        self.within_transaction(|db| {
            let mut insert = db.prepare("INSERT OR REPLACE INTO facts VALUES (?, ?)")?;
            for (entry, facts) in parsed {
                if let Ok(encoded) = postcard::to_allocvec(facts) {
                    insert.execute((key(entry), encoded))?;
                }
            }
            Ok(())
        });
    }

    fn within_transaction<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Option<T> {
        let done = self.db.as_mut()?.transaction().and_then(|transaction| {
            let value = work(&transaction)?;
            transaction.commit().map(|()| value)
        });
        done.map_err(|cause| discard_if_damaged(&self.path, &cause)).ok()
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(10))?;
    db.execute_batch("CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, facts BLOB NOT NULL)")?;
    Ok(db)
}

fn discard_if_damaged(path: &Path, cause: &rusqlite::Error) {
    if matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)) {
        files::remove(path).ok();
    }
}

fn key(entry: &TreeEntry) -> String {
    format!("{}{}", entry.blob, Language::of(&entry.path).map_or("", Language::name))
}
