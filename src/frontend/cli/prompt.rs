//! Asks the user questions at the terminal.

use std::io::{IsTerminal, Write};

use bugjury_core::config;
use bugjury_core::error::Result;
use bugjury_core::text::escape_controls_in_code;
use bugjury_workflows::bug::Triad;
use tokio_util::sync::CancellationToken;

use super::output::Output;

#[derive(Clone, Copy)]
pub struct Prompter<'a> {
    pub output: &'a Output,
    pub interrupt: &'a CancellationToken,
    /// Whether `--no-prompt` was given.
    pub is_off: bool,
}

/// Asks a question, and returns true only if the answer is `y` or `yes`.
pub fn ask_yes_no(question: &str) -> bool {
    let answer =
        write!(std::io::stderr(), "{question} [y/N] ").ok().and_then(|()| std::io::stdin().lines().next()?.ok());
    answer.is_some_and(|answer| ["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}

impl Prompter<'_> {
    pub fn can_ask(&self) -> bool {
        !self.is_off
            && std::io::stdin().is_terminal()
            && std::io::stdout().is_terminal()
            && !self.output.is_json()
            && !config::is_ci()
    }

    /// Asks for a line of text. Returns `None` for an empty line, the end of input or Ctrl-C.
    pub async fn line(&self, question: &str) -> Option<String> {
        write!(std::io::stderr(), "{question}").ok()?;
        let read = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
        let answer = self.interrupt.run_until_cancelled(read).await?.ok()??;
        Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
    }

    /// Shows a finding, and asks for the parts of the triad that the command line did not give.
    pub async fn triad(&self, finding: &str, mut expected: Vec<String>, mut unchanged: Vec<String>) -> Result<Triad> {
        self.output
            .text(&finding.lines().map(|line| format!("  {}\n", escape_controls_in_code(line))).collect::<String>())?;
        let current = self.line("\nIn your own words, what happens now? ").await.unwrap_or_default();
        for (list, question) in [(&mut expected, "What should happen?"), (&mut unchanged, "What must stay as it is?")] {
            let skip = !list.is_empty() || current.is_empty();
            while !skip && let Some(statement) = self.line(&format!("{question} (Enter for no more) ")).await {
                list.push(statement);
            }
        }
        Triad::new(&current, &expected, &unchanged)
    }
}
