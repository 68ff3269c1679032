//! Whether `st` means this program, since the suckless terminal has the same name, and whether tmux is there.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use smalltalk_store::text::shell_path;

use super::{Check, Finding};
use crate::process::background::run_within;
use crate::process::plugin::on_path;
use crate::team::HOW_TO_INSTALL;

const PROGRAM: Check = Check("program");
const TMUX: Check = Check("tmux");

pub fn st_on_path() -> Finding {
    let version = env!("CARGO_PKG_VERSION");
    let Ok(own) = std::env::current_exe() else { return PROGRAM.ok(format!("st {version}; its path needs /proc")) };
    let identity = |path: &Path| path.metadata().ok().map(|meta| (meta.dev(), meta.ino()));
    let cure = match own.parent().filter(|_| own.ends_with("st")) {
        Some(folder) => {
            format!("hints and hooks call it st, so put it first: export PATH={}:\"$PATH\"", shell_path(folder))
        }
        None => {
            format!("hints and hooks call it st, so link it into a folder early on PATH: ln -s {} st", shell_path(&own))
        }
    };
    match on_path("st".as_ref()) {
        Some(found) if identity(&found) == identity(&own) => {
            PROGRAM.ok(format!("st {version} at {}", shell_path(found)))
        }
        Some(found) => PROGRAM.warning(format!("the st on PATH is another program, {}", shell_path(found)), cure),
        None => PROGRAM.warning("st is not on PATH", cure),
    }
}

/// Only a warning, since all but `st team` works without it.
pub fn tmux() -> Finding {
    let Some(path) = on_path("tmux".as_ref()) else {
        return TMUX.warning("tmux is not on PATH, and `st team` needs it", HOW_TO_INSTALL);
    };
    match run_within(Duration::from_secs(10), Command::new(&path).arg("-V"), "") {
        Ok(version) => TMUX.ok(format!("{} at {}", version.trim(), shell_path(path))),
        Err(error) => TMUX.warning(format!("{error:#}"), HOW_TO_INSTALL),
    }
}
