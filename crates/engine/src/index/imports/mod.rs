//! Resolves an import to the file that it refers to. Imports from outside the repository, and imports of computed
//! names, resolve to nothing.

mod packages;

use bugjury_core::paths::{ancestor_folders, file_name, join_path, parent_folder};
use fnv::FnvHashMap;

use super::indexed_file::IndexedFile;
use super::language::Language;

pub use packages::{DeclaredPackage, is_manifest};

const SCRIPT_SUFFIXES: [&str; 10] =
    ["", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", "/index.ts", "/index.tsx", "/index.js"];

pub(super) struct ImportResolver<'a> {
    files: &'a [IndexedFile],
    by_path: FnvHashMap<&'a str, usize>,
    by_name: FnvHashMap<&'a str, Vec<usize>>,
    /// The first Go file of each folder, which stands for its package.
    go_folders: FnvHashMap<&'a str, usize>,
    /// For the name of each top-level Python package or module, the folders that contain one. Any file may import from
    /// these folders.
    python_roots: FnvHashMap<&'a str, Vec<&'a str>>,
    /// The declared packages, keyed by the manifest's file name and the package's name.
    packages: FnvHashMap<(&'a str, &'a str), &'a DeclaredPackage>,
}

impl<'a> ImportResolver<'a> {
    pub fn new(files: &'a [IndexedFile], packages: &'a [DeclaredPackage]) -> Self {
        let mut resolver = Self {
            files,
            by_path: files.iter().enumerate().map(|(position, file)| (file.path.as_str(), position)).collect(),
            by_name: FnvHashMap::default(),
            go_folders: FnvHashMap::default(),
            python_roots: FnvHashMap::default(),
            packages: packages
                .iter()
                .map(|package| ((file_name(&package.manifest), &*package.name), package))
                .collect(),
        };
        for (position, file) in files.iter().enumerate() {
            let folder = parent_folder(&file.path);
            let name = file_name(&file.path);
            resolver.by_name.entry(name).or_default().push(position);
            if file.language == Some(Language::Go) && !name.ends_with("_test.go") {
                resolver.go_folders.entry(folder).or_insert(position);
            }
            let top = match name.strip_suffix(".py") {
                Some("__init__") => Some((file_name(folder), parent_folder(folder))),
                module => module.zip(Some(folder).filter(|folder| file_name(folder) == "src")),
            };
            if let Some((name, root)) = top.filter(|(_, root)| resolver.file_at(root, "__init__.py").is_none()) {
                resolver.python_roots.entry(name).or_default().push(root);
            }
        }
        resolver
    }

