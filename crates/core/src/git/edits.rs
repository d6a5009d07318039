//! In-memory changes to a commit's files. Tests and fixes are kept in this form, so that none enters git's object store
//! before it ships.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::blobs::MAX_FILE_BYTES;
use crate::error::{Code, Error, Result};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileContents {
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// The new contents of files, by path. `None` deletes the file.
pub type Edits = BTreeMap<String, Option<FileContents>>;

impl FileContents {
    pub fn of(text: impl Into<Vec<u8>>) -> Self {
        Self { bytes: text.into(), executable: false }
    }

    /// Reads a file, or returns `None` if nothing is at `path`. Anything but a regular file of at most `MAX_FILE_BYTES`
    /// is an error.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Ok(metadata) = path.symlink_metadata() else { return Ok(None) };
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            let message = format!("{} is not a plain file of at most {} MiB.", path.display(), MAX_FILE_BYTES >> 20);
            return Err(Error::new(Code::InputInvalid, message));
        }
        #[cfg(unix)]
        let executable = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0;
        #[cfg(not(unix))]
        let executable = false;
        Ok(Some(Self { bytes: std::fs::read(path).map_err(Error::io("read", path))?, executable }))
    }

    /// Creates the file and its parent folders. Fails if something already exists at `path`.
    pub(super) fn create(&self, path: &Path) -> std::io::Result<()> {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut options = std::fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, if self.executable { 0o777 } else { 0o666 });
        std::io::Write::write_all(&mut options.write(true).create_new(true).open(path)?, &self.bytes)
    }

    pub fn text(&self) -> String {
        text::decode(&self.bytes).into_owned()
    }

    pub(super) fn fingerprint(&self) -> String {
        format!("{}{}", text::digest_of(&self.bytes), u8::from(self.executable))
    }
}

/// Combines sets of edits. Where two change the same path, the later one wins.
pub fn merge_edits<'a>(layers: impl IntoIterator<Item = &'a Edits>) -> Edits {
    layers.into_iter().flatten().map(|(path, file)| (path.clone(), file.clone())).collect()
}
