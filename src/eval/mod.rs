//! Scores hunts against changes whose bugs are known.

mod cases;
mod score;

pub use cases::{EvalCase, read};
pub use score::{Evaluation, Figures, ScoredCase, ScoredFinding};
