//! Reads a patch as edits. Git applies it in a throwaway store, and we look at what really changed.

use super::command::GitCommand;
use super::commit_info::raw_changes;
use super::edits::{Edits, FileContents};
use super::snapshot::{EntryKind, TreeEntry};
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::{files, text};

impl Tree {
    /// What the patch changes in this tree, or why it cannot be applied.
    pub fn apply(&self, patch: &[u8]) -> Result<Result<Edits, String>> {
        let scratch = files::scratch()?;
        let objects = scratch.path().join("objects");
        std::fs::create_dir_all(objects.join("info")).map_err(Error::io("create", &objects))?;
        files::replace(
            &objects.join("info/alternates"),
            self.repo.common_dir.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        let git = |args: &[&str]| -> GitCommand {
            let git = self.repo.git(args.iter().copied()).env("GIT_INDEX_FILE", scratch.path().join("index"));
            git.env("GIT_OBJECT_DIRECTORY", &objects)
        };
        let before = self.write_tree(&git)?;
        let mut complaints = Vec::new();
        let depths = |patch: &[u8]| if has_prefixes(patch) { &["-p1"][..] } else { &["-p0", "-p1"] };
        let ways: Vec<_> = readings(patch)
            .into_iter()
            .flat_map(|patch| depths(&patch).iter().map(move |depth| (patch.clone(), *depth)))
            .collect();
        for (patch, depth) in &ways {
            match git(&["apply", "--cached", "--whitespace=nowarn", depth]).input(patch.clone()).attempt()? {
                Ok(_) => break,
                Err(said) => complaints.push(said.replace("error: ", "")),
            }
        }
        if complaints.len() == ways.len() {
            return Ok(Err(complaints.swap_remove(0)));
        }
        let raw = git(&["diff-index", "--cached", "-z", "--raw", "--no-abbrev", "--no-renames", &before]).run()?;
        let mut edits = Edits::new();
        for (name, [old, new]) in raw_changes(&raw) {
            let is_unicode = old.iter().chain(&new).all(|entry| entry.os_path.to_str().is_some());
            if old.iter().chain(&new).any(|entry| matches!(entry.kind, EntryKind::Link | EntryKind::Submodule)) {
                return Ok(Err(format!("{name} is a symbolic link or a submodule")));
            }
            let read = |entry: TreeEntry| -> Result<FileContents> {
                Ok(FileContents {
                    bytes: git(&["cat-file", "blob", &entry.blob]).run()?,
                    executable: entry.kind == EntryKind::Executable,
                })
            };
            let file = new.map(read).transpose()?;
            if !is_unicode || file.as_ref().is_some_and(|file| text::is_binary(&file.bytes)) {
                return Ok(Err(format!("{name} has binary content, or a name that is not UTF-8")));
            }
            edits.insert(name, file);
        }
        Ok(Ok(edits))
    }
}

/// `git diff --no-prefix` and `diff -u` write none.
fn has_prefixes(patch: &[u8]) -> bool {
    regex::bytes::Regex::new(r#"(?m)^(?:diff --git "?[a-z]/\S.* "?[a-z]/|--- "?a/|\+\+\+ "?b/)"#)
        .is_ok_and(|it| it.is_match(patch))
}

/// The patch as it is, and then as it was before an editor or a shell saved it in its own way.
fn readings(patch: &[u8]) -> Vec<Vec<u8>> {
    let ended = |bytes: &[u8]| [bytes, if bytes.ends_with(b"\n") { b"" } else { b"\n" }].concat();
    let decoded = text::decode_saved(patch);
    let mut readings = vec![ended(decoded.as_bytes()), ended(decoded.replace("\r\n", "\n").as_bytes())];
    if encoding_rs::Encoding::for_bom(patch).is_none() {
        readings.insert(0, ended(patch));
    }
    // Its own headers end in CR, so the lines that it adds are not meant to, unless the file's do.
    if text::pattern(r"(?m)^(?:\+\+\+|@@ .* @@$|diff --git) ?.*\r$").is_match(&decoded) {
        readings.rotate_right(1);
    }
    readings.dedup();
    readings
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::git::repo::Repo;
    use crate::process;

    /// Commits a file in a new repository, and returns that commit with the diff to the `new` text.
    fn diff(folder: &Path, name: &str, old: &str, new: &str, flag: &str) -> (Tree, Vec<u8>) {
        let git = |args: &[&str]| {
            let mut command = process::command("git");
            command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").current_dir(folder);
            let output = command
                .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
                .args(args)
                .output()
                .unwrap();
            assert!(output.status.success(), "{output:?}");
            output.stdout
        };
        git(&["init", "-q"]);
        std::fs::write(folder.join(name), old).unwrap();
        git(&["add", "."]);
        git(&["commit", "-qm", "Start"]);
        std::fs::write(folder.join(name), new).unwrap();
        let repo = Repo::discover(folder).unwrap();
        (Tree::open(&repo, &repo.head().unwrap()).unwrap(), git(&["diff", flag]))
    }

    proptest! {
        #![proptest_config(crate::seeded!(32))]

        #[test]
        fn what_git_diff_writes_gives_the_new_text_however_it_was_saved(
            name in "[a-cé][a-c ]{0,3}\\.py",
            old in r"((--- a/x|\+\+\+ b/x|@@ -1 \+1 @@|é|[a-c ]{0,3})\n){1,6}",
            added in r"((diff --git a/x b/x|-|\\ No newline|[a-c ]{1,3})\n){0,3}z\n?",
            flag in prop::sample::select(vec!["--patch", "--no-prefix"]),
            has_crlf in any::<bool>(),
            has_mark in any::<bool>(),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let new = format!("{old}{added}");
            let (tree, patch) = diff(folder.path(), &name, &old, &new, flag);
            let patch = String::from_utf8(patch).unwrap().replace('\n', if has_crlf { "\r\n" } else { "\n" });
            let saved = if has_mark { format!("\u{feff}{patch}") } else { patch };
            let edits = tree.apply(saved.as_bytes()).unwrap();
            prop_assert_eq!(edits, Ok(Edits::from([(name, Some(FileContents::of(new)))])));
        }
    }
}
