//! Stores how well each model did as a juror on claims whose truth is known. Each score is a file in the user's state
//! folder.

use std::path::PathBuf;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{dirs, files, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::models::{Model, Models, Program, distinct};

const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CalibrationScore {
    pub passed: bool,
    pub true_claims: usize,
    pub upheld: usize,
    pub false_claims: usize,
    pub refuted: usize,
    /// The number of claims on which the model gave no usable vote. They count against it.
    pub unanswered: usize,
    pub date: String,
}

#[derive(Serialize, Deserialize)]
struct StoredScore<T> {
    version: u64,
    model: String,
    score: T,
}

impl std::fmt::Display for CalibrationScore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { true_claims, upheld, false_claims, refuted, unanswered, date, .. } = self;
        let verb = if self.passed { "passed" } else { "failed" };
        write!(f, "{verb} the calibration on {date}: it upheld {upheld} of {true_claims} true claims, ")?;
        write!(f, "and refuted {refuted} of {false_claims} false ones")?;
        if *unanswered > 0 { write!(f, ", with no usable vote on {unanswered}") } else { Ok(()) }
    }
}

impl Model {
    /// Returns the model's stored score, or `None` if it has none or the file is damaged.
    pub fn score(&self) -> Result<Option<CalibrationScore>> {
        let path = self.score_file()?;
        let stored = std::fs::read(&path)
            .ok()
            .and_then(|json| serde_json::from_slice::<StoredScore<serde_json::Value>>(&json).ok());
        match stored {
            Some(StoredScore { version, .. }) if version > VERSION => {
                let message = format!(
                    "{} has format {version}, and this bugjury knows {VERSION}. Upgrade bugjury.",
                    path.display()
                );
                Err(Error::new(Code::FormatTooNew, message))
            }
            stored => Ok(stored.and_then(|stored| serde_json::from_value(stored.score).ok())),
        }
    }

    pub fn store_score(&self, score: &CalibrationScore) -> Result<()> {
        // This fails if the file is from a newer version, which must not be overwritten.
        self.score()?;
        let stored = StoredScore { version: VERSION, model: self.to_string(), score };
        files::replace(&self.score_file()?, format!("{:#}\n", serde_json::json!(stored)))
    }

    /// Returns the path of the score's file. It depends on the server too, since the same name can mean another model
    /// there.
    fn score_file(&self) -> Result<PathBuf> {
        let digest = text::digest(&format!("{self} {}", self.base_url.as_deref().unwrap_or_default()));
        Ok(dirs::state()?.join("calibration").join(format!("{digest:.16}.json")))
    }
}

impl Models {
    /// Returns the models that vote, without duplicates.
    pub fn jurors(&self) -> Vec<&Model> {
        distinct((0..self.jury.len().max(1)).map(|seat| self.at_seat(seat)))
    }

    /// Returns a warning for each juror that failed its calibration.
    pub fn failures(&self) -> Vec<String> {
        let failure = |model: &Model| {
            let score = model.score().ok().flatten().filter(|score| !score.passed)?;
            Some(format!("Do not trust these verdicts. The juror {model} {score}."))
        };
        self.jurors().into_iter().filter_map(failure).collect()
    }

    /// Returns a warning for each juror that failed its calibration, or that is local and has never been calibrated.
    pub fn calibration_warnings(&self) -> Vec<String> {
        // Only llama.cpp reports slots, so a model that has them is self-hosted.
        let is_local = |model: &&Model| model.program == Some(Program::Local) || model.slots.is_some();
        let untested =
            self.jurors().into_iter().filter(is_local).filter(|model| model.score().ok().flatten().is_none());
        let doubt = |model| {
            format!(
                "The juror {model} has never been calibrated, and a weak model upholds false claims. Test it with `bugjury doctor --calibrate`."
            )
        };
        self.failures().into_iter().chain(untested.map(doubt)).collect()
    }
}