    /// Returns the position of the file that an import in `from` refers to.
    pub fn resolve(&self, from: &IndexedFile, import: &str) -> Option<usize> {
        match from.language? {
            Language::Rust => self.rust(&from.path, import),
            Language::Python => self.python(&from.path, import),
            Language::JavaScript | Language::TypeScript | Language::Tsx => self.script(&from.path, import),
            Language::Go => {
                let (package, rest) = self.package_of("go.mod", import)?;
                self.go_folders.get(&*join_path(package.folder(), rest)).copied()
            }
            Language::Java | Language::Kotlin => {
                // The outermost class is the first part that has a capital.
                let class =
                    import.match_indices('.').find(|(dot, _)| import[dot + 1..].starts_with(char::is_uppercase));
                let (package, rest) = import.split_at(class?.0 + 1);
                let stem = format!("{}{}", package.replace('.', "/"), rest.split('.').next()?);
                ["java", "kt"].iter().find_map(|end| self.file_with_suffix(&from.path, &format!("{stem}.{end}")))
            }
            Language::Ruby => {
                let file = format!("{}.rb", import.trim_end_matches(".rb"));
                let in_library = || self.file_with_suffix(&from.path, &format!("lib/{file}"));
                self.file_at(parent_folder(&from.path), &file).filter(|_| import.starts_with('.')).or_else(in_library)
            }
            Language::Php if import.starts_with('.') => self.file_at(parent_folder(&from.path), import),
            // Composer maps the start of a namespace to a folder of any name, and the rest to a path below that.
            Language::Php => {
                let path = format!("{}.php", import.trim_start_matches('\\').replace('\\', "/"));
                let endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]).take(2);
                [&*path].into_iter().chain(endings).find_map(|ending| self.file_with_suffix(&from.path, ending))
            }
            Language::C | Language::Cpp => {
                self.file_at(parent_folder(&from.path), import).or_else(|| self.file_with_suffix(&from.path, import))
            }
        }
    }

    /// Returns the source files that have the same stem as a C or C++ header.
    pub fn sources_of(&self, header: &str) -> impl Iterator<Item = usize> {
        let stem = file_name(header).rsplit_once('.').filter(|(_, extension)| extension.starts_with('h'));
        let source = move |extension| self.file_with_suffix(header, &format!("{}.{extension}", stem?.0));
        ["c", "cc", "cpp", "cxx"].into_iter().filter_map(source)
    }

    fn file_at(&self, folder: &str, relative: &str) -> Option<usize> {
        self.by_path.get(&*join_path(folder, relative)).copied()
    }

    /// Finds a file whose path ends in `suffix`. Of the two matches that sort next to `from`, it takes the one that
    /// shares the longer prefix with `from`.
    fn file_with_suffix(&self, from: &str, suffix: &str) -> Option<usize> {
        let named = self.by_name.get(file_name(suffix))?;
        let fits = |position: &&usize| {
            let start = self.files[**position].path.strip_suffix(suffix);
            start.is_some_and(|start| start.is_empty() || start.ends_with('/'))
        };
        let (before, after) = named.split_at(named.partition_point(|&position| *self.files[position].path < *from));
        let nearest = [before.iter().rev().find(fits), after.iter().find(fits)].into_iter().flatten();
        nearest.copied().max_by_key(|&position| common_prefix_length(&self.files[position].path, from))
    }

    /// Returns the package with the longest name that the import begins with, and the rest of the import.
    fn package_of<'w>(&self, manifest: &str, import: &'w str) -> Option<(&'a DeclaredPackage, &'w str)> {
        let named = |name: &'w str| Some((*self.packages.get(&(manifest, name))?, &import[name.len()..]));
        [import].into_iter().chain(ancestor_folders(import)).find_map(named)
    }

    /// Returns the file for the longest prefix of a module path that has a file. The prefix has at least `min_parts`
    /// parts.
    fn module(&self, folder: &str, parts: &[&str], min_parts: usize, suffixes: &[&str]) -> Option<usize> {
        let named = |length| parts[..length].join("/");
        (min_parts..=parts.len())
            .rev()
            .map(|length| join_path(folder, &named(length)))
            .find_map(|module| {
                suffixes.iter().find_map(|suffix| self.by_path.get(format!("{module}{suffix}").trim_start_matches('/')))
            })
            .copied()
    }

    fn rust(&self, from: &str, import: &str) -> Option<usize> {
        const FILES: [&str; 4] = [".rs", "/mod.rs", "/lib.rs", "/main.rs"];
        let parts: Vec<_> = import.split("::").collect();
        let is_root = matches!(file_name(from), "lib.rs" | "main.rs" | "mod.rs");
        let own = if is_root { parent_folder(from) } else { from.strip_suffix(".rs")? };
        match parts[0] {
            "crate" => {
                let is_top = |folder: &&str| FILES[2..].iter().any(|root| self.file_at(folder, root).is_some());
                self.module(ancestor_folders(from).find(is_top)?, &parts[1..], 0, &FILES)
            }
            "super" => {
                let levels_up = parts.iter().take_while(|part| **part == "super").count();
                // A bare `super::*` is ignored, since it nearly always belongs to an inline test module.
                let min_parts = usize::from(parts[levels_up..] == ["*"]);
                self.module(ancestor_folders(own).nth(levels_up - 1)?, &parts[levels_up..], min_parts, &FILES)
            }
            "self" => self.module(own, &parts[1..], 1, &FILES),
            name => self.module(own, &parts, 1, &FILES[..2]).or_else(|| {
                let library = self.packages.get(&("Cargo.toml", name))?.entries.first()?;
                self.module(parent_folder(library), &parts[1..], 1, &FILES).or(self.file_at("", library))
            }),
        }
    }

    fn python(&self, from: &str, import: &str) -> Option<usize> {
        const FILES: [&str; 2] = [".py", "/__init__.py"];
        let dots = import.bytes().take_while(|byte| *byte == b'.').count();
        let parts: Vec<_> = import[dots..].split('.').collect();
        if dots > 0 {
            return self.module(ancestor_folders(from).nth(dots - 1)?, &parts, 0, &FILES);
        }
        let own = ancestor_folders(from).filter(|folder| self.file_at(folder, "__init__.py").is_none());
        let known = self.python_roots.get(parts[0]).into_iter().flatten().copied();
        let nearest = known.max_by_key(|root| common_prefix_length(root, from));
        own.chain(nearest).find_map(|root| self.module(root, &parts, 1, &FILES))
    }

    fn script(&self, from: &str, import: &str) -> Option<usize> {
        // TypeScript is imported by the name that it will have once compiled.
        let file = |folder: &str, relative: &str| {
            let names = [Some(relative), relative.strip_suffix(".js")].into_iter().flatten();
            names.into_iter().find_map(|name| self.module(folder, &[name], 1, &SCRIPT_SUFFIXES))
        };
        let in_source =
            |folder: &str, relative: &str| file(folder, relative).or(file(&join_path(folder, "src"), relative));
        if import.starts_with('.') {
            return file(parent_folder(from), import);
        }
        match self.package_of("package.json", import) {
            Some((package, "")) => package.entries.iter().find_map(|entry| file("", entry)),
            Some((package, rest)) => in_source(package.folder(), rest),
            // Try the usual aliases of the source folder, and paths from a base folder. A single word names an external
            // dependency.
            None => {
                let aliased = ["@/", "~/", "#"].iter().find_map(|alias| import.strip_prefix(alias));
                let relative = aliased.or(Some(import).filter(|path| path.contains('/')))?;
                ancestor_folders(from).find_map(|folder| in_source(folder, relative))
            }
        }
    }
}

