//! Examples in documentation that are run as tests.

use bugjury_core::paths::extension;

pub struct DocExample<'a> {
    /// The name of the item that it documents. `None` for the file's own module.
    pub owner: Option<&'a str>,
    /// The flags that decide what counts as a pass, such as `should_panic` or `+SKIP`.
    pub mode: Vec<&'a str>,
    pub code: String,
}

/// Whether the name is that of a document which may hold examples.
pub fn may_hold_examples(path: &str) -> bool {
    ["txt", "rst", "md"].contains(&extension(path))
}

/// Whether an example of the item at `path`, which `file` defines, is gone or no longer `is_same`.
pub fn has_lost_an_example(
    old: &[DocExample],
    new: &[DocExample],
    path: &str,
    file: &str,
    is_same: fn(&str, &str) -> bool,
) -> bool {
    let item = path.rsplit([':', '.']).next().and_then(|name| name.split('<').next()).unwrap_or_default();
    let owner = Some(item).filter(|item| old.iter().any(|example| example.owner == Some(item)));
    let is_kept = |old: &DocExample| {
        new.iter().any(|new| new.owner == old.owner && new.mode == old.mode && is_same(&old.code, &new.code))
    };
    let is_module = item.is_empty() || file.split(['/', '.']).any(|part| part == item);
    (owner.is_some() || is_module) && !old.iter().filter(|example| example.owner == owner).all(is_kept)
}
