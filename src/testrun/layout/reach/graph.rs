//! Who uses what. A node is a file, or a name that stands for several.

use std::collections::{BTreeSet, HashMap};

#[derive(Default)]
pub struct UsageGraph {
    users: HashMap<String, Vec<String>>,
}

impl UsageGraph {
    pub fn add(&mut self, user: &str, used: &str) {
        self.users.entry(used.to_owned()).or_default().push(user.to_owned());
    }

    /// These nodes, and all that use them. The search goes on past a node only if it `is_open`.
    pub fn reaching(&self, nodes: Vec<String>, is_open: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        let mut queue = nodes;
        while let Some(node) = queue.pop() {
            if found.insert(node.clone()) && is_open(&node) {
                queue.extend(self.users.get(&node).into_iter().flatten().cloned());
            }
        }
        found
    }

    /// In this one, `reaching` finds what some nodes use.
    pub fn reversed(&self) -> Self {
        let mut reversed = Self::default();
        for (used, users) in &self.users {
            users.iter().for_each(|user| reversed.add(used, user));
        }
        reversed
    }
}
