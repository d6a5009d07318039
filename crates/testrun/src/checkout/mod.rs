//! The scratch checkouts in which tests run, with their build caches and the dependencies that the user shares.

mod copy;
mod location;
mod path_dependencies;
mod pool;
mod scratch;
mod shared_deps;

pub use copy::OriginalCheckout;
pub use pool::{CheckoutClaim, claim, clear_cache};
pub use scratch::ScratchCheckout;
pub use shared_deps::SharedDeps;
