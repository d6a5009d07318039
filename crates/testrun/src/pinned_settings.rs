//! The user's variables that decide how tests run, written into the settings that a run pins.

use bugjury_core::config::BugSettings;

use crate::ecosystem::toolchains;

/// The settings with the variables that decide how tests run written into them, so that they hold in any later shell.
pub fn with_deciding_variables(mut settings: BugSettings) -> BugSettings {
    for name in toolchains().words(|toolchain| toolchain.deciding_variables) {
        settings.env.entry(name.to_owned()).or_insert_with(|| std::env::var(name).unwrap_or_default());
    }
    settings
}
