//! The commands that can be typed in the editor, and their parser.

use agent_client_protocol::v1::schema::{AvailableCommand, AvailableCommandInput, UnstructuredCommandInput};
use bugjury_core::error::Result;
use bugjury_core::text;
use bugjury_workflows::recon::ReconMode;
use clap::Parser;

use crate::app::backlog::BacklogRequest;
use crate::app::requests::{BugParams, HuntParams, ReconParams};

/// Each command's name, a hint at its arguments, and its description.
const COMMANDS: [(&str, &str, &str); 10] = [
    (
        "hunt",
        "[SCOPE] [--uncommitted] [--staged] [--prove] [--suggest] [--fix]",
        "Hunt for bugs in the branch, or in another scope",
    ),
    ("recon", "QUESTION [--needle] [--survey]", "Answer a question about the codebase"),
    ("bug", "\"SYMPTOM\" --expected \"TEXT\", or --from ID", "Reproduce a bug, fix it, and judge the fix"),
    ("continue", "BUG [--again]", "Take a bug further, or decide on its tests"),
    ("reword", "BUG [\"SYMPTOM\"] [--expected \"TEXT\"]", "Change a bug's statements"),
    ("land", "BUG, or --all", "Bring fixes onto the current branch"),
    ("rules", "", "Draft review rules from the reasons for dropped findings"),
    ("resume", "RUN", "Continue a run that was stopped"),
    ("status", "", "List the bugs that wait for you"),
    ("backlog", "list|show|new|edit|done|drop|reopen|review|accept|reject", "Search or change the backlog"),
];

#[derive(Parser)]
#[command(multicall = true, disable_help_subcommand = true)]
pub enum EditorCommand {
    Hunt(HuntParams),
    #[command(skip)]
    Recon(ReconParams),
    Bug(BugParams),
    Continue {
        bug: String,
        #[arg(long)]
        again: bool,
    },
    Reword {
        bug: String,
        symptom: Option<String>,
        #[arg(long)]
        expected: Option<Vec<String>>,
        #[arg(long)]
        unchanged: Option<Vec<String>>,
    },
    Land {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        bug: Option<String>,
        #[arg(long)]
        all: bool,
    },
    Rules,
    Resume {
        run: String,
    },
    Status,
    #[command(subcommand)]
    Backlog(BacklogRequest),
}

pub fn available() -> Vec<AvailableCommand> {
    let command = |(name, hint, description): (&str, &str, &str)| {
        let input =
            (!hint.is_empty()).then(|| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint)));
        AvailableCommand::new(name, description).input(input)
    };
    COMMANDS.into_iter().map(command).collect()
}

/// Parses what the user typed. If it is not a valid command, the error is help for the user, in Markdown.
pub fn parse(typed: &str) -> Result<EditorCommand, String> {
    let typed = typed.trim().trim_start_matches('/');
    let mut words = typed.split_whitespace();
    match words.next() {
        // The question is plain words with no quoting, so it is not split as a shell would split it.
        Some("recon") => {
            let mode = |word: &&str| {
                [ReconMode::Needle, ReconMode::Survey].into_iter().find(|mode| format!("--{mode}") == *word)
            };
            let question = words.clone().filter(|word| mode(word).is_none()).collect::<Vec<_>>().join(" ");
            let question = question.trim_matches('"').to_owned();
            let mode = words.find_map(|word| mode(&word));
            Ok(EditorCommand::Recon(ReconParams { question, mode, paths: Vec::new(), model: None }))
        }
        Some(name) if COMMANDS.iter().any(|(known, ..)| *known == name) => {
            let words = shlex::split(typed).ok_or("A quote is not closed.")?;
            EditorCommand::try_parse_from(words).map_err(|usage| text::fenced(&usage.to_string()))
        }
        _ => {
            let listed =
                COMMANDS.map(|(name, hint, does)| format!("- `{}`: {does}", format!("/{name} {hint}").trim_end()));
            Err(format!("bugjury takes commands, not conversation:\n\n{}", listed.join("\n")))
        }
    }
}
