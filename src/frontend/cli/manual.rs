//! The `bugjury completions` and `bugjury man` commands. Both generate their output from the help text.

use std::path::Path;

use bugjury_core::error::{Error, Exit, Result};

use super::output::Output;

pub fn completions(mut cli: clap::Command, shell: clap_complete::Shell, output: &Output) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "bugjury", &mut script);
    output.text(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
}

pub fn man(cli: clap::Command, folder: Option<&Path>, output: &Output) -> Result<Exit> {
    if let Some(folder) = folder {
        let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(cli, folder));
        return written.map(|()| Exit::Done).map_err(Error::io("write to", folder));
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(cli).render(&mut page).map_err(Error::io("write", Path::new("the page")))?;
    output.text(&String::from_utf8_lossy(&page)).map(|()| Exit::Done)
}
