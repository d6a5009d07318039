//! What every part of bugjury shares: git, child processes and the sandbox, settings, errors, events and secrets.

pub mod config;
pub mod dirs;
pub mod error;
pub mod event;
pub mod files;
pub mod finding;
pub mod git;
pub mod http;
pub mod lock;
mod macros;
pub mod markdown;
pub mod paths;
pub mod process;
pub mod secret;
pub mod text;
