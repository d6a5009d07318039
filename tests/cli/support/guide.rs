//! The examples on a page of the manual, typed into a shell one by one.

use std::collections::VecDeque;
use std::path::Path;

use super::{Project, Ran};

/// The text of each fenced block of this language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let fence = format!("```{language}\n");
    text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// A test fails if it leaves an example untyped.
pub struct Guide<'a> {
    project: &'a Project,
    lines: VecDeque<String>,
}

impl<'a> Guide<'a> {
    pub fn of(page: &str, project: &'a Project) -> Self {
        Self { project, lines: blocks(page, "sh").concat().replace("\\\n", "").lines().map(str::to_owned).collect() }
    }

    /// For what a reader would put in.
    pub fn fill(&mut self, placeholder: &str, value: &str) {
        self.lines.iter_mut().for_each(|line| *line = line.replace(placeholder, value));
    }

    /// Types the next line. It must end with this status, and print these words.
    #[track_caller]
    pub fn step(&mut self, status: i32, words: &str) -> Ran {
        let line = self.lines.pop_front().unwrap();
        let folder = Path::new(env!("CARGO_BIN_EXE_bugjury")).parent();
        let mut shell = self.project.command("sh");
        shell.args(["-c", &format!("PATH=$1:$PATH; {line}"), "sh"]).arg(folder.unwrap());
        let ran = Ran::of(shell.spawn().unwrap()).exits(status);
        assert!(ran.stdout.contains(words), "{line}\n{}", ran.stdout);
        ran
    }

    /// For a line that starts another program, which the test stands in for.
    pub fn skip(&mut self, program: &str) {
        assert!(self.lines.pop_front().unwrap().starts_with(program));
    }
}

impl Drop for Guide<'_> {
    fn drop(&mut self) {
        assert!(self.lines.is_empty() || std::thread::panicking(), "not typed: {:?}", self.lines);
    }
}
