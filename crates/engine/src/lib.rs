//! The engine performs what a workflow asks for: it calls models, serves their tools, runs jobs and posts to forges. It
//! records each outcome in the journal.

pub mod call;
pub mod context;
pub mod forge;
pub mod index;
pub mod journal;
pub mod model;
pub mod run;
pub mod tools;
