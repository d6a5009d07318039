//! The workflows: hunt, recon, bug and the drafting of rules. Each owns its whole life, its states and its prompts.

pub mod bug;
pub mod hunt;
pub mod judge;
pub mod recon;
pub mod reproduce;
pub mod review_rules;
pub mod rule_drafting;
