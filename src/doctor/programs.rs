//! Whether `st` means this program. The suckless terminal has the same name.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use smalltalk_store::text::shell_path;

use super::{Check, Finding};
use crate::process::plugin::on_path;

const PROGRAM: Check = Check("program");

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
