//! Scores hunts against changes whose bugs are known.

mod cases;
mod evaluate;
mod score;

pub use evaluate::{EvalResult, WaitingEvaluation, evaluate};
pub use score::{Evaluation, Figures, ScoredCase, ScoredFinding};
