//! Files and folders.

use std::fs::File;

use rustix::fs;
use rustix::io::{Errno, Result};

/// A file's access control list, as the system stores it. Empty if it has none.
pub fn access_list(file: &File) -> Result<Vec<u8>> {
    let mut list = vec![0; 4096];
    let length = match fs::fgetxattr(file, c"system.posix_acl_access", &mut list[..]) {
        Err(Errno::NODATA | Errno::OPNOTSUPP) => 0,
        length => length?,
    };
    list.truncate(length);
    Ok(list)
}
