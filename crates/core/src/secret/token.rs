//! Random tokens that guard our servers on loopback.

use crate::error::{Code, Error, Result};
use crate::text;

/// A new one that cannot be guessed, for a server of ours.
pub fn token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::new(Code::Io, format!("The system gave no random bytes: {cause}.")))?;
    Ok(hex::encode(bytes))
}

/// Digests are compared, so the time taken tells nothing of the token.
pub fn is_same(given: &str, token: &str) -> bool {
    text::digest(given) == text::digest(token)
}
