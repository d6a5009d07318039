//! Renders the web page and the HTML report, from one set of templates.
//!
//! The templates escape whatever they print. Markup is made outside them only in `code` and `text`.

mod advice;
mod code;
mod diagram;
pub mod pages;
mod text;
mod timeline;

use std::sync::LazyLock;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::finding;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;
use serde_json::json;

use super::phrases;

pub use text::segment;

pub const STYLE: &str = include_str!("assets/style.css");
pub const SCRIPT: &str = include_str!("assets/page.js");
pub const ICON: &str = include_str!("assets/icon.svg");

macro_rules! templates {
    ($($name:literal)*) => { [$((concat!($name, ".html"), include_str!(concat!("templates/", $name, ".html")))),*] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_formatter(text::print);
    environment.add_filter("prose", text::prose);
    environment.add_filter("advice", advice::filter);
    environment.add_filter("editable", text::editable);
    environment.add_filter("markdown", text::markdown);
    environment.add_filter("segment", text::segment);
    environment.add_filter("ago", text::ago);
    environment.add_filter("words", |name: &str| name.replace(['_', '-'], " "));
    environment.add_filter("counted", |number: usize, noun: &str| bugjury_core::text::count(number, noun));
    environment.add_filter("dollars", phrases::dollars);
    environment.add_filter("tokens", phrases::tokens);
    environment.add_filter("duration", phrases::duration);
    environment.add_filter("highlighted", |source: &str, path: &str| code::lines(path, source));
    environment.add_filter("key_lines", text::key_lines);
    environment.add_function("place", |file: &str, line: Option<usize>| finding::place(file, line));
    environment.add_global("style", Value::from_safe_string(STYLE.to_owned()));
    let templates = templates!(
        "alone" "ask" "backlog" "bug" "bugs" "call" "decisions" "failure" "finding" "fixes" "frame" "home" "hunt" "item" "job"
        "parts" "record" "report" "results" "run" "runs" "timeline"
    );
    for (name, source) in templates {
        environment.add_template(name, source).expect("the template is a tested constant");
    }
    environment
});

/// A template, with the variables to render it with.
pub struct HtmlPage {
    template: &'static str,
    variables: serde_json::Value,
}

/// The data for the navigation that surrounds every served page.
#[derive(Serialize)]
pub struct PageFrame {
    pub project: String,
    pub needs_you: usize,
}

impl HtmlPage {
    /// Renders the page for the server, inside the navigation frame.
    pub fn render_in_frame(&self, frame: &PageFrame) -> Result<String> {
        self.render(json!({"layout": "frame.html", "served": true, "frame": frame}))
    }

    /// Renders the page as one self-contained file, with no script and no link to a server.
    pub fn render_standalone(&self) -> Result<String> {
        self.render(json!({"layout": "alone.html", "served": false}))
    }

    fn render(&self, layout_variables: serde_json::Value) -> Result<String> {
        let variables = minijinja::context! { ..Serde(&self.variables), ..Serde(layout_variables) };
        let rendered = TEMPLATES.get_template(self.template).and_then(|template| template.render(variables));
        rendered.map_err(|cause| Error::new(Code::Io, format!("The page could not be made: {cause}.")))
    }
}
