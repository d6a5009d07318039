//! Counts the tests that have ended while a runner is still at work. The count is only shown, and decides nothing.

use std::cell::Cell;
use std::time::Instant;

use regex::bytes::Regex;

use crate::activity::TestActivity;

/// The progress of all the commands that one selection of tests takes.
pub struct TestProgress<'a> {
    activity: &'a TestActivity,
    /// What is being run, as in "3 test files with pytest".
    subject: String,
    done_mark: Option<Regex>,
    done_earlier: Cell<usize>,
    began: Instant,
}

impl<'a> TestProgress<'a> {
    pub fn new(activity: &'a TestActivity) -> Self {
        Self {
            activity,
            subject: "the tests".into(),
            done_mark: None,
            done_earlier: Cell::new(0),
            began: Instant::now(),
        }
    }

    /// Names the tests that are about to be run. `done_mark` is that of their runner.
    pub fn start(&mut self, subject: String, done_mark: &str) {
        *self = Self { subject, done_mark: Regex::new(done_mark).ok(), ..Self::new(self.activity) };
    }

    /// Records what the running command has printed and reported so far.
    pub fn show(&self, verb: &str, outputs: &[&[u8]]) {
        let done = self.done_earlier.get() + self.count(outputs);
        self.activity.record(format!("{verb} {}", self.subject), done, self.began.elapsed());
    }

    /// Carries the count of a command that has ended over to the next.
    pub fn end_command(&self, outputs: &[&[u8]]) {
        self.done_earlier.set(self.done_earlier.get() + self.count(outputs));
    }

    fn count(&self, outputs: &[&[u8]]) -> usize {
        let marks = self.done_mark.iter().flat_map(|mark| outputs.iter().flat_map(|output| mark.captures_iter(output)));
        let number = |digits: regex::bytes::Match| str::from_utf8(digits.as_bytes()).ok()?.parse::<u16>().ok();
        marks.map(|found| usize::from(found.get(1).and_then(number).unwrap_or(1))).sum()
    }
}
