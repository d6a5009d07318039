//! The vault stores tests and fixes that have not shipped. It lies beside the journal, so that no view of the journal
//! shows them.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Error, Result};
use bugjury_core::git::Edits;
use bugjury_core::{files, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{decode, encode};

/// The files that a call wrote, and the answer that it gave with them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AuthoredFiles {
    pub edits: Edits,
    pub answer: Value,
}

/// The vault's folder. Each entry is named by its digest, so storing it twice changes nothing. Entries are encoded in
/// hexadecimal, so that an agent that searches the disk does not find a sealed test by accident.
#[derive(Clone, Debug)]
pub struct Vault(PathBuf);

impl Vault {
    pub fn of(common_dir: &Path) -> Self {
        Self(common_dir.join("bugjury/vault"))
    }

    /// Stores the files, and returns the name by which to get them back.
    pub fn put(&self, work: &AuthoredFiles) -> Result<String> {
        let json = encode(work)?;
        let name = text::digest(&json);
        files::replace(&self.0.join(&name), hex::encode(json)).map(|()| name)
    }

    pub fn put_edits(&self, edits: Edits) -> Result<String> {
        self.put(&AuthoredFiles { edits, answer: Value::Null })
    }

    pub fn get(&self, name: &str) -> Result<AuthoredFiles> {
        let path = self.0.join(name);
        let stored = std::fs::read(&path).and_then(|text| hex::decode(text).map_err(std::io::Error::other));
        decode(String::from_utf8_lossy(&stored.map_err(Error::io("read", &path))?).into_owned())
    }

    pub fn edits(&self, name: &str) -> Result<Edits> {
        Ok(self.get(name)?.edits)
    }
}
