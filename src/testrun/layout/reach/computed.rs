//! Python and JavaScript that loads a module by a name which it computes. It may load any.

use std::sync::LazyLock;

use regex::Regex;

use super::graph::UsageGraph;
use super::of_language;
use crate::git::Texts;
use crate::testrun::layout::TestLanguage;
use crate::testrun::layout::role::is_named_as_test;
use crate::text::pattern;

/// Group 1 is set if the module's name is spelled out. Django finds models and views by its own conventions.
static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \b (?: import_module | __import__ | import_string ) \( \s* ( ['"] \w [\w.]* ['"] \s* \) )?
          | \b (?: iter_modules | walk_packages | entry_points | spec_from_file_location | run_module | run_path ) \(
          | \b django (?: \.test | _db ) \b"#,
    )
});
static JAVASCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \b (?: require | import ) \( \s* ( ['"`] [^'"`$\n]* ['"`] \s* [,)] )?
          | \b (?: import\.meta\.glob | require\.context ) \b"#,
    )
});

pub fn link(texts: &Texts, graph: &mut UsageGraph) {
    for (language, loader) in [(TestLanguage::Python, &PYTHON), (TestLanguage::JavaScript, &JAVASCRIPT)] {
        let any_module = format!("any {language:?}");
        for (path, text) in of_language(texts, language) {
            if !is_named_as_test(path) {
                graph.add(&any_module, path);
            }
            if loader.captures_iter(text).any(|found| found.get(1).is_none()) {
                graph.add(path, &any_module);
            }
        }
    }
}
