//! The result of `hunt --prove` for one bug: the test that was written, and what running it showed.

use std::collections::BTreeMap;

use bugjury_core::git::FileContents;
use bugjury_core::markdown::code;
use bugjury_core::text;
use bugjury_engine::journal::AuthoredFiles;
use bugjury_testrun::{TestClass, TestRun};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    /// The test fails twice at the head. At the base it passes, or the code under test does not exist.
    Proven,
    /// The test fails both at the base and at the head.
    PreExisting,
    NotDemonstrated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    pub status: ProofStatus,
    /// One sentence that explains the status.
    pub reason: String,
    /// The test, as `PATH::NAME`. Null if no test was run.
    pub test: Option<String>,
    /// The files that the test's author wrote, by path.
    pub files: BTreeMap<String, String>,
    pub head: Option<TestRun>,
    pub base: Option<TestRun>,
}

impl Proof {
    pub fn not_demonstrated(reason: String) -> Self {
        Self {
            status: ProofStatus::NotDemonstrated,
            reason,
            test: None,
            files: BTreeMap::new(),
            head: None,
            base: None,
        }
    }

    /// Whether a later hunt may keep it. One whose test never ran, or lacked a package, is tried again.
    pub fn is_lasting(&self) -> bool {
        self.head.is_some() && self.head.iter().chain(&self.base).all(|run| run.missing.is_none())
    }

    /// Returns the test's code and command if it passed on the change, which is evidence against the finding.
    pub fn green_test(&self) -> Option<String> {
        let head = self.head.as_ref().filter(|run| run.class == TestClass::Passed)?;
        let files: String = self.files.iter().map(|(path, text)| format!("{path}:\n{text}\n")).collect();
        Some(format!("{}$ {}", text::clip(&files, 8000), head.command))
    }

    /// Converts the proof to the form in which `bugjury bug` takes a test for its first Expected statement. Returns
    /// `None` unless the test failed on the change.
    pub fn test_files(&self) -> Option<AuthoredFiles> {
        let edits =
            self.files.iter().map(|(path, text)| (path.clone(), Some(FileContents::of(text.as_str())))).collect();
        let answer = json!({"tests": [{"statement": LABEL, "test": self.test.as_ref()?}]});
        (self.status != ProofStatus::NotDemonstrated).then_some(AuthoredFiles { edits, answer })
    }
}

bugjury_core::display_as_in_json!(ProofStatus);

impl Proof {
    pub fn headline(&self) -> &'static str {
        match self.status {
            ProofStatus::Proven => "Proven",
            ProofStatus::PreExisting => "Not new",
            ProofStatus::NotDemonstrated => "Not demonstrated",
        }
    }

    /// Renders the proof as Markdown blocks: the status, the test, its command and its failure. `prose` escapes text.
    pub fn blocks(&self, prose: fn(&str) -> String) -> Vec<String> {
        let fenced = |lines: &str, most| {
            text::fenced(
                &text::clip(lines, most)
                    .lines()
                    .map(|line| text::escape_controls_in_code(line) + "\n")
                    .collect::<String>(),
            )
        };
        let mut blocks = vec![format!("**{}.** {}", self.headline(), prose(&self.reason))];
        blocks
            .extend(self.files.iter().take(3).map(|(path, text)| format!("{}:\n\n{}", code(path), fenced(text, 6000))));
        blocks.extend(self.head.iter().map(|run| fenced(&format!("$ {}\n{}", run.command, run.excerpt), 4000)));
        blocks
    }
}

/// The label of the single statement that a proof's test checks.
pub const LABEL: &str = "E1";
