//! The backlog of findings, and the capture of findings from transcripts and reviews. Nothing here calls a model.

pub mod capture;
pub mod store;
