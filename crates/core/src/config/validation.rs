//! The errors for a setting that cannot be used.

use std::path::Path;

use crate::error::{Code, Error, Result};

pub fn check_range<T: PartialOrd + std::fmt::Display>(name: &str, value: T, min: T, max: T) -> Result<()> {
    if min <= value && value <= max {
        return Ok(());
    }
    Err(Error::new(Code::ConfigInvalid, format!("The setting {name} is {value}. Give it a value from {min} to {max}.")))
}

pub fn invalid(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::new(Code::ConfigInvalid, format!("Could not use {}: {cause}. Correct it and try again.", path.display()))
}
