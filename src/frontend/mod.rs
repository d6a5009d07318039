//! The front ends. Each parses a request, calls the application and shows the result. They hold no business logic.

mod acp;
pub mod cli;
mod mcp;
mod web;
