//! Judges a fix. `runs` and `neighbours` gather evidence by running tests, and `verdict` draws the conclusion from it.
//! Nothing here calls a model. Both a bug's fixes and a hunt's suggestions are judged with it.

mod changing_names;
mod evidence;
mod neighbours;
mod reruns;
mod runs;
mod verdict;

pub use evidence::{Evidence, Sham, ShamResult};
pub use runs::Judge;
pub use verdict::{CheckStatus, FixVerdict, JudgeCheck, JudgeChecks};
