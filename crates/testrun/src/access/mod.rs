//! Decides what a sandboxed command may see of this machine: files, variables and, for a trusted fetch, the registries'
//! credentials.

mod allow_list;
mod credentials;
pub mod environment;
mod installations;

pub use allow_list::AllowList;
