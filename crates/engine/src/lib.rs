//! Performs what a workflow asks for: calls to models, their tools, jobs and posts. It records each outcome.

pub mod call;
pub mod context;
pub mod forge;
pub mod index;
pub mod journal;
pub mod model;
pub mod run;
pub mod tools;
