//! A graph of which files use which. A node is a file, or a name that stands for several files.

use std::collections::{BTreeSet, HashMap, HashSet};

use bugjury_core::git::Texts;
use bugjury_core::paths::file_name;
use regex::Regex;

use super::test_paths::{is_named_as_test, is_product};

#[derive(Default)]
pub struct UsageGraph {
    /// For each node, the nodes that use it.
    users: HashMap<String, Vec<String>>,
}

impl UsageGraph {
    pub fn add(&mut self, user: &str, used: &str) {
        self.users.entry(used.to_owned()).or_default().push(user.to_owned());
    }

    /// Returns these nodes and all that use them, directly or not. The search continues past a node only if
    /// `should_follow` accepts it.
    pub fn reaching(&self, nodes: Vec<String>, should_follow: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut queue = nodes;
        while let Some(node) = queue.pop() {
            if found.insert(node.clone()) && should_follow(&node) {
                queue.extend(self.users.get(&node).into_iter().flatten().cloned());
            }
        }
        found
    }

    /// Whether the product's own code imports a file directly. `texts` are the files that the graph was made from.
    pub fn is_imported_by_product(&self, texts: &Texts, path: &str) -> bool {
        let found = self.reaching(vec![path.to_owned()], |node| node == path || !texts.contains_key(node));
        found.iter().any(|node| node != path && texts.contains_key(node) && is_product(node))
    }

    /// Links the files that load a module by a name which they compute to every module of their language.
    /// `loader` matches a load, and its first group is set if the name is spelled out.
    pub fn link_computed_imports<'a>(
        &mut self,
        language: &str,
        files: impl Iterator<Item = (&'a str, &'a str)>,
        loader: &Regex,
    ) {
        let any_module = format!("any {language}");
        for (path, text) in files {
            if !is_named_as_test(path) {
                self.add(&any_module, path);
            }
            if loader.captures_iter(text).any(|found| found.get(1).is_none()) {
                self.add(path, &any_module);
            }
        }
    }

    /// Links each file to those that define a name which it mentions, for a language whose imports do not say all that a
    /// file uses. A file defines the groups of `definition`, and the start of its own name, by which it is included.
    pub fn link_by_names<'a>(&mut self, language: &str, files: &[(&'a str, &'a str)], definition: &Regex) {
        let words =
            |text: &'a str| text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let mut defined = HashSet::new();
        for (path, text) in files {
            let groups =
                definition.captures_iter(text).flat_map(|found| Vec::from_iter(found.iter().skip(1).flatten()));
            let names: HashSet<_> = groups.map(|name| name.as_str()).chain(words(file_name(path)).next()).collect();
            names.iter().for_each(|name| self.add(&format!("{language} {name}"), path));
            defined.extend(names);
        }
        for (path, text) in files {
            let mentioned: HashSet<_> = words(text).filter(|word| defined.contains(word)).collect();
            mentioned.iter().for_each(|name| self.add(path, &format!("{language} {name}")));
        }
    }

    /// Returns the graph with its edges reversed, in which `reaching` finds what some nodes use.
    pub fn reversed(&self) -> Self {
        let mut reversed = Self::default();
        for (used, users) in &self.users {
            users.iter().for_each(|user| reversed.add(used, user));
        }
        reversed
    }
}
