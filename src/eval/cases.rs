//! Reads the cases for `bugjury eval`: changes with their known bugs, as one JSON object on each line.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{paths, text};
use serde::Deserialize;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvalCase {
    pub id: String,
    /// The repository's path, which the file gives relative to its own folder.
    pub repo: PathBuf,
    /// A range or a commit.
    pub scope: String,
    /// The change's known bugs. If there are none, the change is clean.
    pub bugs: Vec<Label>,
    /// Claims that are known to be false.
    #[serde(default)]
    pub not_bugs: Vec<Label>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    pub file: String,
    /// The first and last line, as numbered after the change.
    pub lines: (usize, usize),
    #[serde(default)]
    pub description: String,
}

pub fn read(path: &Path) -> Result<Vec<EvalCase>> {
    let invalid =
        |why: String| Error::new(Code::InputInvalid, format!("{}: {why}. See `bugjury eval --help`.", path.display()));
    if path.metadata().map_err(Error::io("read", path))?.len() > MAX_BYTES {
        return Err(invalid(format!("it is over {} MiB", MAX_BYTES >> 20)));
    }
    let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
    let mut cases = Vec::<EvalCase>::new();
    for case in serde_json::Deserializer::from_str(&text::decode_saved(&bytes)).into_iter() {
        let mut case: EvalCase = case.map_err(|cause| invalid(cause.to_string()))?;
        if cases.iter().any(|other| other.id == case.id) {
            return Err(invalid(format!("two cases have the id `{}`", case.id)));
        }
        for label in case.bugs.iter_mut().chain(&mut case.not_bugs) {
            label.file = paths::join_path("", &label.file);
            label.lines = (label.lines.0.min(label.lines.1), label.lines.0.max(label.lines.1));
        }
        cases.push(EvalCase { repo: path.with_file_name(&case.repo), ..case });
    }
    if cases.is_empty() { Err(invalid("it has no case".into())) } else { Ok(cases) }
}
