//! Prints results to standard output in the requested format, and progress and errors to standard error.

use std::cell::RefCell;
use std::io::{ErrorKind, Write};

use bugjury_core::error::{Error, Exit, Result};
use bugjury_core::event::Event;
use bugjury_core::text::escape_controls;
use bugjury_workflows::hunt::HuntResult;
use serde::Serialize;
use serde_json::json;

use crate::app::CommandResult;
use crate::render::html::{HtmlPage, pages};
use crate::render::json::{ErrorResponse, Versioned, printable};
use crate::render::progress::Progress;
use crate::render::{batch, bug, interchange, markdown, recon, rules, terminal};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Terminal,
    Markdown,
    Html,
    Json,
    Sarif,
    Rdjson,
}

pub struct Output {
    format: Format,
    events: bool,
    progress: Option<RefCell<Progress>>,
}

impl Output {
    pub fn new(format: Format, events: bool, quiet: bool) -> Self {
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            console::set_colors_enabled(false);
            console::set_colors_enabled_stderr(false);
        }
        Self {
            format: if events { Format::Json } else { format },
            events,
            progress: (!quiet && !events).then(RefCell::default),
        }
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    pub fn event(&self, event: &Event) {
        if self.events {
            // If stdout is gone, the run still finishes and is in the journal.
            self.json(event).ok();
        }
        self.progress.iter().for_each(|progress| progress.borrow_mut().show(event));
    }

    /// Prints the result of a workflow, and returns the exit status that goes with it.
    pub fn finish(&self, result: &CommandResult) -> Result<Exit> {
        match result {
            CommandResult::Hunt(hunt) => {
                let HuntResult { report, post_error, .. } = &**hunt;
                let shown = match self.format {
                    Format::Markdown => self.result(report, markdown::report),
                    Format::Html => self.page(&pages::report(report)),
                    Format::Sarif => self.result(report, interchange::sarif),
                    Format::Rdjson => self.result(report, interchange::rdjson),
                    Format::Terminal | Format::Json => self.result(report, terminal::report),
                };
                post_error.iter().for_each(|error| self.warn(error));
                shown
            }
            CommandResult::Batch(result) => self.result(&**result, batch::result),
            CommandResult::Rules(report) => self.result(&**report, rules::report),
            CommandResult::Bug(report) => self.result(&**report, bug::report),
            CommandResult::Recon(report) if self.format == Format::Markdown => {
                self.result(&**report, |report| report.markdown())
            }
            CommandResult::Recon(report) if self.format == Format::Html => self.page(&pages::recon(report)),
            CommandResult::Recon(report) => self.result(&**report, recon::report),
            CommandResult::Waiting(waiting) => self.result(waiting, terminal::waiting),
        }?;
        Ok(result.exit())
    }

    /// Prints a result as JSON if that was asked for, and otherwise as the text that `as_text` makes.
    pub fn result<T: Serialize>(&self, result: &T, as_text: impl FnOnce(&T) -> String) -> Result<Exit> {
        self.end_progress();
        match self.format {
            Format::Json if self.events => self.json(&json!({"event": "result", "result": Versioned::of(result)})),
            Format::Json => self.json(result),
            _ => self.text(&as_text(result)),
        }?;
        Ok(Exit::Done)
    }

    fn page(&self, page: &HtmlPage) -> Result<Exit> {
        self.end_progress();
        self.text(&page.render_standalone().map_err(Error::after_changes)?).map(|()| Exit::Done)
    }

    pub fn error(&self, error: &Error) -> Exit {
        self.end_progress();
        let as_json = match self.format {
            Format::Json if self.events => self.json(&json!({"event": "error", "error": error})).is_ok(),
            Format::Json => self.json(&ErrorResponse { error: error.clone() }).is_ok(),
            _ => false,
        };
        if !as_json {
            print_problem("error", console::Style::new().red(), error);
        }
        error.exit()
    }

    /// Prints a problem that does not stop the command.
    pub fn warn(&self, problem: &Error) {
        print_problem("warning", console::Style::new().yellow(), problem);
    }

    fn json(&self, body: &impl Serialize) -> Result<()> {
        self.text(&printable(&format!("{}\n", json!(Versioned::of(body)))))
    }

    /// Writes to standard output. A closed pipe is ignored, but any other failure, such as a full disk, is an error.
    pub fn text(&self, text: &str) -> Result<()> {
        let mut stdout = std::io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
                Err(Error::io("write to", "standard output".as_ref())(cause).after_changes())
            }
            _ => Ok(()),
        }
    }

    fn end_progress(&self) {
        self.progress.iter().for_each(|progress| progress.borrow_mut().finish());
    }
}

fn print_problem(kind: &str, colour: console::Style, error: &Error) {
    let label = colour.for_stderr().bold().apply_to(format!("{kind}[{}]:", error.code));
    writeln!(std::io::stderr(), "{label} {}", escape_controls(&error.message)).ok();
}
