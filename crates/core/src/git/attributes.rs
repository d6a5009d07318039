//! Looks up paths in a commit's `.gitattributes` files.

use std::collections::HashMap;

use super::command;
use super::repo::Repo;
use super::snapshot::TreeEntry;
use crate::error::{Error, Result};

impl Repo {
    /// Returns whether `attribute` is set (true) or unset (false) for each of `entries`, according to the attribute
    /// files of `commit`. Paths for which it is unspecified are left out.
    pub(super) fn attribute_values(
        &self,
        commit: &str,
        attribute: &str,
        entries: &[&TreeEntry],
    ) -> Result<HashMap<String, bool>> {
        // `check-attr --source` would do without the index, but needs git 2.40.
        let scratch = tempfile::tempdir().map_err(Error::io("create a folder in", &std::env::temp_dir()))?;
        let index = scratch.path().join("index");
        self.git(["read-tree", commit]).env("GIT_INDEX_FILE", &index).run()?;
        let paths: Vec<_> = entries.iter().map(|entry| entry.os_path.as_os_str().as_encoded_bytes()).collect();
        let check = self.git(["check-attr", "--cached", "--stdin", "-z", attribute]).env("GIT_INDEX_FILE", &index);
        let output = check.input(paths.join(&0)).run()?;
        let fields: Vec<_> = output.split(|byte| *byte == 0).collect();
        let specified = fields.chunks_exact(3).filter(|record| record[2] != b"unspecified");
        Ok(specified.map(|record| (command::path_name(record[0]), !matches!(record[2], b"unset" | b"false"))).collect())
    }
}