fn common_prefix_length(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `others` is a list of paths.
    fn imported(path: &str, text: &str, others: &str) -> String {
        let manifests = [
            ("core/Cargo.toml", "[package]\nname = 'my-core'"),
            ("ui/package.json", r#"{"name": "@shop/ui", "main": "dist/x.js"}"#),
            ("svc/go.mod", "module example.com/svc // ours\n"),
        ];
        let packages: Vec<_> = manifests.iter().filter_map(|(path, text)| DeclaredPackage::read(path, text)).collect();
        let mut files: Vec<_> = others.split(' ').map(|other| IndexedFile::of(other, "")).collect();
        files.push(IndexedFile::of(path, text));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let resolver = ImportResolver::new(&files, &packages);
        let from = files.iter().find(|file| file.path == path).unwrap();
        let found = from.facts.imports.iter().filter_map(|import| resolver.resolve(from, import));
        let found: std::collections::BTreeSet<_> = found.map(|position| files[position].path.as_str()).collect();
        Vec::from_iter(found).join(" ")
    }

    #[test]
    fn imports_lead_to_their_files_and_to_no_namesake() {
        for (path, text, wanted, decoys) in [
            (
                "app/src/a/b.rs",
                "use crate::{c::{self, D as E}, Top}; use super::f::G; use std::io; mod h;\nfn x() { my_core::i::j(); }",
                "app/src/a/b/h.rs app/src/a/f.rs app/src/c/mod.rs app/src/main.rs core/src/i.rs",
                "app/src/io.rs app/src/f.rs core/src/lib.rs",
            ),
            (
                "src/shop/api/v.py",
                "import json, shop.db as d\nfrom . import w\nfrom ..cart import Cart\nfrom other import *",
                "lib/other/__init__.py src/shop/api/w.py src/shop/cart.py src/shop/db/__init__.py",
                "src/shop/__init__.py src/shop/api/__init__.py src/shop/json.py tools/json.py",
            ),
            (
                "web/src/p/a.tsx",
                "import b from './b.js'; export * from '../c'; import '@shop/ui'; import 'react'; import d from '@/d';\nf(require('./e'), import(`./${g}`))",
                "ui/src/index.ts web/src/c/index.ts web/src/d.tsx web/src/p/b.ts web/src/p/e.js",
                "web/src/react.ts",
            ),
            (
                "svc/main.go",
                "package main\nimport (\n\"fmt\"\nd \"example.com/svc/db\"\n)",
                "svc/db/b.go",
                "svc/db/a_test.go svc/fmt/a.go",
            ),
            (
                "m/src/a/A.java",
                "import java.util.List;\nimport b.B.Inner;\nimport static c.C.f;",
                "m/src/b/B.java n/src/c/C.java",
                "m/src/a/List.java z/src/b/B.java m/src/ab/B.java",
            ),
            ("src/a/A.kt", "import b.B\nimport c.C as D\n", "src/b/B.kt src/c/C.java", "src/a/B.kt"),
            (
                "lib/a.rb",
                "require 'shop/b'\nrequire_relative 'c'\nrequire 'json'",
                "lib/c.rb lib/shop/b.rb",
                "x/json.rb",
            ),
            (
                "src/A.php",
                "<?php\nuse Acme\\Shop\\Tax\\B as C;\nrequire __DIR__ . '/../d.php';",
                "d.php src/Tax/B.php",
                "src/B.php src/d.php",
            ),
            (
                "src/a.c",
                "#include \"b.h\"\n#include <lib/c.h>\n#include <stdio.h>\n",
                "include/lib/c.h src/b.h",
                "b.h x/c.h",
            ),
        ] {
            assert_eq!(imported(path, text, &format!("{wanted} {decoys}")), wanted, "{path}");
        }
    }
}
