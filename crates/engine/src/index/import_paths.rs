//! Reads the paths that an import statement names, in the notation of its language.

use tree_sitter::Node;

use super::language::Language;

/// A Rust `use` tree is followed only to this depth.
const MAX_USE_DEPTH: usize = 8;

/// Returns the paths that a node imports. The list is empty if the node is not an import.
pub fn imported_paths(language: Language, node: Node, text: &str) -> Vec<String> {
    let field = |name| node.child_by_field_name(name);
    let unquoted = |node: Node| text_of(node, text).trim_matches(['"', '\'', '`', '<', '>']).to_owned();
    match language {
        Language::Rust => {
            let mut paths = Vec::new();
            flatten_use(field("argument").unwrap_or(node), "", text, MAX_USE_DEPTH, &mut paths);
            paths.retain(|path| path.starts_with(char::is_lowercase) && !path.starts_with("std::"));
            paths
        }
        Language::Python => {
            let from = field("module_name").map_or("", |module| text_of(module, text));
            let dot = if from.is_empty() || from.ends_with('.') { "" } else { "." };
            let mut cursor = node.walk();
            let names = node.children_by_field_name("name", &mut cursor);
            let names = names.map(|name| text_of(name.child_by_field_name("name").unwrap_or(name), text));
            let paths: Vec<_> = names.map(|name| format!("{from}{dot}{name}")).collect();
            if paths.is_empty() { vec![from.to_owned()] } else { paths }
        }
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            let loader = field("function").filter(|called| matches!(text_of(*called, text), "require" | "import"));
            let source = loader.and_then(|_| field("arguments")?.named_child(0)).or_else(|| field("source"));
            Vec::from_iter(source.filter(|source| source.kind() == "string").map(unquoted))
        }
        Language::Java => {
            let path = text_of(node, text).split([' ', '\t', '\r', '\n', ';']).rfind(|word| !word.is_empty());
            Vec::from_iter(path.map(str::to_owned))
        }
        Language::Kotlin => Vec::from_iter(node.named_child(0).map(unquoted)),
        Language::Ruby => {
            let start = match field("method").map(|method| text_of(method, text)) {
                Some("require") => "",
                Some("require_relative") => "./",
                _ => return Vec::new(),
            };
            let path = field("arguments").and_then(|arguments| arguments.named_child(0));
            Vec::from_iter(path.filter(|path| path.kind() == "string").map(|path| format!("{start}{}", unquoted(path))))
        }
        // A file is nearly always named from the folder of the one that requires it, as in `__DIR__ . '/a.php'`.
        Language::Php => match text_of(node, text).rsplit(['\'', '"']).nth(1) {
            Some(file) => vec![format!("./{file}")],
            None => Vec::from_iter(node.named_child(0).map(unquoted)),
        },
        Language::Go | Language::C | Language::Cpp => Vec::from_iter(field("path").map(unquoted)),
    }
}

fn flatten_use(node: Node, prefix: &str, text: &str, depth: usize, paths: &mut Vec<String>) {
    let Some(depth) = depth.checked_sub(1) else { return };
    let path = node.child_by_field_name("path");
    match node.kind() {
        "use_list" => {
            node.named_children(&mut node.walk()).for_each(|item| flatten_use(item, prefix, text, depth, paths));
        }
        "scoped_use_list" => {
            let prefix = path.map_or(prefix.to_owned(), |path| format!("{prefix}{}::", text_of(path, text)));
            if let Some(list) = node.child_by_field_name("list") {
                flatten_use(list, &prefix, text, depth, paths);
            }
        }
        "use_as_clause" => path.into_iter().for_each(|path| flatten_use(path, prefix, text, depth, paths)),
        "line_comment" | "block_comment" => {}
        _ => paths.push(format!("{prefix}{}", text_of(node, text).split('<').next().unwrap_or_default())),
    }
}

pub(super) fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}
