//! Files laid over a commit. Tests and fixes travel in this form, so none enters git's store before it ships.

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

/// `None` deletes the file.
pub type Edits = BTreeMap<String, Option<FileContents>>;

impl FileContents {
    pub fn of(text: impl Into<Vec<u8>>) -> Self {
        Self { bytes: text.into(), executable: false }
    }

    /// `None` if nothing is there. Anything but a plain file of a size that we read is an error.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Ok(found) = path.symlink_metadata() else { return Ok(None) };
        if !found.is_file() || found.len() > MAX_FILE_BYTES {
            let message = format!("{} is not a plain file of at most {} MiB.", path.display(), MAX_FILE_BYTES >> 20);
            return Err(Error::new(Code::InputInvalid, message));
        }
        #[cfg(unix)]
        let executable = std::os::unix::fs::MetadataExt::mode(&found) & 0o100 != 0;
        #[cfg(not(unix))]
        let executable = false;
        Ok(Some(Self { bytes: std::fs::read(path).map_err(Error::io("read", path))?, executable }))
    }

    /// There must be nothing at the path.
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

/// The later layers win.
pub fn merge_edits<'a>(layers: impl IntoIterator<Item = &'a Edits>) -> Edits {
    layers.into_iter().flatten().map(|(path, file)| (path.clone(), file.clone())).collect()
}
