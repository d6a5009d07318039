//! Labels masks with a short hash, so that a reader can tell two masked values apart.

use std::borrow::Cow;
use std::io::Write;
use std::sync::LazyLock;

use regex::Regex;

use super::token::token;
use crate::{dirs, text};

/// How every mask begins, with a label or without.
pub const MASK_START: &str = "[masked secret";

/// The mask for one value. Its label is a keyed digest, so that a published report cannot be used to guess the value.
pub fn labelled_mask(value: &str) -> String {
    static KEY: LazyLock<String> = LazyLock::new(|| stored_key().or_else(|| token().ok()).unwrap_or_default());
    format!("{MASK_START} {:.6}]", text::digest(&format!("{}\n{value}", *KEY)))
}

/// Removes the labels from the masks in a text. Labels differ between machines, so text that is stored as an identity
/// must not contain one.
pub fn without_labels(text: &str) -> Cow<'_, str> {
    static LABELLED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\[masked secret [0-9a-f]{6}\]"));
    if text.contains(MASK_START) { LABELLED.replace_all(text, MASK) } else { text.into() }
}

/// Loads or creates the key for labels. It is stored, so that a resumed run labels a value as its first prompts did.
fn stored_key() -> Option<String> {
    if cfg!(test) {
        return None;
    }
    let folder = dirs::state().ok()?;
    let path = folder.join("mask.key");
    if !path.exists() {
        std::fs::create_dir_all(&folder).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(&folder).ok()?;
        file.write_all(token().ok()?.as_bytes()).ok()?;
        // If another process was faster, its key stands.
        file.persist_noclobber(&path).ok();
    }
    std::fs::read_to_string(path).ok().filter(|key| !key.is_empty())
}

pub const MASK: &str = "[masked secret]";
