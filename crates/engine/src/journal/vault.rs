//! Tests and fixes that have not shipped, kept beside the journal and out of every view of it.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Error, Result};
use bugjury_core::git::Edits;
use bugjury_core::{files, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{decode, encode};

/// Files, and what their author said of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AuthoredFiles {
    pub edits: Edits,
    pub answer: Value,
}

/// Each piece is named by its digest, so storing it twice changes nothing. It is written in hexadecimal,
/// so that an agent's search of the disk does not stumble on a sealed test.
#[derive(Clone, Debug)]
pub struct Vault(PathBuf);

impl Vault {
    pub fn of(common_dir: &Path) -> Self {
        Self(common_dir.join("bugjury/vault"))
    }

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
