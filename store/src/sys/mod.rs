//! What differs between systems. Nothing here knows the convention.
//!
//! A back end is one way to do the work: `native` uses what only Linux has, and `portable` what macOS has too.
//! What has no portable form at all is in `linux.rs` and `macos.rs`.

#[cfg_attr(all(target_os = "linux", not(feature = "portable")), path = "native/mod.rs")]
#[cfg_attr(any(not(target_os = "linux"), feature = "portable"), path = "portable/mod.rs")]
mod back_end;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub(crate) mod host;

pub(crate) mod events;
pub(crate) mod files;
pub(crate) mod mount_table;
pub(crate) mod presence;
