//! Plugins: `st x` runs `st-x` or `smalltalk-x` from `PATH`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::fs::{Access, access};

use super::exit::Exit;
use super::signal::Relay;

pub fn find(verb: &OsStr) -> Option<PathBuf> {
    if verb.is_empty() || verb.as_encoded_bytes().contains(&b'/') {
        return None;
    }
    ["st-", "smalltalk-"]
        .into_iter()
        .find_map(|prefix| on_path(&[OsStr::new(prefix), verb].into_iter().collect::<OsString>()))
}

/// The first program of this name on `PATH`.
pub fn on_path(name: &OsStr) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    folders.map(|folder| folder.join(name)).find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok())
}

/// Runs the plugin as a child, not by `exec`, because its death by a signal must become exit code 1.
pub fn run(plugin: &Path, arguments: &[OsString]) -> Result<()> {
    let mut relay = Relay::new()?;
    let child = Command::new(plugin).args(arguments).spawn();
    let status = relay.wait_for(child.with_context(|| format!("cannot run {}", plugin.display()))?)?;
    Err(Exit(status.code().map_or(1, |code| code as u8)).into())
}
