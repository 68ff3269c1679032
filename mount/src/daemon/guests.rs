//! Which other users `--allow-other` lets in.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::procfs::status_numbers;

/// Whether the mode bits let this user reach the plain root and write in it.
pub(super) fn may_write_root(root: &Path, uid: u32, gid: u32, pid: u32) -> bool {
    const SEARCH: u32 = 0o1;
    const ALL: u32 = 0o7;
    let is_member = |group| group == gid || status_numbers(pid, "Groups").is_some_and(|groups| groups.contains(&group));
    let permits = |path: &Path, wanted: u32| {
        path.metadata().is_ok_and(|meta| {
            let class = if meta.uid() == uid {
                6
            } else if is_member(meta.gid()) {
                3
            } else {
                0
            };
            (meta.mode() >> class) & wanted == wanted
        })
    };
    uid == 0 || permits(root, ALL) && root.ancestors().skip(1).all(|parent| permits(parent, SEARCH))
}
