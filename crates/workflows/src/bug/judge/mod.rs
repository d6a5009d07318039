//! The judge. `runs` gathers evidence by running tests; `verdict` reads it. Neither calls a model.

mod changing_names;
mod evidence;
mod neighbours;
mod reruns;
mod runs;
mod verdict;

pub use evidence::{Evidence, Sham, ShamResult};
pub use runs::Judge;
pub use verdict::{CheckStatus, FixVerdict, JudgeCheck, JudgeChecks};
