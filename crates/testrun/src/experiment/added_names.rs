//! Tells whether a script broke at the base for want of a name or a file that the change adds.

use std::collections::HashSet;
use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::{self, pattern};
use regex::Regex;

use crate::ecosystem::{ECOSYSTEMS, toolchains};

/// The words that a changed file has at the head and lacks at the base, and the words of new files' paths.
pub struct AddedNames(HashSet<String>);

impl AddedNames {
    /// A manifest does not count, since a dependency that is missing is no fault of the code.
    pub fn of(base: &Tree, head: &Tree, changed: &[String]) -> Result<Self> {
        let paths = || changed.iter().map(String::as_str).filter(|path| !toolchains().is_manifest(path));
        let before = base.texts_of(paths())?;
        let mut names = HashSet::new();
        for (path, text) in head.texts_of(paths())? {
            let old: HashSet<_> = before.get(&path).into_iter().flat_map(|old| text::words(old)).collect();
            names.extend(text::words(&text).filter(|word| !old.contains(word)).map(str::to_owned));
        }
        let old_paths: HashSet<_> = base.paths().collect();
        for path in paths().filter(|path| head.has(path) && !old_paths.contains(path)) {
            names.extend(text::words(path).map(str::to_owned));
        }
        Ok(Self(names))
    }

    /// Returns the name that an error in `printed` says is missing, if the change adds it.
    pub fn missing_in<'a>(&self, printed: &'a str) -> Option<&'a str> {
        static IN_SHELL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"([\w./-]+)'?: (?:not found|No such file|directory not found)"));
        let patterns = ECOSYSTEMS.iter().map(|ecosystem| ecosystem.scripts().missing_name()).chain([&*IN_SHELL]);
        let errors = patterns.flat_map(|pattern| pattern.captures_iter(printed));
        let mut names = errors.filter_map(|error| Some(error.iter().skip(1).flatten().next()?.as_str()));
        names.find(|name| last_word(name).is_some_and(|word| self.0.contains(word)))
    }
}

/// Returns the last word of a path or a qualified name, apart from a source file's extension.
fn last_word(name: &str) -> Option<&str> {
    let is_extension = |(_, end): &(&str, &str)| toolchains().has(|toolchain| toolchain.extensions, end);
    text::words(name.rsplit_once('.').filter(is_extension).map_or(name, |(stem, _)| stem)).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_the_change_adds_counts() {
        let base = Tree::of(&[("cart.py", "def total(): pass"), ("requirements.txt", "")]);
        let files =
            [("cart.py", "def total(): pass\ndef mean(): pass"), ("lib/tax.js", ""), ("requirements.txt", "yaml")];
        let added = AddedNames::of(&base, &Tree::of(&files), &files.map(|(path, _)| path.to_owned())).unwrap();
        for (printed, expected) in [
            ("ImportError: cannot import name 'mean' from 'cart'", Some("mean")),
            ("TypeError: f() got an unexpected keyword argument 'mean'", Some("mean")),
            ("Error: Cannot find module './lib/tax.js'", Some("./lib/tax.js")),
            ("TypeError: cart.mean is not a function", Some("mean")),
            ("./probe_test.go:5:2: undefined: cart.mean", Some("cart.mean")),
            ("error[E0425]: cannot find function `mean` in this scope", Some("mean")),
            ("error[E0432]: unresolved import `cart::mean`", Some("cart::mean")),
            ("error[E0599]: no method named `mean` found for struct `Cart`", Some("mean")),
            ("ImportError: cannot import name 'total' from 'cart'", None),
            ("ModuleNotFoundError: No module named 'yaml'", None),
            ("Error: Cannot find module './other.js'", None),
            ("ZeroDivisionError: in mean", None),
        ] {
            assert_eq!(added.missing_in(printed), expected, "{printed}");
        }
    }
}
