//! Converts a patch to edits. Git applies it in a temporary object store, and we read back what really changed.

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
        let mut failures = Vec::new();
        let strip_flags = |patch: &[u8]| if has_prefixes(patch) { &["-p1"][..] } else { &["-p0", "-p1"] };
        let attempts: Vec<_> = versions(patch)
            .into_iter()
            .flat_map(|patch| strip_flags(&patch).iter().map(move |strip_flag| (patch.clone(), *strip_flag)))
            .collect();
        for (patch, strip_flag) in &attempts {
            match git(&["apply", "--cached", "--whitespace=nowarn", strip_flag]).input(patch.clone()).attempt()? {
                Ok(_) => break,
                Err(message) => failures.push(message.replace("error: ", "")),
            }
        }
        if failures.len() == attempts.len() {
            return Ok(Err(failures.swap_remove(0)));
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

/// Returns whether the paths have prefixes such as `a/` and `b/`. `git diff --no-prefix` and `diff -u` write none.
fn has_prefixes(patch: &[u8]) -> bool {
    regex::bytes::Regex::new(r#"(?m)^(?:diff --git "?[a-z]/\S.* "?[a-z]/|--- "?a/|\+\+\+ "?b/)"#)
        .is_ok_and(|regex| regex.is_match(patch))
}

/// Returns the versions of the patch to try: as given, and with any changes of encoding and line endings that an editor
/// or a shell may have made undone.
fn versions(patch: &[u8]) -> Vec<Vec<u8>> {
    let with_final_newline = |bytes: &[u8]| [bytes, if bytes.ends_with(b"\n") { b"" } else { b"\n" }].concat();
    let decoded = text::decode_saved(patch);
    let mut versions =
        vec![with_final_newline(decoded.as_bytes()), with_final_newline(decoded.replace("\r\n", "\n").as_bytes())];
    if encoding_rs::Encoding::for_bom(patch).is_none() {
        versions.insert(0, with_final_newline(patch));
    }
    // If the headers end in CR, the added lines are probably not meant to, so the LF version is tried first.
    if text::pattern(r"(?m)^(?:\+\+\+|@@ .* @@$|diff --git) ?.*\r$").is_match(&decoded) {
        versions.rotate_right(1);
    }
    versions.dedup();
    versions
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
            has_bom in any::<bool>(),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let new = format!("{old}{added}");
            let (tree, patch) = diff(folder.path(), &name, &old, &new, flag);
            let patch = String::from_utf8(patch).unwrap().replace('\n', if has_crlf { "\r\n" } else { "\n" });
            let saved = if has_bom { format!("\u{feff}{patch}") } else { patch };
            let edits = tree.apply(saved.as_bytes()).unwrap();
            prop_assert_eq!(edits, Ok(Edits::from([(name, Some(FileContents::of(new)))])));
        }
    }
}
