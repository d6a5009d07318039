//! Random tokens that guard our servers on loopback.

use crate::error::{Code, Error, Result};
use crate::text;

/// Generates an unguessable token for one of our servers.
pub fn token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::new(Code::Io, format!("The system gave no random bytes: {cause}.")))?;
    Ok(hex::encode(bytes))
}

/// Compares two tokens. It compares their digests, so the time taken reveals nothing about the token.
pub fn is_same(given: &str, token: &str) -> bool {
    text::digest(given) == text::digest(token)
}
