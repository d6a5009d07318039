//! Parses and prints the durations in settings, such as `90s` or `10m`.

use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Result;

/// A length of time, written as a number of seconds or as `90s`, `10m`, `2h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Seconds(pub f64);

impl Seconds {
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs_f64(self.0)
    }
}

impl std::str::FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const CENTURY: f64 = 100.0 * 365.0 * 86400.0;
        let seconds = text.parse().ok().or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs_f64()));
        match seconds {
            Some(seconds) if (0.0..=CENTURY).contains(&seconds) => Ok(Self(seconds)),
            _ => Err(format!("`{text}` is not a length of time such as 90s, 10m or 2h")),
        }
    }
}

impl std::fmt::Display for Seconds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.duration()).fmt(f)
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}
