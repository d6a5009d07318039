//! `rules suggest`: a model drafts review rules from the reasons for which findings were turned down. The program checks
//! each draft and adds it to the rules' file, where it does nothing until a person has committed it.

mod inputs;
mod plan;
mod start;

pub use inputs::RuleDraftingInputs;
pub use plan::{DraftedRule, RulesReport};
pub use start::start;
