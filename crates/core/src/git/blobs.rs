//! Reading many files' contents through one git process.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::process::Stdio;

use super::notebook::{self, MAX_NOTEBOOK_BYTES};
use super::repo::Repo;
use crate::error::{Code, Error, Result};
use crate::{process, text};

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum BlobContent {
    /// The decoded text. Secrets are not masked.
    Text(String),
    Binary,
    TooLarge,
}

impl Repo {
    /// The size of each blob.
    pub fn sizes(&self, blobs: &[&str]) -> Result<Vec<u64>> {
        let output = self.git(["cat-file", "--batch-check"]).input(blobs.join("\n")).text()?;
        output.lines().map(|header| size_from_header(header).map_err(read_error)).collect()
    }

    /// Calls `visit` with the index and content of each blob, until it returns `Break`.
    pub fn read_each(&self, blobs: &[&str], visit: impl FnMut(usize, BlobContent) -> ControlFlow<()>) -> Result<()> {
        self.read_each_within(blobs, |_| MAX_FILE_BYTES, visit)
    }

    /// Like `read_each`, for pairs of a path and a blob that a model is to see. A notebook goes through `notebook_view`.
    pub(super) fn read_each_for_model(
        &self,
        files: &[(&str, &str)],
        notebook_view: fn(&str) -> String,
        mut visit: impl FnMut(usize, BlobContent) -> ControlFlow<()>,
    ) -> Result<()> {
        let blobs: Vec<_> = files.iter().map(|(_, blob)| *blob).collect();
        let viewed = |position: usize, content| match content {
            BlobContent::Text(text) if notebook::is_notebook(files[position].0) => match notebook_view(&text) {
                view if view.len() as u64 > MAX_FILE_BYTES => BlobContent::TooLarge,
                view => BlobContent::Text(view),
            },
            other => other,
        };
        let max_bytes = |position: usize| max_bytes_of(files[position].0);
        self.read_each_within(&blobs, max_bytes, |position, content| visit(position, viewed(position, content)))
    }

    fn read_each_within(
        &self,
        blobs: &[&str],
        max_bytes: impl Fn(usize) -> u64,
        mut visit: impl FnMut(usize, BlobContent) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut git = self.git(["cat-file", "--batch", "--buffer"]);
        git.command.stderr(Stdio::null());
        let read = process::run_with_input(&mut git.command, blobs.join("\n").as_bytes(), |mut child| {
            let mut stream = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
            let mut read_all = || {
                for position in 0..blobs.len() {
                    if visit(position, next_blob(&mut stream, max_bytes(position))?).is_break() {
                        break;
                    }
                }
                Ok(())
            };
            let result = read_all();
            drop(stream);
            child.wait()?;
            result
        });
        read.map_err(read_error)
    }

    pub fn read_all(&self, blobs: &[&str]) -> Result<Vec<BlobContent>> {
        let mut contents = Vec::new();
        self.read_each(blobs, |_, content| {
            contents.push(content);
            ControlFlow::Continue(())
        })?;
        Ok(contents)
    }
}

/// Returns the size of the largest file that is read at this path.
pub(super) fn max_bytes_of(path: &str) -> u64 {
    if notebook::is_notebook(path) { MAX_NOTEBOOK_BYTES } else { MAX_FILE_BYTES }
}

fn next_blob(stream: &mut impl BufRead, max_bytes: u64) -> io::Result<BlobContent> {
    let mut header = String::new();
    stream.read_line(&mut header)?;
    let size = size_from_header(&header)?;
    let bytes_to_read = if size > max_bytes { 8000 } else { size };
    let mut bytes = vec![0; bytes_to_read as usize];
    stream.read_exact(&mut bytes)?;
    io::copy(&mut stream.by_ref().take(size - bytes_to_read + 1), &mut io::sink())?;
    Ok(if text::is_binary(&bytes) {
        BlobContent::Binary
    } else if bytes_to_read < size {
        BlobContent::TooLarge
    } else {
        BlobContent::Text(text::decode(&bytes).into_owned())
    })
}

fn size_from_header(header: &str) -> io::Result<u64> {
    let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
    size.ok_or_else(|| io::Error::other(format!("git answered `{}`", header.trim())))
}

fn read_error(cause: io::Error) -> Error {
    Error::new(Code::Git, format!("Could not read a file from git: {cause}. Check the repository with `git fsck`."))
}
