//! Separates the tests of a change from its source.

use bugjury_core::error::Result;
use bugjury_core::git::{Edits, FileContents, Tree};

use super::role::is_test_in;
use crate::ecosystem::ecosystem_of;

/// Splits a change into its source and its tests, in that order. A file with inline tests may have a part in each.
pub fn split(before: &Tree, change: &Edits) -> Result<(Edits, Edits)> {
    let mut source = Edits::new();
    let mut tests = Edits::new();
    let after = before.with(change);
    for (path, file) in change {
        // An existing file is classified on the old tree, so that a change cannot turn a test's helper into source by
        // importing it.
        let is_test = is_test_in(if before.has(path) { before } else { &after }, path)?;
        let inline = ecosystem_of(path).and_then(|ecosystem| ecosystem.inline_tests()).filter(|_| !is_test);
        let old = if inline.is_some() { before.file(path)? } else { None };
        match (inline, old, file) {
            (Some(inline), Some(old), Some(new)) => {
                let grafted = |code: &FileContents, tests: &FileContents| FileContents {
                    bytes: inline.graft(&code.text(), &tests.text()).into(),
                    ..code.clone()
                };
                if inline.have_same_tests(&old.text(), &new.text()) {
                    source.insert(path.clone(), file.clone());
                } else {
                    source.insert(path.clone(), Some(grafted(new, &old)));
                    tests.insert(path.clone(), Some(grafted(&old, new)));
                }
            }
            _ => {
                let part = if is_test { &mut tests } else { &mut source };
                part.insert(path.clone(), file.clone());
            }
        }
    }
    Ok((source, tests))
}
