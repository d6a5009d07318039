//! Pins the user's variables that decide how tests run, by copying them into a run's settings.

use bugjury_core::config::BugSettings;

use crate::ecosystem::toolchains;

/// Copies the variables that decide how tests run into `settings.env`, so that they have the same values when the work
/// continues in another shell.
pub fn with_pinned_variables(mut settings: BugSettings) -> BugSettings {
    for name in toolchains().words(|toolchain| toolchain.pinned_variables) {
        settings.env.entry(name.to_owned()).or_insert_with(|| std::env::var(name).unwrap_or_default());
    }
    settings
}
