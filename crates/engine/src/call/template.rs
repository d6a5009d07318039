//! Fills in prompt templates.

use std::sync::LazyLock;

use bugjury_core::text;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).build().expect("the default delimiters are valid"));
    // Text that we did not write goes through one of these, so that it cannot pose as part of the prompt.
    environment.add_filter("fenced", |quoted: &str| text::fenced(quoted));
    environment.add_filter("inline", |quoted: &str| text::escape_controls(quoted));
    environment
});

/// Renders a template. Panics if it is broken or a variable is missing: templates are compiled in, and tests render
/// each of them.
pub fn render(template: &str, variables: &impl Serialize) -> String {
    TEMPLATES.render_str(template, Serde(variables)).expect("the template is a tested constant")
}
