//! Creates and writes a recon's output folder, which holds the report and each scout's notes.

use std::path::{Path, PathBuf};

use bugjury_core::error::{Error, Result};
use bugjury_core::files;
use bugjury_core::git::Repo;
use bugjury_core::text::escape_controls_in_code;

use super::calls::scout_name;
use super::question::Question;
use super::report::ReconReport;
use super::workflow::ReconResults;

pub struct Artifacts(pub PathBuf);

/// Returns the folder that holds the output folders, unless the user names another.
pub fn default_parent(repo: &Repo) -> PathBuf {
    repo.common_dir.join("bugjury/recon")
}

impl Artifacts {
    /// Creates a new folder in `parent`, named after the question.
    pub fn create(parent: &Path, question: &Question) -> Result<Self> {
        std::fs::create_dir_all(parent).map_err(Error::io("create", parent))?;
        let parent = parent.canonicalize().map_err(Error::io("enter", parent))?;
        let slug = question.slug();
        let mut folder = parent.join(&slug);
        let mut number = 1;
        while let Err(cause) = std::fs::create_dir(&folder) {
            if cause.kind() != std::io::ErrorKind::AlreadyExists {
                return Err(Error::io("create", &folder)(cause));
            }
            number += 1;
            folder = parent.join(format!("{slug}-{number}"));
        }
        Ok(Self(folder))
    }

    pub fn name(&self) -> String {
        self.0.to_string_lossy().into_owned()
    }

    pub fn write(&self, report: &ReconReport, results: &ReconResults) -> Result<()> {
        for (position, result) in results.scouts.iter().enumerate() {
            if let Some(answer) = &result.answer {
                let notes: String = answer.notes.lines().map(|line| escape_controls_in_code(line) + "\n").collect();
                files::replace(&self.0.join(scout_name(position) + ".md"), notes)?;
            }
        }
        files::replace(&self.0.join("report.md"), report.markdown())
    }
}
