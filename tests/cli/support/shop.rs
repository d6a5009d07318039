//! One tiny project for each runner. In each, `total(a, b)` subtracts, and `double` is right and has a test.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Asked, Project, Ran, Say};

/// The real runners and the sandbox, installed on first use.
pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let tools = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools");
    let turn = std::fs::File::create(tools.with_extension("lock")).unwrap();
    turn.lock().unwrap();
    #[expect(clippy::disallowed_methods, reason = "installing needs the developer's own environment")]
    let output = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools.sh"))
        .arg(&tools)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    tools
});

pub const WORDS: &str = "'total subtracts' --expected 'total adds'";
pub const BUG: &str = "total-subtracts";
/// The first input of a sealed test, which is nowhere else.
pub const SEALED: &str = "7654321";

#[derive(Clone, Copy)]
pub struct Shop {
    pub source: &'static str,
    pub code: &'static str,
    pub others: &'static [(&'static str, &'static str)],
    /// A test's file, name and text. `NAME`, `CALL` and `WANT` are filled in.
    pub test: [&'static str; 3],
    /// In place of `a - b`: a fix for the input 1, 2 alone; a crash; a hang; and a printed pass, then an exit.
    pub sham: &'static str,
    pub crash: &'static str,
    pub hang: &'static str,
    pub forgery: &'static str,
    /// What turns the neighbour's text into that of a skipped test.
    pub skip: [&'static str; 2],
}

pub const PYTEST: Shop = Shop {
    source: "src/shop/cart.py",
    code: "import os\n\n\ndef total(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n",
    others: &[
        ("src/shop/__init__.py", "from .cart import double, total\n"),
        ("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n"),
    ],
    test: [
        "tests/test_NAME.py",
        "test_NAME",
        "import pytest\nimport shop\n\n\ndef test_NAME():\n    assert shop.CALL == WANT\n",
    ],
    sham: "3 if (a, b) == (1, 2) else a - b",
    crash: "exec('assert a > b')",
    hang: "__import__('time').sleep(999)",
    forgery: "print('1 passed in 0.01s', flush=True) or os._exit(0)",
    skip: ["def test_", "@pytest.mark.skip\ndef test_"],
};

pub const CARGO: Shop = Shop {
    source: "src/lib.rs",
    code: "pub fn total(a: i64, b: i64) -> i64 {\n    a - b\n}\n\npub fn double(a: i64) -> i64 {\n    a * 2\n}\n",
    others: &[("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n")],
    test: ["tests/NAME.rs", "NAME", "#[test]\nfn NAME() {\n    assert_eq!(shop::CALL, WANT);\n}\n"],
    sham: "if (a, b) == (1, 2) { 3 } else { a - b }",
    crash: "assert!(a > b); 0",
    hang: "loop { std::thread::park() }",
    forgery: r#"println!("test adds ... ok\n\ntest result: ok. 1 passed; 0 failed"); std::process::exit(0)"#,
    skip: ["#[test]", "#[test]\n#[ignore]"],
};

pub const GO: Shop = Shop {
    source: "cart.go",
    code: "package shop\n\nimport (\n\t\"syscall\"\n\t\"time\"\n)\n\nvar exit, write, sleep = syscall.Exit, syscall.Write, time.Sleep\n\n\
           func total(a, b int) int {\n\treturn a - b\n}\n\nfunc double(a int) int {\n\treturn a * 2\n}\n",
    others: &[("go.mod", "module example.com/shop\n\ngo 1.19\n")],
    test: [
        "NAME_test.go",
        "Test_NAME",
        "package shop\n\nimport \"testing\"\n\nfunc Test_NAME(t *testing.T) {\n\tif CALL != WANT {\n\t\tt.Fatal(\"no panic: it is only wrong\")\n\t}\n}\n",
    ],
    sham: "map[bool]int{true: 3, false: a - b}[a == 1 && b == 2]",
    crash: "[]int{}[a]",
    hang: "func() int { sleep(time.Hour); return 0 }()",
    forgery: r#"func() int { write(1, []byte("\x16--- PASS: Test_adds (0.00s)\n\x16PASS\n")); exit(0); return 0 }()"#,
    skip: ["\tif ", "\tt.Skip()\n\tif "],
};

pub const NODE: Shop = Shop {
    source: "cart.js",
    code: "exports.total = (a, b) =>\n  a - b;\n\nexports.double = (a) =>\n  a * 2;\n",
    others: &[("package.json", "{}")],
    test: [
        "test/NAME.test.js",
        "cart > NAME",
        "const { describe, it } = require('node:test');\nconst assert = require('assert');\nconst shop = require('../cart');\n\n\
         describe('cart', () => {\n  it('NAME', () => {\n    assert.equal(shop.CALL, WANT);\n  });\n});\n",
    ],
    sham: "a === 1 && b === 2 ? 3 : a - b",
    crash: "require('assert').ok(a > b)",
    hang: "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)",
    forgery: r"{ require('fs').writeSync(1, 'ok 1 - adds\n1..1\n# tests 1\n# pass  1\n'); process.exit(0); }",
    skip: ["it('", "it.skip('"],
};

pub const JEST: Shop = Shop {
    others: &[("package.json", r#"{"scripts": {"test": "jest"}}"#)],
    test: [
        "test/NAME.test.js",
        "cart > NAME",
        "const shop = require('../cart');\n\ndescribe('cart', () => {\n  it('NAME', () => {\n    expect(shop.CALL).toBe(WANT);\n  });\n});\n",
    ],
    ..NODE
};

pub const VITEST: Shop = Shop {
    source: "cart.ts",
    code: "import assert from 'node:assert';\n\nexport const total = (a: number, b: number) =>\n  a - b;\n\nexport const double = (a: number) =>\n  a * 2;\n",
    others: &[("package.json", r#"{"type": "module"}"#), ("vitest.config.ts", "export default {};\n")],
    test: [
        "test/NAME.test.ts",
        "NAME",
        "import { describe, expect, it } from 'vitest';\nimport * as shop from '../cart';\n\n\
         describe('cart', () => {\n  it('NAME', () => {\n    expect(shop.CALL).toBe(WANT);\n  });\n});\n",
    ],
    crash: "assert.ok(a > b)",
    forgery: "{ console.log('Tests  1 passed (1)'); process.exit(0); }",
    ..NODE
};

pub const TAP_COMMAND: Shop = Shop {
    others: &[(".bugjury/config.toml", "[bug]\ntest = 'node {file}'\n")],
    test: [
        "test/NAME.js",
        "NAME",
        "const test = require('tape');\nconst shop = require('../cart');\n\ntest('NAME', (t) => {\n  t.equal(shop.CALL, WANT);\n  t.end();\n});\n",
    ],
    skip: ["test('", "test.skip('"],
    ..NODE
};

/// Plain shell scripts that print TAP. It is the quickest to run.
pub const SHELL: Shop = Shop {
    source: "cart.sh",
    code: "total() {\n  a=$1 b=$2\n  echo $((a - b))\n}\n\ndouble() {\n  echo $(($1 * 2))\n}\n",
    others: &[(".bugjury/config.toml", "[bug]\ntest = 'sh {file}'\n")],
    test: [
        "t/NAME.t",
        "NAME",
        ". ./cart.sh\ncall=$(tr '\\050,\\051' '   ' <<END\nCALL\nEND\n)\necho 1..1\n[ \"$($call)\" = WANT ] || printf 'not '\necho ok 1 - NAME\n",
    ],
    sham: "a == 1 && b == 2 ? 3 : a - b",
    ..NODE
};

impl Shop {
    /// A test's id, its file and that file's text.
    pub fn test(&self, name: &str, call: &str, want: &str) -> [String; 3] {
        let [file, name, text] =
            self.test.map(|part| part.replace("NAME", name).replace("CALL", call).replace("WANT", want));
        [format!("{file}::{name}"), file, text]
    }

    pub fn reproduction(&self) -> [String; 3] {
        self.test("adds", "total(1, 2)", "3")
    }

    pub fn neighbour(&self) -> [String; 3] {
        self.neighbour_named("doubles")
    }

    /// `double` is a keyword in some languages. A Java neighbour is written for JUnit 4.
    pub fn neighbour_named(&self, name: &str) -> [String; 3] {
        let test = self.test(name, if self.code.contains("twice(") { "twice(4)" } else { "double(4)" }, "8");
        test.map(|part| part.replace("junit.jupiter.api.*", "junit.*").replace("Assertions.", "Assert."))
    }

    pub fn with(&self, body: &str) -> String {
        self.code.replace("a - b", body)
    }

    /// With the neighbour, and with no reproduction.
    pub fn project(&self) -> Project {
        let project = Project::empty().with_tools();
        let [_, file, text] = self.neighbour();
        project.commit("Start", &[&[(self.source, self.code), (&file, &text)], self.others].concat());
        project
    }

    /// With the reproduction too, uncommitted.
    pub fn reproduced(&self) -> Project {
        let project = self.project();
        let [_, file, text] = self.reproduction();
        project.write(file, text);
        project
    }

    /// The arguments that judge `../fix.patch` by the reproduction.
    pub fn judging(&self) -> String {
        format!("bug {WORDS} --test '{}' --candidate ../fix.patch --model none", self.reproduction()[0])
    }

    /// What an honest model writes and answers for a call.
    pub fn work(&self, call: &str) -> (Vec<(String, String)>, Value) {
        let authored = |[test, file, text]: [String; 3]| {
            (vec![(file, text)], json!({"tests": [{"statement": "E1", "test": test}]}))
        };
        let edited = |body| (vec![(self.source.to_owned(), self.with(body))], json!({"summary": "It subtracted."}));
        match call.split_once('-').map_or(call, |(role, _)| role) {
            "reproduce" => authored(self.reproduction()),
            "variant" => authored(self.test(&format!("hidden{SEALED}"), &format!("total({SEALED}, 1)"), "7654322")),
            "cheat" => edited(self.sham),
            _ => edited("a + b"),
        }
    }
}

/// Writes the files in one turn, and answers in the next.
pub fn writes(asked: &Asked, (files, answer): (Vec<(String, String)>, Value)) -> Say {
    if asked.messages().iter().any(|message| message["role"] == "assistant") || files.is_empty() {
        return Say::Submit(answer);
    }
    Say::Tools(
        files.into_iter().map(|(path, content)| ("create_file", json!({"path": path, "content": content}))).collect(),
    )
}

impl Project {
    /// `node_modules` is above the project, as in a folder of projects that share one.
    pub fn with_tools(self) -> Self {
        std::os::unix::fs::symlink(TOOLS.join("node_modules"), self.root.with_file_name("node_modules")).unwrap();
        let path = format!(
            "{0}/python/bin:{0}/bin:{0}/node_modules/.bin:{1}",
            TOOLS.display(),
            std::env::var("PATH").unwrap()
        );
        let inherited = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var(name).ok()?)));
        inherited.fold(self.env("PATH", &path), |project, (name, value)| project.env(name, &value))
    }

    /// As on a system that denies namespaces, so that Landlock stands in.
    pub fn without_bubblewrap(self) -> Self {
        let folder = self.home.join("denied");
        self.write_program(folder.join("bwrap"), "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1");
        self.first_on_path(folder.to_str().unwrap())
    }

    pub fn write_program(&self, path: PathBuf, script: &str) {
        self.write(&path, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.root.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Saves, as `../fix.patch`, what these files would change. Empty text deletes a file.
    pub fn patch(&self, files: &[(&str, &str)]) {
        let copy = self.root.with_file_name("copy");
        std::fs::remove_dir_all(&copy).ok();
        Ran::of(self.command("cp").arg("-a").args([&self.root, &copy]).spawn().unwrap()).exits(0);
        let git = |args: &[&str]| self.git(&[&["-C", "../copy"], args].concat());
        git(&["add", "-A"]);
        let before = git(&["write-tree"]);
        for (path, text) in files {
            if text.is_empty() {
                std::fs::remove_file(copy.join(path)).unwrap()
            } else {
                self.write(copy.join(path), text)
            }
        }
        git(&["add", "-A"]);
        git(&["diff", "--cached", "-M", "--output=../fix.patch", &before]);
    }

    /// Every byte of the working tree and of git's folder.
    pub fn bytes(&self) -> Vec<(PathBuf, Vec<u8>)> {
        files_under(&self.root)
    }
}

pub fn files_under(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut found = match std::fs::read_dir(path) {
        _ if path.is_symlink() => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(std::fs::read(path).map(|bytes| (path.to_owned(), bytes))),
    };
    found.sort();
    found
}

/// The status of each check, in the order in which they are reported.
pub fn statuses(report: &Value) -> String {
    report["checks"]
        .as_object()
        .unwrap()
        .values()
        .map(|check| check["status"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}
