//! The shape of the code, as `ARCHITECTURE.md` states it. Cargo keeps the crates in order, and these tests do the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::Visit;

/// A crate's name, followed by the modules inside it.
type ModulePath = Vec<String>;

/// The layers inside each crate, lowest first. A module may import only from lower layers, and not from its own.
const LAYERS: [(&str, &[&str]); 3] = [
    ("bugjury", &["eval setup views", "app", "render", "frontend"]),
    ("bugjury::frontend", &["acp mcp web", "cli"]),
    ("bugjury_workflows", &["reproduce review_rules", "judge", "bug hunt recon rule_drafting"]),
];

/// What one file defines and names. Its tests are left out.
#[derive(Default)]
struct SourceFile {
    types: Vec<String>,
    other_items: Vec<String>,
    /// Each imported name, with its path as it is written.
    imports: BTreeMap<String, ModulePath>,
    reexports: BTreeMap<String, ModulePath>,
    /// The paths of more than one part in its code.
    paths: Vec<ModulePath>,
    packed_lets: usize,
}

impl Visit<'_> for SourceFile {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            syn::visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_private = matches!(item.vis, syn::Visibility::Inherited);
        flatten(&item.tree, &[], if is_private { &mut self.imports } else { &mut self.reexports });
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let (syn::Pat::Tuple(_), Some(value)) = (&local.pat, &local.init) {
            self.packed_lets += usize::from(matches!(*value.expr, syn::Expr::Tuple(_)) && value.diverge.is_none());
        }
        syn::visit::visit_local(self, local);
    }
}

fn flatten(tree: &syn::UseTree, prefix: &[String], names: &mut BTreeMap<String, ModulePath>) {
    let with = |name: &syn::Ident| [prefix, &Vec::from_iter((name != "self").then(|| name.to_string()))].concat();
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree, &[prefix, &[path.ident.to_string()]].concat(), names),
        syn::UseTree::Group(group) => group.items.iter().for_each(|tree| flatten(tree, prefix, names)),
        syn::UseTree::Name(name) => names.extend([(with(&name.ident).pop().unwrap(), with(&name.ident))]),
        syn::UseTree::Rename(name) => names.extend([(name.rename.to_string(), with(&name.ident))]),
        syn::UseTree::Glob(_) => {}
    }
}

struct Sources(BTreeMap<ModulePath, SourceFile>);

impl Sources {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut sources = Self(BTreeMap::new());
        sources.add(&root.join("src"), vec!["bugjury".into()]);
        for entry in std::fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap) {
            sources.add(&entry.path().join("src"), vec![format!("bugjury_{}", entry.file_name().display())]);
        }
        sources
    }

    fn add(&mut self, folder: &Path, module: ModulePath) {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let is_the_folders_own = ["main", "lib", "mod"].contains(&name);
            let module = [module.clone(), Vec::from_iter((!is_the_folders_own).then(|| name.to_owned()))].concat();
            if path.is_dir() {
                self.add(&path, module);
            } else if path.extension().is_some_and(|extension| extension == "rs") && name != "tests" {
                self.0.insert(module, parse(&std::fs::read_to_string(&path).unwrap()));
            }
        }
    }

    /// Finds the file that defines the item which a path names, through any imports and re-exports on the way.
    fn definer(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let (first, rest) = path.split_first()?;
        let file = self.0.get(module)?;
        let child = [module, &path[..1]].concat();
        let imported = file.imports.get(first).or(file.reexports.get(first));
        match first.as_str() {
            "crate" => self.definer(&module[..1], rest),
            "super" => self.definer(&module[..module.len() - 1], rest),
            "self" => self.definer(module, rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.definer(&child, rest),
            _ if file.types.contains(first) || file.other_items.contains(first) => Some(module.to_vec()),
            // An import that starts with its own name, and is no child's, is of another crate.
            _ => {
                let imported = imported.filter(|imported| imported[0] != *first || self.0.contains_key(&child))?;
                self.definer(module, &[imported, rest].concat())
            }
        }
    }

    /// Each pair of files of one crate in which the first uses something that the second defines.
    fn uses(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut uses = BTreeSet::new();
        for (module, file) in &self.0 {
            let used = file.imports.values().chain(&file.paths).filter_map(|path| self.definer(module, path));
            uses.extend(used.filter(|used| used != module).map(|used| (module.clone(), used)));
        }
        uses
    }
}

fn parse(text: &str) -> SourceFile {
    let syntax = syn::parse_file(text).unwrap();
    let mut file = SourceFile::default();
    file.visit_file(&syntax);
    for item in &syntax.items {
        match item {
            syn::Item::Struct(item) => file.types.push(item.ident.to_string()),
            syn::Item::Enum(item) => file.types.push(item.ident.to_string()),
            syn::Item::Trait(item) => file.types.push(item.ident.to_string()),
            syn::Item::Type(item) => file.types.push(item.ident.to_string()),
            syn::Item::Fn(item) => file.other_items.push(item.sig.ident.to_string()),
            syn::Item::Const(item) => file.other_items.push(item.ident.to_string()),
            syn::Item::Static(item) => file.other_items.push(item.ident.to_string()),
            _ => {}
        }
    }
    file
}

/// Returns the edges that lie on a circle, or between two.
fn circles(mut edges: BTreeSet<(ModulePath, ModulePath)>) -> Vec<String> {
    loop {
        let (users, used): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| used.contains(from) && users.contains(to));
        if edges.len() == before {
            return edges.iter().map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))).collect();
        }
    }
}

#[test]
fn no_files_and_no_folders_import_each_other_in_a_circle() {
    let uses = Sources::read().uses();
    assert!(uses.len() > 500, "only {} imports were understood", uses.len());
    // A folder uses whatever any of its files does.
    let between_siblings = uses.iter().map(|(from, to)| {
        let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
        let cut = |module: &ModulePath| module[..module.len().min(shared + 1)].to_vec();
        (cut(from), cut(to))
    });
    assert_eq!(circles(between_siblings.collect()), [""; 0]);
}

#[test]
fn imports_point_down_the_layers() {
    let uses = Sources::read().uses();
    for (parent, layers) in LAYERS {
        let parent: ModulePath = parent.split("::").map(str::to_owned).collect();
        let child = |module: &ModulePath| module.strip_prefix(&parent[..])?.first().cloned();
        let layer = |name: &str| {
            let found = layers.iter().position(|layer| layer.split(' ').any(|known| known == name));
            found.unwrap_or_else(|| panic!("{name} is in no layer"))
        };
        for (from, to) in uses.iter().filter_map(|(from, to)| child(from).zip(child(to))) {
            assert!(from == to || layer(&to) < layer(&from), "{from} imports {to}");
        }
    }
}

#[test]
fn no_two_types_share_a_name() {
    let mut seen = BTreeMap::new();
    for (module, file) in Sources::read().0 {
        for name in file.types {
            assert_eq!(seen.insert(name.clone(), module.clone()), None, "{name} is in {module:?} too");
        }
    }
}

#[test]
fn unrelated_values_get_a_let_each() {
    for (module, file) in Sources::read().0 {
        assert_eq!(file.packed_lets, 0, "{module:?} has a `let (a, b) = (x, y);`");
    }
}
