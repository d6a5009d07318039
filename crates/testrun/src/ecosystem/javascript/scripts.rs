//! Prepares the JavaScript and TypeScript scripts of experiments. They need the packages, and no test runner.

use std::sync::LazyLock;

use bugjury_core::error::Result;
use bugjury_core::git::Tree;
use bugjury_core::text::pattern;
use regex::Regex;

use super::npm;
use crate::runner::{Readiness, RunnerContext, ScriptSupport};
use crate::source::nearest_folder_with;

pub struct JavaScriptScripts;

impl ScriptSupport for JavaScriptScripts {
    fn programs(&self) -> &'static str {
        "node npm npx pnpm yarn tsx ts-node tsc jest vitest mocha ava tap tape"
    }

    fn advice(&self) -> &'static str {
        "JavaScript: write `probe.cjs` or `probe.mjs`, load the project by a relative path, and run it with `node`. \
         The programs of the project's packages are on PATH. For TypeScript, use one that `package.json` lists, such \
         as `tsx probe.ts` or `vitest run probe.test.ts`. Load the source, never a folder of built files."
    }

    fn project_of<'a>(&self, tree: &Tree, file: &'a str) -> Option<&'a str> {
        nearest_folder_with(tree, file, &["package.json"])
    }

    fn prepare(&self, context: &mut RunnerContext, _changed: &[String]) -> Result<Readiness> {
        // Without this, `npx` waits for the network until the time limit.
        context.set_variable("npm_config_offline", "true");
        npm::prepare(context, None)
    }

    fn fetch(&self, context: &mut RunnerContext) -> Result<()> {
        npm::install(context)
    }

    fn missing_name(&self) -> &'static Regex {
        static MISSING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?x)
                  (?: Cannot\ find\ module | an\ export\ named | Named\ export | no\ exported\ member(?:\ named)?
                    | Failed\ to\ resolve\ import | no\ such\ file\ or\ directory,\ \w+ ) \ ['"]([^'"\n]+)['"]
                | ([\w$]+)\)?\ is\ not\ (?: a\ function | a\ constructor | defined )
                | Failed\ to\ load\ url\ (\S+) | Property\ '([\w$]+)'\ does\ not\ exist"#,
            )
        });
        &MISSING
    }
}
