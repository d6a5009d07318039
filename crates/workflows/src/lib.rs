//! The workflows: hunt, recon and bug. Each owns its whole life, its states and its prompts.

pub mod bug;
pub mod hunt;
pub mod recon;
pub mod reproduce;
