//! Reads the packages that a repository's manifests declare.

use bugjury_core::paths::{file_name, join_path, parent_folder};
use serde_json::Value;

const MANIFESTS: [&str; 9] = [
    "Cargo.toml",
    "package.json",
    "go.mod",
    "pyproject.toml",
    "setup.py",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "CMakeLists.txt",
];

pub fn is_manifest(path: &str) -> bool {
    MANIFESTS.contains(&file_name(path))
}

#[derive(Debug)]
pub struct DeclaredPackage {
    pub manifest: String,
    /// The name by which other code imports the package.
    pub name: String,
    /// The files that the manifest names as the package's programs or library. They need not exist.
    pub entries: Vec<String>,
}

impl DeclaredPackage {
    /// Parses a manifest. Returns `None` if it is broken or names no package.
    pub fn read(manifest: &str, text: &str) -> Option<Self> {
        let strings = |value: &Value| -> Vec<String> {
            let values = value.as_object().map_or(vec![value], |map| map.values().collect());
            values.iter().filter_map(|value| value.as_str()).map(str::to_owned).collect()
        };
        let (name, entries) = match file_name(manifest) {
            "Cargo.toml" => {
                let read: Value = toml::from_str(text).ok()?;
                let name = read["lib"]["name"].as_str().or(read["package"]["name"].as_str())?;
                (name.replace('-', "_"), vec![read["lib"]["path"].as_str().unwrap_or("src/lib.rs").to_owned()])
            }
            "package.json" => {
                let read: Value = serde_json::from_str(text).ok()?;
                let declared = ["main", "module", "bin"].iter().flat_map(|key| strings(&read[key]));
                let usual = ["index.js", "index.ts", "src/index.js", "src/index.ts"].map(str::to_owned);
                (read["name"].as_str()?.to_owned(), declared.chain(usual).collect())
            }
            "pyproject.toml" => {
                let read: Value = toml::from_str(text).ok()?;
                let project = if read["project"].is_object() { &read["project"] } else { &read["tool"]["poetry"] };
                let scripts = strings(&project["scripts"]);
                let modules = scripts.iter().filter_map(|script| Some(script.split(':').next()?.replace('.', "/")));
                let files = modules.flat_map(|m| [format!("{m}.py"), format!("{m}/__init__.py")]);
                (project["name"].as_str()?.to_owned(), files.flat_map(|file| [format!("src/{file}"), file]).collect())
            }
            "go.mod" => {
                let module = text.lines().find_map(|line| line.trim().strip_prefix("module"))?;
                (module.split_whitespace().next()?.trim_matches('"').to_owned(), Vec::new())
            }
            _ => return None,
        };
        let entries = entries.iter().map(|entry| join_path(parent_folder(manifest), entry)).collect();
        Some(Self { manifest: manifest.to_owned(), name, entries })
    }

    pub fn folder(&self) -> &str {
        parent_folder(&self.manifest)
    }
}
