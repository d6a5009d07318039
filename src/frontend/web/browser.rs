//! Opens a link in the person's browser, without putting it on a command line that other users can read.

use std::io::Write;
use std::process::Stdio;

use bugjury_core::error::{Code, Error, Result};
use bugjury_core::{dirs, process};
use tempfile::NamedTempFile;

/// Opens the browser on a temporary file that only the user can read, and that redirects to `url`. The file is removed
/// when the result is dropped.
pub fn open(url: &str) -> Result<NamedTempFile> {
    // A browser that is installed as a snap has its own temporary folder and cannot read hidden folders, so use the
    // home.
    let snap = dirs::home().ok().filter(|home| home.join("snap").is_dir());
    let folder = snap.unwrap_or_else(std::env::temp_dir);
    let made = tempfile::Builder::new().prefix("bugjury-open-").suffix(".html").tempfile_in(&folder);
    let mut page = made.map_err(Error::io("write in", &folder))?;
    let html = format!(
        "<!doctype html><meta charset=\"utf-8\"><title>bugjury</title><meta http-equiv=\"refresh\" content=\"0; url={url}\">\
         <a href=\"{url}\">Open bugjury</a>\n"
    );
    page.write_all(html.as_bytes()).map_err(Error::io("write in", &folder))?;
    let address = reqwest::Url::from_file_path(page.path()).map_or(page.path().display().to_string(), String::from);

    let default_opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let program = std::env::var("BROWSER").ok().filter(|program| !program.is_empty()).unwrap_or(default_opener.into());
    let started = process::command(&program)
        .arg(address)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let mut child = started.map_err(|cause| {
        Error::new(Code::ProgramMissing, format!("Could not start {program}: {cause}. Open the link yourself."))
    })?;
    std::thread::spawn(move || child.wait());
    Ok(page)
}
