//! Tells which lines a forge shows in a change's diff. It takes comments and suggestions on no others.

use bugjury_core::error::Result;
use bugjury_core::git::diff::LineKind;
use bugjury_core::git::{Change, DiffSide};

/// A forge shows this many lines around a change.
const CONTEXT: usize = 3;

pub fn is_in_diff(change: &Change, file: &str, side: DiffSide, line: usize) -> Result<bool> {
    let Some(diff) = change.diff(file)? else { return Ok(false) };
    Ok(diff.hunks.iter().flatten().any(|shown| match (side, shown.mark) {
        (DiffSide::Base, mark) => mark == LineKind::Removed(line),
        (DiffSide::Head, LineKind::Added) => shown.number.abs_diff(line) <= CONTEXT,
        // A removed line has the number of the line after it.
        (DiffSide::Head, LineKind::Removed(_)) => line + CONTEXT >= shown.number && line < shown.number + CONTEXT,
        (DiffSide::Head, LineKind::Context) => false,
    }))
}
