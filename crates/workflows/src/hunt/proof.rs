//! What the test of a confirmed bug showed.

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
    /// Red twice at the head. At the base it is green, or the code under test is not there.
    Proven,
    /// Red on both sides.
    PreExisting,
    NotDemonstrated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    pub status: ProofStatus,
    /// What the status rests on, in a sentence.
    pub reason: String,
    /// As `PATH::NAME`. Null if none was run.
    pub test: Option<String>,
    /// What the author wrote, by path.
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

    /// The test and its command, if it passed on the change. That speaks against the finding.
    pub fn green_test(&self) -> Option<String> {
        let head = self.head.as_ref().filter(|trial| trial.class == TestClass::Passed)?;
        let files: String = self.files.iter().map(|(path, text)| format!("{path}:\n{text}\n")).collect();
        Some(format!("{}$ {}", text::clip(&files, 8000), head.command))
    }

    /// As a test author's work on a bug's first statement, if it was red.
    pub fn work(&self) -> Option<AuthoredFiles> {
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

    /// As Markdown: the verdict, the test, its command and its failure.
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
        blocks.extend(self.head.iter().map(|trial| fenced(&format!("$ {}\n{}", trial.command, trial.excerpt), 4000)));
        blocks
    }
}

pub const LABEL: &str = "E1";
