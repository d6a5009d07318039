//! Chooses between Maven and Gradle.

use bugjury_core::git::Tree;

use super::gradle::{self, Gradle};
use super::maven::{self, Maven};
use crate::runner::Runner;

/// Returns the tool that builds a file, and the folder in which it starts. A project that has both gets Maven.
pub fn build_of<'a>(tree: &Tree, file: &'a str) -> Option<(&'static dyn Runner, &'a str)> {
    let of_maven = maven::top_of(tree, file).map(|folder| (&Maven as &dyn Runner, folder));
    of_maven.or_else(|| Some((&Gradle, gradle::project_of(tree, file)?)))
}
