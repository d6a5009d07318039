//! Builds the `ReconPlan`: everything that a recon needs from the repository, read once and stored with the run.

use std::collections::BTreeMap;

use bugjury_core::error::{Code, Error, Result};
use bugjury_engine::model::models::BYTES_PER_TOKEN;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::indexed_project::{IndexedProject, LeftOut};
use super::needle::Needle;
use super::outline::{self, TerritoryOutline};
use super::partition::Partition;
use super::question::{Question, ReconMode};
use super::survey::Survey;

const MIN_CONTEXT: usize = 4096;
const MAX_OUTLINE_TOKENS: usize = 6000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReconPlan {
    pub question: Question,
    pub partition: Partition,
    pub left_out: BTreeMap<LeftOut, usize>,
    #[serde(default)]
    pub unindexed: BTreeMap<String, usize>,
    pub survey: Option<Survey>,
    /// Each scout's task, with its outline.
    pub tasks: Vec<String>,
    /// The maximum size, in bytes, of all scouts' notes in the verifier's prompt.
    pub notes_room: usize,
    /// Whether scouts are held to their territories by their tools, and not only by their instructions.
    pub confined: bool,
}

impl ReconPlan {
    /// Returns a plan with no tasks for scouts, which is enough for a dry run and for `--model none`.
    pub fn without_scouts(question: Question, project: &IndexedProject) -> Self {
        Self {
            partition: Partition::of(project),
            left_out: project.left_out.clone(),
            unindexed: project.unindexed(),
            survey: (question.mode == ReconMode::Survey).then(|| Survey::of(project)),
            question,
            tasks: Vec::new(),
            notes_room: 0,
            confined: true,
        }
    }

    /// Adds the scouts' tasks, given the context sizes of the two models in tokens. An outline takes up to a quarter of
    /// a scout's context, and the notes up to half of the verifier's.
    pub fn for_models(self, project: &IndexedProject, [scout, verifier]: [usize; 2], confined: bool) -> Result<Self> {
        if let context @ ..MIN_CONTEXT = scout.min(verifier) {
            let message = format!(
                "A context of {context} tokens is too small for a recon. Give the server a larger one, or correct [models] context."
            );
            return Err(Error::new(Code::ContextTooSmall, message));
        }
        let needle = Needle::new(project, &self.question.text);
        let room = (scout / 4).min(MAX_OUTLINE_TOKENS) * BYTES_PER_TOKEN;
        let task = |territory| {
            let outline = TerritoryOutline::build(project, &needle, self.question.mode, territory, room)?;
            Ok(outline::scout_task(self.question.mode, territory, &outline))
        };
        let tasks = self.partition.territories.par_iter().map(task).collect::<Result<_>>()?;
        Ok(Self { tasks, notes_room: (verifier / 2).min(64_000) * BYTES_PER_TOKEN, confined, ..self })
    }
}
