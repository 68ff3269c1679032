//! Why a process that can open `/dev/fuse` may still be unable to mount.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::thread::{CapabilitySet, capabilities, capability_is_in_bounding_set, no_new_privs};

pub(crate) const HELPER: &str = "fusermount3";

pub(crate) fn find_helper() -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(HELPER)).find(|path| path.is_file())
}

/// The cause and the cure, if this process may not mount and the helper cannot gain the right either.
///
/// It only explains a failure: some sandboxes replace the helper with one that needs no such right.
pub(crate) fn obstacle_to_mounting() -> Option<&'static str> {
    let is_setuid_root = |path: &Path| path.metadata().is_ok_and(|meta| meta.uid() == 0 && meta.mode() & 0o4000 != 0);
    // The first namespace maps every user.
    let is_in_namespace = std::fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| !map.contains("4294967295"));
    if capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_ADMIN)) {
        None
    } else if no_new_privs() == Ok(true) || is_in_namespace && !rustix::process::geteuid().is_root() {
        Some(
            "this sandbox keeps fusermount3 from gaining the right to mount (no_new_privs, or a user namespace); \
             run `st mount` outside it, and give it the mount or a desk",
        )
    } else if capability_is_in_bounding_set(CapabilitySet::SYS_ADMIN) == Ok(false) {
        Some(
            "nothing here may mount (no CAP_SYS_ADMIN); start the container with `--cap-add SYS_ADMIN`, or mount outside it",
        )
    } else if find_helper().is_some_and(|helper| !is_setuid_root(&helper)) {
        Some(
            "fusermount3 is not setuid root; install the system's package fuse3, and put its fusermount3 first on PATH",
        )
    } else {
        None
    }
}
