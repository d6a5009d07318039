//! Works out why a test did not pass on the untouched code: whether its author meant that, or the sandbox lacked
//! something.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::paths::file_name;
use bugjury_core::text::pattern;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::executor::TestExecutor;
use crate::layout;
use crate::result::{TestClass, TestId, TestResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotGreenCause {
    /// The checkout or the sandbox lacked a file, a variable, a package, a program, the network or time.
    Missing,
    /// The test is for another operating system, or another version of its language.
    Platform,
    /// The test is marked to be skipped everywhere, or as expected to fail.
    Marker,
    Other,
}

bugjury_core::display_as_in_json!(NotGreenCause);

/// The names of things that exist on the user's machine but that tests do not get.
pub struct WithheldNames {
    /// The sorted names of withheld variables, and of files and folders that git does not track.
    names: Vec<String>,
}

impl TestExecutor {
    /// Lists the user's untracked files and variables that tests do not get.
    pub fn withheld(&self) -> WithheldNames {
        let paths = self.shared_deps.not_shared.iter().map(|path| file_name(path).to_owned());
        let variables =
            std::env::vars_os().map(|(name, _)| name).filter(|name| !self.allow_list.variables.contains_key(name));
        let variables = variables.filter_map(|name| name.into_string().ok()).filter(|name| {
            name.len() > 2 && !["HOME", "TMPDIR"].contains(&name.as_str()) && !self.settings.env.contains_key(name)
        });
        let mut names: Vec<_> = paths.chain(variables).collect();
        names.sort();
        names.dedup();
        WithheldNames { names }
    }
}

impl WithheldNames {
    /// Classifies why a test did not pass, from its result and its code. A test with an empty name stands for its whole
    /// file.
    pub fn cause(&self, tree: &Tree, test: &TestId, result: &TestResult) -> Result<NotGreenCause> {
        let file = tree.text(&test.file)?.unwrap_or_default();
        let definition = layout::definition(&file, test).filter(|_| !test.name.is_empty());
        Ok(self.cause_in(&file, definition.as_ref().map(|(_, code)| code.as_str()), result))
    }

    fn cause_in(&self, file: &str, definition: Option<&str>, result: &TestResult) -> NotGreenCause {
        static MISSING_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?ix) no\ such\ file | FileNotFound | ENOENT | EACCES | EROFS | permission\ denied | read-only\ file
                | command\ not\ found | executable\ file\ not\ found | cannot\ find\ (?:module|package) | ModuleNotFoundError
                | network\ is\ unreachable | ENETUNREACH | connection\ refused | ECONNREFUSED | name\ resolution
                | getaddrinfo | EAI_AGAIN | no\ such\ host | could\ not\ connect | os\.environ\[ | NotPresent",
            )
        });
        static MISSING_IN_SKIP_REASON: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?ix) \b(?: missing | absent | unavailable | unset | offline | no\ \w+ | needs? | requires? | required | without
                | not\ (?:found|available|installed|set|present|there|downloaded|configured|running|built)
                | (?:does\ not|doesn't)\ exist | (?:could\ not|cannot|can't)\ (?:import|find|connect|load) )\b",
            )
        });
        static PLATFORM: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?ix) \b(?: windows | win32 | darwin | mac\ ?os | osx | linux | \w*bsd | posix | unix | pypy | cpython | platform
                | os\.name | GOOS | GOARCH | version_info | process\.versions? | is_?win\w* | is_?mac\w* | (?:32|64).bit
                | (?:python|node|go|java|ruby)\ ?[<>=v\ ]*[0-9]+ )\b",
            )
        });
        static MARKER: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?mx) ^\s*@(?:\w+\.)*(?:skip|Disabled|Ignore|expectedFailure)\b
                | \A\s*(?:\w+\.(?:skip|todo)|x(?:it|test))\(\s*['"`] | \b(?:skip|todo):\s*(?:true|['"`])"#,
            )
        });
        if result.class != TestClass::Skipped {
            let is_missing_something = result.class == TestClass::Timeout
                || result.missing.is_some()
                || MISSING_IN_ERROR.is_match(&result.excerpt)
                || self.is_named_in(&result.excerpt);
            return if is_missing_something { NotGreenCause::Missing } else { NotGreenCause::Other };
        }
        let code = definition.unwrap_or_default();
        let skipping_lines = code.lines().filter(|line| line.to_lowercase().contains("skip") || line.contains("if"));
        let conditions = skipping_lines.collect::<Vec<_>>().join("\n");
        if result.is_marked || MARKER.is_match(code) {
            NotGreenCause::Marker
        } else if self.is_named_in(&conditions) {
            NotGreenCause::Missing
        } else if PLATFORM.is_match(&result.excerpt) || PLATFORM.is_match(&conditions) {
            NotGreenCause::Platform
        } else if MISSING_IN_SKIP_REASON.is_match(&result.excerpt) || self.is_named_in(file) {
            NotGreenCause::Missing
        } else {
            NotGreenCause::Other
        }
    }

    /// Whether the text mentions a withheld name as a string, as part of a path, or as a member of `process.env`. A
    /// plain word in a sentence does not count.
    fn is_named_in(&self, text: &str) -> bool {
        let is_name = |word: &&str| self.names.binary_search_by(|name| name.as_str().cmp(word)).is_ok();
        let mut members =
            text.split("env.").skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        text.split(['"', '\'', '`', '/']).any(|word| is_name(&word)) || members.any(|word| is_name(&word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_is_told_by_its_reason_and_its_code() {
        let withheld = WithheldNames { names: vec!["DATABASE_URL".into(), "corpus".into()] };
        for (code, reason, expected) in [
            (
                "@pytest.mark.skipif(not isdir('corpus'), reason='big')\ndef test_a(): pass",
                "big",
                NotGreenCause::Missing,
            ),
            ("def test_a():\n    pytest.skip('x')", "the data folder is missing", NotGreenCause::Missing),
            ("def test_a():\n    importorskip('numpy')", "could not import 'numpy'", NotGreenCause::Missing),
            ("it.skipIf(!process.env.DATABASE_URL)('a', () => {})", "", NotGreenCause::Missing),
            ("func TestA(t *testing.T) {\n\tif runtime.GOOS != \"x\" {\n\t\tt.Skip()", "", NotGreenCause::Platform),
            (
                "@pytest.mark.skipif(OLD, reason='..')\ndef test_a(): pass",
                "requires Python 3.14",
                NotGreenCause::Platform,
            ),
            ("@unittest.skip('no corpus')\ndef test_a(): open('corpus/a')", "no corpus", NotGreenCause::Marker),
            ("it.skip('reads', () => read('corpus'))", "", NotGreenCause::Marker),
            ("def test_a(kind):\n    pytest.skip('x')", "it does not apply to the corpus", NotGreenCause::Other),
        ] {
            assert_eq!(
                withheld.cause_in(code, Some(code), &TestResult::new(TestClass::Skipped, reason)),
                expected,
                "{code}"
            );
        }
    }

    #[test]
    fn a_failure_counts_as_missing_only_if_it_names_what_was_not_there() {
        let withheld = WithheldNames { names: vec!["corpus".into()] };
        let cause = |class, excerpt| withheld.cause_in("", None, &TestResult::new(class, excerpt));
        assert_eq!(cause(TestClass::Exception, "OSError: [Errno 101] Network is unreachable"), NotGreenCause::Missing);
        assert_eq!(cause(TestClass::Assertion, "assert glob('corpus/*')"), NotGreenCause::Missing);
        assert_eq!(cause(TestClass::Assertion, "assert 1 == 2"), NotGreenCause::Other);
    }
}
