//! `bugjury serve`, over plain HTTP and in a real browser.

mod backlog;
mod browser;
mod bugs;
mod client;
mod guards;
mod runs;
mod showcase;
mod three_bugs;

/// Each would be an element or a link if it were not escaped.
const HOSTILE: &str = r#"<img src=x onerror=alert(1)> </title><script>alert(2)</script> [go](javascript:alert(3)) "><a href=javascript:alert(4)>"#;

#[track_caller]
fn assert_inert(html: &str) {
    assert!(html.contains("&lt;img src=x onerror=alert(1)&gt;"), "{html}");
    assert!(
        ["<img", "<script>", "<a href=javascript", "=\"javascript"].iter().all(|markup| !html.contains(markup)),
        "{html}"
    );
}
