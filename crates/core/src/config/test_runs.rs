//! The settings that say how tests run, and what they may see.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use super::seconds::Seconds;
use super::validation::{check_range, invalid};
use crate::dirs;
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BugSettings {
    /// A shell command that runs one test, in place of the built-in runners.
    pub test: Option<String>,
    /// A shell command that runs all the tests in a file.
    pub test_file: Option<String>,
    /// A shell command that fetches dependencies.
    pub setup: Option<String>,
    /// Extra arguments for a built-in runner.
    pub args: Vec<String>,
    /// Extra git-ignored folders that tests need.
    pub share: Vec<String>,
    /// Environment variables for tests. The values are passed on literally.
    #[serde(deserialize_with = "variable_values")]
    pub env: BTreeMap<String, String>,
    pub test_timeout: Seconds,
    pub build_timeout: Seconds,
    pub reproduce_tries: usize,
    pub fix_tries: usize,
}

impl Default for BugSettings {
    fn default() -> Self {
        Self {
            test: None,
            test_file: None,
            setup: None,
            args: Vec::new(),
            share: Vec::new(),
            env: BTreeMap::new(),
            test_timeout: Seconds(300.0),
            build_timeout: Seconds(1800.0),
            reproduce_tries: 3,
            fix_tries: 3,
        }
    }
}

impl BugSettings {
    /// Returns these settings with the way of running tests taken from `pinned`. Each timeout is the longer of the two,
    /// so a test never gets less time than it had.
    pub fn with_pinned(&self, pinned: &Self) -> Self {
        Self {
            test: pinned.test.clone(),
            test_file: pinned.test_file.clone(),
            args: pinned.args.clone(),
            share: pinned.share.clone(),
            env: pinned.env.clone(),
            test_timeout: Seconds(self.test_timeout.0.max(pinned.test_timeout.0)),
            build_timeout: Seconds(self.build_timeout.0.max(pinned.build_timeout.0)),
            ..self.clone()
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("reproduce_tries", self.reproduce_tries, 1, 5)?;
        check_range("fix_tries", self.fix_tries, 1, 10)?;
        check_range("test_timeout", self.test_timeout.0, 0.1, 86_400.0)?;
        check_range("build_timeout", self.build_timeout.0, 0.1, 86_400.0)
    }
}

/// Reads `[bug] env`. It accepts numbers and booleans too, since people write `DEBUG = 1` as well as `DEBUG = "1"`.
fn variable_values<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let refuse = |why: String| Err(serde::de::Error::custom(why));
    let read = |(name, value): (String, serde_json::Value)| match value {
        _ if name.is_empty() || name.contains(['=', '\0']) => refuse(format!("`{name}` cannot name a variable")),
        serde_json::Value::String(text) if !text.contains('\0') => Ok((name, text)),
        serde_json::Value::Number(_) | serde_json::Value::Bool(_) => Ok((name, value.to_string())),
        _ => refuse(format!("the variable `{name}` needs a string, a number or a boolean")),
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(read).collect()
}

/// What the user lets tests see, beyond the project and its toolchains.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    variables: Vec<String>,
    paths: Vec<PathBuf>,
}

impl SandboxSettings {
    /// Returns the names of the user's environment variables that are passed on to tests.
    pub fn variables(&self) -> Vec<String> {
        let listed = std::env::var("BUGJURY_SANDBOX_VARIABLES").unwrap_or_default();
        listed
            .split([',', ' '])
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .chain(self.variables.clone())
            .collect()
    }

    /// Returns the extra files and folders that tests may read.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        let listed = std::env::var_os("BUGJURY_SANDBOX_PATHS").unwrap_or_default();
        let all = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).chain(self.paths.clone());
        all.map(|path| match path.strip_prefix("~") {
            Ok(below) => Ok(dirs::home()?.join(below)),
            Err(_) if path.is_absolute() => Ok(path),
            Err(_) => {
                Err(invalid("[sandbox] paths".as_ref(), &format!("{} does not start with / or ~/", path.display())))
            }
        })
        .collect()
    }
}
