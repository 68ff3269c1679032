//! Plugins: `st x` runs `st-x` or `smalltalk-x` from `PATH`.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::fs::{Access, access};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::exit::Exit;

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
    let failed = || format!("cannot run {}", plugin.display());
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]).with_context(failed)?;
    let mut child = Command::new(plugin).args(arguments).spawn().with_context(failed)?;
    loop {
        if let Some(status) = child.try_wait().with_context(failed)? {
            return Err(Exit(status.code().map_or(1, |code| code as u8)).into());
        }
        for signal in signals.wait() {
            // A terminal sends the keyboard's signals to the plugin by itself.
            let has_reached_it = matches!(signal, SIGINT | SIGQUIT) && std::io::stdin().is_terminal();
            if let Some(signal) = Signal::from_named_raw(signal).filter(|_| signal != SIGCHLD && !has_reached_it) {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}
