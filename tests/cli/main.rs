//! The binary, run as a user runs it: real git, real HTTP, a cleared environment. Only the model is scripted.

#![cfg(test)]

mod agents;
mod backlog;
mod capture;
mod crashes;
mod docs;
mod faults;
mod formats;
mod hooks;
mod limits;
mod native;
mod relay;
mod reports;
mod runs;
mod scopes;
mod support;
