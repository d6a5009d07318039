//! Prepares the PHP scripts of experiments.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use super::composer;
use crate::runner::{Readiness, RunnerContext, ScriptSupport};

pub struct PhpScripts;

impl ScriptSupport for PhpScripts {
    fn programs(&self) -> &'static str {
        "php phpunit"
    }

    fn advice(&self) -> &'static str {
        "PHP: write `probe.php`, which starts with `require 'vendor/autoload.php';` if the project uses Composer, and \
         run `php probe.php`."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        Some(composer::project_of(tree, file))
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        composer::prepare(context)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        composer::install(context)
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x) Call\ to\ undefined\ (?:method|function)\ [\w\\:]*?(\w+)\( | (\w+)"\ not\ found
                | Undefined\ constant\ "?[\w\\:]*?(\w+)\b(?:[^\w\\:]|$) | Unknown\ named\ parameter\ \$(\w+)"#,
            )
        });
        &MISSING
    }
}
