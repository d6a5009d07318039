//! The scratch checkouts in which tests run, with their build caches and the dependencies that the user shares.

mod copy;
mod location;
mod path_dependencies;
mod pool;
mod scratch;
mod shared_deps;

pub use pool::{CheckoutClaim, claim, clear_cache};
pub use scratch::{OriginalCheckout, ScratchCheckout};
pub use shared_deps::SharedDeps;
