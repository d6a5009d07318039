//! The front ends. Each parses a request, calls the application, and shows the result. No rule lives here.

mod acp;
pub mod cli;
mod mcp;
mod web;
