//! Tells when a test failed because of the sandbox or the set-up, so that the failure is held against nobody's code.

use std::sync::LazyLock;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::git::Edits;
use bugjury_core::process::sandbox::SandboxKind;
use bugjury_core::text::{self, pattern};
use regex::Regex;

use crate::ecosystem::toolchains;
use crate::executor::TestExecutor;
use crate::result::{TestClass, TestId, TestResult, Visibility};

/// How the system words what one kind of sandbox denies, and what a user can do about it.
struct Denial {
    error: Regex,
    /// A test whose file matches this provokes or imitates the error on purpose.
    provoked: Regex,
    remedy: &'static str,
}

static OF_PERMISSION: LazyLock<Denial> = LazyLock::new(|| Denial {
    error: pattern(r"(?im)^.*(?:permission denied|\bEACCES\b).*$"),
    provoked: pattern(r"(?i)permission|EACCES|chmod|set_?read_?(?:only|able)"),
    remedy: "Landlock allows no socket, not even on loopback, and no writing outside the checkout and $TMPDIR. Install \
             bubblewrap and let it use user namespaces or, if you trust the code, pass --no-sandbox.",
});
static OF_ISOLATION: LazyLock<Denial> = LazyLock::new(|| Denial {
    error: pattern(
        r"(?im)^.*(?:network is unreachable|ENETUNREACH|failure in name resolution|EAI_AGAIN|read-only file system).*$",
    ),
    provoked: pattern(r"(?i)unreach|name resolution|EAI_AGAIN|gaierror|\.invalid\b|read-only|EROFS"),
    remedy: "Tests have no network but loopback, and can write only in the checkout, $HOME and $TMPDIR. Keep the test \
             within those or, if you trust the code, pass --no-sandbox.",
});

impl TestExecutor {
    /// Returns a `BUG-SETUP` error if the test, run with `edits` applied, lacked a package or was denied something.
    /// `judged` is the part of the edits that is being judged. A package that it uses and does not declare is its own
    /// mistake.
    pub fn setup_fault(
        &self,
        (edits, judged): (&Edits, &Edits),
        test: &TestId,
        result: &TestResult,
        visibility: Visibility,
    ) -> Result<Option<Error>> {
        let fault = |message| Ok(Some(Error::new(Code::BugSetup, message)));
        let is_sealed = visibility == Visibility::Sealed;
        if let Some(name) = &result.missing {
            if is_sealed || self.is_invented(judged, name)? {
                return Ok(None);
            }
            return fault(format!("The tests need {name}, which is not installed. Install it, or set [bug] setup."));
        }
        let denial = match self.sandbox.kind {
            SandboxKind::None => return Ok(None),
            // Some languages hand such an error to the test, which then fails a check.
            SandboxKind::Landlock if result.class.is_red() => &OF_PERMISSION,
            // A test's author is told that there is no network.
            _ if result.class == TestClass::Exception && !judged.contains_key(&test.file) => &OF_ISOLATION,
            _ => return Ok(None),
        };
        let Some(line) = denial.error.find(&result.excerpt) else { return Ok(None) };
        if denial.provoked.is_match(&self.base.with(edits).text(&test.file)?.unwrap_or_default()) {
            return Ok(None);
        }
        let line = text::collapse_whitespace(line.as_str().trim_start_matches("E "));
        let denied = match is_sealed {
            true => "a sealed test something".to_owned(),
            false => format!("{test} something ({})", text::clip(&line, 200)),
        };
        fault(format!("The sandbox denied {denied}, so it shows nothing about the code. {}", denial.remedy))
    }

    /// Whether the edits bring in the name of a package, and add it to no manifest.
    fn is_invented(&self, edits: &Edits, name: &str) -> Result<bool> {
        let mut is_used = false;
        for (path, file) in edits {
            let was_named = self.base.text(path)?.is_some_and(|old| old.contains(name));
            if !was_named && file.as_ref().is_some_and(|file| file.text().contains(name)) {
                if toolchains().is_manifest(path) {
                    return Ok(false);
                }
                is_used = true;
            }
        }
        Ok(is_used)
    }
}
