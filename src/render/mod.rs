//! Turns reports and events into text. All escaping happens here, so that what a model or a repository wrote is never
//! treated as markup or as terminal commands.

pub mod backlog;
pub mod batch;
pub mod bug;
pub mod doctor;
pub mod eval;
pub mod experiment;
pub mod history;
pub mod html;
pub mod interchange;
pub mod json;
pub mod markdown;
mod phrases;
pub mod progress;
pub mod recon;
pub mod rules;
pub mod terminal;
