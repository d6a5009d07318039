//! What a folder held after a command had run in it. The next tree can be written from that, with no second look at
//! every file, which is most of the work in a large project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, CheckoutManifest, Difference, path_name, stamp_of};
use crate::error::Result;

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckoutInspection {
    /// The files that were written to, replaced or removed since the tree was written, even if they were put back.
    pub touched: Vec<String>,
    strays: Vec<PathBuf>,
    folder_stamps: Vec<(PathBuf, String)>,
}

impl Checkout<'_> {
    pub fn inspect(&self, manifest: &CheckoutManifest) -> Result<CheckoutInspection> {
        let Difference { strays, intact, folder_stamps } = self.compare(manifest)?;
        Ok(CheckoutInspection { touched: self.files_other_than(&intact).collect(), strays, folder_stamps })
    }

    /// Does what `write` does, in a folder where no command has run since `inspection`. If a file was added or removed
    /// there all the same, every file is compared. One that was edited in place is found by the next inspection.
    pub fn write_after(
        &self,
        inspection: Option<CheckoutInspection>,
        manifest: &mut CheckoutManifest,
        is_kept: impl Fn(&str) -> bool,
    ) -> Result<Vec<String>> {
        match inspection.and_then(|inspection| self.difference_since(inspection, manifest)) {
            Some(difference) => self.resolve(difference, manifest, is_kept),
            None => self.write(manifest, is_kept),
        }
    }

    /// Returns `None` if the inspection does not tell how the folder differs from this tree.
    fn difference_since(&self, inspection: CheckoutInspection, manifest: &CheckoutManifest) -> Option<Difference<'_>> {
        let CheckoutInspection { touched, mut strays, folder_stamps } = inspection;
        let metadata = |path: &Path| self.folder.join(path).symlink_metadata().ok();
        let is_unchanged = |(path, stamp): &(PathBuf, String)| metadata(path).is_some_and(|it| stamp_of(&it) == *stamp);
        if !touched.is_empty() || !folder_stamps.iter().all(is_unchanged) {
            return None;
        }
        let mut intact = HashSet::with_capacity(self.files.len());
        intact
            .extend(self.files.iter().filter(|(path, it)| manifest.has(&path_name(path), it)).map(|(path, _)| &**path));
        for former in manifest.paths().map(Path::new).filter(|path| !self.files.contains_key(path.as_os_str())) {
            // The manifest does not have the true name of a file whose name is not UTF-8.
            metadata(former)?;
            let above = former.ancestors().skip(1).take_while(|above| !above.as_os_str().is_empty());
            strays
                .push(above.filter(|above| !self.folders.contains(above.as_os_str())).last().unwrap_or(former).into());
        }
        strays.sort_unstable();
        strays.dedup();
        Some(Difference { strays, intact, folder_stamps })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::files;
    use crate::git::Tree;

    type Files = BTreeMap<String, String>;

    /// No file of the result lies below another.
    fn any_files() -> impl Strategy<Value = Files> {
        prop::collection::btree_map("[ab](/[ab]){0,2}", "[xy]", 0..5).prop_map(|all| {
            let is_folder = |path: &str| all.keys().any(|other| other.starts_with(&format!("{path}/")));
            all.clone().into_iter().filter(|(path, _)| !is_folder(path)).collect()
        })
    }

    fn tree_of(files: &Files) -> Tree {
        Tree::of(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))))
    }

    /// Lists every file with its text, and every empty folder.
    fn contents(folder: &Path) -> Files {
        let paths = files::walk(folder).skip(1).map(|entry| entry.into_path());
        let leaves = paths.filter(|path| path.is_file() || files::entries(path).unwrap().is_empty());
        let text = |path: &Path| std::fs::read_to_string(path).unwrap_or("an empty folder".into());
        leaves.map(|path| (path_name(path.strip_prefix(folder).unwrap()), text(&path))).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded!(200))]
        #[test]
        fn whatever_a_command_left_the_folder_then_holds_the_next_tree_alone(
            rounds in prop::collection::vec((any_files(), prop::collection::vec("[abc](/[ac]){0,2}", 0..3)), 2..5),
        ) {
            let top = tempfile::tempdir().unwrap();
            let folder = top.path().canonicalize().unwrap();
            let mut manifest = CheckoutManifest::default();
            let mut inspection = None;
            for (files, written_by_command) in rounds {
                let tree = tree_of(&files);
                let checkout = Checkout::of(&tree, &folder).unwrap();
                checkout.write_after(inspection.take(), &mut manifest, |_| false).unwrap();
                prop_assert_eq!(contents(&folder), files);
                prop_assert!(checkout.inspect(&manifest).unwrap().touched.is_empty());
                for path in written_by_command.iter().map(|path| folder.join(path)) {
                    std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, "left")).ok();
                }
                inspection = Some(checkout.inspect(&manifest).unwrap());
            }
        }
    }

    #[test]
    fn an_inspection_is_trusted_only_until_a_folder_changes() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().canonicalize().unwrap();
        let tree = Tree::of(&[("src/a.py", "a"), ("src/b.py", "b")]);
        let checkout = Checkout::of(&tree, &folder).unwrap();
        let mut manifest = CheckoutManifest::default();
        checkout.write(&mut manifest, |_| false).unwrap();
        assert!(checkout.difference_since(checkout.inspect(&manifest).unwrap(), &manifest).is_some());

        let inspection = checkout.inspect(&manifest).unwrap();
        // A file system's clock may advance only every few milliseconds.
        std::thread::sleep(std::time::Duration::from_millis(20));
        std::fs::rename(folder.join("src/a.py"), folder.join("src/c.py")).unwrap();
        assert_eq!(checkout.write_after(Some(inspection), &mut manifest, |_| false).unwrap(), ["src/c.py", "src/a.py"]);
    }
}
