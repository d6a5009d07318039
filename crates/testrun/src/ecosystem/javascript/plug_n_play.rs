//! Yarn's Plug'n'Play, in which one generated script maps every package to an archive in a cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bugjury_core::error::{Error, Result};
use bugjury_core::files;
use bugjury_core::git::Tree;
use bugjury_core::paths::{is_safe_path, join_path, parent_folder};
use bugjury_core::text::pattern;
use regex::{Captures, Regex};

use crate::access::environment;
use crate::runner::{CommandLine, CommandPurpose, RunnerContext};
use crate::toolchain::{OutsideFolder, SharedPath, is_named};

/// The file that Node loads first. The map is in it, or else in `.pnp.data.json`.
pub const MAP: &str = ".pnp.cjs";
const LOADER: &str = ".pnp.loader.mjs";
const FILES: &str = ".pnp.cjs .pnp.loader.mjs .pnp.data.json";

/// Matches a package that the user has installed: above the project, or in Yarn's own folders. One with peer
/// dependencies has a virtual path, in which a number stands for as many `..` from `.yarn`.
static INSTALLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) ("packageLocation":\ ?") (?: (\./\.yarn/__virtual__/[^/"]+/) (0|[2-9]|\d\d) / ([^"]*)
        | ( \.\./[^"]* | \./\.yarn/(?:cache|unplugged)/[^"]* ) ) ""#,
    )
});

pub fn is_generated(path: &str) -> bool {
    is_named(path, FILES)
}

/// Returns the absolute path of a package that `INSTALLED` has matched in the map of the folder `project`.
fn location(project: &Path, found: &Captures) -> PathBuf {
    let relative = match found.get(3).and_then(|depth| depth.as_str().parse().ok()) {
        Some(depth) => join_path(".yarn", &format!("{}{}", "../".repeat(depth), &found[4])),
        None => join_path("", &found[5]),
    };
    let inner = relative.trim_start_matches("../");
    project.ancestors().nth((relative.len() - inner.len()) / "../".len()).unwrap_or(Path::new("/")).join(inner)
}

/// Rewrites a map's relative paths for a copy of the project at another place, so that they lead to the user's own
/// packages. A link would not do, since Yarn knows a package by its real path.
fn relocated(map: &str, project: &Path, copy: &Path) -> String {
    let rewrite = |found: &Captures| {
        let package = location(project, found);
        let below = |(levels, above): (usize, &Path)| Some((levels, package.strip_prefix(above).ok()?));
        let (levels, rest) = copy.ancestors().enumerate().find_map(below).unwrap_or((0, &package));
        let start = found.get(2).map_or("../".repeat(levels), |start| format!("{}{}/", start.as_str(), levels + 1));
        format!("{}{start}{}/\"", &found[1], rest.display())
    };
    INSTALLED.replace_all(map, rewrite).into_owned()
}

/// The map finds the project from its own real path, so it is copied.
pub fn copy_shared(shared: &SharedPath) -> Option<Result<()>> {
    let copy = || {
        let map = std::fs::read_to_string(shared.source).map_err(Error::io("read", shared.source))?;
        let [project, copy] = [shared.source, shared.seen_at].map(|file| file.parent().unwrap_or(file));
        files::replace(shared.target, relocated(&map, project, copy))
    };
    shared.is_named(FILES).then(copy)
}

/// Finds the caches of archives that the user's maps lead to.
pub fn outside_folders(tree: &Tree, _home: &Path) -> Vec<OutsideFolder> {
    let mut caches = BTreeMap::new();
    for project in tree.paths().filter(|path| is_named(path, "yarn.lock")).map(parent_folder) {
        // A map that is committed is the repository's word, and must not choose what tests can read.
        let generated = FILES.split(' ').map(|name| join_path(project, name)).filter(|path| !tree.has(path));
        for map in generated.filter_map(|path| std::fs::read_to_string(tree.repo.root.join(path)).ok()) {
            let folder = tree.repo.root.join(project);
            let archives = INSTALLED.captures_iter(&map).filter_map(|found| {
                let is_archive = |path: &&Path| path.extension().is_some_and(|extension| extension == "zip");
                Some(location(&folder, &found).ancestors().find(is_archive)?.parent()?.to_owned())
            });
            caches.extend(archives.map(|cache| (cache, project.to_owned())));
        }
    }
    caches.into_iter().map(|(path, project)| OutsideFolder { project, path }).collect()
}

/// Makes Node load the map, and puts the packages' programs on `PATH`, as `yarn run` would.
pub fn prepare(context: &mut RunnerContext, map: &Path) -> Result<()> {
    environment::preload_in_node(&mut context.variables, &map.to_string_lossy());
    if map.with_file_name(LOADER).is_file() {
        let url = map.with_file_name(LOADER).to_string_lossy().replace('%', "%25").replace(' ', "%20");
        environment::add_node_option(
            &mut context.variables,
            &format!("--no-warnings --experimental-loader file://{url}"),
        );
    }
    let script = context.install_helper("programs.cjs", include_str!("programs.cjs"))?;
    let listed = context.run(CommandPurpose::Build, &CommandLine::of(["node", &script]))?.stdout;
    let programs: BTreeMap<String, String> = serde_json::from_str(&listed).unwrap_or_default();
    let mut plain = programs.iter().filter(|(name, _)| is_safe_path(name) && !name.contains('/'));
    plain.try_for_each(|(name, file)| context.install_program(name, &CommandLine::of(["node", file])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(256))]

        #[test]
        fn a_moved_map_leads_to_the_same_archives(
            project in "/home(/[ab]){1,3}",
            copy in "/(home|tmp)(/[abc]){0,3}/copy",
            start in prop::sample::select(&["../", "../../", "./.yarn/", "./.yarn/__virtual__/x-1/0/", "./.yarn/__virtual__/x-1/3/"][..]),
        ) {
            let inside = r#""packageLocation": "./.yarn/__virtual__/y-1/1/packages/y/""#;
            let map = format!(r#"{inside}, "packageLocation": "{start}cache/x.zip/node_modules/x/""#);
            let moved = relocated(&map, project.as_ref(), copy.as_ref());
            let archives = |map: &str, folder: &str| {
                Vec::from_iter(INSTALLED.captures_iter(map).map(|found| location(folder.as_ref(), &found)))
            };
            prop_assert_eq!(archives(&moved, &copy), archives(&map, &project));
            prop_assert!(moved.starts_with(inside) && archives(&moved, &copy).len() == 1);
        }
    }
}
